"""Families whose columns are independent given the state. The library describes each of them."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from ._emission import Emission


@dataclass(eq=False, kw_only=True)
class Bernoulli(
    Emission,
    family="bernoulli",
    probabilities="emissionprob",
    alpha="present_prior",
    beta="absent_prior",
):
    """Binary marks. `baumwelch.hmm.BernoulliHMM` describes the arguments."""

    emissionprob: ArrayLike | None = None
    present_prior: ArrayLike = 1.0
    absent_prior: ArrayLike = 1.0


@dataclass(eq=False, kw_only=True)
class Poisson(
    Emission, family="poisson", rates="lambdas", shape="lambdas_prior", rate="lambdas_weight"
):
    """Poisson counts. `baumwelch.hmm.PoissonHMM` describes the arguments."""

    lambdas: ArrayLike | None = None
    lambdas_prior: ArrayLike = 0.0
    lambdas_weight: ArrayLike = 0.0


@dataclass(eq=False, kw_only=True)
class NegativeBinomial(
    Emission, family="negative_binomial", total="counts_prior", rows="counts_weight"
):
    """Overdispersed counts. `baumwelch.hmm.NegativeBinomialHMM` describes the arguments."""

    means: ArrayLike | None = None
    shapes: ArrayLike | None = None
    counts_prior: ArrayLike = 0.0
    counts_weight: ArrayLike = 0.0
