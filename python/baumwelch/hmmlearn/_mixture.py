"""hmmlearn's estimator for a mixture of normal distributions in each state."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._hooks import overrides
from .._logarithms import exponential, log_sum, logarithm
from .._types import Array, Fields, Floats
from ..emissions import GaussianMixture
from ..emissions._normal import MATRICES, covars_shape
from ..utils import fill_covars, log_normalize
from ._em import BaseHMM, require_shape
from ._emissions import (
    BuiltIn,
    chain_sizes,
    clustered,
    covariance_size,
    is_seeded,
    total_covariance,
)
from ._estimator import Statistics, configure, log
from ._library import (
    Moments,
    about_origin,
    at_origin,
    data_of,
    distributions,
    emitter,
    evaluable,
    maximised,
)
from ._utils import variances_of
from .stats import log_multivariate_normal_density

_PRIORS = ("means_prior", "means_weight", "covars_prior", "covars_weight")


class GMMHMM(BuiltIn, BaseHMM):
    """`baumwelch.hmm.GMMHMM`, with hmmlearn's defaults and its start by k-means.

    ``min_covar`` is added to the variances of the start only. Each update of the covariances is
    taken about the means from before it.
    """

    n_mix: int
    covariance_type: str
    min_covar: float
    weights_prior: Any
    means_prior: Any
    means_weight: Any
    covars_prior: Any
    covars_weight: Any
    weights_: Floats
    means_: Floats
    covars_: Floats

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        parts, width = self.n_components * self.n_mix, self.n_features
        covariances = covariance_size(self.covariance_type, width, parts, self.n_components)
        return chain_sizes(self) | {"m": parts * width, "c": covariances, "w": self.n_mix - 1}

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X)
        self._init_covar_priors()
        self._fix_priors_shape()
        kind, parts = self.covariance_type, (self.n_components, self.n_mix)
        if self._needs_init("w", "weights_"):
            self.weights_ = np.full(parts, 1 / self.n_mix)
        if self._needs_init("m", "means_"):
            self.means_ = _starting_means(self, X)
        elif not is_seeded(self):
            _starting_means(self, X)
        if self._needs_init("c", "covars_"):
            total = total_covariance(X, self.min_covar)
            each = {"diag": total.diagonal(), "spherical": total.mean()}.get(kind, total)
            self.covars_ = np.full(covars_shape(kind, parts, self.n_features), each)

    def _init_covar_priors(self) -> None:
        for name, value in default_priors(self).items():
            if getattr(self, name) is None:
                setattr(self, name, value)

    def _fix_priors_shape(self) -> None:
        parts, width = (self.n_components, self.n_mix), self.n_features
        covars = covars_shape(self.covariance_type, parts, width)
        weights = covars[:-2] if self.covariance_type in MATRICES else covars
        shapes = parts, (*parts, width), parts, covars, weights
        for name, shape in zip(("weights_prior", *_PRIORS), shapes, strict=True):
            setattr(self, name, np.full(shape, getattr(self, name)))

    def _check(self) -> None:
        super()._check()
        if not hasattr(self, "n_features"):
            self.n_features = np.shape(self.means_)[2]
        self._init_covar_priors()
        self._fix_priors_shape()
        kind, parts = self.covariance_type, (self.n_components, self.n_mix)
        require_shape(self, "weights_", parts)
        self._check_sum_1("weights_")
        require_shape(self, "means_", (*parts, self.n_features))
        require_shape(self, "covars_", covars_shape(kind, parts, self.n_features))
        if (least := variances_of(self.covars_, kind in MATRICES).min()) < 0:
            raise ValueError(f"{kind!r} covars_ must be positive{'-definite' * (kind in MATRICES)}")
        if least == 0:
            log.warning("a mixture's covariance is degenerate")

    def _compute_log_weighted_gaussian_densities(self, X: Array, i_comp: int) -> Floats:
        normal = self.means_[i_comp], self.covars_[i_comp], self.covariance_type
        return log_multivariate_normal_density(X, *normal) + logarithm(self.weights_[i_comp])

    def _compute_log_likelihood(self, X: Array) -> Floats:
        if overrides(self, ("_compute_log_weighted_gaussian_densities",)):
            states = range(self.n_components)
            parts = [self._compute_log_weighted_gaussian_densities(X, state) for state in states]
            return log_sum(parts, axis=2).T
        logs = _emitter(self).log_likelihoods(data_of(X, discrete=False))
        return logs + logarithm(np.sum(self.weights_, axis=1))

    def _generate_sample_from_state(self, state: int, random_state: Any) -> Any:
        part, kind = random_state.choice(self.n_mix, p=self.weights_[state]), self.covariance_type
        matrices = fill_covars(self.covars_[state], kind, self.n_mix, self.n_features)
        return random_state.multivariate_normal(self.means_[state, part], matrices[part])

    def _initialize_sufficient_statistics(self) -> Statistics:
        stats, parts = super()._initialize_sufficient_statistics(), (self.n_components, self.n_mix)
        stats |= {"post_mix_sum": np.zeros(parts), "post_sum": np.zeros(self.n_components)}
        if "m" in self.params:
            stats["m_n"] = _prior_sums(self)
        if "c" in self.params:
            stats["c_n"] = np.zeros(np.shape(self.covars_))
        return stats

    def _library_emission(self) -> Fields:
        return _fields(self, weights=self.weights_)

    def _enter_rows(self, stats: Statistics, X: Array, posteriors: Floats) -> None:
        if overrides(self, ("_compute_log_weighted_gaussian_densities",)):
            counts = _counts_from_densities(self, X, posteriors)
        else:
            counts = _emitter(self).emission_statistics(data_of(X, discrete=False), posteriors)
        self._enter_sums(stats, counts)

    def _enter_sums(self, stats: Statistics, counts: _core.Statistics) -> None:
        kind, shape = self.covariance_type, np.shape(self.means_)
        centred = Moments.of(counts, shape, kind)
        stats["post_mix_sum"] += centred.weights
        stats["post_sum"] += centred.weights.sum(axis=1)
        if "m" in self.params:
            stats["m_n"] += about_origin(counts, shape, kind).first
        if "c" in self.params:
            stats["c_n"] += centred.second.sum(axis=_pooled_axis(kind))

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        rows, kind, shape = stats["post_mix_sum"], self.covariance_type, np.shape(self.means_)
        priors = {name: getattr(self, name) for name in _PRIORS}
        second = np.zeros(shape + shape[-1:] * (kind in MATRICES))
        if "w" in self.params:
            self.weights_ = distributions(rows, self.weights_prior, self.weights_)
        if "m" in self.params:
            moments = Moments(rows, stats["m_n"] - _prior_sums(self), second)
            counts = moments.statistics(at_origin(shape, kind))
            self.means_ = maximised(_emitter(self, **priors), counts, "m")["means"].reshape(shape)
        if "c" in self.params:
            # The squares are about the old means. hmmlearn takes them as about the new ones.
            squares, model = (
                np.expand_dims(stats["c_n"], _pooled_axis(kind)),
                _emitter(self, **priors),
            )
            second += squares / (second.size // squares.size)
            counts = Moments(rows, np.zeros(shape), second).statistics(model)
            self.covars_ = GaussianMixture._parameters(maximised(model, counts, "c"))["covars"]


def default_priors(model: Any) -> dict[str, float]:
    """Return the prior that hmmlearn puts on a mixture's covariances, if it is given none."""
    n_mix, width = model.n_mix, model.n_features
    prior, weight = {
        "diag": (-1.5, 0.0),
        "spherical": (-1 - n_mix / 2, 0.0),
        "full": (0.0, -2.0 - width),
    }.get(model.covariance_type, (0.0, -1.0 - width - n_mix))
    return {"covars_prior": prior, "covars_weight": weight}


