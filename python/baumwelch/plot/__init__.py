"""Pictures of a fitted model. They need matplotlib, which the extra ``baumwelch[plot]`` installs.

Each function draws on the axes that it is given, or on a new figure, and returns the axes. Those
with a panel for each column take and return an array of axes.
"""

from ._chain import covariates, stays
from ._checks import densities, residuals
from ._model import convergence, transitions
from ._states import states

__all__ = ["convergence", "covariates", "densities", "residuals", "states", "stays", "transitions"]
