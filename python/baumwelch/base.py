"""The base class for emissions of your own, and the convergence monitor."""

import copy
import logging
import os
import string
from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _hooks
from ._checking import Checking
from ._columns import numbers
from ._inference import DECODER_ALGORITHMS
from ._lattices import Lattice, Pass
from ._layout import Layout
from ._monitor import ConvergenceMonitor, Stopping, default_monitor
from ._parameters import Inferred, count, floats, seed, setting, table
from ._sequences import Sequences, gather
from ._streaming import LiveFilter
from ._tables import Frame, column, column_names
from ._types import Array, Evidence, Fields, Floats, Observations, Seed, Table

__all__ = ["DECODER_ALGORITHMS", "BaseHMM", "ConvergenceMonitor"]

_log = logging.getLogger(__name__)

#: Settings that read as what a fit chose, where the user gave None.
_INFERRED = ("n_iter", "tol", "n_features", "n_trials")
#: What scikit-learn's metadata routing passes on without being asked to.
_ROUTED = dict.fromkeys(["lengths", *Evidence.__annotations__], True)


@dataclass(eq=False, repr=False)
class BaseHMM(Checking):
    """A hidden Markov model whose emissions a subclass supplies.

    Override `_compute_log_likelihood` (or `_compute_likelihood`) for inference,
    `_generate_sample_from_state` for sampling, and `_init`, `_check`,
    `_initialize_sufficient_statistics`, `_accumulate_sufficient_statistics` and `_do_mstep` for
    training. The recursions run in Rust. For `aic` and `bic`, also define
    ``_get_n_fit_scalars_per_param``: the number of free parameters for each letter.

    Parameters
    ----------
    n_components : int
        The number of states.
    startprob_prior, transmat_prior : float or array
        Dirichlet concentrations, each 1 or more, for ``startprob_`` and the rows of ``transmat_``.
    algorithm : {"viterbi", "map"}
        How `decode` and `predict` choose states.
    random_state : int, RandomState or Generator, optional
        The source of every random choice. None draws from NumPy's global generator.
    n_iter : int, optional
        The most iterations. None runs to convergence, and warns if 1,000 are not enough.
    tol : float, optional
        Stop once an iteration gains less than this. None scales it with the size of the data.
        After a fit, ``tol`` and ``n_iter`` read as the values that it used.
    verbose : bool
        Print each iteration to standard error.
    params, init_params : str
        Letters for the parameters that `fit` updates, and for those it initialises even if they
        are set: "s" for ``startprob_``, "t" for ``transmat_``, and others for the emissions.
    implementation : {"log", "scaling"}
        Both give the exact answer. It decides only the form of the lattices given to hooks.
    n_jobs : int, optional
        The most threads. None or -1 is all cores, -2 all but one. Results do not depend on it.

    Attributes
    ----------
    startprob_ : array, shape (n_components,)
        The probability of each first state.
    transmat_ : array, shape (n_components, n_components)
        Row ``i`` has the probability of each state after state ``i``. Zeros stay zeros.
    monitor_ : ConvergenceMonitor
        The history of the last fit.
    n_features_in_ : int
        The number of columns that an array must have.
    feature_names_in_ : array of str
        The names of the columns that the model reads, if it was fitted to a table.
    sequence_column_ : str
        The column that told the sequences of the fit apart, if one did. It divides later tables.
    """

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

    __metadata_request__fit = __metadata_request__partial_fit = _ROUTED
    __metadata_request__predict = __metadata_request__predict_proba = _ROUTED
    # `Pipeline.score` always routes `sample_weight=None`, and fails unless a step knows the name.
    __metadata_request__score = _ROUTED | {"sample_weight": None}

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

    def fit(
        self,
        X: Observations,
        y: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
        **evidence: Unpack[Evidence],
    ) -> Self:
        """Initialise what ``init_params`` names or is unset, then train what ``params`` names.

        The lengths may come second, as in hmmlearn, or by name. In that case ``y`` is ignored: it
        is the target that a scikit-learn pipeline hands to every step.
        """
        # Emissions that the fit does not initialise still belong to the columns that they had.
        layout = self._layout() if set(self.init_params) <= set("st") else Layout(None)
        layout.sequence = None
        sequences = gather(X, y if lengths is None else lengths, evidence, layout)
        self._keep_names(layout.names or column_names(sequences.table))
        self._keep_sequence_column(sequences.column)
        self._call_init(sequences)
        self._iterate_hooks(sequences)
        return self

    def _init(self, X: Array, lengths: ArrayLike | None = None) -> None:
        """Set the parameters that ``init_params`` names, or that are unset, before training."""
        if getattr(self, "n_features", None) == self._learned.get("n_features"):
            self._learn("n_features", np.shape(X)[1])
        states = self._n_states()
        uniform = _core.Model({"blank": (states, False)}).fields()
        if self._initialises("s"):
            self._keep_chain(uniform, "s")
        if self._initialises("t"):
            # Rows that differ let states with the same emissions part ways.
            moves = np.random.default_rng(seed(self.random_state)).dirichlet([5] * states, states)
            self._learn("transmat_", (moves + np.eye(states)) / 2)

    def _check(self) -> None:
        """Raise ValueError unless the parameters are valid."""
        self.startprob_ = floats("startprob_", getattr(self, "startprob_", None))
        self.transmat_ = floats("transmat_", getattr(self, "transmat_", None))
        self._chain().validate()

    def _compute_log_likelihood(self, X: Array) -> Floats:
        """Return the log-likelihood of each row of one sequence (row) in each state (column)."""
        if not _hooks.PLAIN_LIKELIHOOD.replaced(self, BaseHMM):
            raise NotImplementedError("override _compute_log_likelihood or _compute_likelihood")
        with np.errstate(divide="ignore"):
            return np.log(self._compute_likelihood(X))

    def _compute_likelihood(self, X: Array) -> Floats:
        """Return the exponential of `_compute_log_likelihood`. Either may be overridden."""
        with np.errstate(under="ignore"):
            return np.exp(self._compute_log_likelihood(X))

    def _generate_sample_from_state(self, state: int, random_state: np.random.RandomState) -> Any:
        """Return one observation drawn from a state."""
        return ()

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        """Return empty statistics: ``nobs`` sequences, and counts ``start``, ``trans``, ``end``."""
        states = self.n_components
        start, end = np.zeros(states), np.zeros(states)
        return {"nobs": 0, "start": start, "trans": np.zeros((states, states)), "end": end}

    def _accumulate_sufficient_statistics(
        self,
        stats: dict[str, Any],
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Any,
        bwdlattice: Any,
    ) -> None:
        """Add one sequence to ``stats``. Its ``posteriors`` are multiplied by its weight.

        The three lattices hold logarithms, unless ``implementation`` is "scaling". Pass the
        forward and backward ones on as they came: they are computed only if they are read.
        """
        stats["nobs"] += 1
        stats["start"] += posteriors[0]
        stats["end"] += posteriors[-1]
        stats["trans"] += fwdlattice.source.statistics.transitions * posteriors[0].sum()

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        """Update the parameters that ``params`` names from the statistics of all sequences."""
        model, letters = self._chain(), self._kinds(self.params)
        counts = model.zero_statistics()._with_chain(stats["start"], stats["trans"], stats["end"])
        self._keep_chain(self._online().m_step(model, counts, letters)[0].fields(), letters)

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

    def _fields(self, emissions: list[Fields], unset: Container[str] = ()) -> Fields:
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

    def _hook_rows(self, rows: Table) -> Array:
        """Return observations as the array that hooks are given."""
        if type(rows) is Frame:
            rows = self._layout().aligned(rows)
        if type(rows) is Frame or isinstance(rows, np.ma.MaskedArray) or rows.dtype == object:
            try:
                return numbers(rows, discrete=False)
            except ValueError:
                if type(rows) is Frame:
                    return np.hstack(
                        [column(rows, at).astype(object) for at in range(rows.shape[1])]
                    )
        return np.asarray(rows)

    def _hook_table(self, rows: Array) -> Floats:
        shape = (len(rows), self.n_components)
        return table("the log-likelihoods", self._compute_log_likelihood(rows), shape)

    def _call_init(self, sequences: Sequences) -> None:
        rows = self._hook_rows(sequences.table)
        self.n_features_in_ = rows.shape[1]
        self._init(rows, sequences.sizes())

    def _stopping(self, n_rows: float) -> Stopping:
        """Begin a fit: choose when it stops, and start the series of samples again."""
        given, learned = self.__dict__, self._learned
        stopping = Stopping(self.monitor_, given["tol"], given["n_iter"], self.verbose, n_rows)
        learned["tol"], learned["n_iter"] = self.monitor_.tol, stopping.iterations
        learned.pop("random_state", None)
        return stopping

    def _log_prior(self) -> float:
        return self._online().log_prior(self._chain(), self._kinds(self.params))

    def _iterate_hooks(self, sequences: Sequences) -> None:
        """Run Baum-Welch with an M-step and emission statistics that are written in Python."""
        self._check()
        rows, threads = self._hook_rows(sequences.table), self._threads()
        scaled = self.implementation == "scaling"
        stopping = self._stopping(sequences.without_observations().weighted_rows)
        for _ in range(stopping.iterations):
            stats, model = self._initialize_sufficient_statistics(), self._chain()
            objective = self._log_prior()
            for index, (start, end), weight, sequence in sequences.each():
                logs = self._hook_table(rows[start:end])
                step = Pass(model, sequence.data([(logs, False)], threads), index, scaled)
                objective += weight * step.statistics.log_likelihood
                with np.errstate(under="ignore"):
                    lattice, posteriors = np.exp(logs) if scaled else logs, weight * step.posteriors
                forward, backward = Lattice(step, backward=False), Lattice(step, backward=True)
                self._accumulate_sufficient_statistics(
                    stats, rows[start:end], lattice, posteriors, forward, backward
                )
            self._do_mstep(stats)
            if stopping.report(objective):
                break
        stopping.warn_at_cap(self.monitor_.iter == stopping.iterations)

    def _prepare(
        self, X: Observations, lengths: ArrayLike | None, evidence: Evidence
    ) -> tuple[_core.Model, _core.Data]:
        """Return the model and the data of a call."""
        self._check()
        sequences = gather(X, lengths, evidence, self._layout())
        rows = self._hook_rows(sequences.table)
        tables = [self._hook_table(rows[start:end]) for start, end in sequences.bounds()]
        logs = tables[0] if len(tables) == 1 else np.concatenate(tables)
        return self._chain(), sequences.data([(logs, False)], self._threads())

    def _count_parameters(self) -> int:
        counts = getattr(self, "_get_n_fit_scalars_per_param", lambda: None)()
        if counts is None:
            raise NotImplementedError("define _get_n_fit_scalars_per_param to use aic and bic")
        return int(sum(counts.values()))

    def _simulate(
        self, length: int, random_state: Seed, first: int | None, covariates: Floats | None
    ) -> tuple[Array, Array]:
        self._check()
        # The library draws the states, with an emission of one symbol as a placeholder.
        placeholder, drawn = (
            {"family": "categorical", "blank": (self.n_components, 1)},
            seed(random_state),
        )
        states = _core.Model(self._fields([placeholder])).sample(length, drawn, first)[1]
        source = np.random.RandomState(np.random.MT19937(drawn))
        rows = [self._generate_sample_from_state(state, random_state=source) for state in states]
        return np.array(rows).reshape(len(rows), -1 if np.size(rows[0]) else 0), states

    def _live_filter(self, X: Observations, lengths: Any, evidence: Evidence) -> LiveFilter:
        self._check()
        source = (self._chain(),) if X is None else self._prepare(X, lengths, evidence)
        return LiveFilter(_core.Filter(*source), copy.deepcopy(self)._row_logs)

    def _row_logs(self, row: Table) -> Floats:
        return self._hook_table(self._hook_rows(row))
