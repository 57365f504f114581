"""What the states of a `baumwelch.hmm.MixedHMM` emit: one family for each group of columns.

Each takes its columns first: a name or position, or a list of them. The other arguments are named
as in the estimator of the same family, where there is one. Parameters that are given start the
fit; those left out are initialised from the data.
`Regressed` describes ``covariates`` and ``lags``.
"""

from ._emission import Emission
from ._multinomial import Multinomial
from ._normal import Gaussian, GaussianMixture
from ._regressed import Regressed
from ._scalar import (
    Bernoulli,
    Beta,
    Binomial,
    NegativeBinomial,
    Poisson,
    StudentT,
    VonMises,
    WrappedCauchy,
)
from ._symbols import Categorical
from ._zeros import (
    Exponential,
    Gamma,
    LogNormal,
    Weibull,
    ZeroInflatedNegativeBinomial,
    ZeroInflatedPoisson,
)

__all__ = [
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Emission",
    "Exponential",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "LogNormal",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Regressed",
    "StudentT",
    "VonMises",
    "Weibull",
    "WrappedCauchy",
    "ZeroInflatedNegativeBinomial",
    "ZeroInflatedPoisson",
]
