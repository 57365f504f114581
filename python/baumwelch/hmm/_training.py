"""Training the estimators with built-in emissions. The search and the loop run in Rust."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from .. import _core, _hooks
from .._monitor import Stopping
from .._parameters import count, seed
from .._reader import Reader, Survey
from .._sequences import Sequences, gather
from .._shards import Batches, Shards
from .._types import Array, Evidence, Observations
from ..emissions._emission import filled
from ._builtin import BuiltIn

_log = logging.getLogger("baumwelch.hmm")


@dataclass(slots=True)
class Start:
    """A model in the right shape for some data. The kinds of parameter in ``blank`` are unset."""

    reader: Reader
    model: _core.Model
    blank: str
    update: str


class Trainable(BuiltIn):
    """A model with built-in emissions, and every way to train it."""

    n_init: int | None
    accelerate: bool
    smoothing: bool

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

        Three arguments of the constructor shape the fit. ``n_init`` is how many starts the search
        tries; None suits the number to the model and the data. ``accelerate`` extrapolates
        between iterations, which saves passes and never lowers the objective. ``smoothing`` gives
        a weak prior to the parameters that have none, so that new data stay possible and no
        variance collapses; a fit that initialises nothing is never smoothed.

        The lengths may come second, as in hmmlearn, or by name. In that case ``y`` is ignored: it
        is the target that a scikit-learn pipeline hands to every step.
        """
        sequences = gather(X, y if lengths is None else lengths, evidence, self._reader_to_fit)
        if _hooks.TRAINING.replaced(self, Trainable):
            self._fit_with_hooks(sequences)
        else:
            self._fit_in_memory(sequences, self._blank_kinds())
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
            self._search(gather(X, lengths, evidence, self._reader_to_fit))
            continues = False
        model, data = self._prepare(X, lengths, evidence)
        letters = self._kinds(self.params)
        online, update = self._learned["online"].update(model, data, letters, decay, continues)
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
        self._learned["online"] = (self._online() or _core.Online()).after(statistics.n_rows)
        return self

    def _init(self, X: Array, lengths: ArrayLike | None = None) -> None:
        sequences = gather(X, lengths, {}, self._reader_to_fit)
        start, data = self._start_in_memory(sequences, self._blank_kinds())
        model = self._training(start, None).first_start(start.model, data)
        self._keep(start, model, start.blank, _core.Online().after(1))

    def _require_trainable(self, call: str) -> None:
        self._require_builtin(call, _hooks.EM)
        if _hooks.INIT.replaced(self, Trainable):
            raise TypeError(f"{call} initialises in Rust, which cannot call this class's _init")

    def _blank_kinds(self) -> str:
        """Return the kinds of parameter that a fit must initialise."""
        letters = "".join(filter(self._initialises, self._attributes))
        return letters and self._kinds(letters)

    def _unfitted(self, blank: str) -> Reader:
        """Return the emissions without the kinds in ``blank``, or what was learned with them."""
        raise NotImplementedError

    def _has_end(self) -> bool:
        return False

    def _reader_to_fit(self) -> Reader:
        return self._unfitted(self._kinds(self.init_params))

    def _start(self, reader: Reader, survey: Survey, blank: str) -> Start:
        """Fill in what is blank, in the shape that the data call for."""
        states = self._n_states()
        if blank or any(survey.seen):
            reader, model = self._filled_in(reader, survey, states, blank)
        else:
            model = self._compiled(reader)
        update = self._kinds(self.params)
        free, values = model.n_parameters(update), survey.n_rows * model.width
        if free > values:
            _log.warning(
                "%d parameters fitted to %d values give a degenerate solution; use fewer states",
                free,
                values,
            )
        reader.names = survey.names
        return Start(reader, model, blank, update)

    def _filled_in(
        self, reader: Reader, survey: Survey, states: int, blank: str
    ) -> tuple[Reader, _core.Model]:
        emissions = []
        for emission, width, seen in zip(reader.emissions, survey.widths, survey.seen, strict=True):
            blanks = emission._blanks(states, width, seen).items()
            unset = {name: value for name, value in blanks if getattr(emission, name) is None}
            emissions.append(emission._with(**unset))
        start = filled(1 / states, states) if "s" in blank else self.startprob_
        if "t" in blank:
            moves = filled(1 / (states + self._has_end()), states, states)
            end = moves[0] if self._has_end() else None
        else:
            moves, end = self.transmat_, self._end()
        model = self._compile([each._fields(states) for each in emissions], start, moves, end)
        return Reader(reader.names, emissions), model

    def _start_in_memory(self, sequences: Sequences, blank: str) -> tuple[Start, _core.Data]:
        reader = self._unfitted(blank)
        start = self._start(reader, reader.survey(sequences.table), blank)
        return start, start.reader.data(sequences, self._threads())

    def _training(self, start: Start, stopping: Stopping | None) -> _core.Training:
        """Return the settings of a fit, or without ``stopping`` those of a search alone."""
        return _core.Training(
            start.blank,
            start.update,
            stopping.iterations if stopping else 0,
            stopping.tolerance if stopping else None,
            seed(self.random_state) if start.blank else 0,
            None if self.n_init is None else count("n_init", self.n_init),
            bool(self.accelerate),
            bool(self.smoothing),
        )

    def _search(self, sequences: Sequences) -> None:
        start, data = self._start_in_memory(sequences, self._blank_kinds())
        fit = self._training(start, None).fit(start.model, data)
        self._keep(start, fit.model, start.blank, fit.online)

    def _fit_in_memory(self, sequences: Sequences, blank: str) -> None:
        start, data = self._start_in_memory(sequences, blank)
        rows = data.weighted_rows
        stopping = self._stopping(rows)
        fit = self._training(start, stopping).fit(start.model, data, stopping.callback)
        self._keep_fit(start, fit, stopping)

    def _fit_with_hooks(self, sequences: Sequences) -> None:
        if _hooks.INIT.replaced(self, Trainable):
            # The hook is given an array, so the names of the columns are stored around it.
            names = self._reader_to_fit().survey(sequences.table).names
            self._keep_names(names)
            self._call_init(sequences)
            self._keep_names(names)
        else:
            self._search(sequences)
        if _hooks.EM.replaced(self, Trainable):
            self._iterate_hooks(sequences)
        else:
            self._check()
            self._fit_in_memory(sequences, "")

    def _fit_shards(self, shards: Shards) -> Self:
        self._require_trainable("training on shards")
        blank = self._blank_kinds()
        reader = self._unfitted(blank)
        survey, lengths, weights, hints = shards.survey(reader)
        rows = float(lengths @ weights)
        start = self._start(reader, survey, blank)
        stopping = self._stopping(rows)
        training = self._training(start, stopping)
        shards.lay_out(start.reader, start.model)
        sample = None
        if blank:
            counted, runs = (weights > 0).tolist(), [(a, b) for a, b in hints.tolist()]
            drawn = shards.take(training.sample_pieces(start.model, lengths, counted, runs))
            sample = start.reader.data(Sequences.joined(drawn, self.n_components), self._threads())
        fit = training.fit_from(start.model, sample, shards, stopping.callback)
        self._keep_fit(start, fit, stopping)
        return self

    def _keep(self, start: Start, model: _core.Model, letters: str, online: _core.Online) -> None:
        """Store a model that began as ``start``, and forget what described an earlier one."""
        self._keep_tables(start.reader.emissions, model, letters)
        self._keep_names(start.reader.names)
        reads_all = start.reader.emissions[0].columns is None
        self.n_features_in_ = model.width if reads_all else start.reader.width()
        self._learned["online"] = online
        for name in ("state_names_", "metadata_") if start.blank else ():
            if name in self._learned and self.__dict__.get(name) is self._learned.pop(name):
                delattr(self, name)

    def _keep_fit(self, start: Start, fit: _core.Fit, stopping: Stopping) -> None:
        self._keep(start, fit.model, start.blank + start.update, fit.online)
        stopping.record(fit.history)
        stopping.warn_at_cap(fit.reached_cap)
        self.unvisited_states_, self.collapsed_states_ = fit.unvisited, fit.collapsed
        if self.unvisited_states_:
            _log.warning("no observation falls to states %s; try fewer states", fit.unvisited)
        if self.collapsed_states_:
            _log.warning(
                "states %s have collapsed onto tied values, so the likelihood means little; "
                "set min_covar or covars_prior, or let the fit choose its start",
                fit.collapsed,
            )