def _starting_means(model: GMMHMM, X: Array) -> Floats:
    """Cluster the rows into states, and each state's into parts. Too few rows give random parts."""
    states = clustered(model, X, model.n_components)
    means = []
    for state in range(model.n_components):
        if len(rows := X[states.labels_ == state]) >= model.n_mix:
            means.append(clustered(model, rows, model.n_mix).cluster_centers_)
        else:
            spread = states.cluster_centers_.mean(axis=0), total_covariance(X, model.min_covar)
            # hmmlearn draws these from the global generator, whatever ``random_state`` is.
            means.append(np.random.multivariate_normal(*spread, model.n_mix))  # noqa: NPY002
    return np.array(means)


def _fields(model: GMMHMM, **settings: Any) -> Fields:
    shape: Fields = {"n_mix": model.n_mix, "covariance_type": model.covariance_type}
    emission = GaussianMixture(means=model.means_, covars=model.covars_, **shape, **settings)
    return evaluable(emission._fields(model.n_components))


def _emitter(model: GMMHMM, **priors: Any) -> _core.Model:
    """Return the emission, with any weights that a hook has left unnormalised made to sum to 1."""
    even = np.full(np.shape(model.weights_), 1 / model.n_mix)
    weights = distributions(model.weights_, 1, even)
    return emitter(_fields(model, weights=weights, **priors), model.n_components)


def _counts_from_densities(model: GMMHMM, X: Array, posteriors: Floats) -> _core.Statistics:
    """Return the sums where a hook gives the densities, as those of a state for each part."""
    states, (*_, width) = range(model.n_components), np.shape(model.means_)
    logs = np.stack([model._compute_log_weighted_gaussian_densities(X, it) for it in states], 1)
    log_normalize(logs, axis=2)
    kind, means = model.covariance_type, np.reshape(model.means_, (-1, width))
    parts = {"family": "gaussian", "blank": means.shape, "covariance_type": kind, "means": means}
    shares = (posteriors[:, :, None] * exponential(logs)).reshape(len(X), -1)
    counts = emitter(parts, len(means)).emission_statistics(data_of(X, discrete=False), shares)
    return _emitter(model).zero_statistics()._with_sums(counts._sums())


def _prior_sums(model: GMMHMM) -> Floats:
    """Return what the prior adds to ``stats["m_n"]``."""
    return np.asarray(model.means_weight[..., None] * model.means_prior, np.float64)


def _pooled_axis(kind: str) -> int | tuple[()]:
    """Return the axis of the second moments along which one covariance serves."""
    return {"spherical": 2, "tied": 1}.get(kind, ())
