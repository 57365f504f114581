"""Sequences as one table, with their lengths and whatever else is known of them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._columns import numbers
from ._covariates import categories_as_text, named_columns
from ._grouping import grouped, reordered
from ._layout import Layout
from ._observations import depth_of, one_sequence, table_and_lengths
from ._tables import Frame, adopt, name_of, pick, stack
from ._types import Array, Evidence, Observations, Table

#: For each channel, whether it is one column of states rather than a row of numbers.
_CHANNELS = {"known_states": True, "state_priors": False}

_INT64 = np.dtype(np.int64)


@dataclass(slots=True)
class Sequences:
    """Sequences laid end to end. ``lengths`` is None for a single one."""

    table: Table
    lengths: Array | None = None
    #: The inputs that each row has besides its observations, by their keywords.
    channels: dict[str, Array] | None = None
    weights: Array | None = None
    #: The columns of the model's covariates, if it has any, with the rows as the user gave them.
    covariates: Frame | None = None
    #: The user's row for each step, where the two differ.
    order: Array | None = None
    #: The column that told them apart.
    column: Hashable | None = None

    def sizes(self) -> Array:
        """Return the length of each sequence, if together they make up the table."""
        if self.lengths is None:
            return np.array([len(self.table)])
        _core.check_lengths(self.lengths, len(self.table))
        return self.lengths

    def bounds(self) -> list[tuple[int, int]]:
        """Return the first row of each sequence and the row after its last."""
        ends = np.cumsum(self.sizes()).tolist()
        return list(zip([0, *ends], ends, strict=False))

    def each(self) -> Iterator[tuple[int, tuple[int, int], float, Self]]:
        """Yield the number, bounds and weight of each sequence that counts, and its evidence."""
        for index, (start, end) in enumerate(self.bounds()):
            weight = 1.0 if self.weights is None else float(self.weights[index])
            channels = self.channels and {k: cells[start:end] for k, cells in self.channels.items()}
            if weight:
                yield index, (start, end), weight, type(self)(None, None, channels)

    def data(
        self, blocks: list[tuple[Array, bool]], threads: int, covariates: Array | None = None
    ) -> _core.Data:
        """Return these sequences with ``blocks`` as their rows, each marked if discrete.

        ``covariates`` are the numbers that those of these sequences stand for.
        """
        channels = {}
        if self.channels:
            channels = {name: (cells, _CHANNELS[name]) for name, cells in self.channels.items()}
        if covariates is not None:
            channels["covariates"] = (
                covariates if self.order is None else covariates[self.order],
                False,
            )
        return _core.Data(blocks, threads, self.lengths, channels or None, self.weights)

    def without_observations(self) -> _core.Data:
        """Return the lengths, weights and channels, with rows that stand in for the real ones."""
        return self.data([(np.zeros((len(self.table), 1), np.uint8), True)], threads=1)


def gather(
    X: Observations, lengths: ArrayLike | None, evidence: Evidence, layout: Layout
) -> Sequences:
    """Read the arguments of a call. ``layout`` settles whether a list has rows or sequences.

    Where nothing else divides a table, the layout's sequence column does, and joins ``evidence``.
    """
    covariates = order = None
    sequence = evidence.get("sequence") if evidence else None
    if layout.sequence is not None and sequence is None and lengths is None:
        X = adopt(X)
        if layout.has_sequence_column(X):
            evidence["sequence"] = sequence = layout.sequence
    if sequence is not None:
        if lengths is not None or isinstance(X, list | tuple):
            raise ValueError("sequence divides one table into sequences, in place of lengths")
        X = adopt(X)
        lengths, order = grouped(X, sequence)
    if layout.covariate_names() or sequence is not None:
        X, covariates = split_off_inputs(X, layout, sequence)
    if type(X) is not np.ndarray or X.ndim != 2:
        n_sequences = _count_sequences(evidence) if evidence and lengths is None else None
        X, found = table_and_lengths(X, layout, n_sequences)
        if found is not None:
            if lengths is not None:
                raise ValueError("X is a list of sequences, so lengths must be None")
            lengths = found
    if not X.size:
        raise ValueError("there are no observations")
    sequences = Sequences(X, read_lengths(lengths))
    sequences.covariates, sequences.order, sequences.column = covariates, order, sequence
    if evidence:
        _add_evidence(sequences, evidence)
    if order is not None:
        sequences.table = reordered(X, order)
        sequences.channels = {name: it[order] for name, it in (sequences.channels or {}).items()}
    return sequences


def split_off_inputs(
    X: Observations, layout: Layout, sequence: Hashable | None = None
) -> tuple[Observations, Frame | None]:
    """Return the observations of a table, or of a list of tables, and the model's covariates."""
    X, names = adopt(X), layout.covariate_names()
    if isinstance(X, list | tuple) and X and depth_of(X[0]) == 2:
        tables, inputs = zip(*(split_off_inputs(table, layout) for table in X), strict=True)
        return list(tables), stack(inputs)
    table = X if type(X) is Frame else table_and_lengths(X, Layout(None))[0]
    positions = named_columns(table, names, "the covariate") if names else []
    covariates = categories_as_text(pick(table, positions)) if names else None
    if layout.columns() is None:
        if sequence is not None:
            positions = positions + named_columns(table, [name_of(sequence)], "the sequence column")
        table = pick(table, [at for at in range(table.shape[1]) if at not in positions])
    return table, covariates


