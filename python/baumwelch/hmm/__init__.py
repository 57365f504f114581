"""The estimators: hmmlearn's five, two of further families, `MixedHMM` and `ContinuousTimeHMM`.

`baumwelch.base.BaseHMM` describes the arguments and the attributes that they share, and ``fit``
those that shape training. The estimators are dataclasses, which take the fields of their last base
class first. So the classes named ``_...Arguments`` put positional arguments in hmmlearn's order.
"""

from ..base import BaseHMM as BaseHMM
from ..emissions._normal import COVARIANCE_TYPES as COVARIANCE_TYPES
from ._counts import BernoulliHMM, MultinomialHMM, NegativeBinomialHMM, PoissonHMM
from ._mixed import MixedHMM
from ._normal import GMMHMM, GaussianHMM
from ._symbols import CategoricalHMM
from ._timed import ContinuousTimeHMM

__all__ = [
    "GMMHMM",
    "BernoulliHMM",
    "CategoricalHMM",
    "ContinuousTimeHMM",
    "GaussianHMM",
    "MixedHMM",
    "MultinomialHMM",
    "NegativeBinomialHMM",
    "PoissonHMM",
]
