"""Families with a probability of exactly 0 of their own: sizes, and zero-inflated counts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._types import Floats
from ._emission import Emission
from ._regressed import Regressed


@dataclass(eq=False, repr=False, kw_only=True)
class WithZeros(Emission):
    """A family whose cells are 0 with the probability ``zero_masses``."""

    zero_masses: ArrayLike | None = None
    zero_prior: ArrayLike = 1.0

    def _table(self, field: str, value: ArrayLike | None, n_states: int, size: int) -> Floats:
        if field == "zero_masses" and value is None:
            return np.zeros((n_states, size))
        return super()._table(field, value, n_states, size)


@dataclass(eq=False, repr=False, kw_only=True)
class Gamma(WithZeros, Regressed, family="gamma"):
    """Sizes, such as step lengths, with a gamma distribution.

    Attributes
    ----------
    means, deviations : array, shape (n_components, n_columns)
        The mean and the standard deviation of the values above 0.
    zero_masses : array, shape (n_components, n_columns)
        The probability of exactly 0. A fit leaves it at 0 in a column that holds no zero.
    zero_prior : float or array
        Both concentrations of a beta prior on each of those. 1 is flat.
    """

    means: ArrayLike | None = None
    deviations: ArrayLike | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Exponential(WithZeros, family="exponential"):
    """Waiting times with these ``means``. `Gamma` describes the mass at zero."""

    means: ArrayLike | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Weibull(WithZeros, family="weibull"):
    """Sizes that exceed x with probability ``exp(-(x / scales) ** shapes)``.

    `Gamma` describes the mass at zero.
    """

    scales: ArrayLike | None = None
    shapes: ArrayLike | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class LogNormal(WithZeros, family="log_normal"):
    """Sizes whose natural logarithms are normal, with ``log_means`` and ``log_deviations``.

    `Gamma` describes the mass at zero.
    """

    log_means: ArrayLike | None = None
    log_deviations: ArrayLike | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class ZeroInflatedPoisson(
    WithZeros,
    family="zero_inflated_poisson",
    rates="lambdas",
    shape="lambdas_prior",
    rate="lambdas_weight",
):
    """A count that is 0 with the probability ``zero_masses``, and otherwise a `Poisson` count."""

    lambdas: ArrayLike | None = None
    lambdas_prior: ArrayLike = 0.0
    lambdas_weight: ArrayLike = 0.0


@dataclass(eq=False, repr=False, kw_only=True)
class ZeroInflatedNegativeBinomial(
    WithZeros, family="zero_inflated_negative_binomial", total="counts_prior", rows="counts_weight"
):
    """A count that is 0 with the probability ``zero_masses``, and otherwise `NegativeBinomial`."""

    means: ArrayLike | None = None
    shapes: ArrayLike | None = None
    counts_prior: ArrayLike = 0.0
    counts_weight: ArrayLike = 0.0
