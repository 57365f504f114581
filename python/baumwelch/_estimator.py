"""What every estimator holds, whatever its emissions: its settings, its chain and its columns."""

import logging
import os
import string
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._checking import Checking
from ._layout import Layout
from ._monitor import Stopping, default_monitor
from ._parameters import Inferred, count, setting, table
from ._types import Array, Fields, Floats, Seed

_log = logging.getLogger("baumwelch.base")

#: Settings that read as what a fit chose, where the user gave None.
_INFERRED = ("n_iter", "tol", "n_features", "n_trials")


@dataclass(eq=False, repr=False)
class ChainEstimator(Checking):
    """`baumwelch.base.BaseHMM` describes these arguments and attributes."""

    n_components: int = 1
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    algorithm: str = "viterbi"
    random_state: Inferred[Seed] = Inferred()
    n_iter: Inferred[int] = Inferred()
    tol: Inferred[float] = Inferred()
    verbose: bool = False
    params: str = string.ascii_letters
    init_params: str = string.ascii_letters
    implementation: str = "log"
    n_jobs: int | None = field(default=None, kw_only=True)

    startprob_: Floats = field(init=False)
    transmat_: Floats = field(init=False)
    n_features_in_: int | None = field(init=False)
    feature_names_in_: Array = field(init=False)
    sequence_column_: Hashable = field(init=False)

    #: The attribute that each letter of ``params`` stands for.
    _attributes: ClassVar[Mapping[str, str]] = {"s": "startprob_", "t": "transmat_"}
    _has_end: ClassVar[bool] = False

    def __post_init__(self) -> None:
        given = self.__dict__
        self.monitor_ = default_monitor(given["tol"], given["n_iter"], self.verbose)
        # What fits have stored, to tell it from what the user has set.
        self._learned: dict[str, Any] = {}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "startprob_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.one_d_array = True
        tags.input_tags.three_d_array = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments as they were given, whatever a fit made of them."""
        params: dict[str, Any] = super().get_params(deep)
        inferred = params.keys() & self.__dict__.keys() & set(_INFERRED)
        return params | {name: self.__dict__[name] for name in inferred}

    def _n_states(self) -> int:
        return count("n_components", self.n_components)

    def _layout(self) -> Layout:
        """Return what the model knows of its columns."""
        return Layout(self._column_names(), sequence=self.__dict__.get("sequence_column_"))

    def _column_names(self) -> list[str] | None:
        names = self.__dict__.get("feature_names_in_")
        return None if names is None else [str(name) for name in names]

    def _keep_names(self, names: list[str] | None) -> None:
        if names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _keep_sequence_column(self, column: Hashable | None) -> None:
        if column is None:
            self.__dict__.pop("sequence_column_", None)
        else:
            self.sequence_column_ = column

    def _threads(self) -> int:
        """Return ``n_jobs`` as the library takes it, with 0 for all cores."""
        if self.n_jobs is None or self.n_jobs == -1:
            return 0
        if isinstance(self.n_jobs, int | np.integer) and self.n_jobs < 0:
            return max((os.cpu_count() or 1) + 1 + int(self.n_jobs), 1)
        return count("n_jobs", self.n_jobs)

    def _kinds(self, letters: str) -> str:
        """Return the library's letters for these. It passes over those of absent parameters."""
        return letters if type(letters) is str else "".join(letters)

    def _learn(self, name: str, value: Any) -> None:
        setattr(self, name, value)
        self._learned[name] = self.__dict__.get(name)

    def _initialises(self, letter: str) -> bool:
        """Say whether a fit initialises a parameter, and warn if the user's value is lost."""
        name = self._attributes[letter]
        if letter not in self.init_params:
            return name not in self.__dict__ and not hasattr(self, name)
        self._warn_if_overwritten(name, letter)
        return True

    def _warn_if_overwritten(self, name: str, letter: str) -> None:
        if name in self.__dict__ and self.__dict__[name] is not self._learned.get(name):
            _log.warning("%s will be overwritten, since init_params contains %r", name, letter)

    def _fields(self, emissions: list[Fields], unset: Collection[str] = ()) -> Fields:
        """Return the chain, with these emissions. Its tables that are ``unset`` are left blank."""
        if self.implementation not in ("log", "scaling"):
            raise ValueError(f"implementation must be log or scaling, not {self.implementation!r}")
        states, ends = self.n_components, self._has_end
        fields: Fields = {"emissions": emissions}
        if unset:
            fields["blank"] = states, ends
        if "start" not in unset:
            fields["start"] = table("startprob_", getattr(self, "startprob_", None), (states,))
        if "transitions" not in unset:
            moves = getattr(self, "transmat_", None)
            fields["transitions"] = table("transmat_", moves, (states, states))
            if ends:
                fields["end"] = table("endprob_", getattr(self, "endprob_", None), (states,))
        # A prior that is left out is flat.
        start, moves = self._chain_priors()
        if type(start) is not float or start != 1:
            fields["start_prior"] = setting("startprob_prior", start, (states,))
        if type(moves) is not float or moves != 1:
            fields["transition_prior"] = setting("transmat_prior", moves, (states, states + ends))
        return fields

    def _chain_priors(self) -> tuple[ArrayLike, ArrayLike]:
        return self.startprob_prior, self.transmat_prior

    def _chain(self) -> _core.Model:
        """Return the chain, as a model of a table of log-likelihoods."""
        emission = {"family": "log_likelihoods", "blank": (self._n_states(),) * 2}
        return _core.Model(
            self._fields([emission], () if hasattr(self, "startprob_") else ["start"])
        )

    def _keep_chain(self, fields: Fields, letters: str) -> None:
        """Store the chain's parameters among ``letters``."""
        if "s" in letters:
            self._learn("startprob_", fields["start"])
        if "t" in letters:
            self._learn("transmat_", fields["transitions"])
            if "end" in fields:
                self._learn("endprob_", fields["end"])

    def _online(self) -> _core.Online:
        """Return what training so far leaves for further updates, such as its smoothing."""
        return self._learned.get("online") or _core.Online()

    def _stopping(self, n_rows: float) -> Stopping:
        """Begin a fit: choose when it stops, and start the series of samples again."""
        given, learned = self.__dict__, self._learned
        stopping = Stopping(self.monitor_, given["tol"], given["n_iter"], self.verbose, n_rows)
        learned["tol"], learned["n_iter"] = self.monitor_.tol, stopping.iterations
        learned.pop("random_state", None)
        return stopping
