"""The containers that users hold their data in, as NumPy arrays and one kind of named table.

This is the only module that reads pandas, polars and Arrow tables. narwhals tells them apart.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._types import Array, Table


@dataclass(slots=True)
class Frame:
    """Columns of one length, each of its own type."""

    #: A 2-D array with a row for each column; or else a list of flat arrays, or of narwhals
    #: series, which are converted only if they are read.
    columns: Any
    names: list[str] | None
    #: 1 if it was given as a series.
    ndim: int = 2
    #: The row labels of a pandas table.
    index: Any = None

    def __len__(self) -> int:
        return len(self.columns[0]) if len(self.columns) else 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    @property
    def size(self) -> int:
        return len(self) * len(self.columns)


def name_of(label: Hashable) -> str:
    """Return a column's label as text. The levels of a MultiIndex are spelt as Arrow does it."""
    return str(tuple(map(str, label)) if isinstance(label, tuple) else label)


def column_names(table: Table) -> list[str] | None:
    """Return the names of the columns, if they have any."""
    return table.names if type(table) is Frame else None


def whole(table: Table) -> Array | None:
    """Return the cells as one array, if that is how they are held."""
    if type(table) is not Frame:
        return table  # type: ignore[no-any-return]
    return table.columns.T if type(table.columns) is np.ndarray else None


def column(table: Table, position: int) -> Array:
    """Return one column as an array of shape (n_samples, 1)."""
    cells: Array = _cells(table.columns[position]) if type(table) is Frame else table[:, position]
    return cells[:, None]


def is_categorical(table: Frame, position: int) -> bool:
    """Say whether a column's type marks its values as categories, even if they are numbers."""
    if isinstance(cells := table.columns[position], np.ndarray):
        return False
    import narwhals.stable.v2 as nw

    return isinstance(cells.dtype, nw.Categorical | nw.Enum)


def pick(table: Table, positions: list[int]) -> Table:
    """Return the columns at these positions."""
    if positions == list(range(table.shape[1])):
        return table
    if type(table) is not Frame:
        return table[:, positions]
    names = table.names and [table.names[position] for position in positions]
    return Frame([table.columns[position] for position in positions], names, index=table.index)


def head(table: Frame, n_rows: int) -> Frame:
    """Return the first rows."""
    if type(columns := table.columns) is np.ndarray:
        return Frame(columns[:, :n_rows], table.names)
    return Frame([cells[:n_rows] for cells in columns], table.names)


def adopt(X: Any) -> Any:
    """Return a table or a series as a `Frame`, a list as it is, and anything else as an array."""
    if isinstance(X, (list, tuple, Frame)):
        return X
    if isinstance(X, np.ndarray):
        if X.dtype.names and X.ndim == 1:
            return Frame([X[name] for name in X.dtype.names], list(X.dtype.names))
        return X if isinstance(X, np.ma.MaskedArray | np.memmap) else np.asarray(X)
    frame = None if X is None or np.isscalar(X) else _frame(X)
    return np.asarray(X) if frame is None else frame


def in_kind_of(X: Any, values: Array, names: list[str]) -> Any:
    """Return ``values``, which have a row for each of ``X``, as a table of its library, if any."""
    import narwhals.stable.v2 as nw

    libraries = nw.dependencies
    if libraries.is_pandas_dataframe(X) or libraries.is_pandas_series(X):
        return libraries.get_pandas().DataFrame(values, X.index, names, copy=False)
    table = nw.from_native(X, allow_series=True, pass_through=True)
    if not isinstance(table, nw.DataFrame | nw.Series):
        return values
    return nw.from_numpy(values, names, backend=table.implementation).to_native()


def named_row(row: Any) -> Frame:
    """Return a dictionary, a named tuple or a row of a pandas table, as a table."""
    row = row._asdict() if isinstance(row, tuple) else row  # type: ignore[attr-defined]
    cells = [np.array([cell], dtype=object) for _, cell in row.items()]
    return Frame(cells, [name_of(label) for label in row.keys()])  # noqa: SIM118


def stack(tables: Sequence[Table]) -> Table:
    """Lay tables end to end. Their columns must already be in the same order."""
    if len(tables) == 1:
        return tables[0]
    names = next(filter(None, map(column_names, tables)), None)
    arrays = [array for array in map(whole, tables) if array is not None]
    if len(arrays) == len(tables):
        return _concatenate(arrays) if names is None else Frame(_concatenate(arrays).T, names)
    positions = range(tables[0].shape[1])
    columns = [_concatenate([column(table, at) for table in tables])[:, 0] for at in positions]
    return Frame(columns, names)


def _concatenate(arrays: Sequence[Array]) -> Array:
    kinds = {array.dtype.kind for array in arrays}
    if len(kinds) > 1 and not kinds <= set("fiub"):
        # Beside text, NumPy would turn numbers into text, and NaN into the symbol "nan".
        arrays = [array.astype(object) for array in arrays]
    any_masked = any(isinstance(array, np.ma.MaskedArray) for array in arrays)
    joined: Array = np.ma.concatenate(arrays) if any_masked else np.concatenate(arrays)
    return joined


def _frame(X: Any) -> Frame | None:
    """Return ``X`` as a `Frame`, or None if it is neither a table nor a series."""
    import narwhals.stable.v2 as nw

    names = None
    if nw.dependencies.is_pandas_like_dataframe(X):
        names = [name_of(label) for label in X.columns.tolist()]
        if all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(X.dtypes)):
            # pandas holds plain numbers in 2-D blocks, and takes long to make a series of each.
            return Frame(X.to_numpy().T, names, 2, X.index)
        # pandas allows labels that repeat or are not text, and narwhals does not.
        X = X.copy(deep=False)
        X.columns = range(len(names))
    table = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(table, nw.Series):
        names = None if table.name in (None, "") else [name_of(table.name)]
        return Frame([table], names, 1, nw.maybe_get_index(table))
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    elif not isinstance(table, nw.DataFrame):
        if not hasattr(X, "__arrow_c_stream__"):
            return None
        table = nw.from_arrow(X, backend="pyarrow")
    if table.implementation.is_pyarrow():
        # A table that came from pandas keeps its row labels as columns, and says which they are.
        stored = (table.to_native().schema.pandas_metadata or {}).get("index_columns", [])
        table = table.drop([name for name in table.columns if name in stored])
    return Frame(list(table.iter_columns()), names or table.columns, 2, nw.maybe_get_index(table))


def _cells(column: Any) -> Array:
    if isinstance(column, np.ndarray):
        return column
    native = column.to_native()
    if column.implementation.is_pyarrow() and hasattr(native.type, "index_type"):
        # Arrow would turn the nulls of a dictionary column into one of its values.
        column = native.cast(native.type.value_type)
    cells: Array = column.to_numpy()
    if cells.ndim != 1:
        raise ValueError(f"a column holds {cells.shape[1]} values in each cell, not one")
    return cells
