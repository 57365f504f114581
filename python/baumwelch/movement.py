"""From the positions of tracks to the steps and turning angles that a movement model reads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._grouping import grouped
from ._parameters import floats
from ._sequences import Sequences, read_lengths
from ._tables import Frame
from ._types import Floats

__all__ = ["Moves", "steps_and_angles"]


class Moves(NamedTuple):
    """The step from each position to the next, and the angle by which the track turns there."""

    step: Floats
    angle: Floats


def steps_and_angles(
    x: ArrayLike,
    y: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    sequence: ArrayLike | None = None,
    lonlat: bool = False,
) -> Moves:
    """Return the step and the turning angle at each position, in the order of the rows.

    Angles are in radians from -π to π, and a left turn is positive. A track's last row has no step.
    Its first and last rows have no angle, and nor has a row next to a step of length 0. What
    depends on a missing position is missing too. All of those are NaN.

    Parameters
    ----------
    x, y : array, shape (n_samples,)
        The coordinates. Steps are in their unit.
    lengths : array, shape (n_sequences,)
        The lengths of tracks that lie end to end.
    sequence : array, shape (n_samples,)
        In place of ``lengths``, the label of each row's track.
    lonlat : bool
        Whether ``x`` and ``y`` are longitude and latitude in degrees. Steps are then kilometres on
        the WGS 84 ellipsoid.
    """
    east, north = floats("x", x), floats("y", y)
    if east.ndim != 1 or east.shape != north.shape:
        raise ValueError(f"x and y must be flat and equally long, not {east.shape}, {north.shape}")
    positions, order = np.column_stack([east, north]), None
    if sequence is None:
        sizes = Sequences(positions, read_lengths(lengths)).sizes()
    elif lengths is not None or np.shape(sequence) != east.shape:
        raise ValueError("sequence needs a label for each position, and then no lengths")
    else:
        sizes, order = grouped(Frame([np.asarray(sequence)], ["sequence"]), "sequence")
    rows = slice(None) if order is None else order
    moves = np.empty_like(positions)
    moves[rows] = _core.steps_and_angles(positions[rows], sizes.tolist(), lonlat)
    return Moves(*moves.T)
