"""What the variational estimators share. The search and the iterations run in Rust."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NoReturn, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _hooks
from .._reader import Survey
from .._sequences import Sequences
from .._types import Evidence, Fields, Observations
from ..emissions import Categorical, Emission
from ..hmm._start import Start
from ..hmm._training import Trainable
from ._tables import ROLES, Table, tables

#: The letters of every kind of parameter.
_ALL = "stemc"


class Variational(Trainable):
    """A model that is trained by variational Bayes.

    Each table of the prior is an attribute such as ``transmat_prior_``, and the same table of the
    posterior is ``transmat_posterior_``. A fit starts from those that are set, unless their letter
    is in ``init_params``. The usual parameters, such as ``transmat_``, are the posterior's means,
    and are what `score`, `predict` and `sample` use. `baumwelch.base.BaseHMM` and `fit` describe
    the other arguments.

    Parameters
    ----------
    n_components : int
        The number of states, of which the fit may leave some empty.
    startprob_prior, transmat_prior : float or array, optional
        Dirichlet concentrations. None is 1 / n_components, and a 0 rules out a start or a move.

    Attributes
    ----------
    lower_bound_ : float
        The lower bound on the log evidence at the last iteration. It leaves out no constant.
    empty_states_ : list of int
        The states that fewer than half a row fell to.
    """

    lower_bound_: float
    empty_states_: list[int]

    _attributes: ClassVar[Mapping[str, str]] = {
        "s": "startprob_posterior_",
        "t": "transmat_posterior_",
    }

    def _take(self, arguments: dict[str, Any]) -> None:
        """Store the ``locals()`` of a constructor."""
        for name, value in arguments.items():
            if value is not self:
                setattr(self, name, value)
        self.__post_init__()

    def lower_bound(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> float:
        """Return the lower bound on the log evidence for ``X`` that the posterior gives.

        On the training data it compares fits of any size and family. Higher is better.
        """
        self._require_builtin("lower_bound", _hooks.LIKELIHOOD)
        no_iterations = _core.Training("", "", 0, None, 0, score_last=True)
        data = self._prepare(X, lengths, evidence)[1]
        return no_iterations.fit(self._constrained(), data).history[-1]

    def e_step(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> _core.Statistics:
        """Return the expected counts under the posterior, which `m_step` adds to the prior."""
        self._require_builtin("e_step", _hooks.EM)
        return self._constrained().e_step(self._prepare(X, lengths, evidence)[1])

    def partial_fit(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Raise TypeError, since variational Bayes has no online form here."""
        raise TypeError(
            "a variational model has no partial_fit; use fit_batches, or give the posterior of "
            "one fit to the next as its prior"
        )

    def _merit(self, X: Observations, lengths: Any, evidence: Evidence) -> dict[str, float]:
        bound = self.lower_bound(X, lengths, **evidence)
        return super()._merit(X, lengths, evidence) | {"lower_bound": bound}

    def _argument(self, table: Table) -> Any:
        """Return what the constructor was given for a table of the prior, or None."""
        return getattr(self, f"{table.stem}_prior")

    def _stored(self, table: Table, role: str) -> Any:
        """Return a table of the prior or the posterior, or None."""
        return getattr(self, f"{table.stem}_{role}_", None)

    def _store(self, table: Table, role: str, value: Any) -> None:
        self._learn(f"{table.stem}_{role}_", value)

    def _chain_priors(self) -> tuple[ArrayLike, ArrayLike]:
        # The arguments of those names belong to the variational prior.
        return 1.0, 1.0

    def _distributions(self, model: Fields, values: Mapping[tuple[Table, str], Any]) -> Fields:
        """Return these tables of the prior and the posterior in the library's terms."""
        fields: Fields = {role: {"emissions": [{} for _ in model["emissions"]]} for role in ROLES}
        for (table, role), value in values.items():
            table.write(value, role, model, fields[role])
        wishart = self._learned.get("wishart_variances", False)
        return {"variational": fields | {"wishart_variances": wishart}}

    def _labels(self, column_names: list[str] | None) -> Fields:
        reader = self._reader()
        values = {
            (it, role): self._stored(it, role) for it in tables(reader.emissions) for role in ROLES
        }
        distributions = self._distributions(self._compiled(reader).fields(), values)
        return super()._labels(column_names) | distributions

    def _constrained(self) -> _core.Model:
        reader = self._reader()
        return self._compiled(reader, self._labels(reader.names))

    def _start(self, initialise: str) -> Start:
        """Begin with every parameter blank, since the posterior decides them."""
        if self._is_constrained():
            raise ValueError("variational Bayes cannot fix or share parameters; see params")
        emissions, names = self._declared(), None
        start = Start(self._kinds(initialise), self._kinds(self.params), {})
        start.blank, start.unset, every = _ALL, ["start", "transitions"], tables(emissions)
        unset = {it.parameter for it in every if self._stored(it, "posterior") is None}
        kept = [
            it for it in every if it.letter not in start.initialise and it.parameter not in unset
        ]
        start.supplied = list(dict.fromkeys(it.parameter for it in kept))
        for table in kept:
            if table.emission is not None:
                # A table that is kept still belongs to the columns and symbols that it had.
                names, emission = self._column_names(), emissions[table.emission]
                if isinstance(emission, Categorical):
                    symbols = self._current(table.emission, "symbols")
                    emission.symbols = emission.symbols if symbols is None else symbols
                    if (fitted := self._current(table.emission, "emissionprob")) is not None:
                        emission.n_features = emission.n_features or np.shape(fitted)[-1]
        start.reader = self._reader_of(emissions, names)
        return start

    def _shape(self, start: Start, survey: Survey) -> None:
        super()._shape(start, survey)
        model, values, start.blank = start.model.fields(), {}, ""
        for table in tables(start.reader.emissions):
            prior = None if table.letter in start.initialise else self._stored(table, "prior")
            if prior is None and (argument := self._argument(table)) is not None:
                prior = table.spread(argument, model)
            if prior is not None:
                values[table, "prior"] = prior
            if is_supplied := table.parameter in start.supplied:
                values[table, "posterior"] = self._stored(table, "posterior")
            if prior is None or not is_supplied:
                start.blank += table.letter
        start.model = _core.Model(model | self._distributions(model, values))

    def _fit_with_hooks(self, start: Start, sequences: Sequences) -> None:
        self._require_builtin("variational Bayes", _hooks.EM)
        if _hooks.INIT.replaced(self, Trainable):
            self._call_init(sequences)
        else:
            self._search(start, sequences)
        if _hooks.CHECK.replaced(self, Trainable):
            self._check()
        self._fit_in_memory(self._start(""), sequences)

    def _keep_tables(self, emissions: Sequence[Emission], model: _core.Model, letters: str) -> None:
        super()._keep_tables(emissions, model, _ALL)
        self._keep_distributions(model)

    def _keep_distributions(self, model: _core.Model) -> None:
        fields = model.fields()
        for table in tables(self._emissions()):
            for role in ROLES:
                if (value := table.read(fields, fields["variational"][role])) is not None:
                    self._store(table, role, value)
        self._learned["wishart_variances"] = fields["variational"]["wishart_variances"]
        self.empty_states_ = fields["variational"]["empty_states"]

    def _report(self, fit: _core.Fit) -> None:
        """Store the lower bound. Empty states are expected here, so there is no warning."""
        if fit.history:
            self.lower_bound_, self.empty_states_ = fit.history[-1], fit.unvisited
