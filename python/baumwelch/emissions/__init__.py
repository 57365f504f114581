"""What the states of a `baumwelch.hmm.MixedHMM` emit: one family for each group of columns.

Each takes its columns first: a name or position, or a list of them. The other arguments are named
as in the estimator of the same family. Parameters that are given start the fit; those left out
are initialised from the data.
"""

from ._emission import Emission
from ._multinomial import Multinomial
from ._normal import Gaussian, GaussianMixture
from ._scalar import Bernoulli, NegativeBinomial, Poisson
from ._symbols import Categorical

__all__ = [
    "Bernoulli",
    "Categorical",
    "Emission",
    "Gaussian",
    "GaussianMixture",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
]
