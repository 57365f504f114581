"""From hmmlearn's attributes and statistics to the library's, and back."""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._types import Array, Fields, Floats
from ..emissions import Gaussian
from ..emissions._normal import MATRICES
from ..utils import normalize

#: What hmmlearn adds to the diagonal of a singular covariance matrix when it evaluates it.
_JITTER = 1e-7


def threads() -> int:
    """Return the most threads, or 0 for all cores. hmmlearn's users limit them in this way."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else 0


def data_of(rows: ArrayLike, discrete: bool, lengths: Array | None = None) -> _core.Data:
    """Return rows as the library reads them."""
    return _core.Data([(np.asarray(rows), discrete)], threads(), lengths)


def emitter(emission: Fields, n_states: int) -> _core.Model:
    """Return a model for calls in which only the emission matters."""
    return _core.Model({"blank": (n_states, False), "emissions": [emission]})


def maximised(model: _core.Model, counts: _core.Statistics, letters: str) -> Fields:
    """Return the emission after the library's M-step."""
    fields: Fields = _core.Online().m_step(model, counts, letters)[0].fields()["emissions"][0]
    return fields


def distributions(counts: Floats, prior: Any, before: Floats, keep_zeros: bool = False) -> Floats:
    """Return counts and a Dirichlet prior as probabilities. A row with neither stays as it was.

    A concentration below 1 has no mode, so the library refuses it. In hmmlearn it cancels counts.
    """
    shares: Floats = np.maximum(counts + (np.asarray(prior) - 1), 0)
    if keep_zeros:
        shares[np.asarray(before) == 0] = 0
    is_empty = ~shares.any(axis=-1)
    normalize(shares, axis=-1)
    shares[is_empty] = np.asarray(before)[is_empty]
    return shares


def gaussian(means: ArrayLike, covars: ArrayLike, kind: str, **priors: Any) -> Fields:
    """Return normal distributions, from any covariances that hmmlearn evaluates."""
    means, covars = np.asarray(means), np.asarray(covars)
    if kind == "spherical" and covars.ndim > 1:
        # hmmlearn keeps a spherical variance for each column, and hooks can make them differ.
        covars = covars.reshape(len(covars), -1)
        is_spherical = (covars == covars[:, :1]).all()
        kind, covars = (kind, covars[:, 0]) if is_spherical else ("diag", covars)
    if kind == "tied" and covars.ndim == 3:
        kind = "full"
    if kind not in MATRICES:
        shape = means.shape[: 1 if kind == "spherical" else 2]
        covars = covars if covars.shape == shape else np.broadcast_to(covars, shape)
    emission = Gaussian(covariance_type=kind, means=means, covars=covars, **priors)
    return evaluable(emission._fields(len(means)))


def evaluable(normal: Fields) -> Fields:
    """Return a normal emission with its singular covariances just widened, as hmmlearn does."""
    covariances, width = normal["covariances"], normal["means"].shape[-1]
    if normal["covariance_type"] not in MATRICES:
        return normal | {"covariances": np.maximum(covariances, np.finfo(float).tiny)}
    matrices = covariances.reshape(-1, width, width)
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        is_singular = np.linalg.eigvalsh(matrices)[:, :1] <= 0
        return normal | {"covariances": covariances + is_singular * _JITTER * np.eye(width).ravel()}
    return normal


class Moments(NamedTuple):
    """The weighted sums of normal components, about a centre for each.

    The library keeps a row for each: its weight, a weight for each column, the first moments, and
    the second moments, which for matrices are a lower triangle.
    """

    weights: Floats
    first: Floats
    #: Components by columns, and for matrices by columns again.
    second: Floats

    @classmethod
    def of(cls, counts: _core.Statistics, shape: tuple[int, ...], kind: str) -> "Moments":
        """Read the sums of components whose means have this shape."""
        *components, width = shape
        rows = counts._sums()[0].reshape(*components, -1)
        second = rows[..., 1 + 2 * width :]
        if kind in MATRICES:
            i, j = np.indices((width, width))
            row = np.maximum(i, j)
            second = second[..., row * (row + 1) // 2 + np.minimum(i, j)]
        return cls(rows[..., 0], rows[..., 1 + width : 1 + 2 * width], second)

    def statistics(self, about: _core.Model) -> _core.Statistics:
        """Return these as the library's statistics, with a model's means as their centres."""
        weights, first, second = np.asarray(self.weights)[..., None], self.first, self.second
        is_matrix = second.ndim > first.ndim
        if is_matrix:
            second = second[..., np.tri(first.shape[-1], dtype=bool)]
        presence = np.zeros(first.shape) + (0 if is_matrix else weights)
        sums = np.concatenate([weights, presence, first, second], axis=-1)
        return about.zero_statistics()._with_sums([sums])


def at_origin(shape: tuple[int, ...], kind: str) -> _core.Model:
    """Return a model whose means have this shape and are 0, so that moments about them are raw."""
    states, *parts, width = shape
    blank: Fields = {"family": "gaussian", "blank": (states, width), "covariance_type": kind}
    if parts:
        blank |= {"family": "gaussian_mixture", "components": parts[0]}
    return emitter(blank, states)


def about_origin(counts: _core.Statistics, shape: tuple[int, ...], kind: str) -> Moments:
    """Return the raw moments of components whose means have this shape."""
    return Moments.of(at_origin(shape, kind).recentred(counts), shape, kind)


def raw_moments(X: Array, posteriors: Floats, kind: str = "diag") -> Moments:
    """Return the weighted sums of any rows, which a subclass's emission may read as it likes."""
    shape = np.shape(posteriors)[1], np.shape(X)[1]
    counts = at_origin(shape, kind).emission_statistics(data_of(X, discrete=False), posteriors)
    return Moments.of(counts, shape, kind)
