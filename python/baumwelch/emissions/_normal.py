"""Gaussians and their mixtures, with hmmlearn's conventions for shapes and priors.

The library keeps a row for each component, and states a prior as imagined observations: a
``scatter`` of squared deviations from a ``count`` of them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._parameters import Setting, count, floats, reshaped, setting, state_rows, table
from .._types import Fields, Floats
from ._emission import Emission
from ._regressed import Regressed

COVARIANCE_TYPES = frozenset(("spherical", "diag", "full", "tied"))
#: The types whose covariances are matrices.
MATRICES = frozenset(("full", "tied"))


@dataclass(eq=False, repr=False, kw_only=True)
class Gaussian(Regressed, family="gaussian", covariances="covars"):
    """A multivariate normal distribution. `baumwelch.hmm.GaussianHMM` describes the arguments.

    ``covars`` comes back from a fit in the compact shape of its type.
    """

    covariance_type: str = "diag"
    means: ArrayLike | None = None
    covars: ArrayLike | None = None
    min_covar: float | None = None
    means_prior: ArrayLike = 0.0
    means_weight: ArrayLike = 0.0
    covars_prior: ArrayLike | None = None
    covars_weight: ArrayLike = 1.0

    def _table(self, field: str, value: ArrayLike | None, n_states: int, size: int) -> Floats:
        if field == "means":
            return state_rows("means_", value, n_states)
        covars = compact_covars(value, self.covariance_type, n_states, size)
        return covars.reshape(1 if self.covariance_type == "tied" else n_states, -1)

    def _add_settings(self, fields: Fields, n_states: int, size: int) -> None:
        kind = self.covariance_type
        shape, groups = covars_shape(kind, (n_states,), size), 1 if kind == "tied" else n_states
        scatter: Setting = 0.0
        excess: Any
        if kind == "spherical" and np.ndim(self.covars_prior) == 2:  # type: ignore[arg-type]
            scatter = floats("covars_prior", self.covars_prior).mean(axis=1)
        elif self.covars_prior is not None:
            scatter = setting("covars_prior", self.covars_prior, shape)
        if kind in MATRICES:
            mean_weight = _per_component(self.means_weight, (n_states,))
            excess = setting("covars_weight", self.covars_weight, (groups,)) - size
        else:
            mean_weight = setting("means_weight", self.means_weight, (n_states, size))
            excess = setting("covars_weight", self.covars_weight, shape) - 1
        fields["covariance_type"], fields["min_variance"] = kind, self.min_covar
        fields["mean"] = setting("means_prior", self.means_prior, (n_states, size))
        fields["mean_weight"] = reshaped(mean_weight, n_states, -1)
        fields["scatter"] = reshaped(scatter, groups, -1)
        fields["count"] = reshaped(abs(excess * (excess > 0)), groups, -1)

    @classmethod
    def _parameters(cls, fields: Fields) -> dict[str, Floats]:
        kind, (n_states, width) = fields["covariance_type"], fields["means"].shape
        shape = covars_shape(kind, (n_states,), width)
        covars = fields["covariances"].reshape(shape)
        return {"means": fields["means"], "covars": covars} | cls._slopes(fields)

    @classmethod
    def _settings(cls, fields: Fields) -> dict[str, Any]:
        kind, (n_states, width) = fields["covariance_type"], fields["means"].shape
        shape = covars_shape(kind, (n_states,), width)
        scatter = reshaped(fields["scatter"], *shape)
        weight = reshaped(fields["count"], *((-1,) if kind in MATRICES else shape))
        offset = width if kind in MATRICES else 1
        return {
            "covariance_type": kind,
            "min_covar": fields["min_variance"],
            "means_prior": fields["mean"],
            "means_weight": fields["mean_weight"],
            "covars_prior": None if _is_flat(scatter) else scatter,
            "covars_weight": 1.0 if _is_flat(weight) else weight + offset,
        }


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianMixture(Emission, family="gaussian_mixture", covariances="covars"):
    """A mixture of normal distributions. `baumwelch.hmm.GMMHMM` describes the arguments."""

    n_mix: int = 1
    covariance_type: str = "diag"
    weights: ArrayLike | None = None
    means: ArrayLike | None = None
    covars: ArrayLike | None = None
    min_covar: float | None = None
    weights_prior: ArrayLike = 1.0
    means_prior: ArrayLike = 0.0
    means_weight: ArrayLike = 0.0
    covars_prior: ArrayLike | None = None
    covars_weight: ArrayLike | None = None

    def _table(self, field: str, value: ArrayLike | None, n_states: int, size: int) -> Floats:
        kind, parts = self.covariance_type, (n_states, count("n_mix", self.n_mix))
        if field == "weights":
            return table("weights_", value, parts)
        if field == "means":
            return table("means_", value, (*parts, self._width() or 1))
        covars = table("covars_", value, covars_shape(kind, parts, size))
        return covars.reshape(n_states if kind == "tied" else n_states * self.n_mix, -1)

    def _add_settings(self, fields: Fields, n_states: int, size: int) -> None:
        kind, parts = self.covariance_type, (n_states, count("n_mix", self.n_mix))
        groups = n_states if kind == "tied" else n_states * self.n_mix
        mean_weight = _per_component(self.means_weight, parts)
        if kind not in MATRICES and not isinstance(mean_weight, float):
            mean_weight = np.repeat(mean_weight, size)
        scatter, imagined = self._covariance_prior(covars_shape(kind, parts, size), size)
        fields["covariance_type"], fields["min_variance"] = kind, self.min_covar
        fields["components"] = self.n_mix
        fields["weight_prior"] = setting("weights_prior", self.weights_prior, parts)
        fields["mean"] = setting("means_prior", self.means_prior, (*parts, size))
        fields["mean_weight"] = reshaped(mean_weight, n_states * self.n_mix, -1)
        fields["scatter"] = reshaped(scatter, groups, -1)
        fields["count"] = reshaped(imagined, groups, -1)

    def _covariance_prior(self, shape: tuple[int, ...], width: int) -> tuple[Setting, Setting]:
        """Return the scatter and the count. None, in either setting, adds nothing."""
        is_matrix = self.covariance_type in MATRICES
        scale, offset = _conventions(self.covariance_type, self.n_mix, width)
        # The matrix types take an inverse Wishart's scale and degrees of freedom, in that order;
        # the others take an inverse gamma's shape and scale.
        spread, degrees = "covars_prior", "covars_weight"
        if not is_matrix:
            spread, degrees = degrees, spread
        scatter: Setting = 0.0
        imagined: Setting = 0.0
        if (value := getattr(self, spread)) is not None:
            scatter = scale * setting(spread, value, shape)
        if (value := getattr(self, degrees)) is not None:
            imagined = scale * setting(degrees, value, shape[:-2] if is_matrix else shape) + offset
        return scatter, imagined

    @classmethod
    def _parameters(cls, fields: Fields) -> dict[str, Floats]:
        parts, width = fields["weights"].shape, fields["means"].shape[1]
        shape = covars_shape(fields["covariance_type"], parts, width)
        return {
            "weights": fields["weights"],
            "means": fields["means"].reshape(*parts, width),
            "covars": fields["covariances"].reshape(shape),
        }

    @classmethod
    def _settings(cls, fields: Fields) -> dict[str, Any]:
        kind, parts = fields["covariance_type"], fields["weights"].shape
        width, is_matrix = fields["means"].shape[1], kind in MATRICES
        shape = covars_shape(kind, parts, width)
        scale, offset = _conventions(kind, parts[1], width)
        scatter = reshaped(fields["scatter"], *shape)
        imagined = reshaped(fields["count"], *(shape[:-2] if is_matrix else shape))
        spread = None if _is_flat(scatter) else scatter / scale
        degrees = None if _is_flat(imagined) else (imagined - offset) / scale
        weight = fields["mean_weight"]
        return {
            "n_mix": parts[1],
            "covariance_type": kind,
            "min_covar": fields["min_variance"],
            "weights_prior": fields["weight_prior"],
            "means_prior": reshaped(fields["mean"], *parts, width),
            "means_weight": weight if isinstance(weight, float) else weight[:, 0].reshape(parts),
            "covars_prior": spread if is_matrix else degrees,
            "covars_weight": degrees if is_matrix else spread,
        }


def compact_covars(value: ArrayLike | None, kind: str, n_states: int, width: int) -> Floats:
    """Return a Gaussian's covariances in the compact shape of their type, from that or the full."""
    shape = covars_shape(kind, (n_states,), width)
    covars = floats("covars_", value)
    if covars.shape == shape:
        return covars
    if covars.shape == (n_states, width, width):
        if kind == "tied":
            if (covars != covars[0]).any():
                raise ValueError("tied covars_ must be the same in every state")
            return np.asarray(covars[0])
        variances = covars.diagonal(axis1=1, axis2=2)
        # NaN stands for no value, and fills the whole matrix of such a state.
        if np.count_nonzero(abs(covars) > 0) != np.count_nonzero(abs(variances) > 0):
            raise ValueError(f"{kind} covars_ must be zero off the diagonal")
        covars = variances
    if (
        kind == "spherical"
        and covars.shape[:1] == shape
        and covars.size in (n_states, n_states * width)
    ):
        covars = covars.reshape(n_states, -1)
        if (np.ptp(covars, axis=1) > 0).any():
            raise ValueError("spherical covars_ must have one variance for each state")
        covars = covars[:, 0]
    return table(f"{kind} covars_", covars, shape)


