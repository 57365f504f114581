"""What the estimators with built-in emissions share: their parameters, and inference in Rust."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _covariates, _hooks
from .._logarithms import exponential, logarithm
from .._parameters import seed
from .._reader import Reader
from .._selectors import selectors
from .._sequences import gather
from .._streaming import LiveFilter
from .._tables import name_of
from .._types import Array, Evidence, Fields, Floats, Observations, Seed
from ..base import BaseHMM
from ..emissions import Emission

#: Where the model file's metadata keeps the positions of columns that are not read in order.
POSITIONS_KEY = "column_positions"
#: Where it keeps how the command reads tables, and there the column that tells sequences apart.
INPUT_KEY, SEQUENCE_KEY = "input", "sequence_column"


@dataclass(eq=False, repr=False, kw_only=True)
class BuiltIn(BaseHMM):
    """A model whose emissions the library knows.

    Its hooks call the library, and are bypassed unless a subclass overrides them.
    """

    fixed: str | Sequence[str] | None = None
    shared: str | Sequence[str] | None = None

    state_names_: Sequence[str] = field(init=False)
    metadata_: dict[str, Any] = field(init=False)
    unvisited_states_: list[int] = field(init=False)
    collapsed_states_: list[int] = field(init=False)

    #: Whether results come as a list with an entry for each emission.
    _lists_emissions: ClassVar[bool] = False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `baumwelch.load` and the ``baumwelch`` command read.

        It holds the parameters, the priors, the names of states, columns and symbols, ``fixed``,
        ``shared`` and ``metadata_``. After a failure, a file that was already there is as it was.
        """
        self._require_builtin("save", _hooks.LIKELIHOOD)
        reader = self._reader()
        metadata = dict(getattr(self, "metadata_", {}))
        if not reader.reads_in_order():
            metadata[POSITIONS_KEY] = reader.positions()
        if reader.sequence is not None:
            notes = {SEQUENCE_KEY: name_of(reader.sequence)}
            metadata[INPUT_KEY] = metadata.get(INPUT_KEY, {}) | notes
        labels = self._labels(reader.names) | {"metadata": json.dumps(metadata, allow_nan=False)}
        self._compiled(reader, labels).save(path)

    def _emissions(self) -> list[Emission]:
        """Return the emissions as they are now, with None for parameters that are unset."""
        raise NotImplementedError

    def _reader(self) -> Reader:
        sequence = self.__dict__.get("sequence_column_")
        return Reader(self._column_names(), self._emissions(), sequence=sequence)

    def _compiled(self, reader: Reader, labels: Fields | None = None) -> _core.Model:
        emissions = []
        for emission in reader.emissions:
            emissions.append(emission._fields(self.n_components))
        fields = self._fields(emissions)
        if reader.covariates:
            fields["covariates"] = _covariates.to_json(reader.covariates)
        return _core.Model(fields | labels if labels else fields)

    def _labels(self, column_names: list[str] | None) -> Fields:
        """Return what is fixed and shared, with the names of states and columns that it may use."""
        return {
            "fixed": selectors("fixed", self.fixed),
            "shared": selectors("shared", self.shared),
            "state_names": [str(name) for name in getattr(self, "state_names_", [])],
            "column_names": column_names,
        }

    def _is_constrained(self) -> bool:
        return self.fixed is not None or self.shared is not None

    def _constrained(self) -> _core.Model:
        """Return the model with what is fixed and shared, which only training needs to know."""
        reader = self._reader()
        return self._compiled(
            reader, self._labels(reader.names) if self._is_constrained() else None
        )

    def _require_builtin(self, call: str, hooks: _hooks.Hooks) -> None:
        if hooks.replaced(self, BuiltIn):
            own = [name for name in hooks.names if _hooks.Hooks(name).replaced(self, BuiltIn)]
            raise TypeError(f"{call} runs in Rust, which cannot call this class's {own[0]}")

    def _layout(self) -> Reader:
        return self._reader()

    def _check(self) -> None:
        self._compiled(self._reader()).validate()

    def _compute_log_likelihood(self, X: Array) -> Floats:
        reader = self._reader()
        data = reader.data(gather(X, None, {}, reader), self._threads())
        return self._compiled(reader).log_likelihoods(data)

    def _compute_likelihood(self, X: Array) -> Floats:
        return exponential(BuiltIn._compute_log_likelihood(self, X))

    def _generate_sample_from_state(self, state: int, random_state: np.random.RandomState) -> Any:
        return self._sampled(1, random_state, state)[0][0]

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        empty = self._compiled(self._reader()).zero_statistics()
        return super()._initialize_sufficient_statistics() | {"emissions": empty}

    def _accumulate_sufficient_statistics(
        self,
        stats: dict[str, Any],
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Any,
        bwdlattice: Any,
    ) -> None:
        super()._accumulate_sufficient_statistics(
            stats, X, lattice, posteriors, fwdlattice, bwdlattice
        )
        reader = self._reader()
        data = reader.data(gather(X, None, {}, reader), self._threads())
        stats["emissions"] += self._compiled(reader).emission_statistics(data, posteriors)

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        self._maximise(stats["emissions"]._with_chain(stats["start"], stats["trans"], stats["end"]))

    def _maximise(self, statistics: _core.Statistics) -> None:
        letters = self._kinds(self.params)
        self._keep_update(*self._online().m_step(self._constrained(), statistics, letters))

    def _keep_update(self, model: _core.Model, unvisited: list[int], collapsed: list[int]) -> None:
        self._keep_tables(
            [each._with() for each in self._emissions()], model, self._kinds(self.params)
        )
        self.unvisited_states_, self.collapsed_states_ = unvisited, collapsed

    def _keep_tables(self, emissions: Sequence[Emission], model: _core.Model, letters: str) -> None:
        """Store the kinds of parameter in ``letters``, from a model with these emissions.

        The emissions are changed in place, so they must be copies.
        """
        fields = model.fields()
        self._keep_chain(fields, letters)
        self._keep_covariates(fields)
        for index, emission in enumerate(emissions):
            emission.__dict__.update(emission._parameters(fields["emissions"][index]))
        self._keep_emissions(emissions, letters)

    def _keep_covariates(self, fields: Fields) -> None:
        """Store the covariates of a model, if this class can have any."""

    def _keep_emissions(self, emissions: Sequence[Emission], letters: str) -> None:
        """Store the kinds of parameter in ``letters``, and the options that were inferred."""
        raise NotImplementedError

    def _hook_table(self, rows: Array) -> Floats:
        in_logs = _hooks.LOG_LIKELIHOOD.replaced(self, BuiltIn)
        if in_logs or not _hooks.PLAIN_LIKELIHOOD.replaced(self, BuiltIn):
            return super()._hook_table(rows)
        return logarithm(self._compute_likelihood(rows))

    def _log_prior(self) -> float:
        return self._online().log_prior(self._constrained(), self._kinds(self.params))

    def _prepare(
        self, X: Observations, lengths: ArrayLike | None, evidence: Evidence
    ) -> tuple[_core.Model, _core.Data]:
        if _hooks.INFERENCE.replaced(self, BuiltIn):
            if _hooks.LIKELIHOOD.replaced(self, BuiltIn):
                return super()._prepare(X, lengths, evidence)
            self._check()
        reader = self._reader()
        model = self._compiled(reader)
        sequences = gather(X, lengths, evidence, reader)
        return model, reader.checked_data(sequences, self._threads(), model)

    def _count_parameters(self) -> int:
        if hasattr(self, "_get_n_fit_scalars_per_param"):
            return super()._count_parameters()
        return self._constrained().n_parameters(self._kinds(self.params))

    def _simulate(
        self, length: int, random_state: Seed, first: int | None, covariates: Floats | None
    ) -> tuple[Array, Array]:
        if _hooks.SAMPLING.replaced(self, BuiltIn):
            return super()._simulate(length, random_state, first, covariates)
        if _hooks.CHECK.replaced(self, BuiltIn):
            self._check()
        return self._sampled(length, random_state, first, covariates)

    def _sampled(
        self, length: int, random_state: Seed, first: int | None, covariates: Floats | None = None
    ) -> tuple[Array, Array]:
        reader = self._reader()
        rows, states = self._compiled(reader).sample(length, seed(random_state), first, covariates)
        return reader.table(rows), states

    def _live_filter(self, X: Observations, lengths: Any, evidence: Evidence) -> LiveFilter:
        if _hooks.LIKELIHOOD.replaced(self, BuiltIn):
            return super()._live_filter(X, lengths, evidence)
        reader = self._reader()
        source = (self._compiled(reader),) if X is None else self._prepare(X, lengths, evidence)
        return LiveFilter(
            _core.Filter(*source),
            reader.row,
            reads_numbers=reader.reads_numbers(),
            lists_emissions=self._lists_emissions,
            covariates=reader.covariates,
        )
