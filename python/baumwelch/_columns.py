"""Columns of a table, as the numbers that the library reads. NaN is missing."""

import sys
import tempfile
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ._types import Array, Table

#: A mapped array that must be converted goes to a temporary file from this many cells up.
_SPILL_CELLS = 1 << 22


def is_frame(table: Any) -> bool:
    """Say whether this is a pandas DataFrame, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(table, pandas.DataFrame)


def column_names(table: Table) -> list[str] | None:
    """Return the names of the columns, if each has one."""
    if (
        type(table) is not np.ndarray
        and is_frame(table)
        and all(isinstance(name, str) for name in table.columns)
    ):
        return list(table.columns)
    return None


def pick(table: Table, columns: Sequence[int | str], names: Sequence[str] | None) -> Table:
    """Select columns by position or name. ``names`` stands in where the table has none."""
    names = column_names(table) or names or []
    positions = []
    for column in columns:
        if isinstance(column, str) and list(names).count(column) != 1:
            raise ValueError(f"X needs one column named {column!r}; it has {list(names)}")
        position = list(names).index(column) if isinstance(column, str) else column
        if not 0 <= position < table.shape[1]:
            raise ValueError(f"the model reads column {column!r}; X has {table.shape[1]} columns")
        positions.append(position)
    if positions == list(range(table.shape[1])):
        return table
    return table.iloc[:, positions] if is_frame(table) else table[:, positions]


def is_text(block: Table) -> bool:
    """Say whether a block of one column holds names rather than numbers."""
    if is_frame(block):
        cells = () if block.dtypes.iloc[0].kind in "biuf" else block.iloc[:, 0].unique()
    elif block.dtype == object:
        cells = block.flat
    else:
        return block.dtype.kind in "UST"
    return any(isinstance(cell, (str, bytes)) for cell in cells)


def distinct_text(block: Table) -> tuple[list[str], Array]:
    """Return the distinct names in a block of one column, and each row's among them or -1."""
    if is_frame(block):
        codes, names = block.iloc[:, 0].factorize()
        return [_text(name) for name in names], codes
    cells = block[:, 0].tolist()
    texts = {cell: _text(cell) for cell in dict.fromkeys(cells) if not _is_missing(cell)}
    numbered = {text: code for code, text in enumerate(sorted(set(texts.values())))}
    lookup = {cell: numbered[text] for cell, text in texts.items()}
    return list(numbered), np.fromiter(map(lookup.get, cells, repeat(-1)), np.int64, len(cells))


def _text(cell: Any) -> str:
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def _is_missing(cell: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return cell is None or (pandas is not None and cell is pandas.NA) or cell != cell


def numbers(block: Table, discrete: bool) -> Array:
    """Return a block as an array of real numbers or integers, copying only what needs it."""
    if type(block) is np.ndarray and block.dtype.kind in "fiub":
        return block
    if is_frame(block):
        return _frame_numbers(block)
    if block.dtype.kind not in "fiubO":
        raise ValueError(f"expected real numbers, found an array of {block.dtype}")
    if isinstance(block, np.ma.MaskedArray):
        cells = np.ma.getdata(block)
        return numbers(np.where(block.mask, np.nan, cells) if block.mask.any() else cells, discrete)
    if isinstance(block, np.memmap):
        return _mapped_numbers(block, discrete)
    try:
        return np.array(block, dtype=np.float64)
    except (TypeError, ValueError):
        return np.array([_row_numbers(row, index) for index, row in enumerate(block)])


def _row_numbers(cells: Array, row: int) -> list[float]:
    try:
        return [np.nan if _is_missing(cell) else float(cell) for cell in cells]
    except (TypeError, ValueError):
        raise ValueError(f"row {row} is not all numbers: {cells.tolist()}") from None


def _frame_numbers(frame: Table) -> Array:
    dtypes = frame.dtypes.tolist()
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes):
        return np.asarray(frame.to_numpy())
    values = np.empty(frame.shape)
    for position, (name, column) in enumerate(frame.items()):
        try:
            if column.dtype.kind in "cmM":
                raise TypeError(column.dtype)
            plain = column.astype(object) if column.dtype.kind == "O" else column
            values[:, position] = plain.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"column {name!r} does not hold real numbers: {error}") from None
    return values


def _mapped_numbers(mapped: Array, discrete: bool) -> Array:
    """Return a mapped array in a type that the library borrows, so that it stays out of memory."""
    if mapped.size < _SPILL_CELLS:
        return np.asarray(mapped)
    wanted = np.dtype(np.float64)
    if discrete and mapped.dtype.kind in "iub" and mapped.dtype.isnative:
        # Seen as unsigned, a negative value is past every other.
        unsigned = mapped.view(f"u{mapped.itemsize}")
        largest = int(unsigned.max())
        if largest < 2**32 - 1 and (
            mapped.dtype.kind != "i" or largest <= np.iinfo(mapped.dtype).max
        ):
            mapped, wanted = unsigned, np.min_scalar_type(largest + 1)
            if wanted.itemsize <= mapped.itemsize < 8:
                wanted = mapped.dtype
    if mapped.dtype == wanted and mapped.flags.c_contiguous and mapped.flags.aligned:
        return mapped
    with tempfile.TemporaryFile() as file:
        converted = np.memmap(file, wanted, "w+", shape=mapped.shape)
    np.copyto(converted, mapped, casting="unsafe")
    return converted
