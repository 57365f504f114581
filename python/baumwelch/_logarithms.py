"""To and from logarithms. Zeros and underflow are expected there, so NumPy does not warn."""

import numpy as np
from numpy.typing import ArrayLike

from ._types import Floats


def logarithm(values: ArrayLike) -> Floats:
    """Return natural logarithms, with -inf for 0."""
    with np.errstate(divide="ignore"):
        return np.log(values, dtype=np.float64)


def exponential(logs: ArrayLike) -> Floats:
    """Invert `logarithm`."""
    with np.errstate(under="ignore"):
        return np.exp(logs, dtype=np.float64)


def log_sum(logs: ArrayLike, axis: int | None = 0) -> Floats:
    """Return the logarithm of the sum of the exponentials."""
    with np.errstate(under="ignore"):
        sums: Floats = np.logaddexp.reduce(logs, axis)
    return sums
