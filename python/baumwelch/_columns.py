"""Columns of a table, as the numbers that the library reads. NaN is missing."""

import sys
import tempfile
from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np

from ._tables import Frame, column, whole
from ._types import Array, Table

#: A mapped array that must be converted goes to a temporary file from this many cells up.
_SPILL_CELLS = 1 << 22
#: It is converted this many cells at a time.
_PIECE_CELLS = 1 << 16


def is_text(cells: Array) -> bool:
    """Say whether an array holds names rather than numbers."""
    if cells.dtype == object:
        return any(isinstance(cell, (str, bytes)) for cell in cells.flat)
    return cells.dtype.kind in "UST"


def distinct_text(block: Array) -> tuple[list[str], Array]:
    """Return the distinct names in a block of one column, and each row's among them or -1."""
    seen: dict[Any, int] = defaultdict(count().__next__)
    rows = np.fromiter(map(seen.__getitem__, block[:, 0].tolist()), np.intp, len(block))
    texts = [None if is_missing(cell) else _text(cell) for cell in seen]
    names = sorted({text for text in texts if text is not None})
    codes: dict[str | None, int] = {name: code for code, name in enumerate(names)}
    return names, np.array([codes.get(text, -1) for text in texts], np.int64)[rows]


def _text(cell: Any) -> str:
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def is_missing(cell: Any) -> bool:
    """Say whether one cell has no value."""
    pandas = sys.modules.get("pandas")
    return cell is None or (pandas is not None and cell is pandas.NA) or cell != cell


def numbers(block: Table, discrete: bool) -> Array:
    """Return a block as an array of real numbers or integers, copying only what needs it."""
    if type(block) is np.ndarray and block.dtype.kind in "fiub":
        return block
    if type(block) is Frame:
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
        return np.array([[_number(cell, row) for cell in cells] for row, cells in enumerate(block)])


def _number(cell: Any, row: int) -> float:
    try:
        return np.nan if is_missing(cell) else float(cell)
    except (TypeError, ValueError):
        raise ValueError(f"row {row} has {cell!r}, which is not a number") from None


def _frame_numbers(frame: Frame) -> Array:
    if (cells := whole(frame)) is not None and cells.dtype.kind in "fiub":
        return cells
    columns = []
    for position, name in enumerate(frame.names or range(frame.shape[1])):
        try:
            columns.append(numbers(column(frame, position), discrete=False))
        except ValueError as error:
            raise ValueError(f"column {name!r}: {error}") from None
    return columns[0] if len(columns) == 1 else np.hstack(columns)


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
    return _spilled(mapped, wanted)


def _spilled(mapped: Array, dtype: np.dtype[Any]) -> Array:
    """Convert an array into a temporary file, and map that.

    The file is written with ordinary calls, since writing through a map to a full disk kills the
    process with SIGBUS.
    """
    rows = max(_PIECE_CELLS // mapped.shape[1], 1)
    try:
        with tempfile.TemporaryFile() as file:
            for first in range(0, len(mapped), rows):
                file.write(np.ascontiguousarray(mapped[first : first + rows], dtype).data)
            file.flush()
            return np.memmap(file, dtype, "r", shape=mapped.shape)
    except OSError as error:
        error.add_note(
            f"Converting X to {dtype} takes {mapped.size * dtype.itemsize:,} bytes in "
            f"{tempfile.gettempdir()}; TMPDIR chooses the folder."
        )
        raise
