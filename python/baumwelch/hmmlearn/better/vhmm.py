"""`baumwelch.hmmlearn.vhmm`, with the fits of `baumwelch.vhmm`."""

from .. import vhmm
from ._fit import BetterFit

__all__ = ["VariationalCategoricalHMM", "VariationalGaussianHMM"]


class VariationalCategoricalHMM(BetterFit, vhmm.VariationalCategoricalHMM):
    """hmmlearn's estimator, fitted by `baumwelch.vhmm.VariationalCategoricalHMM`."""


class VariationalGaussianHMM(BetterFit, vhmm.VariationalGaussianHMM):
    """hmmlearn's estimator, fitted by `baumwelch.vhmm.VariationalGaussianHMM`."""
