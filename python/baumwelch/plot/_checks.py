"""Pictures of how well a model suits each column."""

import json
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .. import _core
from .._types import Array, Evidence, Observations
from ..base import BaseHMM
from ._common import MOST_COLUMNS, add_key, chosen_columns, literal, panels, state_colours

_BAND = "0.86"


def densities(
    model: BaseHMM,
    X: Observations,
    lengths: ArrayLike | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    axes: Any = None,
    **evidence: Unpack[Evidence],
) -> Array:
    """Draw each column's histogram under the fitted distribution of each state, and their sum.

    A state's curve is scaled by its share of the rows. With covariates or lags, it is averaged
    over the rows that are decoded as that state. A mass at zero is left out of both. By default
    there is a panel for each of the first eight columns of numbers.
    """
    compiled, data = model._prepare(X, lengths, evidence)
    names = model._names_read(X, evidence, compiled.width)
    most = MOST_COLUMNS if columns is None else compiled.width
    found = {names[it["column"]]: it for it in json.loads(_core.histograms(compiled, data, most))}
    if not found:
        raise ValueError("the model reads only symbols or marks, which have no density")
    chosen = chosen_columns(found, columns)
    axes = panels(axes, len(chosen), 1, 8)[:, 0]
    for ax, (name, histogram) in zip(axes, chosen, strict=True):
        points, expected = histogram["points"], np.array(histogram["expected"])
        ax.stairs(histogram["counts"], histogram["edges"], fill=True, color=_BAND)
        marker = "." if histogram["is_discrete"] else None
        for heights, colour in zip(expected, state_colours(len(expected)), strict=True):
            ax.plot(points, heights, color=colour, marker=marker, linewidth=1.5)
        total = ax.plot(points, expected.sum(axis=0), "k--", linewidth=0.8, label="all states")
        # A narrow state could dwarf the bars.
        ax.set_ylim(0, min(ax.get_ylim()[1], 1.5 * max(histogram["counts"]) or 1))
        ax.set(xlabel=literal(name) + _left_out(histogram), ylabel="steps in each bin")
    add_key(model, axes[0], total)
    return np.asarray(axes)


def residuals(
    model: BaseHMM,
    X: Observations,
    lengths: ArrayLike | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    axes: Any = None,
    **evidence: Unpack[Evidence],
) -> Array:
    """Draw a quantile plot and an autocorrelation plot of each column's residuals, side by side.

    They are those that ``model.diagnose`` tests, with its verdict above them. The grey bands hold
    95% of the points under the model. By default the first eight columns are drawn.
    """
    chosen = chosen_columns(model._diagnosis(X, lengths, evidence), columns)
    axes = panels(axes, len(chosen), 2, 10)
    for (left, right), (name, check) in zip(axes, chosen, strict=True):
        _draw_quantiles(left, check["quantiles"])
        _draw_autocorrelations(right, check["autocorrelations"], np.array(check["margins"]))
        faults = ", ".join(finding["fault"] for finding in check["findings"])
        verdict = "no clear fault" if check["is_tested"] else "too few rows to test"
        left.set_title(literal(name), loc="left", fontsize="medium", fontweight="bold")
        verdict = f"rejected for {faults}" if faults else verdict
        right.set_title(verdict, loc="left", fontsize="medium", color="#b2182b" if faults else "k")
    return np.asarray(axes)


def _left_out(histogram: dict[str, Any]) -> str:
    """Say which cells have no bar."""
    kinds = {"zeros": "zeros not shown", "outside": "too far out to show"}
    notes = [f"{histogram[key]:,.0f} {text}" for key, text in kinds.items() if histogram[key]]
    return f" ({'; '.join(notes)})" if notes else ""


def _draw_quantiles(ax: Axes, points: list[dict[str, float]]) -> None:
    keys = ("expected", "observed", "margin")
    expected, observed, margins = (np.array([point[key] for point in points]) for key in keys)
    ax.fill_between(expected, expected - margins, expected + margins, color=_BAND, linewidth=0)
    ax.plot(expected, observed, "k.", markersize=3)
    ax.axline((0, 0), slope=1, color="0.5", linewidth=0.8, zorder=1)
    ax.set(xlabel="normal quantile", ylabel="residual")


def _draw_autocorrelations(ax: Axes, values: list[float], margins: Array) -> None:
    lags = np.arange(1, len(values) + 1)
    ax.bar(lags, 2 * margins, 1, -margins, color=_BAND, antialiased=False)
    ax.vlines(lags, 0, values, color="k")
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="lag", ylabel="autocorrelation")
