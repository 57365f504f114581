"""The estimators for real numbers."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from .._types import Floats
from ..emissions import Gaussian, GaussianMixture
from ..emissions._normal import compact_covars
from ..utils import fill_covars
from ._single import OneFamily


@dataclass(eq=False, repr=False)
class _GaussianArguments:
    n_components: int = 1
    covariance_type: str = "diag"
    min_covar: float | None = None
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    means_prior: ArrayLike = 0
    means_weight: ArrayLike = 0
    covars_prior: ArrayLike | None = None
    covars_weight: ArrayLike = 1


@dataclass(eq=False, repr=False)
class GaussianHMM(OneFamily, _GaussianArguments, emission=Gaussian):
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

    params: str = "stmc"
    init_params: str = "stmc"

    means_: Floats = field(init=False)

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

    @property
    def _covars_(self) -> Floats:
        """`covars_` in the compact shape of its type, under hmmlearn's private name."""
        matrices, kind = self.covars_, self.covariance_type
        compact = compact_covars(matrices, kind, *matrices.shape[:2]).view()
        # One spherical or tied entry stands for several of `covars_`, so writing to it must raise.
        compact.flags.writeable = kind in ("diag", "full")
        return compact

    @_covars_.setter
    def _covars_(self, value: ArrayLike) -> None:
        self.covars_ = value


@dataclass(eq=False, repr=False)
class _MixtureArguments:
    n_components: int = 1
    n_mix: int = 1
    min_covar: float | None = None
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    weights_prior: ArrayLike = 1.0
    means_prior: ArrayLike = 0.0
    means_weight: ArrayLike = 0.0
    covars_prior: ArrayLike | None = None
    covars_weight: ArrayLike | None = None
    algorithm: str = "viterbi"
    covariance_type: str = "diag"


@dataclass(eq=False, repr=False)
class GMMHMM(OneFamily, _MixtureArguments, emission=GaussianMixture):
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

    params: str = "stmcw"
    init_params: str = "stmcw"

    weights_: Floats = field(init=False)
    means_: Floats = field(init=False)
    covars_: Floats = field(init=False)

    @property
    def _covars_(self) -> Floats:
        """The name that scripts for `GaussianHMM` use for covariances in their compact shape."""
        return self.covars_

    @_covars_.setter
    def _covars_(self, value: Floats) -> None:
        self.covars_ = value
