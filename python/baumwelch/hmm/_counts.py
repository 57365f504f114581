"""The estimators for counts and for binary marks."""

from collections.abc import Sequence
from typing import ClassVar

from numpy.typing import ArrayLike

from .._parameters import Inferred
from .._reader import Reader
from .._types import Floats, Seed
from ..base import BaseHMM
from ..emissions import Bernoulli, Emission, Multinomial, NegativeBinomial, Poisson
from ..emissions._emission import Fields
from ._single import OneFamily


class BernoulliHMM(OneFamily):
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

    emissionprob_: Floats

    _emission: ClassVar = Bernoulli
    _attributes: ClassVar = {**BaseHMM._attributes, "e": "emissionprob_"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        present_prior: ArrayLike = 1.0,
        absent_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        n_init: int | None = None,
        accelerate: bool = False,
        smoothing: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        chain = n_components, startprob_prior, transmat_prior, algorithm
        fitting = random_state, n_iter, tol, verbose, params, init_params, implementation
        super().__init__(*chain + fitting, n_jobs=n_jobs)
        self.n_init, self.accelerate, self.smoothing = n_init, accelerate, smoothing
        self.present_prior = present_prior
        self.absent_prior = absent_prior

    def _emissions(self) -> list[Emission]:
        return [
            Bernoulli(
                emissionprob=getattr(self, "emissionprob_", None),
                present_prior=self.present_prior,
                absent_prior=self.absent_prior,
            )
        ]


class MultinomialHMM(OneFamily):
    """Each row counts how often each outcome came up in some trials.

    For one column of symbols, use `CategoricalHMM`. `baumwelch.base.BaseHMM` describes the other
    arguments. The letter "e" is ``emissionprob_``.

    Parameters
    ----------
    n_trials : int or array of shape (n_samples,), optional
        What each training row must sum to. None allows any sums. Sampling needs a single number,
        which a fit finds if all rows agree.
    emissionprob_prior : float or array
        Dirichlet concentrations, each 1 or more, for the rows of ``emissionprob_``.

    Attributes
    ----------
    emissionprob_ : array, shape (n_components, n_features)
        The probability of each outcome in each state.
    """

    emissionprob_: Floats

    n_trials = Inferred[ArrayLike]()

    _emission: ClassVar = Multinomial
    _attributes: ClassVar = {**BaseHMM._attributes, "e": "emissionprob_"}

    def __init__(
        self,
        n_components: int = 1,
        n_trials: ArrayLike | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_init: int | None = None,
        accelerate: bool = False,
        smoothing: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        chain = n_components, startprob_prior, transmat_prior, algorithm
        fitting = random_state, n_iter, tol, verbose, params, init_params, implementation
        super().__init__(*chain + fitting, n_jobs=n_jobs)
        self.n_init, self.accelerate, self.smoothing = n_init, accelerate, smoothing
        self.n_trials = n_trials
        self.emissionprob_prior = emissionprob_prior

    def _emissions(self) -> list[Emission]:
        return [
            Multinomial(
                emissionprob=getattr(self, "emissionprob_", None),
                emissionprob_prior=self.emissionprob_prior,
                n_trials=self.n_trials,
            )
        ]

    def _unfitted(self, blank: str) -> Reader:
        reader = super()._unfitted(blank)
        reader.emissions = [reader.emissions[0]._with(n_trials=self.__dict__.get("n_trials"))]
        return reader

    def _keep_emissions(
        self, emissions: Sequence[Emission], fields: list[Fields], letters: str
    ) -> None:
        super()._keep_emissions(emissions, fields, letters)
        if self.__dict__.get("n_trials") is None:
            self._learned["n_trials"] = fields[0]["trials"]


class PoissonHMM(OneFamily):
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

    lambdas_: Floats

    _emission: ClassVar = Poisson
    _attributes: ClassVar = {**BaseHMM._attributes, "l": "lambdas_"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        lambdas_prior: ArrayLike = 0.0,
        lambdas_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
        *,
        n_init: int | None = None,
        accelerate: bool = False,
        smoothing: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        chain = n_components, startprob_prior, transmat_prior, algorithm
        fitting = random_state, n_iter, tol, verbose, params, init_params, implementation
        super().__init__(*chain + fitting, n_jobs=n_jobs)
        self.n_init, self.accelerate, self.smoothing = n_init, accelerate, smoothing
        self.lambdas_prior = lambdas_prior
        self.lambdas_weight = lambdas_weight

    def _emissions(self) -> list[Emission]:
        return [
            Poisson(
                lambdas=getattr(self, "lambdas_", None),
                lambdas_prior=self.lambdas_prior,
                lambdas_weight=self.lambdas_weight,
            )
        ]

    def _kinds(self, letters: str) -> str:
        return super()._kinds(letters).replace("l", "m")


class NegativeBinomialHMM(OneFamily):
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

    means_: Floats
    shapes_: Floats

    _emission: ClassVar = NegativeBinomial
    _attributes: ClassVar = {**BaseHMM._attributes, "m": "means_", "c": "shapes_"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        counts_prior: ArrayLike = 0.0,
        counts_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
        n_init: int | None = None,
        accelerate: bool = False,
        smoothing: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        chain = n_components, startprob_prior, transmat_prior, algorithm
        fitting = random_state, n_iter, tol, verbose, params, init_params, implementation
        super().__init__(*chain + fitting, n_jobs=n_jobs)
        self.n_init, self.accelerate, self.smoothing = n_init, accelerate, smoothing
        self.counts_prior = counts_prior
        self.counts_weight = counts_weight

    def _emissions(self) -> list[Emission]:
        return [
            NegativeBinomial(
                means=getattr(self, "means_", None),
                shapes=getattr(self, "shapes_", None),
                counts_prior=self.counts_prior,
                counts_weight=self.counts_weight,
            )
        ]
