"""The data in time order, over the colour of the decoded state."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .. import _columns, _tables
from .._grouping import labels_of
from .._sequences import Sequences, gather
from .._types import Array, Floats, Observations, Table
from ..base import BaseHMM
from ..emissions import Categorical
from ..hmm._builtin import BuiltIn
from ._common import MOST_LABELS, chosen_columns, literal, plain_text, state_colours, state_labels
from ._times import label_steps, times_of

#: Beyond this many steps, the shading is drawn from the shares of states in each stretch.
_MOST_STRIPES = 4000
#: Beyond this many steps, dots for symbols would merge into bars.
_MOST_DOTS = 1000
#: Beyond this many sequences, each label would be the time in another one.
_MOST_TIMED = 9
#: Beyond this many sequences, the lines between them would hide the data.
_MOST_PARTED = 50
_INKS = ("#1a1a1a", "#b2182b", "#2166ac", "#1b7837", "#762a83", "#8c510a")


class _Column(NamedTuple):
    label: str
    cells: Table
    holds_symbols: bool


def states(
    model: BaseHMM,
    X: Observations,
    lengths: ArrayLike | None = None,
    *,
    sequence: str | None = None,
    columns: str | Sequence[str] | None = None,
    time: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the columns that the model reads over the colour of the decoded state.

    By default those are the first eight. Several get a strip each, with a scale of its own; the
    strips are the first ``child_axes`` of the result. Dashed lines part the sequences. One long
    column of symbols is drawn as their running shares.

    The axis shows the column that ``time`` names. By default that is an index of dates, the first
    column of dates, a column with a name such as "time", or an index of increasing numbers.
    """
    path = model.predict(X, lengths, sequence=sequence)
    sequences = gather(X, lengths, {"sequence": sequence}, model._layout())
    rows = slice(None) if sequences.order is None else sequences.order
    bounds, read = sequences.bounds(), _columns_read(model, sequences.table)
    drawn = [column for _, column in chosen_columns(read, columns)]
    name, times = times_of(X, time, read)
    if times is None or (len(bounds) > _MOST_TIMED and time is None):
        name, times = "step", None
    else:
        times = times[rows]
    ordered = times is not None and times.dtype.kind in "iufM" and (times[1:] >= times[:-1]).all()
    steps: Any = times if ordered and len(bounds) == 1 else np.arange(len(path))

    size = (10, max(3.5, 0.8 + 1.2 * len(drawn)))
    ax = ax or pyplot.subplots(figsize=size, layout="constrained")[1]
    handles = _draw_columns(ax, steps, drawn)
    colours = 0.6 + 0.4 * state_colours(model.n_components)
    _shade(ax, np.asarray(ax.convert_xunits(steps), np.float64), colours, path[rows])
    if 1 < len(bounds) <= _MOST_PARTED:
        _part_sequences(ax, X, sequences)
    if model.n_components <= MOST_LABELS:
        labels = zip(colours, state_labels(model, "state "), strict=True)
        handles += [Patch(color=colour, label=label) for colour, label in labels]
    if handles:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if times is not None:
        label_steps(ax, times, are_positions=steps is times)
    ax.set_xlabel(literal(name))
    return ax


def _columns_read(model: BaseHMM, table: Table) -> dict[str, _Column]:
    """Return each column that the model reads by its name, or else by its number among them."""
    blocks, symbolic = [model._layout().aligned(table)], [False]
    if isinstance(model, BuiltIn):
        reader = model._reader()
        blocks = reader.blocks(table)
        symbolic = [isinstance(emission, Categorical) for emission in reader.emissions]
    is_alone = sum(block.shape[1] for block in blocks) == 1
    found: dict[str, _Column] = {}
    for block, holds_symbols in zip(blocks, symbolic, strict=True):
        for position, name in enumerate(_tables.column_names(block) or [""] * block.shape[1]):
            cells, number = _tables.column(block, position), str(len(found))
            label = literal(name or ("observation" if is_alone else f"column {number}"))
            key = name if name and name not in found else number
            found[key] = _Column(label, cells, holds_symbols or _columns.is_text(cells))
    return found


