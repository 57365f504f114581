"""Estimators that are trained by variational Bayes, with hmmlearn's API.

A fit gives a distribution over the parameters, and a lower bound on the evidence. States that the
data do not need empty out, so ``n_components`` is the most that may be used.
"""

from ._estimators import (
    VariationalBernoulliHMM,
    VariationalCategoricalHMM,
    VariationalGaussianHMM,
    VariationalMixedHMM,
    VariationalPoissonHMM,
)

__all__ = [
    "VariationalBernoulliHMM",
    "VariationalCategoricalHMM",
    "VariationalGaussianHMM",
    "VariationalMixedHMM",
    "VariationalPoissonHMM",
]
