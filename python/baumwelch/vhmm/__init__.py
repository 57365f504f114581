"""Estimators that are trained by variational Bayes, with hmmlearn's API.

A fit gives a distribution over the parameters, and a lower bound on the evidence. States that the
data do not need empty out, so ``n_components`` is the most that may be used.
`Variational` describes the arguments and attributes that all of them have.
"""

from ._base import Variational
from ._estimators import (
    VariationalBernoulliHMM,
    VariationalCategoricalHMM,
    VariationalGaussianHMM,
    VariationalMixedHMM,
    VariationalPoissonHMM,
)

__all__ = [
    "Variational",
    "VariationalBernoulliHMM",
    "VariationalCategoricalHMM",
    "VariationalGaussianHMM",
    "VariationalMixedHMM",
    "VariationalPoissonHMM",
]
