"""Training data in parts, each of whole sequences, that are never in memory together."""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._reader import Reader, Survey
from ._sequences import Pieces, Sequences, gather
from ._tables import adopt
from ._types import Array, Evidence, Observations


class Summary(NamedTuple):
    """What a fit must know about a shard before it has a model."""

    survey: Survey
    lengths: Array
    weights: Array
    #: The start and the end of each run of rows whose evidence favours some states.
    hints: Array


class Shards(ABC):
    """A source of statistics. A fit calls `survey`, `lay_out`, `take` if it searches, `e_step`."""

    #: The reader that the survey used.
    _reader: Reader
    #: The number of rows in each shard, and before it.
    _sizes: list[int]
    _offsets: list[int]

    @abstractmethod
    def name(self, index: int) -> str:
        """Return what errors call a shard."""

    @abstractmethod
    def _summaries(self) -> list[Summary | None]:
        """Return what `summarise` does for each shard."""

    @abstractmethod
    def lay_out(self, reader: Reader, model: _core.Model) -> None:
        """Get ready for E-steps with models of this shape, and fail if a shard does not fit it."""

    @abstractmethod
    def _cut(self, wanted: dict[int, list[Pieces]]) -> list[Sequences]:
        """Return these rows of each of these shards."""

    @abstractmethod
    def e_step(self, model: _core.Model) -> _core.Statistics:
        """Return the statistics of all the shards."""

    @abstractmethod
    def worst_stretches(self, model: _core.Model) -> list[_core.Data]:
        """Return the few stretches of each shard that the model explains worst."""

    def survey(self, reader: Reader) -> Summary:
        """Look over all the shards."""
        self._reader = reader
        summaries = self._summaries()
        self._sizes = [summary.survey.n_rows if summary else 0 for summary in summaries]
        total = None
        for index, summary in enumerate(summaries):
            if summary:
                with blamed_on(self.name(index)):
                    total = total + summary.survey if total else summary.survey
        if total is None:
            raise ValueError("there are no observations")
        self._offsets = np.cumsum([0, *self._sizes]).tolist()
        parts = [(each, self._offsets[index]) for index, each in enumerate(summaries) if each]
        return Summary(
            total,
            np.concatenate([each.lengths for each, _ in parts]),
            np.concatenate([each.weights for each, _ in parts]),
            np.concatenate([each.hints + offset for each, offset in parts]),
        )

    def take(self, sequences: list[Pieces]) -> list[Sequences]:
        """Return pieces of sequences, whose rows are numbered across all the shards."""
        local: dict[int, list[Pieces]] = {}
        for pieces in sequences:
            index = bisect.bisect_right(self._offsets, pieces[0][0]) - 1
            offset = self._offsets[index]
            local.setdefault(index, []).append([(a - offset, b - offset) for a, b in pieces])
        return self._cut(local)


class Batches(Shards):
    """Shards that an iterable gives, again for every pass."""

    def __init__(self, source: Iterable[Any] | Callable[[], Iterable[Any]], threads: int) -> None:
        if isinstance(source, Iterator):
            raise TypeError("an iterator can be read only once: pass the function that makes it")
        self._open = source if callable(source) else source.__iter__
        self._threads = threads

    def name(self, index: int) -> str:
        return f"batch {index}"

    def _summaries(self) -> list[Summary | None]:
        batches = enumerate(self._open())
        return [summarise(batch, self.name(index), self._reader) for index, batch in batches]

    def lay_out(self, reader: Reader, model: _core.Model) -> None:
        self._reader, self._model = reader, model

    def _cut(self, wanted: dict[int, list[Pieces]]) -> list[Sequences]:
        def checked_rows(index: int, sequences: Sequences) -> Sequences | None:
            self._model.check(self._reader.data(sequences, self._threads))
            return cut(sequences, wanted[index], self._reader) if index in wanted else None

        return [rows for rows in self._pass(checked_rows) if rows is not None]

    def e_step(self, model: _core.Model) -> _core.Statistics:
        each = self._pass(lambda _, batch: model.e_step(self._reader.data(batch, self._threads)))
        return sum(each, model.zero_statistics())

    def worst_stretches(self, model: _core.Model) -> list[_core.Data]:
        read, threads = self._reader.data, self._threads
        return list(self._pass(lambda _, batch: model.worst_stretches(read(batch, threads))))

    def _pass(self, visit: Callable[[int, Sequences], Any]) -> Iterator[Any]:
        """Yield the result of visiting each batch that has rows."""
        sizes = []
        for index, batch in enumerate(self._open()):
            with blamed_on(self.name(index)):
                sequences = read(batch, self._reader)
                sizes.append(len(sequences.table) if sequences else 0)
                if sizes[-1:] != self._sizes[index : index + 1]:
                    raise ValueError("it differs from the first pass; every pass must be the same")
                if sequences:
                    yield visit(index, sequences)
        if len(sizes) != len(self._sizes):
            raise ValueError(f"a pass gave {len(sizes)} batches, but the first {len(self._sizes)}")


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Put the name of a shard before any complaint about its data."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def arguments_of(shard: Any) -> tuple[Observations, Any, Evidence]:
    """Read ``X``, ``(X, lengths)`` or ``(X, lengths, evidence)`` as the last of these."""
    match shard:
        case tuple((X, lengths)):
            return X, lengths, {}
        case tuple((X, lengths, dict(evidence))):
            return X, lengths, Evidence(**evidence)  # type: ignore[typeddict-item]
    return shard, None, {}


def read(shard: Any, reader: Reader) -> Sequences | None:
    """Return the sequences of a shard, or None if it has no rows."""
    X, lengths, evidence = arguments_of(shard)
    if getattr(rows := adopt(X), "ndim", None) == 0:
        raise ValueError(f"expected X or (X, lengths), found {type(X).__name__}")
    return gather(rows, lengths, evidence, lambda: reader) if len(rows) else None


def summarise(shard: Any, name: str, reader: Reader) -> Summary | None:
    """Look over one shard."""
    with blamed_on(name):
        if (sequences := read(shard, reader)) is None:
            return None
        lengths, weights = sequences.lengths, sequences.weights
        if lengths is None:
            lengths = np.array([len(sequences.table)], np.int64)
        if weights is not None and len(weights) != len(lengths):
            raise ValueError(f"{len(weights)} sequence weights for {len(lengths)} sequences")
        weights = np.ones(len(lengths)) if weights is None else weights
        return Summary(reader.survey(sequences.table), lengths, weights, sequences.hints())


def cut(sequences: Sequences, wanted: Sequence[Pieces], reader: Reader) -> Sequences:
    """Return some rows of a shard, with their columns in the model's order."""
    return replace(sequences, table=reader.aligned(sequences.table)).take(wanted)
