"""The base of the built-in emissions, and the two that both EM and variational Bayes train."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_random_state

from .. import _core
from .._hooks import overrides
from .._logarithms import logarithm
from .._types import Array, Fields, Floats
from ..emissions import Categorical
from ..emissions._normal import MATRICES, require_covariance_type
from ..utils import fill_covars
from ._estimator import Statistics, _AbstractHMM
from ._inference import draw
from ._library import Moments, about_origin, data_of, emitter, gaussian, raw_moments
from ._utils import _validate_covars

#: hmmlearn keeps the best of this many runs of k-means.
_KMEANS_RUNS = 10


class BuiltIn(_AbstractHMM):
    """An emission that the library has."""

    _in_library = True

    def _accumulate_sufficient_statistics(
        self,
        stats: Statistics,
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Any,
        bwdlattice: Any,
    ) -> None:
        lattices = fwdlattice, bwdlattice
        super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, *lattices)
        self._enter_rows(stats, X, posteriors)

    def _enter_rows(self, stats: Statistics, X: Array, posteriors: Floats) -> None:
        """Add the emission's sums over some rows to ``stats``."""
        raise NotImplementedError


class BaseCategoricalHMM(BuiltIn):
    """One column of symbols, numbered from 0."""

    emissionprob_: Floats

    _reads_integers = True

    def _check_and_set_n_features(self, X: Array) -> None:
        if X.dtype.kind not in "iu" or X.min() < 0:
            raise ValueError("symbols must be integers, 0 or more")
        needed = int(X.max()) + 1
        if self.n_features is None:
            self.n_features = needed
        if self.n_features < needed:
            raise ValueError(f"X has the symbol {needed - 1}, but n_features is {self.n_features}")

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return chain_sizes(self) | {"e": self.n_components * (self.n_features - 1)}

    def _compute_likelihood(self, X: Array) -> Floats:
        return np.take(self.emissionprob_.T, symbols(X), axis=0)

    def _compute_log_likelihood(self, X: Array) -> Floats:
        if np.size(X) < self.emissionprob_.shape[1] or overrides(self, ("_compute_likelihood",)):
            return logarithm(self._compute_likelihood(X))
        return np.take(logarithm(self.emissionprob_.T), symbols(X), axis=0)

    def _generate_sample_from_state(self, state: int, random_state: Any = None) -> Any:
        return [draw(self.emissionprob_[state].cumsum(), check_random_state(random_state))]

    def _initialize_sufficient_statistics(self) -> Statistics:
        empty = np.zeros((self.n_components, self.n_features))
        return super()._initialize_sufficient_statistics() | {"obs": empty}

    def _library_emission(self) -> Fields:
        return Categorical(emissionprob=self.emissionprob_)._fields(self.n_components)

    def _enter_sums(self, stats: Statistics, counts: _core.Statistics) -> None:
        if "e" in self.params:
            stats["obs"] += counts._sums()[0].reshape(self.n_components, -1)

    def _enter_rows(self, stats: Statistics, X: Array, posteriors: Floats) -> None:
        if "e" not in self.params:
            return
        blank = {"family": "categorical", "blank": (self.n_components, int(self.n_features))}
        data = data_of(symbols(X)[:, None], discrete=True)
        counts = emitter(blank, self.n_components).emission_statistics(data, posteriors)
        self._enter_sums(stats, counts)


