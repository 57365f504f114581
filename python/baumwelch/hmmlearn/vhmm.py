"""hmmlearn's two variational estimators, with its defaults and its starts.

`baumwelch.vhmm` describes their arguments and attributes.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_random_state

from .. import _core
from .._parameters import table
from .._types import Array, Fields, Floats
from ..emissions import Gaussian
from ..emissions._normal import COVARIANCE_TYPES as COVARIANCE_TYPES
from ..emissions._normal import MATRICES, require_covariance_type
from ..vhmm._tables import ROLES
from ._em import require_state_rows
from ._emissions import (
    BaseCategoricalHMM,
    BaseGaussianHMM,
    clustered,
    is_seeded,
    second_key,
    symbols,
    total_covariance,
)
from ._estimator import Statistics, configure
from ._inference import library_data
from ._library import Moments, at_origin, data_of
from ._utils import distribute_covar_matrix_to_match_covariance_type
from ._variational import VariationalBaseHMM, begin, lacks, posterior_of

__all__ = ["VariationalCategoricalHMM", "VariationalGaussianHMM"]

#: hmmlearn's prior scale, which it also adds to the variances of its start.
_SCALE = 1e-3
#: Where hmmlearn's start is no usable posterior, the start here lies this far inside its bounds.
_MARGIN = 1e-9
#: Below this log normaliser, rounding decides the posteriors of an E-step.
_LEAST_LOG = -1e11


class VariationalCategoricalHMM(BaseCategoricalHMM, VariationalBaseHMM):
    """`baumwelch.vhmm.VariationalCategoricalHMM`, with hmmlearn's defaults and random start."""

    emissionprob_prior: Any
    emissionprob_posterior_: Floats
    emissionprob_log_subnorm_: Floats

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike | None = None,
        transmat_prior: ArrayLike | None = None,
        emissionprob_prior: ArrayLike | None = None,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 100,
        tol: float = 1e-6,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        if lacks(self, "e", "emissionprob"):
            states, size, given = self.n_components, self.n_features, self.emissionprob_prior
            concentrations = np.full(size, 1 / size if given is None else np.mean(given))
            drawn = check_random_state(self.random_state).dirichlet(concentrations, states)
            begin(self, "emissionprob", 1 / size, posterior=drawn * len(X) / states)
            if drawn.min() < _MARGIN and not _has_digits_left(self, X, lengths):
                self.emissionprob_posterior_ = np.maximum(drawn, _MARGIN) * len(X) / states

    def _check(self) -> None:
        super()._check()
        for name in (f"emissionprob_{role}_" for role in ROLES):
            require_state_rows(self, name)

    def _compute_subnorm_log_likelihood(self, X: Array) -> Floats:
        return np.take(self.emissionprob_log_subnorm_.T, symbols(X), axis=0)

    def _emission_shape(self) -> Fields:
        return {"family": "categorical", "blank": np.shape(self.emissionprob_posterior_)}

    def _emission_counts(self, stats: Statistics, model: _core.Model) -> _core.Statistics:
        return model.zero_statistics()._with_sums([stats["obs"]])

    def _keep_weights(self, model: _core.Model) -> None:
        super()._keep_weights(model)
        every_symbol = data_of(np.arange(self.n_features)[:, None], discrete=True)
        self.emissionprob_log_subnorm_ = model.expected_log_likelihoods(every_symbol).T

    def _keep_emission(self, emission: Fields) -> None:
        if "e" in self.params or not hasattr(self, "emissionprob_"):
            self.emissionprob_ = emission["probabilities"]


class VariationalGaussianHMM(BaseGaussianHMM, VariationalBaseHMM):
    """`baumwelch.vhmm.VariationalGaussianHMM`, with hmmlearn's defaults and start by k-means.

    The history leaves out a Gaussian's constant factor, as hmmlearn's does.
    """

    means_posterior_: Floats

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        startprob_prior: ArrayLike | None = None,
        transmat_prior: ArrayLike | None = None,
        means_prior: ArrayLike | None = None,
        beta_prior: ArrayLike | None = None,
        dof_prior: ArrayLike | None = None,
        scale_prior: ArrayLike | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 100,
        tol: float = 1e-6,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    @property
    def means_(self) -> Floats:  # type: ignore[override]
        """The mean of each state, which is ``means_posterior_``."""
        return self.means_posterior_

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        sizes = super()._get_n_fit_scalars_per_param()
        # Each mean has a weight too, and each covariance its degrees of freedom.
        sizes["m"] += self.n_components
        sizes["c"] += 1 if self.covariance_type == "tied" else self.n_components
        return sizes

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        kind, states, width = self.covariance_type, self.n_components, self.n_features
        needs_means, needs_scales = (
            lacks(self, "m", "means", "beta"),
            lacks(self, "c", "dof", "scale"),
        )
        if not needs_means and not needs_scales and is_seeded(self):
            return
        clusters = clustered(self, X, states)
        rows = np.maximum(np.bincount(clusters.predict(X), minlength=states), _MARGIN)
        if needs_means:
            begin(self, "means", X.mean(axis=0), posterior=clusters.cluster_centers_)
            begin(self, "beta", 1, posterior=rows)
        if needs_scales:
            dof = np.maximum(len(X) if kind == "tied" else rows, width - 1 + _MARGIN)
            self.covars_ = covars = distribute_covar_matrix_to_match_covariance_type(
                total_covariance(X, _SCALE), kind, states
            )
            scales = (covars[:, 0] if kind == "spherical" else covars).T * dof
            begin(self, "dof", width, posterior=dof)
            begin(self, "scale", _SCALE * (np.eye(width) if kind in MATRICES else 1), scales.T)

    def _check(self) -> None:
        require_covariance_type(self.covariance_type)
        if not hasattr(self, "n_features"):
            self.n_features = np.shape(self.means_posterior_)[-1]
        for each in posterior_of(self).tables:
            for name in (f"{each.stem}_{role}_" for role in ROLES):
                setattr(self, name, np.asarray(getattr(self, name), np.float64)[()])

    def _compute_subnorm_log_likelihood(self, X: Array) -> Floats:
        logs = posterior_of(self).model.expected_log_likelihoods(data_of(X, discrete=False))
        return logs + self._omitted_constant()

    def _emission_shape(self) -> Fields:
        # The statistics are taken about these means.
        kind, shape = self.covariance_type, (self.n_components, self.n_features)
        means = table("means_posterior_", self.means_posterior_, shape)
        return {"family": "gaussian", "blank": shape, "covariance_type": kind, "means": means}

    def _emission_counts(self, stats: Statistics, model: _core.Model) -> _core.Statistics:
        moments = Moments(stats["post"], stats["obs"], stats[second_key(self)])
        return moments.statistics(at_origin(np.shape(stats["obs"]), self.covariance_type))

    def _keep_emission(self, emission: Fields) -> None:
        if "c" in self.params or not hasattr(self, "_covars_"):
            self._covars_ = Gaussian._parameters(emission)["covars"]

    def _omitted_constant(self) -> float:
        return float(self.n_features * math.log(math.tau) / 2)


def _has_digits_left(model: VariationalCategoricalHMM, X: Array, lengths: Any) -> bool:
    """Say whether a start can be used. With many symbols, some are absurdly unlikely in it."""
    try:
        counts = posterior_of(model).model.e_step(library_data(model, X, lengths))
    except ValueError:
        return False
    return counts.log_likelihood > _LEAST_LOG
