"""hmmlearn's five estimators, with its defaults and its starts.

`baumwelch.hmm` describes their arguments and attributes.
"""

from ..emissions._normal import COVARIANCE_TYPES as COVARIANCE_TYPES
from ._discrete import CategoricalHMM, MultinomialHMM, PoissonHMM
from ._em import BaseHMM as BaseHMM
from ._gaussian import GaussianHMM
from ._mixture import GMMHMM

__all__ = ["GMMHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]
