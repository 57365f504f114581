"""Dates and times, as the days since 1970 that the library reads."""

from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np

from ._columns import is_missing
from ._types import Array, Floats

_EPOCH = np.datetime64("1970-01-01")
DAY = np.timedelta64(1, "D")


def holds_dates(cells: Array) -> bool:
    """Say whether a column's first value is a date, or text that spells one in ISO 8601."""
    if cells.dtype.kind in "fiub":
        return False
    try:
        first = next(cell for cell in cells.flat if not is_missing(cell))
        # Text of nothing but digits is a number.
        return not np.isnat(_moment(first)) and not str(first).isdigit()
    except (StopIteration, ValueError):
        return False


def _moment(cell: Any) -> np.datetime64:
    if is_missing(cell):
        return np.datetime64("NaT", "us")
    if isinstance(cell, np.datetime64):
        return cell
    if isinstance(cell, str):
        cell = datetime.fromisoformat(cell.strip())
    if not isinstance(cell, date):
        raise ValueError("it is not a date")
    moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    return np.datetime64(moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment)


def to_days(cells: Array) -> Floats:
    """Return the days since 1970 of a flat array of dates, with NaN where one is missing."""
    if cells.dtype.kind != "M":
        moments = np.empty(len(cells), "datetime64[us]")
        for row, cell in enumerate(cells.tolist()):
            try:
                moments[row] = _moment(cell)
            except ValueError:
                raise ValueError(f"row {row} has {cell!r}, not a date such as 2024-01-31") from None
        cells = moments
    days: Floats = (cells - _EPOCH) / DAY
    return days


def from_days(days: Floats) -> Array:
    """Invert `to_days`, to the millisecond."""
    moments: Array = _EPOCH + np.round(days * 86_400_000).astype("timedelta64[ms]")
    return moments


def spans(given: Any, of_dates: bool) -> list[float]:
    """Read one span of time, or several. Where times are dates, a span is days or a timedelta."""
    values = np.ravel(given)
    if values.dtype.kind in "mO":
        if not of_dates:
            raise ValueError("the model's times are numbers, so a span of time must be a number")
        values = values.astype("timedelta64[us]") / DAY
    return [float(value) for value in values]
