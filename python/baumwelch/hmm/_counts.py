"""The estimators for counts and for binary marks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from .._parameters import Inferred
from .._types import Floats
from ..emissions import Bernoulli, Multinomial, NegativeBinomial, Poisson
from ._single import OneFamily
from ._training import ByKeyword


@dataclass(eq=False, repr=False, kw_only=True)
class BernoulliHMM(ByKeyword, OneFamily, emission=Bernoulli):
    """Each column is a mark, 0 or 1, independent of the others given the state.

    `fit` and `baumwelch.base.BaseHMM` describe the other arguments. The letter "e" is
    ``emissionprob_``.

    Parameters
    ----------
    present_prior, absent_prior : float or array
        The two parameters, each 1 or more, of a beta prior on each entry of ``emissionprob_``.

    Attributes
    ----------
    emissionprob_ : array, shape (n_components, n_features)
        The probability that each mark is 1 in each state.
    """

    params: str = "ste"
    init_params: str = "ste"
    present_prior: ArrayLike = 1.0
    absent_prior: ArrayLike = 1.0

    emissionprob_: Floats = field(init=False)


@dataclass(eq=False, repr=False)
class _MultinomialArguments:
    n_components: int = 1
    n_trials: Inferred[ArrayLike] = Inferred()


@dataclass(eq=False, repr=False)
class MultinomialHMM(OneFamily, _MultinomialArguments, emission=Multinomial):
    """Each row counts how often each outcome came up in some trials.

    For one column of symbols, use `CategoricalHMM`. `baumwelch.base.BaseHMM` describes the other
    arguments. The letter "e" is ``emissionprob_``.

    Parameters
    ----------
    n_trials : int or array of shape (n_samples,), optional
        What each training row must sum to. None allows any sums. Sampling needs a single number,
        which a fit otherwise takes from the rows' mean total.
    emissionprob_prior : float or array
        Dirichlet concentrations, each 1 or more, for the rows of ``emissionprob_``.

    Attributes
    ----------
    emissionprob_ : array, shape (n_components, n_features)
        The probability of each outcome in each state.
    """

    params: str = "ste"
    init_params: str = "ste"
    emissionprob_prior: ArrayLike = field(default=1.0, kw_only=True)

    emissionprob_: Floats = field(init=False)

    _inferred: ClassVar = {"n_trials": "n_trials"}

    def _keep_emissions(self, emissions: Sequence[Any], letters: str) -> None:
        super()._keep_emissions(emissions, letters)
        self._learned["n_trials"] = emissions[0].n_trials


@dataclass(eq=False, repr=False)
class _PoissonArguments:
    n_components: int = 1
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    lambdas_prior: ArrayLike = 0.0
    lambdas_weight: ArrayLike = 0.0


@dataclass(eq=False, repr=False)
class PoissonHMM(OneFamily, _PoissonArguments, emission=Poisson, letters="l"):
    """Each column is a Poisson count, independent of the others given the state.

    `fit` and `baumwelch.base.BaseHMM` describe the other arguments. The letter "l" is ``lambdas_``.

    Parameters
    ----------
    lambdas_prior, lambdas_weight : float or array
        A gamma prior on each rate, as an imagined total count and the number of rows behind it.

    Attributes
    ----------
    lambdas_ : array, shape (n_components, n_features)
        The mean count of each column in each state.
    """

    params: str = "stl"
    init_params: str = "stl"

    lambdas_: Floats = field(init=False)

    def _kinds(self, letters: str) -> str:
        return super()._kinds(letters).replace("m", "").replace("l", "m")


@dataclass(eq=False, repr=False, kw_only=True)
class NegativeBinomialHMM(ByKeyword, OneFamily, emission=NegativeBinomial):
    """Each column is a count with variance mean + mean ** 2 / shape, independent given the state.

    `fit` and `baumwelch.base.BaseHMM` describe the other arguments. The letter "m" is ``means_``,
    and "c" is ``shapes_``.

    Parameters
    ----------
    counts_prior, counts_weight : float or array
        The conjugate prior, as an imagined total count and the number of rows behind it.

    Attributes
    ----------
    means_, shapes_ : array, shape (n_components, n_features)
        The mean and the shape of each column in each state. A large shape is nearly Poisson.
    """

    params: str = "stmc"
    init_params: str = "stmc"
    counts_prior: ArrayLike = 0.0
    counts_weight: ArrayLike = 0.0

    means_: Floats = field(init=False)
    shapes_: Floats = field(init=False)
