"""Finding the times of a table's rows, and showing them on an axis."""

import re
from collections.abc import Container
from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from .. import _tables
from .._covariates import named_columns
from .._types import Array, Observations
from ._common import literal

_CLOCKS = ("time", "year", "years", "days", "date", "timestamp", "quarter")
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T][\d:.]+)?)?")


def times_of(
    X: Observations, time: str | None, modelled: Container[str | None]
) -> tuple[str, Array | None]:
    """Return the name of the axis, and the time of each row if the table has any."""
    table = _tables.adopt(X)
    if time is not None:
        position = named_columns(table, [time], "the time")[0]
        return time, _as_times(_tables.column(table, position)[:, 0])
    if type(table) is not _tables.Frame:
        return "step", None
    index, found = table.index, []
    if index is not None and index.nlevels == 1:
        plain = index.tz_localize(None) if getattr(index, "tz", None) else index
        labels = _as_times(np.asarray(plain.to_timestamp() if hasattr(plain, "asfreq") else plain))
        found.append((index.name or "time", labels))
    for position, name in enumerate(table.names or ()):
        if name not in modelled:
            found.append((name, _as_times(_tables.column(table, position)[:, 0])))
    dates = [it for it in found if it[1].dtype.kind == "M"]
    clocks = [it for it in found[index is not None and index.name is None :] if _is_clock(it[0])]
    if dates or clocks:
        return (dates or clocks)[0]
    if index is not None and index.dtype.kind in "iuf" and index.is_monotonic_increasing:
        return index.name or "step", np.asarray(index)
    return "step", None


def label_steps(ax: Axes, times: Array, *, are_positions: bool) -> None:
    """Label an axis whose positions are these times, or else the steps that have them."""
    if not are_positions:
        steps = np.array(MaxNLocator(5, integer=True).tick_values(0, len(times) - 1), int)
        shown = times[steps := steps[(steps >= 0) & (steps < len(times))]]
        if shown.dtype.kind == "M":
            shown = np.char.replace(np.datetime_as_string(shown, "auto"), "T", " ")
        ax.set_xticks(steps, [literal(f"{it:g}" if isinstance(it, float) else it) for it in shown])
    elif times.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def _is_clock(name: object) -> bool:
    return str(name).strip().lower() in _CLOCKS


def _as_times(cells: Array) -> Array:
    """Return date objects and ISO text as NumPy's dates, on their own clock; the rest as it is."""
    if cells.dtype.kind in "OUT" and _ISO_DATE.match(str(cells[0])):
        with suppress(ValueError, TypeError):
            found = (_ISO_DATE.match(str(cell)) for cell in cells)
            return np.array([it[0] if it else "NaT" for it in found], "datetime64[ms]")
    return cells
