"""Pictures that need no data."""

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from ..base import BaseHMM
from ._common import MOST_LABELS, state_labels


def transitions(model: BaseHMM, *, ax: Axes | None = None) -> Axes:
    """Draw the transition probabilities, with any end probabilities as a last column."""
    ax = ax or pyplot.subplots(figsize=(5.5, 4.5), layout="constrained")[1]
    labels = state_labels(model, "")
    table, targets = np.asarray(model.transmat_), labels
    if hasattr(model, "endprob_"):
        table, targets = np.column_stack([table, model.endprob_]), [*labels, "end"]
    # A square-root scale keeps rare moves visible beside a heavy diagonal.
    image = ax.imshow(table, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
    ax.figure.colorbar(image, ax=ax, label="probability", ticks=[0, 0.01, 0.1, 0.25, 0.5, 1])
    if len(labels) <= MOST_LABELS:
        ax.set_xticks(range(len(targets)), targets)
        if sum(map(len, targets)) > 36:
            pyplot.setp(ax.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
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
