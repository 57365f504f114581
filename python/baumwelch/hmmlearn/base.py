"""hmmlearn's base classes, for emissions of your own, and its convergence monitor."""

from .._inference import DECODER_ALGORITHMS
from ._em import BaseHMM
from ._estimator import _AbstractHMM
from ._monitor import ConvergenceMonitor
from ._variational import VariationalBaseHMM

__all__ = [
    "DECODER_ALGORITHMS",
    "BaseHMM",
    "ConvergenceMonitor",
    "VariationalBaseHMM",
    "_AbstractHMM",
    "_BaseHMM",
]

_BaseHMM = BaseHMM
