"""Private helpers of hmmlearn's that other programs import."""

import numpy as np
from numpy.typing import ArrayLike

from .._sequences import Sequences, read_lengths
from .._types import Array, Floats
from ..emissions._normal import MATRICES, require_covariance_type


def split_X_lengths(X: Array, lengths: ArrayLike | None) -> list[Array]:
    """Return the rows of each sequence."""
    if lengths is None:
        return [X]
    return [X[first:end] for first, end in Sequences(X, read_lengths(lengths)).bounds()]


def distribute_covar_matrix_to_match_covariance_type(
    tied_cv: Floats, covariance_type: str, n_components: int
) -> Floats:
    """Return the ``_covars_`` in which every state has this matrix, as nearly as its type can."""
    require_covariance_type(covariance_type)
    if covariance_type == "tied":
        return tied_cv
    spherical = np.full(len(tied_cv), tied_cv.mean())
    each = {"full": tied_cv, "diag": tied_cv.diagonal(), "spherical": spherical}[covariance_type]
    return np.stack([each] * n_components)


def _validate_covars(covars: Array, covariance_type: str, n_components: int) -> None:
    """Raise ValueError unless these are covariances in the compact shape of their type."""
    require_covariance_type(kind := covariance_type)
    is_matrix = kind in MATRICES
    if kind == "spherical":
        fits = covars.shape[:1] == (n_components,)
    else:
        fits = covars.ndim == (3 if kind == "full" else 2)
    if not fits or (is_matrix and covars.shape[-1] != covars.shape[-2]):
        raise ValueError(f"{kind!r} covars_ for {n_components} states cannot have {covars.shape=}")
    if (variances_of(covars, is_matrix) <= 0).any():
        raise ValueError(f"{kind!r} covars_ must be positive{'-definite' * is_matrix}")


def variances_of(covars: Array, is_matrix: bool) -> Array:
    """Return the variances along each axis of some covariances, which must be symmetric."""
    if not is_matrix:
        return covars
    if not (np.isfinite(covars).all() and np.allclose(covars, covars.swapaxes(-1, -2))):
        raise ValueError("each matrix of covars_ must be symmetric, positive-definite")
    return np.linalg.eigvalsh(covars)
