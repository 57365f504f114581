"""Training the estimators with built-in emissions. The search and the loop run in Rust."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from .. import _core, _covariates, _hooks
from .._covariates import Covariate
from .._monitor import Stopping
from .._parameters import Inferred, count, seed
from .._reader import Reader, Survey
from .._selectors import CHAIN, fixed_tables
from .._sequences import Sequences, gather
from .._shards import Batches, Shards
from .._types import Array, Evidence, Observations, Seed
from ..emissions import Categorical, Emission
from ._start import Start
from ._uncertain import Uncertain
from ._warnings import warn_if_degenerate, warn_of_clocks, warn_of_faults


@dataclass(eq=False, repr=False, kw_only=True)
class Trainable(Uncertain):
    """A model with built-in emissions, and every way to train it."""

    n_init: int | None = None
    accelerate: bool = False
    smoothing: bool = True

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        clone.__dict__.update(copy.deepcopy(self._fixed_attributes()))
        return clone

    def fit(
        self,
        X: Observations,
        y: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
        **evidence: Unpack[Evidence],
    ) -> Self:
        """Search for a start for what ``init_params`` names or is unset, then train.

        Training changes the parameters that ``params`` names. If it fails or is interrupted, they
        stay as they were. Afterwards ``unvisited_states_`` lists the states that no observation
        fell to, and ``collapsed_states_`` those that sit on tied values with no smoothing.

        These arguments of the constructor shape the fit. ``n_init`` is the least number of starts
        to try; None suits the number to the model and the data. ``accelerate`` extrapolates
        between iterations, which saves passes and never lowers the objective. ``smoothing`` gives
        a weak prior to the parameters that have none, so that new data stay possible and no
        variance collapses; a fit that initialises nothing is never smoothed.

        ``fixed`` and ``shared`` each take a selector such as "means:0", "covars" or "1.rates:0+2",
        or a list of them. A fixed parameter keeps the value of its attribute, in which other states
        may have NaN. A shared one has the same value in the states that are named, or in all.

        The lengths may come second, as in hmmlearn, or by name. In that case ``y`` is ignored: it
        is the target that a scikit-learn pipeline hands to every step.
        """
        start = self._start(self.init_params)
        sequences = gather(X, y if lengths is None else lengths, evidence, start.reader)
        if _hooks.TRAINING.replaced(self, Trainable):
            self._fit_with_hooks(start, sequences)
        else:
            self._fit_in_memory(start, sequences)
        return self

    def fit_batches(self, batches: Iterable[Any] | Callable[[], Iterable[Any]]) -> Self:
        """Do what `fit` does, on data that need not fit in memory.

        Parameters
        ----------
        batches : iterable, or a function that returns one
            It is read once for each iteration, and must give the same batches each time. A batch
            is ``X``, ``(X, lengths)``, or ``(X, lengths, evidence)`` with a dictionary of the
            keywords of `fit`. It holds whole sequences.
        """
        return self._fit_shards(Batches(batches, self._threads()))

    def partial_fit(
        self,
        X: Observations,
        y: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
        continues: bool = False,
        decay: float | None = None,
        **evidence: Unpack[Evidence],
    ) -> Self:
        """Take one step of online EM on a batch of sequences, or on the new rows of a series.

        The first call on an estimator that was never fitted initialises it from that batch, as
        `fit` would. A model that was fitted counts for as many rows as it was fitted to. The
        lengths may come second or by name, as in `fit`.

        Parameters
        ----------
        continues : bool
            Whether the first sequence of ``X`` goes on from the last row of the latest `fit` or
            `partial_fit`, as a daily update does.
        decay : float, optional
            From 0 to 1, and 0.6 by default; it holds for later calls too. 1 weighs all rows
            alike. Above 0.5 the model converges; at or below, it goes on following a drift.
        """
        self._require_trainable("partial_fit")
        lengths = y if lengths is None else lengths
        if "online" not in self._learned:
            start = self._start(self.init_params)
            self._search(start, gather(X, lengths, evidence, start.reader))
            continues = False
        data = self._prepare(X, lengths, evidence)[1]
        model, letters = self._constrained(), self._kinds(self.params)
        online, update = self._online().update(model, data, letters, decay, continues)
        self._keep_update(*update)
        self._learned["online"] = online
        return self

    def e_step(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> _core.Statistics:
        """Return the expected counts of these sequences, which add to those of others."""
        self._require_builtin("e_step", _hooks.EM)
        model, data = self._prepare(X, lengths, evidence)
        return model.e_step(data)

    def m_step(self, statistics: _core.Statistics) -> Self:
        """Move the parameters that ``params`` names to the best ones for these statistics."""
        self._require_builtin("m_step", _hooks.EM)
        self._maximise(statistics)
        self._learned["online"] = self._online().after(statistics.n_rows)
        return self

    def _init(self, X: Array, lengths: ArrayLike | None = None) -> None:
        start = self._start(self.init_params)
        data = self._data_to_fit(start, gather(X, lengths, {}, start.reader))
        model = self._training(start, None).first_start(start.model, data)
        self._keep(start, model, start.blank, _core.Online().after(1))

    def _require_trainable(self, call: str) -> None:
        self._require_builtin(call, _hooks.EM)
        if _hooks.INIT.replaced(self, Trainable):
            raise TypeError(f"{call} initialises in Rust, which cannot call this class's _init")

    def _declared(self) -> list[Emission]:
        """Return new copies of the emissions, as the constructor's arguments have them."""
        raise NotImplementedError

    def _current(self, index: int, field: str) -> Any:
        """Return what a fit or the user has since put in a field of an emission, or None."""
        raise NotImplementedError

    def _reader_of(self, emissions: list[Emission], fitted_names: list[str] | None) -> Reader:
        return Reader(fitted_names, emissions)

    def _covariate_names(self) -> list[str]:
        """Return the covariates that the constructor's arguments name, each once."""
        return []

    def _fixed_attributes(self) -> dict[str, Any]:
        """Return the attributes that ``fixed`` and ``shared`` rely on, which a clone keeps."""
        if not self._is_constrained():
            return {}
        names = [field + "_" for field in fixed_tables(self.fixed, self._declared()).values()]
        names += ["state_names_"] + ["endprob_"] * ("transmat_" in names)
        names += ["symbols_"] * ("emissionprob_" in names)
        return {name: self.__dict__[name] for name in names if name in self.__dict__}

    def _start(self, initialise: str) -> Start:
        """Decide where a fit begins, if it is to initialise these letters and whatever is unset."""
        emissions, names = self._declared(), None
        fixed = {} if self.fixed is None else fixed_tables(self.fixed, emissions)
        start = Start(self._kinds(initialise), self._kinds(self.params), fixed)
        for name, field, letter in CHAIN:
            start.choose(name, letter, getattr(self, field + "_", None))
        for index, emission in enumerate(emissions):
            for name, field, letter in emission._tables + emission._slope_tables():
                given = getattr(emission, field)
                value = start.choose(f"{index}.{name}", letter, self._current(index, field), given)
                if value is not given:
                    # A table that is kept still belongs to the columns and symbols that it had.
                    setattr(emission, field, value)
                    names = self._column_names()
                    for companion in emission._companions if emission._slope_tables() else ():
                        setattr(emission, companion, self._current(index, companion))
                    if isinstance(emission, Categorical):
                        symbols = self._current(index, "symbols")
                        emission.symbols = emission.symbols if symbols is None else symbols
        start.reader = self._reader_of(emissions, names)
        # Slopes that are kept still belong to the levels and the centres that they had.
        kept = {it.name: it for it in self._covariates() if start.supplied or self.fixed}
        wanted = self._covariate_names()
        start.reader.covariates = [kept.get(name, Covariate(name)) for name in wanted]
        return start

    def _shape(self, start: Start, survey: Survey) -> None:
        """Make the model to train, in the shape that the data call for."""
        states, reader = self._n_states(), start.reader
        reader.names, reader.sequence = survey.names, survey.sequence
        # Selectors name columns, and so do the warnings about slopes.
        is_named = self._is_constrained() or any(it._slope_tables() for it in reader.emissions)
        labels = self._labels(reader.names) if is_named else {}
        if reader.covariates:
            reader.covariates = [
                Covariate(it.name, _covariates.in_order(levels)) if it == Covariate(it.name) else it
                for it, levels in zip(reader.covariates, survey.levels, strict=True)
            ]
            labels["covariates"] = _covariates.to_json(reader.covariates)
        if not start.blank and not any(survey.seen):
            start.model = self._compiled(reader, labels)
            return
        for table in start.fixed.keys() & start.unset:
            raise ValueError(
                f"fixed names {table}, which has no value: set {start.fixed[table]}_ before the "
                f"fit, or give {start.fixed[table]} to its emission in a MixedHMM"
            )
        for letter, name in self._attributes.items() if start.initialise else ():
            if letter in self.init_params and name[:-1] not in start.fixed.values():
                self._warn_if_overwritten(name, letter)
        surveyed = zip(reader.emissions, survey.widths, survey.seen, strict=True)
        shaped = [emission._shaped(width, seen) for emission, width, seen in surveyed]
        reader.emissions = [emission for emission, _ in shaped]
        emissions = [emission._fields(states, size) for emission, size in shaped]
        start.model = _core.Model(self._fields(emissions, start.unset) | labels)
        if start.fixed:
            # The states that the user left as NaN need valid values until they are initialised.
            emissions = [each._without_tables()._fields(states, size) for each, size in shaped]
            unset = ["start", "transitions", *start.unset]
            blank = _core.Model(self._fields(emissions, unset) | labels)
            start.model, start.supplied = blank.supply(start.model, start.supplied)

    def _data_to_fit(self, start: Start, sequences: Sequences) -> _core.Data:
        """Shape the model for sequences in memory, and return them as it reads them."""
        reader = start.reader
        self._shape(start, survey := reader.survey(sequences))
        data = reader.checked_data(sequences, self._threads(), start.model)
        warn_if_degenerate(start, self.n_components, survey, lambda other: other.survey(sequences))
        warn_of_clocks(reader, sequences)
        return data

    def _training(self, start: Start, stopping: Stopping | None) -> _core.Training:
        """Return the settings of a fit, or without ``stopping`` those of a search alone."""
        return _core.Training(
            start.blank,
            start.update,
            stopping.iterations if stopping else 0,
            stopping.tolerance if stopping else None,
            seed(self.random_state) if start.blank else 0,
            start.supplied if start.blank else [],
            None if self.n_init is None else count("n_init", self.n_init),
            bool(self.accelerate),
            bool(self.smoothing),
        )

    def _search(self, start: Start, sequences: Sequences) -> None:
        data = self._data_to_fit(start, sequences)
        fit = self._training(start, None).fit(start.model, data)
        self._keep(start, fit.model, start.blank, fit.online)

    def _fit_in_memory(self, start: Start, sequences: Sequences) -> None:
        data = self._data_to_fit(start, sequences)
        stopping = self._stopping(data.weighted_rows)
        fit = self._training(start, stopping).fit(start.model, data, stopping.callback)
        self._keep_fit(start, fit, stopping)

    def _fit_with_hooks(self, start: Start, sequences: Sequences) -> None:
        if start.reader.covariates:
            self._require_trainable("training with covariates")
        if _hooks.INIT.replaced(self, Trainable):
            # The hook is given an array, so the names of the columns are stored around it.
            names = start.reader.survey(sequences).names
            self._keep_names(names)
            self._call_init(sequences)
            self._keep_names(names)
            self._keep_sequence_column(sequences.column)
        else:
            self._search(start, sequences)
        if _hooks.EM.replaced(self, Trainable):
            self._iterate_hooks(sequences)
        else:
            self._check()
            self._fit_in_memory(self._start(""), sequences)

    def _fit_shards(self, shards: Shards) -> Self:
        self._require_trainable("training on shards")
        start = self._start(self.init_params)
        survey, lengths, weights, hints = shards.survey(start.reader)
        self._shape(start, survey)
        warn_if_degenerate(
            start, self.n_components, survey, lambda other: shards.survey(other).survey
        )
        stopping = self._stopping(float(lengths @ weights))
        training, sample = self._training(start, stopping), None
        shards.lay_out(start.reader)
        if start.blank:
            pieces = training.sample_pieces(start.model, lengths, (weights > 0).tolist(), hints)
            sample = _core.Data.concat(shards.take(pieces, start.model), self._threads())
        fit = training.fit_from(start.model, sample, shards, stopping.callback)
        self._keep_fit(start, fit, stopping)
        return self

    def _keep(self, start: Start, model: _core.Model, letters: str, online: _core.Online) -> None:
        """Store a model that began as ``start``, and forget what described an earlier one."""
        self._keep_tables(start.reader.emissions, model, letters)
        self._keep_names(start.reader.names)
        self._keep_sequence_column(start.reader.sequence)
        reads_all = start.reader.emissions[0].columns is None
        self.n_features_in_ = model.width if reads_all else start.reader.width()
        self._learned["online"] = online
        if start.blank:
            self._forget("metadata_")
            # Selectors may use the states' names.
            if not self._is_constrained():
                self._forget("state_names_")

    def _forget(self, name: str) -> None:
        """Delete an attribute that came from a model file, unless the user has replaced it."""
        if name in self._learned and self.__dict__.get(name) is self._learned.pop(name):
            delattr(self, name)

    def _keep_fit(self, start: Start, fit: _core.Fit, stopping: Stopping) -> None:
        self._keep(start, fit.model, start.blank + start.update, fit.online)
        stopping.record(fit.history)
        stopping.warn_at_cap(fit.reached_cap)
        self.unvisited_states_, self.collapsed_states_ = fit.unvisited, fit.collapsed
        self._report(fit)

    def _report(self, fit: _core.Fit) -> None:
        warn_of_faults(fit)


@dataclass(eq=False, repr=False, kw_only=True)
class ByKeyword(Trainable):
    """For the estimators that take the settings of a fit only by keyword."""

    algorithm: str = "viterbi"
    random_state: Inferred[Seed] = Inferred()
    n_iter: Inferred[int] = Inferred()
    tol: Inferred[float] = Inferred()
    verbose: bool = False
    implementation: str = "log"
