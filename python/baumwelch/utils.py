"""Small array helpers, for emissions of your own."""

import numpy as np
from numpy.typing import ArrayLike

from ._logarithms import log_sum
from ._types import Floats

__all__ = ["fill_covars", "log_normalize", "normalize"]


def normalize(a: Floats, axis: int | None = None) -> None:
    """Scale ``a`` in place so that it sums to 1 along ``axis``. What sums to 0 stays as it is."""
    totals = a.sum(axis, keepdims=True)
    np.divide(a, totals, out=a, where=totals != 0)


def log_normalize(a: Floats, axis: int | None = None) -> None:
    """Shift ``a`` in place so that ``exp(a)`` sums to 1 along ``axis``.

    A lone entry becomes 0 whatever it was. Several that are all -inf stay so.
    """
    if (a.size if axis is None else a.shape[axis]) == 1:
        a[...] = 0
        return
    totals = np.expand_dims(log_sum(a, axis), () if axis is None else axis)
    np.subtract(a, totals, out=a, where=totals != -np.inf)


def fill_covars(
    covars: ArrayLike, covariance_type: str = "full", n_components: int = 1, n_features: int = 1
) -> Floats:
    """Expand covariances of any type to shape (n_components, n_features, n_features)."""
    compact: Floats = np.asarray(covars)
    match covariance_type:
        case "full":
            return compact
        case "tied":
            return np.repeat(compact[None], n_components, axis=0)
        case "diag":
            return compact[:, :, None] * np.eye(compact.shape[1])
        case "spherical":
            return compact.reshape(-1, 1, 1) * np.eye(n_features)
    raise ValueError(f"covariance_type {covariance_type!r} is not spherical, diag, full or tied")
