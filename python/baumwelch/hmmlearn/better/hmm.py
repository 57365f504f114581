"""`baumwelch.hmmlearn.hmm`, with the fits of `baumwelch.hmm`."""

from .. import hmm
from ..hmm import COVARIANCE_TYPES as COVARIANCE_TYPES
from ..hmm import BaseHMM as BaseHMM
from ._fit import BetterFit

__all__ = ["GMMHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]


class CategoricalHMM(BetterFit, hmm.CategoricalHMM):
    """hmmlearn's estimator for symbols, fitted by `baumwelch.hmm.CategoricalHMM`."""


class GaussianHMM(BetterFit, hmm.GaussianHMM):
    """hmmlearn's estimator for real numbers, fitted by `baumwelch.hmm.GaussianHMM`."""


class GMMHMM(BetterFit, hmm.GMMHMM):
    """hmmlearn's estimator for mixtures, fitted by `baumwelch.hmm.GMMHMM`."""


class MultinomialHMM(BetterFit, hmm.MultinomialHMM):
    """hmmlearn's estimator for counts of outcomes, fitted by `baumwelch.hmm.MultinomialHMM`."""


class PoissonHMM(BetterFit, hmm.PoissonHMM):
    """hmmlearn's estimator for counts, fitted by `baumwelch.hmm.PoissonHMM`."""