def _count_sequences(evidence: Evidence) -> int | None:
    """Return the number of sequences, if the form of the evidence gives it."""
    if (weights := evidence.get("sequence_weights")) is not None:
        return np.size(weights)
    for name, flat in _CHANNELS.items():
        if isinstance(values := evidence.get(name), (list, tuple)):
            first = next((part for part in values if part is not None), None)
            if depth_of(first) >= (1 if flat else 2) and len(adopt(first)) > 1:
                return len(values)
    return None


def read_lengths(lengths: ArrayLike | None) -> Array | None:
    """Return the lengths that a user gives as a flat array of integers."""
    if lengths is None:
        return None
    given = np.asarray(lengths)
    if given.dtype is not _INT64 or given.ndim != 1:
        given = given.ravel()
        if given.dtype.kind not in "iuf" or not given.size:
            raise ValueError("lengths must be whole numbers, one for each sequence")
        if (invalid := (given != given.round()) | (given > 2.0**62) | (given < -(2.0**62))).any():
            index = invalid.argmax()
            raise ValueError(f"sequence {index} has length {given[index]}, which is impossible")
        given = given.astype(np.int64)
    return given


def _per_step(name: str, values: Any, sequences: Sequences, flat: bool) -> Array:
    """Read a value for each step, or unless ``flat`` a row, in any form that ``X`` may have."""
    sizes = sequences.sizes()
    try:
        values = adopt(values)
        if isinstance(values, list | tuple) and len(values) < len(sequences.table):
            values = _by_sequence(values, sizes, flat)
        elif flat and isinstance(values, np.ndarray) and values.shape[1:] not in ((), (1,)):
            values = np.atleast_3d(values)
        table, lengths = table_and_lengths(values, Layout(None))
        table = numbers(table, discrete=False)
    except ValueError as error:
        hint = " (it takes states by number; pandas.Categorical(labels).codes numbers labels)"
        raise ValueError(f"{name}: {error}{hint * flat}") from None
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
    sequences.channels = {}
    for name, holds_states in _CHANNELS.items():
        if _says_something(values := evidence.get(name)):
            cells = _per_step(name, values, sequences, flat=holds_states)
            # -1 is an unknown state.
            sequences.channels[name] = (
                np.where(cells == -1, np.nan, cells) if holds_states else cells
            )
    if (given := evidence.get("sequence_weights")) is not None:
        sequences.weights = np.ravel(given).astype(np.float64)
