"""The names, colours and panels that the plots have in common."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .._types import Array, Floats
from ..base import BaseHMM

#: Beyond this many states, a legend or a number in each cell would be unreadable.
MOST_LABELS = 12
#: The most columns that are drawn unless the user names them.
MOST_COLUMNS = 8
#: Longer names lose their middle.
_LONGEST = 32


def literal(name: object) -> str:
    """Keep matplotlib from reading a user's name as mathematics, or hiding it from a legend."""
    text = str(name)
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST - 11]}…{text[-10:]}"
    text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def plain_text(cell: object) -> str:
    """Spell a cell. A table of nothing but numbers holds whole ones as floats, such as 7.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def state_labels(model: BaseHMM, prefix: str) -> list[str]:
    """Return each state's name, or else its number after ``prefix``."""
    numbered = [f"{prefix}{state}" for state in range(model.n_components)]
    return [literal(name) for name in getattr(model, "state_names_", numbered)]


def state_colours(count: int) -> Floats:
    """Return an RGB row for each state."""
    if count <= 10:
        return cast(Floats, colormaps["tab10"](np.arange(count))[:, :3])
    return cast(Floats, colormaps["turbo"](np.linspace(0.05, 0.95, count))[:, :3])


def add_key(model: BaseHMM, ax: Axes, others: Sequence[Any] = ()) -> None:
    """Say beside ``ax`` which line is which state: by a legend, or for many by a colour bar."""
    colours = state_colours(count := model.n_components)
    if count > MOST_LABELS:
        scale = BoundaryNorm(np.arange(count + 1) - 0.5, count)
        shades = ScalarMappable(scale, ListedColormap(colours))
        ax.figure.colorbar(
            shades, ax=ax, label="state", ticks=MaxNLocator(integer=True)
        ).minorticks_off()
        return
    pairs = zip(colours, state_labels(model, "state "), strict=True)
    handles = [Line2D([], [], color=colour, label=label) for colour, label in pairs]
    ax.legend(handles=[*handles, *others], loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def chosen_columns(
    found: dict[str, Any], columns: str | Sequence[str] | None
) -> list[tuple[str, Any]]:
    """Return the entries of the columns that the user names, or else the first few."""
    if columns is None:
        return list(found.items())[:MOST_COLUMNS]
    names = [str(name) for name in np.atleast_1d(columns)]
    if not names or not set(names) <= found.keys():
        raise ValueError(f"columns must be some of {list(found)}, not {names}")
    return [(name, found[name]) for name in names]


def panels(axes: Any, rows: int, columns: int, width: float) -> Array:
    """Return the given axes, or those of a new figure, as an array of this shape."""
    if axes is None:
        size = (width, 0.4 + 2.8 * rows)
        axes = pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1]
    if np.size(axes) != rows * columns:
        raise ValueError(f"this plot needs {rows * columns} axes, not {np.size(axes)}")
    return np.reshape(axes, (rows, columns))