def _draw_columns(ax: Axes, steps: Any, columns: list[_Column]) -> list[Any]:
    """Draw one column on ``ax``, or several in strips, and return what the legend should show."""
    if len(columns) == 1:
        if columns[0].holds_symbols and len(steps) > _MOST_DOTS:
            return _draw_shares(ax, steps, *_values(columns[0]))
        _draw_column(ax, steps, columns[0], most_symbols=30)
        return []
    ax.xaxis.update_units(steps)
    ax.set_yticks([])
    height = 1 / len(columns)
    for index, column in enumerate(columns):
        strip = ax.inset_axes((0, 1 - (index + 1) * height, 1, height), sharex=ax, facecolor="none")
        strip.xaxis.set_visible(False)
        strip.margins(y=0.1)
        strip.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        # A common factor would be written over the strip above.
        strip.yaxis.set_major_formatter("{x:.8g}")
        _draw_column(strip, steps, column, most_symbols=8)
        # The label of a tick at the edge would run into those of the next strip.
        low, high = strip.get_ylim()
        ticks = strip.get_yticks()
        if not column.holds_symbols:
            strip.set_yticks(ticks[abs(ticks - (low + high) / 2) < 0.44 * (high - low)])
    return []


def _values(column: _Column) -> tuple[Floats, list[str]]:
    """Return a column as numbers, with the texts that they stand for if it has any."""
    if _columns.is_text(column.cells):
        symbols, codes = _columns.distinct_text(column.cells)
        return np.where(codes < 0, np.nan, codes), symbols
    return np.asarray(_columns.numbers(column.cells, discrete=False), np.float64)[:, 0], []


def _draw_column(ax: Axes, steps: Any, column: _Column, most_symbols: int) -> None:
    """Draw numbers as a line, or symbols as dots."""
    values, symbols = _values(column)
    style = "." if column.holds_symbols else "-"
    ax.plot(steps, values, style, color=_INKS[0], linewidth=0.8, markersize=3)
    if 0 < len(symbols) <= most_symbols:
        ax.set_yticks(range(len(symbols)), [literal(symbol) for symbol in symbols])
    ax.set_ylabel(column.label)


def _part_sequences(ax: Axes, X: Observations, sequences: Sequences) -> None:
    """Draw a line between the sequences, and above them any labels that a column gives them."""
    starts, ends = np.transpose(sequences.bounds())
    for start in starts[1:]:
        ax.axvline(start - 0.5, color="0.25", linestyle="--", linewidth=0.8)
    if sequences.column is not None and len(starts) <= MOST_LABELS:
        labels = labels_of(_tables.adopt(X), sequences.column)[:, 0]
        firsts = labels[starts if sequences.order is None else sequences.order[starts]]
        top = ax.secondary_xaxis("top")
        top.set_ticks((starts + ends - 1) / 2, [literal(plain_text(it)) for it in firsts])
        top.tick_params(length=0, labelsize="small", labelrotation=30 * (len(starts) > 6))


def _draw_shares(ax: Axes, steps: Any, codes: Floats, symbols: list[str]) -> list[Any]:
    """Draw the share of each of the commonest symbols in a hundred stretches."""
    edges = np.linspace(0, len(codes), 101).astype(int)
    distinct, counts = np.unique(codes[~np.isnan(codes)].astype(int), return_counts=True)
    lines = []
    ax.set_prop_cycle(color=_INKS)
    for code in np.sort(distinct[np.argsort(-counts)[: len(_INKS)]]):
        shares = np.add.reduceat(codes == code, edges[:-1], dtype=int) / np.diff(edges)
        label = literal(symbols[code] if symbols else f"symbol {code}")
        lines += ax.plot(steps[(edges[:-1] + edges[1:]) // 2], shares, linewidth=1, label=label)
    ax.set_ylabel("share of the symbols")
    return lines


def _shade(ax: Axes, positions: Floats, colours: Floats, path: Array) -> None:
    """Fill the background of each step, or of each stretch of steps with their mean colour."""
    half = np.diff(positions) / 2 if len(positions) > 1 else np.array([0.5])
    edges = np.r_[positions[0] - half[0], positions[:-1] + half, positions[-1] + half[-1]]
    firsts = np.arange(0, len(path), -(-len(path) // _MOST_STRIPES))
    stripes = np.add.reduceat(colours[path], firsts) / np.diff(firsts, append=len(path))[:, None]
    low, high = ax.get_ylim()
    shades = np.arange(len(stripes))[None]
    palette = ListedColormap(stripes.clip(0, 1))
    ax.pcolormesh(np.r_[edges[firsts], edges[-1]], [low, high], shades, cmap=palette, zorder=0)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(low, high))
