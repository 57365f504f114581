"""Training data in parts, each of whole sequences, that are never in memory together."""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _core
from ._reader import Reader, Survey
from ._sequences import Sequences, gather
from ._tables import adopt
from ._types import Array, Evidence, Observations

Result = TypeVar("Result")
#: Runs of rows: the first row of each, and the row after its last.
Pieces = list[tuple[int, int]]


class Outline(NamedTuple):
    """What a fit must know about a shard before it has a model."""

    survey: Survey
    lengths: Array
    weights: Array
    #: The runs of rows whose evidence favours some states.
    hints: Pieces


class Shards(ABC):
    """A source of statistics.

    A fit calls `survey`, `lay_out` and, if it searches, `take`. The library's training loop then
    calls `e_step`, `worst_stretches` and `covariate_spreads`.
    """

    #: What errors call a shard, before its number.
    noun: str
    #: The number of rows in each shard, and before it.
    _sizes: list[int]
    _offsets: list[int]

    @abstractmethod
    def _outlines(self, reader: Reader) -> list[Outline | None]:
        """Return what `outline_of` does for each shard."""

    @abstractmethod
    def lay_out(self, reader: Reader) -> None:
        """Get ready to read the shards in this way from now on."""

    @abstractmethod
    def _each(self, visit: Callable[[int, _core.Data], Result]) -> Iterable[Result]:
        """Return the result of visiting each shard that has rows, which is given its number."""

    def e_step(self, model: _core.Model) -> _core.Statistics:
        """Return the statistics of all the shards."""
        return sum(self._each(partial(unnumbered, model.e_step)), model.zero_statistics())

    def worst_stretches(self, model: _core.Model) -> list[_core.Data]:
        """Return the few stretches of each shard that the model explains worst."""
        return list(self._each(partial(unnumbered, model.worst_stretches)))

    def covariate_spreads(self, model: _core.Model) -> list[str]:
        """Return how the model's covariates vary in each shard."""
        return list(self._each(partial(unnumbered, model.covariate_spread)))

    def survey(self, reader: Reader) -> Outline:
        """Look over all the shards."""
        outlines = self._outlines(reader)
        self._sizes = [outline.survey.n_rows if outline else 0 for outline in outlines]
        total = None
        for index, outline in enumerate(outlines):
            if outline:
                with blamed_on(self.noun, index):
                    total = total + outline.survey if total else outline.survey
        if total is None:
            raise ValueError("there are no observations")
        self._offsets = np.cumsum([0, *self._sizes]).tolist()
        parts = [(each, self._offsets[index]) for index, each in enumerate(outlines) if each]
        return Outline(
            total,
            np.concatenate([each.lengths for each, _ in parts]),
            np.concatenate([each.weights for each, _ in parts]),
            [(a + offset, b + offset) for each, offset in parts for a, b in each.hints],
        )

    def take(self, sequences: list[Pieces], model: _core.Model) -> list[_core.Data]:
        """Copy pieces, numbered across all the shards. Fail if the model cannot read a shard."""
        local: dict[int, list[Pieces]] = {}
        for pieces in sequences:
            index = bisect.bisect_right(self._offsets, pieces[0][0]) - 1
            offset = self._offsets[index]
            local.setdefault(index, []).append([(a - offset, b - offset) for a, b in pieces])
        return [rows for rows in self._each(partial(_checked_rows, model, local)) if rows]


class Batches(Shards):
    """Shards that an iterable gives, again for every pass."""

    noun = "batch"

    def __init__(self, source: Iterable[Any] | Callable[[], Iterable[Any]], threads: int) -> None:
        if isinstance(source, Iterator):
            raise TypeError("an iterator can be read only once: pass the function that makes it")
        self._open = source if callable(source) else source.__iter__
        self._threads = threads

    def _outlines(self, reader: Reader) -> list[Outline | None]:
        outlines = []
        for index, batch in enumerate(self._open()):
            with blamed_on(self.noun, index):
                outlines.append(outline_of(batch, reader))
        return outlines

    def lay_out(self, reader: Reader) -> None:
        self._reader = reader

    def _each(self, visit: Callable[[int, _core.Data], Result]) -> Iterator[Result]:
        sizes = []
        for index, batch in enumerate(self._open()):
            with blamed_on(self.noun, index):
                sequences = read(batch, self._reader)
                sizes.append(len(sequences.table) if sequences else 0)
                if sizes[-1:] != self._sizes[index : index + 1]:
                    raise ValueError("it differs from the first pass; every pass must be the same")
                if sequences:
                    yield visit(index, self._reader.data(sequences, self._threads))
        if len(sizes) != len(self._sizes):
            raise ValueError(f"a pass gave {len(sizes)} batches, but the first {len(self._sizes)}")


@contextmanager
def blamed_on(noun: str, key: object) -> Iterator[None]:
    """Begin any complaint about the data with where they are, such as "batch 3"."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{noun} {key!r}: {error}") from None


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
    return gather(rows, lengths, evidence, reader) if len(rows) else None


def outline_of(shard: Any, reader: Reader) -> Outline | None:
    """Look over one shard."""
    if (sequences := read(shard, reader)) is None:
        return None
    return Outline(reader.survey(sequences), *sequences.without_observations().outline())


def unnumbered(call: Callable[[_core.Data], Result], index: int, data: _core.Data) -> Result:
    """Visit a shard with a call that has no use for its number. Unlike a lambda, this pickles."""
    return call(data)


def _checked_rows(
    model: _core.Model, wanted: dict[int, list[Pieces]], index: int, data: _core.Data
) -> _core.Data | None:
    model.check(data)
    return data.select(wanted[index]) if index in wanted else None
