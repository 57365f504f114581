"""Sequences as one table, with their lengths and whatever else is known of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._columns import numbers
from ._layout import Layout
from ._observations import depth_of, one_sequence, stacked, table_and_lengths
from ._tables import adopt
from ._types import Array, Evidence, Observations, Table

#: The first row, and the row after the last, of each piece of a sequence.
Pieces = list[tuple[int, int]]

_INT64 = np.dtype(np.int64)


@dataclass(slots=True)
class Sequences:
    """Sequences laid end to end. ``lengths`` is None for a single one."""

    table: Table
    lengths: Array | None = None
    known_states: Array | None = None
    state_priors: Array | None = None
    weights: Array | None = None

    def bounds(self) -> list[tuple[int, int]]:
        """Return the first row of each sequence and the row after its last."""
        ends = [len(self.table)] if self.lengths is None else np.cumsum(self.lengths).tolist()
        return list(zip([0, *ends], ends, strict=False))

    def each(self) -> Iterator[tuple[int, tuple[int, int], float, Self]]:
        """Yield the number, bounds and weight of each sequence that counts, and its evidence."""
        for index, (start, end) in enumerate(self.bounds()):
            weight = 1.0 if self.weights is None else float(self.weights[index])
            states = None if self.known_states is None else self.known_states[start:end]
            priors = None if self.state_priors is None else self.state_priors[start:end]
            if weight:
                yield index, (start, end), weight, type(self)(None, None, states, priors)

    def data(self, blocks: list[tuple[Array, bool]], threads: int) -> _core.Data:
        """Return these sequences with ``blocks`` as their rows, each marked if discrete."""
        return _core.Data(
            blocks, threads, self.lengths, self.known_states, self.state_priors, self.weights
        )

    def hints(self) -> Array:
        """Return the start and the end of each run of rows whose evidence favours some states."""
        hinted = np.zeros(0, bool)
        if self.known_states is not None:
            hinted = ~np.isnan(self.known_states)
        if self.state_priors is not None:
            priors = np.where(np.isnan(self.state_priors), -1, self.state_priors)
            uneven = (priors != priors[:, :1]).any(axis=1)
            hinted = uneven if self.known_states is None else uneven | hinted
        return np.flatnonzero(np.diff(hinted, prepend=False, append=False)).reshape(-1, 2)

    def take(self, sequences: Sequence[Pieces]) -> Self:
        """Copy pieces of sequences as new ones, each with the weight of the one it comes from."""
        starts, ends = np.array([piece for pieces in sequences for piece in pieces]).T
        rows = np.arange((ends - starts).sum()) + np.repeat(
            ends - (ends - starts).cumsum(), ends - starts
        )
        lengths = np.array([sum(end - start for start, end in pieces) for pieces in sequences])
        firsts = [pieces[0][0] for pieces in sequences]
        owners = np.searchsorted([end for _, end in self.bounds()], firsts, side="right")
        return type(self)(
            self.table[rows],
            lengths.astype(np.int64),
            None if self.known_states is None else self.known_states[rows],
            None if self.state_priors is None else self.state_priors[rows],
            None if self.weights is None else self.weights[owners],
        )

    @classmethod
    def joined(cls, parts: Sequence[Self], n_states: int) -> Self:
        """Lay several end to end. Evidence that only some have is neutral in the others."""
        lengths = [[end - start for start, end in part.bounds()] for part in parts]
        rows = [len(part.table) for part in parts]

        def join(field: str, shapes: Sequence[Any], neutral: float) -> Array | None:
            arrays = [getattr(part, field) for part in parts]
            if all(array is None for array in arrays):
                return None
            pairs = zip(arrays, shapes, strict=True)
            return np.concatenate([np.full(s, neutral) if a is None else a for a, s in pairs])

        return cls(
            stacked([part.table for part in parts], Layout(None)),
            np.concatenate(lengths).astype(np.int64),
            join("known_states", rows, np.nan),
            join("state_priors", [(count, n_states) for count in rows], 1),
            join("weights", [len(each) for each in lengths], 1),
        )


def gather(
    X: Observations, lengths: ArrayLike | None, evidence: Evidence, layout: Callable[[], Layout]
) -> Sequences:
    """Read the arguments of a call. ``layout`` is asked only about a list, which is ambiguous."""
    if type(X) is not np.ndarray or X.ndim != 2:
        n_sequences = _count_sequences(evidence) if evidence and lengths is None else None
        X, found = table_and_lengths(X, layout, n_sequences)
        if found is not None:
            if lengths is not None:
                raise ValueError("X is a list of sequences, so lengths must be None")
            lengths = found
    if not X.size:
        raise ValueError("there are no observations")
    sequences = Sequences(X, None if lengths is None else _lengths(lengths, len(X)))
    if evidence:
        _add_evidence(sequences, evidence)
    return sequences


def _count_sequences(evidence: Evidence) -> int | None:
    """Return the number of sequences, if the form of the evidence gives it."""
    if (weights := evidence.get("sequence_weights")) is not None:
        return np.size(weights)
    for values, depth in (evidence.get("known_states"), 1), (evidence.get("state_priors"), 2):
        if isinstance(values, (list, tuple)):
            first = next((part for part in values if part is not None), None)
            if depth_of(first) >= depth and len(adopt(first)) > 1:
                return len(values)
    return None


def _lengths(lengths: ArrayLike, n_rows: int) -> Array:
    given = np.asarray(lengths)
    if given.dtype is not _INT64 or given.ndim != 1:
        given = given.ravel()
        if given.dtype.kind not in "iuf" or not given.size:
            raise ValueError("lengths must be whole numbers, one for each sequence")
        if (invalid := (given != given.round()) | (given > 2.0**62) | (given < -(2.0**62))).any():
            index = invalid.argmax()
            raise ValueError(f"sequence {index} has length {given[index]}, which is impossible")
        given = given.astype(np.int64)
    _core.check_lengths(given, n_rows)
    return given


def _per_step(name: str, values: Any, sequences: Sequences, flat: bool) -> Array:
    """Read a value for each step, or unless ``flat`` a row, in any form that ``X`` may have."""
    sizes = np.array([len(sequences.table)]) if sequences.lengths is None else sequences.lengths
    try:
        values = adopt(values)
        if isinstance(values, list | tuple) and len(values) < len(sequences.table):
            values = _by_sequence(values, sizes, flat)
        elif flat and isinstance(values, np.ndarray) and values.shape[1:] not in ((), (1,)):
            values = np.atleast_3d(values)
        table, lengths = table_and_lengths(values, lambda: Layout(None))
        table = numbers(table, discrete=False)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if len(table) != len(sequences.table) or (flat and table.shape[1] != 1):
        raise ValueError(f"{name} has shape {table.shape}, but X has {len(sequences.table)} rows")
    if lengths is not None and min(len(lengths), len(sizes)) > 1:
        for index in np.flatnonzero(lengths[: len(sizes)] != sizes[: len(lengths)]):
            raise ValueError(
                f"{name} has {lengths[index]} rows for sequence {index}, but X has {sizes[index]}"
            )
    return table


def _by_sequence(values: Sequence[Any], sizes: Array, flat: bool) -> list[Any]:
    """Give each item of a list an axis for its columns, and fill in sequences that are None."""
    parts: list[Any] = [part if part is None else adopt(part) for part in values]
    for index, part in enumerate(parts):
        if part is not None and (depth := depth_of(part)):
            part = one_sequence(part, Layout(None)) if depth < 3 else part
            # Flat values in two dimensions are a batch: sequences by steps.
            is_batch = flat and isinstance(part, np.ndarray) and depth == 2 and part.shape[1] > 1
            parts[index] = part[:, :, None] if is_batch else part
    if len(parts) != len(sizes):
        return parts
    width = next((part.shape[-1] for part in parts if getattr(part, "ndim", 0)), 1)
    pairs = zip(parts, sizes, strict=True)
    return [np.full((size, width), np.nan) if part is None else part for part, size in pairs]


def _says_something(values: Any) -> bool:
    if isinstance(values, list | tuple) and values:
        return any(part is not None for part in values)
    return values is not None


def _add_evidence(sequences: Sequences, evidence: Evidence) -> None:
    if unknown := evidence.keys() - Evidence.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if _says_something(given := evidence.get("known_states")):
        states = _per_step("known_states", given, sequences, flat=True)[:, 0]
        invalid = (states < -1) | (states > np.floor(states)) if states.dtype.kind != "b" else None
        if invalid is not None and invalid.any():
            row = invalid.argmax()
            raise ValueError(f"known_states, row {row}: {states[row]} is not a state or -1")
        sequences.known_states = np.where(states < 0, np.nan, states)
    if _says_something(given := evidence.get("state_priors")):
        sequences.state_priors = _per_step("state_priors", given, sequences, flat=False)
    if (given := evidence.get("sequence_weights")) is not None:
        sequences.weights = np.ravel(given).astype(np.float64)
