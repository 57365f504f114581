"""The normal density, under hmmlearn's name."""

from numpy.typing import ArrayLike

from .._types import Floats
from ._library import data_of, emitter, gaussian

__all__ = ["log_multivariate_normal_density"]


def log_multivariate_normal_density(
    X: ArrayLike, means: ArrayLike, covars: ArrayLike, covariance_type: str = "diag"
) -> Floats:
    """Return the log density of each row of ``X`` (row) under each normal distribution (column).

    Parameters
    ----------
    X : array, shape (n_samples, n_features)
    means : array, shape (n_components, n_features)
    covars : array
        Shape (n_components,) for "spherical", (n_components, n_features) for "diag",
        (n_features, n_features) for "tied", and a matrix for each component for "full".
    covariance_type : {"diag", "spherical", "full", "tied"}
    """
    normal = gaussian(means, covars, covariance_type)
    return emitter(normal, len(normal["means"])).log_likelihoods(data_of(X, discrete=False))
