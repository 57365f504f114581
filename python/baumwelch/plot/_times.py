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
from ._common import literal, plain_text

_CLOCKS = ("time", "year", "years", "days", "date", "timestamp", "quarter")
_YEAR_FIRST = re.compile(r"\d{4}[-/]\d\d([-/]\d\d([ T][\d:.]+)?)?")
#: A month or a day as one number, such as 202401 or 20240131.
_PACKED = re.compile(r"((?:1[6-9]|20)\d\d)(0[1-9]|1[0-2])(\d\d)?")


def times_of(
    X: Observations, time: str | None, modelled: Container[str]
) -> tuple[str, Array | None]:
    """Return the name of the axis, and the time of each row if the table has any."""
    table = _tables.adopt(X)
    if time is not None:
        position = named_columns(table, [time], "the time")[0]
        return time, _unpacked(_as_times(_tables.column(table, position)[:, 0]))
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
        name, times = (dates or clocks)[0]
        return name, _unpacked(times)
    if index is not None and index.dtype.kind in "iuf" and index.is_monotonic_increasing:
        return index.name or "step", _unpacked(np.asarray(index))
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
    """Return dates that begin with the year as NumPy's, on their own clock; the rest as it is."""
    if cells.dtype.kind in "OUT" and _YEAR_FIRST.match(str(cells[0])):
        with suppress(ValueError, TypeError):
            found = (_YEAR_FIRST.match(str(cell)) for cell in cells)
            texts = [it[0].replace("/", "-") if it else "NaT" for it in found]
            return np.array(texts, "datetime64[ms]")
    return cells


def _unpacked(cells: Array) -> Array:
    """Return whole numbers such as 20240131 as dates, if they all are; the rest as it is."""
    if cells.dtype.kind not in "iuf":
        return cells
    texts = []
    for number in cells:
        if (found := _PACKED.fullmatch(plain_text(number))) is None:
            return cells
        texts.append("-".join(filter(None, found.groups())))
    with suppress(ValueError):
        return np.array(texts, "datetime64[ms]")
    return cells
