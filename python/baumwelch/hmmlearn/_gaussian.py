"""hmmlearn's estimator for one normal distribution in each state."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._types import Array
from ..emissions import Gaussian
from ..emissions._normal import MATRICES, require_covariance_type
from ._em import BaseHMM
from ._emissions import BaseGaussianHMM, clustered, second_key, total_covariance
from ._estimator import Statistics, configure
from ._library import Moments, at_origin, emitter, gaussian, maximised
from ._utils import distribute_covar_matrix_to_match_covariance_type

#: hmmlearn estimates a variance as if from at least this many rows.
_LEAST_ROWS = 1e-5


class GaussianHMM(BaseGaussianHMM, BaseHMM):
    """`baumwelch.hmm.GaussianHMM`, with hmmlearn's defaults and its start by k-means.

    ``min_covar`` is added to the variances of the start only. A number as ``covars_prior`` is
    added to every entry of a matrix.
    """

    min_covar: float
    means_prior: Any
    means_weight: Any
    covars_prior: Any
    covars_weight: Any

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike = 1e-2,
        covars_weight: ArrayLike = 1,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        if self._needs_init("m", "means_"):
            self.means_ = clustered(self, X, self.n_components).cluster_centers_
        if self._needs_init("c", "covars_"):
            self.covars_ = distribute_covar_matrix_to_match_covariance_type(
                total_covariance(X, self.min_covar), self.covariance_type, self.n_components
            )

    def _check(self) -> None:
        super()._check()
        require_covariance_type(self.covariance_type)
        self.means_ = np.asarray(self.means_)
        self.n_features = self.means_.shape[1]

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if not (letters := "".join(letter for letter in "mc" if letter in self.params)):
            return
        kind, means = self.covariance_type, np.asarray(self.means_)
        rows, second, covars = stats["post"], np.array(stats[second_key(self)]), self._covars_
        # The library gives a constant column a floor that can exceed what the prior gives it. With
        # one state's prior among the data's own squares, no column counts as constant.
        scatter, busiest = np.full(second.shape, self.covars_prior, np.float64), rows.argmax()
        second[busiest] += scatter[busiest]
        scatter[busiest] = 0
        priors = {
            "means_prior": self.means_prior,
            "means_weight": self.means_weight,
            "covars_prior": None if kind == "tied" else scatter,
            "covars_weight": self.covars_weight,
        }
        if kind not in MATRICES and rows.min() < _LEAST_ROWS:
            least = np.maximum(self.covars_weight, 1 + np.where(rows > 0, _LEAST_ROWS - rows, 0))
            priors["covars_weight"] = least if kind == "spherical" else least[:, None]
        if kind == "spherical":
            covars = np.reshape(covars, (len(means), -1))[:, 0]
        elif kind == "tied" and np.ndim(covars) == 3:
            covars = covars[0]
        model = emitter(gaussian(means, covars, kind, **priors), len(means))
        about = model if "centred" in stats else at_origin(means.shape, kind)
        counts = Moments(rows, stats["obs"], second).statistics(about)
        updated = Gaussian._parameters(maximised(model, counts, letters))
        if "m" in letters:
            self.means_ = updated["means"]
        if "c" in letters:
            covars = updated["covars"]
            self._covars_ = np.outer(covars, [1] * means.shape[1]) if covars.ndim == 1 else covars
