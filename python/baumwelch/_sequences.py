"""Whatever a user passes as sequences, as one table and its lengths."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._columns import is_frame, numbers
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
            self.table.iloc[rows] if is_frame(self.table) else self.table[rows],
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
            _stacked([part.table for part in parts]),
            np.concatenate(lengths).astype(np.int64),
            join("known_states", rows, np.nan),
            join("state_priors", [(count, n_states) for count in rows], 1),
            join("weights", [len(each) for each in lengths], 1),
        )


def gather(
    X: Observations, lengths: ArrayLike | None, evidence: Evidence, width: Callable[[], int | None]
) -> Sequences:
    """Read the arguments of a call. ``width`` gives the model's number of columns, if known."""
    if type(X) is not np.ndarray or X.ndim != 2:
        if _holds_sequences(X, width()):
            if lengths is not None:
                raise ValueError("X is a list of sequences, so lengths must be None")
            X, lengths = _end_to_end(X)
        X = _table(X)
    if not X.size:
        raise ValueError("there are no observations")
    sequences = Sequences(X, None if lengths is None else _lengths(lengths, len(X)))
    if evidence:
        _add_evidence(sequences, evidence)
    return sequences


def one_row(observation: Any) -> Table:
    """Read one value, one row, or a Series of named cells, as a table."""
    if hasattr(observation, "to_frame"):
        observation = observation.to_frame().T.infer_objects()
    elif observation is np.ma.masked:
        observation = [[np.nan]]
    elif (depth := _depth(observation)) < 2:
        observation = observation[None] if hasattr(observation, "mask") else [observation]
        observation = observation if depth else [observation]
    table = _table(observation)
    if len(table) != 1:
        raise ValueError(f"expected one observation, found {len(table)}")
    return table


def _depth(item: Any) -> int:
    if isinstance(item, list | tuple):
        return 1 + (_depth(item[0]) if item else 0)
    return int(getattr(item, "ndim", 0))


def _holds_sequences(X: Observations, width: int | None) -> bool:
    """Say whether the items of ``X`` are whole sequences rather than rows."""
    if isinstance(X, np.ndarray) and (X.dtype != object or X.ndim != 1):
        return X.ndim == 3
    if not isinstance(X, list | tuple | np.ndarray) or not len(X):
        return False
    if (depth := _depth(X[0])) != 1:
        return depth > 1
    sizes = {len(item) if hasattr(item, "__len__") else 0 for item in X}
    if len(sizes) > 1:
        return True
    (size,) = sizes
    if width is None and size > len(X) and not isinstance(X[0], list | tuple):
        raise ValueError(
            f"X is a list of {len(X)} arrays of {size} values, which could be rows or sequences: "
            "for sequences reshape each to (-1, 1), and for rows pass one 2-D array"
        )
    return width == 1 and size > 1


def _end_to_end(X: Observations) -> tuple[Table, Array]:
    """Return a list of sequences as one table and its lengths."""
    if isinstance(X, np.ndarray) and X.ndim == 3:
        return X.reshape(len(X) * X.shape[1], X.shape[2]), np.full(len(X), X.shape[1])
    if set(map(type, X)) == {np.ndarray} and len({part.shape[1:] for part in X}) == 1:
        table = np.concatenate(X)
    else:
        table = _stacked([_table(part) for part in X])
    return table, np.fromiter(map(len, X), np.int64, len(X))


def _table(X: Observations) -> Table:
    if hasattr(X, "to_frame"):
        return X.to_frame()
    if is_frame(X):
        return X
    table = X if isinstance(X, np.ma.MaskedArray | np.memmap) else np.asarray(X)
    if table.dtype.kind in "US" and not isinstance(X, np.ndarray):
        # NumPy would turn any numbers among the text, NaN too, into text.
        table = np.array(X, dtype=object)
    if table.ndim not in (1, 2):
        found = f"shape {table.shape}" if table.ndim else type(X).__name__
        raise ValueError(f"expected observations of shape (n_samples, n_features), found {found}")
    return table[:, None] if table.ndim == 1 else table


def _stacked(tables: list[Table]) -> Table:
    for index, table in enumerate(tables):
        if not len(table):
            raise ValueError(f"sequence {index} is empty")
        if table.shape[1] != tables[0].shape[1]:
            raise ValueError(
                f"sequence {index} has {table.shape[1]} columns, but the first has "
                f"{tables[0].shape[1]}"
            )
    if all(is_frame(table) for table in tables):
        if tables[0].shape[1] == 1:
            tables = [table.set_axis(tables[0].columns, axis=1) for table in tables]
        stacked = sys.modules["pandas"].concat(tables)
        if stacked.shape[1] != tables[0].shape[1]:
            raise ValueError(f"the sequences name their columns differently: {list(stacked)}")
        return stacked
    any_masked = any(isinstance(table, np.ma.MaskedArray) for table in tables)
    return np.ma.concatenate(tables) if any_masked else np.concatenate(tables)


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


def _per_step(name: str, values: Any, n_rows: int, width: int | None) -> Array:
    try:
        table = numbers(gather(values, None, {}, lambda: width).table, discrete=False)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if len(table) != n_rows or width not in (None, table.shape[1]):
        raise ValueError(f"{name} has shape {table.shape}, but X has {n_rows} rows")
    return table


def _add_evidence(sequences: Sequences, evidence: Evidence) -> None:
    if unknown := evidence.keys() - Evidence.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    n_rows = len(sequences.table)
    if (given := evidence.get("known_states")) is not None:
        if isinstance(given, np.ndarray) and given.size == n_rows:
            given = given.reshape(n_rows)
        states = _per_step("known_states", given, n_rows, 1)[:, 0]
        invalid = (states < -1) | (states > np.floor(states)) if states.dtype.kind != "b" else None
        if invalid is not None and invalid.any():
            row = invalid.argmax()
            raise ValueError(f"known_states, row {row}: {states[row]} is not a state or -1")
        sequences.known_states = np.where(states < 0, np.nan, states)
    if (given := evidence.get("state_priors")) is not None:
        sequences.state_priors = _per_step("state_priors", given, n_rows, None)
    if (given := evidence.get("sequence_weights")) is not None:
        sequences.weights = np.ravel(given).astype(np.float64)
