"""The data in time order, over the colour of the decoded state."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from .. import _columns, _tables
from .._sequences import gather
from .._types import Array, Floats, Observations, Table
from ..base import BaseHMM
from ..emissions import Categorical
from ..hmm._builtin import BuiltIn
from ._common import MOST_LABELS, literal, state_colours, state_labels
from ._times import label_steps, times_of

#: Beyond this many steps, the shading is drawn from the shares of states in each stretch.
_MOST_STRIPES = 4000
#: Beyond this many steps, dots for symbols would merge into bars.
_MOST_DOTS = 1000
#: Beyond this many sequences, each label would be the time in another one.
_MOST_TIMED = 9
_INKS = ("#1a1a1a", "#b2182b", "#2166ac", "#1b7837", "#762a83", "#8c510a")


def states(
    model: BaseHMM,
    X: Observations,
    lengths: ArrayLike | None = None,
    *,
    sequence: str | None = None,
    time: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each column that the model reads over the colour of the decoded state.

    Dashed lines part the sequences. A long column of symbols is drawn as their running shares.
    The axis shows the column that ``time`` names. By default that is an index of dates, the first
    column of dates, a column with a name such as "time", or an index of increasing numbers.
    """
    ax = ax or pyplot.subplots(figsize=(10, 3.5), layout="constrained")[1]
    path = model.predict(X, lengths, sequence=sequence)
    sequences = gather(X, lengths, {"sequence": sequence}, model._layout())
    path = path if sequences.order is None else path[sequences.order]
    table, bounds = sequences.table, sequences.bounds()
    columns = _columns_read(model, table)
    name, times = times_of(X, time, [name for name, _, _ in columns])
    if len(bounds) > _MOST_TIMED and time is None:
        name, times = "step", None
    elif times is not None and sequences.order is not None:
        times = times[sequences.order]
    ordered = times is not None and times.dtype.kind in "iufM" and (times[1:] >= times[:-1]).all()
    steps: Any = times if ordered and len(bounds) == 1 else np.arange(len(table))
    ax.set_prop_cycle(color=_INKS)
    lines = _draw_observations(ax, steps, columns)
    colours = 0.6 + 0.4 * state_colours(model.n_components)
    _shade(ax, np.asarray(ax.convert_xunits(steps), np.float64), colours, path)
    if len(bounds) <= 50:
        for start, _ in bounds[1:]:
            ax.axvline(start - 0.5, color="0.25", linestyle="--", linewidth=0.8)
    handles = lines if 1 < len(lines) <= len(_INKS) else []
    if model.n_components <= MOST_LABELS:
        labels = zip(colours, state_labels(model, "state "), strict=True)
        handles += [Patch(color=colour, label=label) for colour, label in labels]
    if handles:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if times is not None:
        label_steps(ax, times, are_positions=steps is times)
    ax.set_xlabel(literal(name))
    return ax


def _columns_read(model: BaseHMM, table: Table) -> list[tuple[str | None, Table, bool]]:
    """Return each column that the model reads: any name, its cells, and if they are symbols."""
    blocks, symbolic = [model._layout().aligned(table)], [False]
    if isinstance(model, BuiltIn):
        reader = model._reader()
        blocks = reader.blocks(table)
        symbolic = [isinstance(emission, Categorical) for emission in reader.emissions]
    columns: list[tuple[str | None, Table, bool]] = []
    for block, holds_symbols in zip(blocks, symbolic, strict=True):
        for position, name in enumerate(_tables.column_names(block) or [None] * block.shape[1]):
            cells = _tables.column(block, position)
            columns.append((name, cells, holds_symbols or _columns.is_text(cells)))
    return columns


def _draw_observations(
    ax: Axes, steps: Any, columns: list[tuple[str | None, Table, bool]]
) -> list[Any]:
    """Draw numbers as lines and symbols as dots, and return what the legend should show."""
    alone, lines = len(columns) == 1, []
    for position, (name, cells, holds_symbols) in enumerate(columns):
        label = literal(name or ("observation" if alone else f"column {position}"))
        ax.set_ylabel(label if alone else "")
        symbols: list[str] = []
        if _columns.is_text(cells):
            symbols, codes = _columns.distinct_text(cells)
            values = np.where(codes < 0, np.nan, codes)
        else:
            values = np.asarray(_columns.numbers(cells, discrete=False), np.float64)[:, 0]
        if alone and holds_symbols and len(values) > _MOST_DOTS:
            return _draw_shares(ax, steps, values, symbols)
        if alone and 0 < len(symbols) <= 30:
            ax.set_yticks(range(len(symbols)), [literal(symbol) for symbol in symbols])
        style = "." if holds_symbols else "-"
        lines += ax.plot(steps, values, style, linewidth=0.8, markersize=3, label=label)
    return lines


def _draw_shares(ax: Axes, steps: Any, codes: Floats, symbols: list[str]) -> list[Any]:
    """Draw the share of each of the commonest symbols in a hundred stretches."""
    edges = np.linspace(0, len(codes), 101).astype(int)
    distinct, counts = np.unique(codes[~np.isnan(codes)].astype(int), return_counts=True)
    lines = []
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