class BaseGaussianHMM(BuiltIn):
    """A multivariate normal distribution in each state."""

    covariance_type: str
    means_: Floats
    _covars_: Floats

    @property
    def covars_(self) -> Floats:
        """A new array of covariance matrices. It is set in the compact shape of its type."""
        return fill_covars(self._covars_, self.covariance_type, self.n_components, self.n_features)

    @covars_.setter
    def covars_(self, covars: ArrayLike) -> None:
        _validate_covars(compact := np.array(covars), self.covariance_type, self.n_components)
        self._covars_ = compact

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        states, width = self.n_components, self.n_features
        covariances = covariance_size(self.covariance_type, width, states, n_tied=1)
        return chain_sizes(self) | {"m": states * width, "c": covariances}

    def _generate_sample_from_state(self, state: int, random_state: Any) -> Any:
        if self.covariance_type == "spherical":
            matrix = np.eye(self.n_features) * np.ravel(self._covars_[state])
        else:
            matrix = self.covars_[state]
        return random_state.multivariate_normal(self.means_[state], matrix)

    def _needs_sufficient_statistics_for_mean(self) -> bool:
        return "m" in self.params or "c" in self.params

    def _needs_sufficient_statistics_for_covars(self) -> bool:
        return "c" in self.params

    def _initialize_sufficient_statistics(self) -> Statistics:
        states, width = self.n_components, self.n_features
        shapes = {"post": (states,), "obs": (states, width), "obs**2": (states, width)}
        shapes[second_key(self)] = (states, width, width)[: 2 + (self.covariance_type in MATRICES)]
        empty = {key: np.zeros(shape) for key, shape in shapes.items()}
        return super()._initialize_sufficient_statistics() | empty

    def _library_emission(self) -> Fields:
        return gaussian(self.means_, self._covars_, self.covariance_type)

    def _enter_sums(self, stats: Statistics, counts: _core.Statistics) -> None:
        read = Moments.of if "centred" in stats else about_origin
        shape = self.n_components, self.n_features
        self._enter_moments(stats, read(counts, shape, self.covariance_type))

    def _enter_rows(self, stats: Statistics, X: Array, posteriors: Floats) -> None:
        self._enter_moments(stats, raw_moments(X, posteriors, self.covariance_type))

    def _enter_moments(self, stats: Statistics, moments: Moments) -> None:
        if self._needs_sufficient_statistics_for_mean():
            stats["post"] += moments.weights
            stats["obs"] += moments.first
        if self._needs_sufficient_statistics_for_covars():
            stats[second_key(self)] += moments.second


def second_key(model: BaseGaussianHMM) -> str:
    """Return the key of the second moments in ``stats``."""
    return "obs*obs.T" if model.covariance_type in MATRICES else "obs**2"


def symbols(X: Array) -> Array:
    """Return symbols as one flat sequence. hmmlearn reads several columns row after row."""
    if np.shape(X)[1] != 1:
        warnings.warn("give symbols the shape (n_samples, 1)", DeprecationWarning, stacklevel=2)
    return np.ravel(X)


def chain_sizes(model: _AbstractHMM) -> dict[str, int]:
    """Return the number of free parameters in the start and in the transitions."""
    return {"s": (free := model.n_components - 1), "t": model.n_components * free}


def covariance_size(kind: str, width: int, n_components: int, n_tied: int) -> int:
    """Return the number of free parameters in all the covariances."""
    require_covariance_type(kind)
    each = {"spherical": 1, "diag": width}.get(kind, width * (width + 1) // 2)
    return each * (n_tied if kind == "tied" else n_components)


def clustered(model: _AbstractHMM, X: Array, n_clusters: int) -> Any:
    """Return scikit-learn's k-means, fitted as hmmlearn fits it."""
    # Programs that only use a fitted model are spared this import, which is slow.
    from sklearn.cluster import KMeans

    return KMeans(n_clusters, n_init=_KMEANS_RUNS, random_state=model.random_state).fit(X)


def is_seeded(model: _AbstractHMM) -> bool:
    """Say whether k-means would leave every generator as it is, and so may be left out.

    hmmlearn clusters even for means that it was given, and later draws depend on that.
    """
    return isinstance(model.random_state, int | np.integer)


def total_covariance(X: Array, added: float) -> Floats:
    """Return the covariance matrix of all the rows, with a number added to its diagonal."""
    return np.asarray(np.cov(X.T) + np.diag(np.full(X.shape[1], added)))