def require_covariance_type(kind: str) -> None:
    """Raise ValueError unless this is one of the four types."""
    if kind not in COVARIANCE_TYPES:
        raise ValueError(f"covariance_type must be one of {sorted(COVARIANCE_TYPES)}, not {kind!r}")


def covars_shape(kind: str, components: tuple[int, ...], width: int) -> tuple[int, ...]:
    """Return the compact shape of the covariances of a type.

    ``components`` is (states,) or (states, parts). Tied ones share a matrix along its last axis.
    """
    match kind:
        case "diag":
            return (*components, width)
        case "spherical":
            return components
        case "full":
            return (*components, width, width)
    require_covariance_type(kind)
    return (*components[:-1], width, width)


def _conventions(kind: str, n_mix: int, width: int) -> tuple[float, float]:
    """Return what turns a mixture's covariance prior into a scatter and a count.

    Both settings are multiplied by the first number, and the second is added to the count.
    """
    return {
        "diag": (2.0, 3.0),
        "spherical": (2 / width, 1 + 2 / width),
        "full": (1.0, width + 2.0),
        "tied": (1.0, width + n_mix + 1.0),
    }[kind]


def _per_component(means_weight: ArrayLike, components: tuple[int, ...]) -> Setting:
    """Read a weight for each component, which may come as a column."""
    if not isinstance(means_weight, (float, int)) and np.shape(means_weight) == (*components, 1):
        means_weight = np.reshape(means_weight, components)
    return setting("means_weight", means_weight, components)


def _is_flat(value: Setting) -> bool:
    return isinstance(value, float) and value == 0
