"""Telling rows from sequences in whatever a user passes, and making one table of it."""

from typing import Any

import numpy as np

from ._layout import Layout
from ._tables import Frame, adopt, column_names, named_row, stack
from ._types import Array, Observations, Table


def one_row(observation: Any) -> Table:
    """Read one value, one row, or cells by name, as a table."""
    if _has_named_cells(observation):
        return named_row(observation)
    if observation is np.ma.masked:
        observation = None
    if (depth := depth_of(observation)) < 2:
        observation = [observation] if depth else [[observation]]
    table = one_sequence(observation, Layout(None))
    if len(table) != 1:
        raise ValueError(f"expected one observation, found {len(table)}")
    return table


def _has_named_cells(row: Any) -> bool:
    """Say whether this is a dictionary, a named tuple, or a row of a pandas table."""
    if isinstance(row, tuple):
        # Names that are not identifiers are lost in a named tuple, and become _0, _1 and so on.
        return hasattr(row, "_fields") and not any(name[0] == "_" for name in row._fields)
    if not hasattr(row, "keys") or getattr(row, "ndim", 1) != 1:
        return False
    # A series of one value under a time or a row number is a slice of a column.
    return len(row) != 1 or isinstance(next(iter(row.keys())), str | tuple)


def depth_of(item: Any) -> int:
    """Return the number of dimensions, going by the first item of each list."""
    if isinstance(item, (list, tuple)):
        return 1 + (depth_of(item[0]) if item else 0)
    return 1 if isinstance(item, dict) else int(adopt(item).ndim)


def table_and_lengths(
    X: Observations, layout: Layout, n_sequences: int | None = None
) -> tuple[Table, Array | None]:
    """Return ``X`` as one table, and the lengths of its sequences if its form gives them.

    ``n_sequences`` is their number, if something else in the call gives it.
    """
    given, X = X, adopt(X)
    if isinstance(X, np.ndarray):
        if X.ndim == 3:
            return X.reshape(len(X) * X.shape[1], X.shape[2]), np.full(len(X), X.shape[1])
        if isinstance(given, str):
            raise ValueError(
                "expected observations, found str. For the characters of a text pass list(text), "
                "and for a file pass what it holds"
            )
        if not X.ndim:
            raise ValueError(f"expected observations, found {type(given).__name__}")
        if X.dtype != object or X.ndim != 1 or not X.size or not depth_of(X[0]):
            return _columns_of_array(X), None
    elif isinstance(X, Frame):
        return X, None
    # Flat items can only be sequences of one column, if there is one for each sequence.
    width = layout.width() or (1 if n_sequences == len(X) else None)
    if _holds_sequences(X, width):
        return _end_to_end(X, layout)
    return one_sequence(list(X), layout), None


def _holds_sequences(X: Observations, width: int | None) -> bool:
    """Say whether the items of a list are whole sequences rather than rows."""
    if not len(X) or (isinstance(X[0], (dict, tuple)) and _has_named_cells(X[0])):
        return False
    if (depth := depth_of(X[0])) != 1:
        return depth > 1
    sizes = {len(item) if hasattr(item, "__len__") else np.size(item) for item in X}
    if len(sizes) > 1:
        return True
    (size,) = sizes
    if width is None and size > len(X) and not isinstance(X[0], list | tuple):
        raise ValueError(
            f"X is a list of {len(X)} arrays of {size} values, which could be rows or sequences: "
            "for sequences reshape each to (-1, 1), and for rows pass one 2-D array"
        )
    return width == 1 and size > 1


def _end_to_end(X: Observations, layout: Layout) -> tuple[Table, Array]:
    """Return a list of sequences, or of 3-D batches of them, as one table and its lengths."""
    plain = set(map(type, X)) == {np.ndarray} and X[0].ndim < 3 and not X[0].dtype.names
    if plain and len({(part.shape[1:], part.dtype) for part in X}) == 1:
        return _columns_of_array(np.concatenate(X)), np.fromiter(map(len, X), np.int64, len(X))
    tables = [
        one_sequence(sequence, layout)
        for item in map(adopt, X)
        for sequence in (item if depth_of(item) == 3 else [item])
    ]
    return stacked(tables, layout), np.fromiter(map(len, tables), np.int64, len(tables))


def one_sequence(X: Observations, layout: Layout) -> Table:
    """Read one sequence as a table."""
    X = adopt(X)
    if isinstance(X, (list, tuple)):
        if X and _has_named_cells(X[0]):
            return stacked([one_row(row) for row in X], layout)
        if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, X))):
            # Masked cells become None. NumPy would drop the masks of the rows.
            X = [row.tolist() if isinstance(row, np.ma.MaskedArray) else row for row in X]
        array = np.asarray(X)
        # NumPy turns any numbers among text, NaN too, into text.
        X = np.array(X, dtype=object) if array.dtype.kind in "US" else array
    return X if isinstance(X, Frame) else _columns_of_array(X)


def _columns_of_array(X: Array) -> Array:
    if X.ndim not in (1, 2):
        raise ValueError(f"expected shape (n_samples, n_features), found shape {X.shape}")
    return X[:, None] if X.ndim == 1 else X


def stacked(tables: list[Table], layout: Layout) -> Table:
    """Lay tables end to end, with their columns in the model's order or else the first's."""
    if layout.names is None:
        named = [table for table in tables if column_names(table)]
        if all(each.ndim == 1 for each in named) and len({each.names[0] for each in named}) > 1:
            # Series with different names, such as one for each stock, are named as sequences.
            tables = [Frame(each.columns, None) if column_names(each) else each for each in tables]
        elif named:
            _require_one_width(tables)
            layout = Layout(named[0].names)
    aligned = []
    for index, table in enumerate(tables):
        if not len(table):
            raise ValueError(f"sequence {index} is empty")
        try:
            aligned.append(layout.aligned(table))
        except ValueError as error:
            raise ValueError(f"sequence {index}: {error}") from None
    _require_one_width(aligned)
    return stack(aligned)


def _require_one_width(tables: list[Table]) -> None:
    first = tables[0].shape[1]
    for index, table in enumerate(tables):
        if len(table) and (width := table.shape[1]) != first:
            raise ValueError(f"sequence {index} has {width} columns, but the first has {first}")
