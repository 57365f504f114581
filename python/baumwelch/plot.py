"""Pictures of a fitted model. They need matplotlib, which the extra ``baumwelch[plot]`` installs.

Each function draws on the axes that it is given, or on a new figure, and returns the axes.
"""

from typing import Any, cast

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from . import _columns, _tables
from ._sequences import gather
from ._types import Array, Floats, Observations, Table
from .base import BaseHMM
from .emissions import Categorical
from .hmm._builtin import BuiltIn

__all__ = ["convergence", "states", "transitions"]

#: Beyond this many states, a legend or a number in each cell would be unreadable.
_MOST_LABELS = 12
#: Beyond this many steps, the shading is drawn from the shares of states in each stretch.
_MOST_STRIPES = 4000
#: Beyond this many steps, dots for symbols would merge into bars.
_MOST_DOTS = 1000
_INKS = ("#1a1a1a", "#b2182b", "#2166ac", "#1b7837", "#762a83", "#8c510a")


def states(
    model: BaseHMM,
    X: Observations,
    lengths: ArrayLike | None = None,
    *,
    sequence: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each column that the model reads over the colour of the decoded state.

    Dashed lines part the sequences. A single sequence indexed by increasing dates or numbers is
    drawn against its index. A long column of symbols is drawn as their running shares.
    """
    ax = ax or pyplot.subplots(figsize=(10, 3.5), layout="constrained")[1]
    path = model.predict(X, lengths, sequence=sequence)
    sequences = gather(X, lengths, {"sequence": sequence}, model._layout())
    path = path if sequences.order is None else path[sequences.order]
    table, bounds = sequences.table, sequences.bounds()
    index: Any = getattr(table, "index", None)
    ordered = index is not None and index.dtype.kind in "iufM" and index.is_monotonic_increasing
    steps = index if ordered and len(bounds) == 1 else np.arange(len(table))
    ax.set_prop_cycle(color=_INKS)
    lines = _draw_observations(ax, steps, _columns_read(model, table))
    colours = _state_colours(model.n_components)
    _shade(ax, np.asarray(ax.convert_xunits(steps), np.float64), colours, path)
    if len(bounds) <= 50:
        for start, _ in bounds[1:]:
            ax.axvline(start - 0.5, color="0.25", linestyle="--", linewidth=0.8)
    handles = lines if 1 < len(lines) <= len(_INKS) else []
    if model.n_components <= _MOST_LABELS:
        labels = zip(colours, _state_labels(model, "state "), strict=True)
        handles += [Patch(color=colour, label=label) for colour, label in labels]
    if handles:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_xlabel(_literal(getattr(steps, "name", None) or "step"))
    return ax


def transitions(model: BaseHMM, *, ax: Axes | None = None) -> Axes:
    """Draw the transition probabilities, with any end probabilities as a last column."""
    ax = ax or pyplot.subplots(figsize=(5.5, 4.5), layout="constrained")[1]
    labels = _state_labels(model, "")
    table, targets = np.asarray(model.transmat_), labels
    if hasattr(model, "endprob_"):
        table, targets = np.column_stack([table, model.endprob_]), [*labels, "end"]
    # A square-root scale keeps rare moves visible beside a heavy diagonal.
    image = ax.imshow(table, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
    ax.figure.colorbar(image, ax=ax, label="probability", ticks=[0, 0.01, 0.1, 0.25, 0.5, 1])
    if len(labels) <= _MOST_LABELS:
        ax.set_xticks(range(len(targets)), targets)
        ax.set_yticks(range(len(labels)), labels)
        for (row, column), value in np.ndenumerate(table):
            text = "0" if value == 0 else "<.01" if value < 0.005 else f"{value:.2f}"
            colour = "white" if value > 0.4 else "black"
            size = min(11, 85 / len(targets))
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    ax.set(xlabel="to state", ylabel="from state")
    return ax


def convergence(model: BaseHMM, *, ax: Axes | None = None) -> Axes:
    """Draw the objective at each iteration of the last fit, after any search for a start."""
    history = list(model.monitor_.history)
    if not history:
        raise ValueError("the model has no training history: call fit first")
    ax = ax or pyplot.subplots(figsize=(6, 3.5), layout="constrained")[1]
    ax.plot(range(1, len(history) + 1), history, marker="o" if len(history) <= 50 else None)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="iteration", ylabel="log-likelihood + log prior")
    ax.grid(alpha=0.3)
    return ax


def _literal(name: object) -> str:
    """Keep matplotlib from reading a user's name as mathematics, or hiding it from a legend."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def _state_labels(model: BaseHMM, prefix: str) -> list[str]:
    numbered = [f"{prefix}{state}" for state in range(model.n_components)]
    return [_literal(name) for name in getattr(model, "state_names_", numbered)]


def _state_colours(count: int) -> Floats:
    """Return a pale RGB row for each state."""
    if count <= 10:
        colours = colormaps["tab10"](np.arange(count))
    else:
        colours = colormaps["turbo"](np.linspace(0.05, 0.95, count))
    return cast(Floats, 0.6 + 0.4 * colours[:, :3])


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
        label = _literal(name or ("observation" if alone else f"column {position}"))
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
            ax.set_yticks(range(len(symbols)), [_literal(symbol) for symbol in symbols])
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
        label = _literal(symbols[code] if symbols else f"symbol {code}")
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
