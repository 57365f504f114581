"""The estimators for real numbers."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._types import Floats, Seed
from ..base import BaseHMM
from ..emissions import Emission, Gaussian, GaussianMixture
from ..emissions._normal import compact_covars
from ..utils import fill_covars
from ._single import OneFamily


class GaussianHMM(OneFamily):
    """Each state emits from a multivariate normal distribution.

    `fit` and `baumwelch.base.BaseHMM` describe the other arguments. The letter "m" is ``means_``,
    and "c" is ``covars_``.

    Parameters
    ----------
    covariance_type : {"diag", "spherical", "full", "tied"}
        Each state has a variance for each column, one for all columns, or a matrix; or all
        states share one matrix.
    min_covar : float, optional
        The least variance, at every iteration. None is a tiny floor relative to the data.
    means_prior, means_weight : float or array
        A point that the means are drawn towards, and how many observations it is worth.
    covars_prior : float or array, optional
        Added to each state's sum of squared deviations; for matrices, a float is added to the
        diagonal. None adds nothing.
    covars_weight : float or array
        Its excess over 1, or for matrices over n_features, is added to the number of observations.

    Attributes
    ----------
    means_ : array, shape (n_components, n_features)
        The mean of each state.
    """

    means_: Floats

    _emission: ClassVar = Gaussian
    _attributes: ClassVar = {**BaseHMM._attributes, "m": "means_", "c": "covars_"}

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike = 1,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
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
        self.covariance_type = covariance_type
        self.min_covar = min_covar
        self.means_prior = means_prior
        self.means_weight = means_weight
        self.covars_prior = covars_prior
        self.covars_weight = covars_weight

    @property
    def covars_(self) -> Floats:
        """The covariance matrix of each state: shape (n_components, n_features, n_features).

        It may be set in that shape or in its type's compact one: (n_components, n_features) for
        "diag", (n_components,) for "spherical", and (n_features, n_features) for "tied".
        """
        if (stored := self.__dict__.get("covars_")) is None:
            raise AttributeError("the model has no covars_: call fit, or set it")
        kind, states = self.covariance_type, self.n_components
        width = self.n_features or np.shape(stored)[-1]
        if stored.shape != (states, width, width):
            matrices = fill_covars(compact_covars(stored, kind, states, width), kind, states, width)
            if self.n_features is None and kind == "spherical":
                raise AttributeError("spherical covars_ have no shape until means_ is set")
            # Keep the array that is handed out, so that writing to it changes the model.
            self.__dict__["covars_"] = matrices
            if stored is self._learned.get("covars_"):
                self._learned["covars_"] = matrices
        return np.asarray(self.__dict__["covars_"])

    @covars_.setter
    def covars_(self, value: ArrayLike) -> None:
        self.__dict__["covars_"] = np.array(value, dtype=np.float64)

    @covars_.deleter
    def covars_(self) -> None:
        del self.__dict__["covars_"]

    def _emissions(self) -> list[Emission]:
        return [
            Gaussian(
                means=getattr(self, "means_", None),
                covars=self.__dict__.get("covars_"),
                covariance_type=self.covariance_type,
                min_covar=self.min_covar,
                means_prior=self.means_prior,
                means_weight=self.means_weight,
                covars_prior=self.covars_prior,
                covars_weight=self.covars_weight,
            )
        ]


class GMMHMM(OneFamily):
    """Each state emits from a mixture of multivariate normal distributions.

    `fit` and `baumwelch.base.BaseHMM` describe the other arguments. The letters "m", "c" and "w"
    are ``means_``, ``covars_`` and ``weights_``.

    Parameters
    ----------
    n_mix : int
        The number of parts in each state's mixture.
    covariance_type : {"diag", "spherical", "full", "tied"}
        Each part has a variance for each column, one for all columns, or a matrix; or the parts
        of a state share one matrix.
    min_covar : float, optional
        The least variance, at every iteration. None is a tiny floor relative to the data.
    weights_prior : float or array
        Dirichlet concentrations, each 1 or more, for the rows of ``weights_``.
    means_prior, means_weight : float or array
        A point that the means are drawn towards, and how many observations it is worth.
    covars_prior, covars_weight : float or array, optional
        For "diag" and "spherical", the shape and the scale of an inverse-gamma prior; for "full"
        and "tied", the scale and the degrees of freedom of an inverse Wishart. None is no prior.

    Attributes
    ----------
    weights_ : array, shape (n_components, n_mix)
        The share of each part in each state.
    means_ : array, shape (n_components, n_mix, n_features)
        The mean of each part.
    covars_ : array
        Shape (n_components, n_mix), then (n_features,) for "diag" or (n_features, n_features) for
        "full"; for "tied", (n_components, n_features, n_features).
    """

    weights_: Floats
    means_: Floats
    covars_: Floats

    _emission: ClassVar = GaussianMixture
    _attributes: ClassVar = {**BaseHMM._attributes, "m": "means_", "c": "covars_", "w": "weights_"}

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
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
        self.n_mix = n_mix
        self.covariance_type = covariance_type
        self.min_covar = min_covar
        self.weights_prior = weights_prior
        self.means_prior = means_prior
        self.means_weight = means_weight
        self.covars_prior = covars_prior
        self.covars_weight = covars_weight

    def _emissions(self) -> list[Emission]:
        return [
            GaussianMixture(
                n_mix=self.n_mix,
                weights=getattr(self, "weights_", None),
                means=getattr(self, "means_", None),
                covars=getattr(self, "covars_", None),
                weights_prior=self.weights_prior,
                covariance_type=self.covariance_type,
                min_covar=self.min_covar,
                means_prior=self.means_prior,
                means_weight=self.means_weight,
                covars_prior=self.covars_prior,
                covars_weight=self.covars_weight,
            )
        ]
