"""Pictures of how the states move: against covariates, and by the length of a stay."""

import json
import textwrap
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .. import _core
from .._types import Array, Evidence, Floats, Observations
from ..base import BaseHMM
from ..hmm._uncertain import Uncertain
from ._common import add_key, literal, panels, state_colours, state_labels

#: More bands than this in one panel would hide each other.
_MOST_BANDS = 8
_MOST_ACROSS = 3


def covariates(
    model: Uncertain,
    X: Observations,
    lengths: ArrayLike | None = None,
    *,
    level: float = 0.95,
    axes: Any = None,
    **evidence: Unpack[Evidence],
) -> Array:
    """Draw the chain's probabilities against each of its covariates, with the others held fixed.

    There is a panel for the long-run shares and, with up to six states, one for the moves out of
    each. A covariate of the start has one for the first state. The bands are the intervals of
    ``model.estimates``, which need the data of the fit. A figure without them says why.
    """
    data, update = model._prepare(X, lengths, evidence)[1], model._kinds(model.params)
    curves = json.loads(_core.curves(model._named(), data, update, level))
    if not curves["sets"]:
        raise ValueError("no covariate drives this model's transitions or start")
    states, colours = state_labels(model, "state "), state_colours(model.n_components)
    lack = curves["without_bands"]
    if len(states) > _MOST_BANDS:
        lack = lack or "those of so many states would hide each other"
    axes = _grid(axes, len(curves["sets"]))
    for ax, panel in zip(axes, curves["sets"], strict=True):
        _draw_curves(ax, panel, colours, has_bands=not lack)
        title = "first state" if panel["parameter"] == "start" else "long-run share"
        title = title if panel["from"] is None else f"moves from {states[panel['from']]}"
        ax.set_title(textwrap.fill(title, 30), fontsize="medium")
        ax.set(xlabel=literal(panel["covariate"]), ylabel="probability", ylim=(0, None))
    if lack:
        axes[0].figure.supxlabel(f"No bands: {lack}.", fontsize="small", parse_math=False)
    add_key(model, axes[:_MOST_ACROSS][-1])
    return np.asarray(axes)


def stays(
    model: BaseHMM,
    X: Observations,
    lengths: ArrayLike | None = None,
    *,
    axes: Any = None,
    **evidence: Unpack[Evidence],
) -> Array:
    """Draw each state's law of stays over the lengths of its stays on the likeliest path.

    The last stay of each sequence is unfinished, and so left out. The line allows for that.
    """
    histograms = json.loads(_core.stay_histograms(*model._prepare(X, lengths, evidence)))
    axes, colours = _grid(axes, len(histograms)), state_colours(len(histograms))
    names = state_labels(model, "state ")
    for ax, histogram, name, colour in zip(axes, histograms, names, colours, strict=True):
        edges = np.array(histogram["edges"])
        ax.stairs(histogram["counts"], edges, fill=True, color="0.86")
        ax.plot((edges[1:] + edges[:-1]) / 2, histogram["expected"], color=colour)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.set_title(name, fontsize="medium")
        ax.set(xlabel="rows in the stay", ylabel="stays")
    return np.asarray(axes)


def _grid(axes: Any, count: int) -> Array:
    """Return this many axes in a flat array: the given ones, or a new figure's, a few to a row."""
    if axes is not None:
        return panels(axes, count, 1, 0)[:, 0]
    across = min(count, _MOST_ACROSS)
    grid = panels(None, -(-count // across), across, 1.5 + 3.2 * across).ravel()
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def _draw_curves(ax: Axes, panel: dict[str, Any], colours: Floats, *, has_bands: bool) -> None:
    values, curves, levels = np.array(panel["values"]), panel["curves"], panel["levels"]
    for index, curve in enumerate(curves):
        colour, (lower, upper) = colours[curve["state"]], np.array(curve["intervals"], float).T
        # The levels of a text get dots and bars, side by side.
        places = values + bool(levels) * ((index + 0.5) / len(curves) - 0.5) / 2
        ax.plot(places, curve["estimates"], "o" if levels else "-", color=colour)
        if has_bands and levels:
            ax.vlines(places, lower, upper, color=colour)
        elif has_bands:
            ax.fill_between(places, lower, upper, color=colour, alpha=0.2, linewidth=0)
    if levels:
        ax.set_xticks(values, [literal(it) for it in levels], rotation=30, ha="right")
        ax.set_xlim(-0.5, len(levels) - 0.5)
