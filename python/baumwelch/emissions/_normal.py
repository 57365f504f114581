"""Gaussians and their mixtures, with hmmlearn's conventions for shapes and priors.

The library keeps a row for each component, and states a prior as imagined observations: a
``scatter`` of squared deviations from a ``count`` of them.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._parameters import Setting, count, floats, reshaped, setting, state_rows, table
from .._types import Floats
from ._emission import Emission, Fields, filled

COVARIANCE_TYPES = frozenset(("spherical", "diag", "full", "tied"))
_MATRICES = frozenset(("full", "tied"))


@dataclass(eq=False)
class Gaussian(Emission):
    """A multivariate normal distribution, as in `baumwelch.hmm.GaussianHMM`.

    Attributes
    ----------
    covariance_type : {"diag", "spherical", "full", "tied"}
    means : array, shape (n_components, n_features)
    covars : array
        In the compact shape of its type: (n_components, n_features), (n_components,),
        (n_components, n_features, n_features) or (n_features, n_features).
    min_covar : float or None
    means_prior, means_weight, covars_prior, covars_weight : float or array
    """

    _: KW_ONLY
    covariance_type: str = "diag"
    means: ArrayLike | None = None
    covars: ArrayLike | None = None
    min_covar: float | None = None
    means_prior: ArrayLike = 0.0
    means_weight: ArrayLike = 0.0
    covars_prior: ArrayLike | None = None
    covars_weight: ArrayLike = 1.0

    _family: ClassVar = "gaussian"
    _tables: ClassVar = {"m": "means", "c": "covars"}
    _discrete: ClassVar = False

    def _fields(self, n_states: int) -> Fields:
        kind, means = self.covariance_type, state_rows("means_", self.means, n_states)
        width = means.shape[1]
        covars = compact_covars(self.covars, kind, n_states, width)
        groups = 1 if kind == "tied" else n_states
        scatter: Setting = 0.0
        if kind == "spherical" and np.ndim(self.covars_prior) == 2:  # type: ignore[arg-type]
            scatter = floats("covars_prior", self.covars_prior).mean(axis=1)
        elif self.covars_prior is not None:
            scatter = setting("covars_prior", self.covars_prior, covars.shape)
        if kind in _MATRICES:
            mean_weight = _per_component(self.means_weight, (n_states,))
            excess = setting("covars_weight", self.covars_weight, (groups,)) - width
        else:
            mean_weight = setting("means_weight", self.means_weight, means.shape)
            excess = setting("covars_weight", self.covars_weight, covars.shape) - 1
        return {
            "family": self._family,
            "covariance_type": kind,
            "means": means,
            "covariances": covars.reshape(groups, -1),
            "min_variance": self.min_covar,
            "mean": setting("means_prior", self.means_prior, means.shape),
            "mean_weight": reshaped(mean_weight, n_states, -1),
            "scatter": reshaped(scatter, groups, -1),
            "count": reshaped(abs(excess * (excess > 0)), groups, -1),
        }

    @staticmethod
    def _parameters(fields: Fields) -> dict[str, Floats]:
        kind, (n_states, width) = fields["covariance_type"], fields["means"].shape
        shape = _covars_shape(kind, (n_states,), width)
        return {"means": fields["means"], "covars": fields["covariances"].reshape(shape)}

    @staticmethod
    def _settings(fields: Fields) -> dict[str, Any]:
        kind, (n_states, width) = fields["covariance_type"], fields["means"].shape
        shape = _covars_shape(kind, (n_states,), width)
        weight = reshaped(fields["count"], *((-1,) if kind in _MATRICES else shape))
        return {
            "covariance_type": kind,
            "min_covar": fields["min_variance"],
            "means_prior": fields["mean"],
            "means_weight": fields["mean_weight"],
            "covars_prior": None
            if _is_flat(fields["scatter"])
            else reshaped(fields["scatter"], *shape),
            "covars_weight": 1.0
            if _is_flat(weight)
            else weight + (width if kind in _MATRICES else 1),
        }

    def _blanks(self, n_states: int, width: int, seen: frozenset[Any]) -> dict[str, Any]:
        covars = _identities(self.covariance_type, (n_states,), width)
        return {"means": filled(0.0, n_states, width), "covars": covars}


@dataclass(eq=False)
class GaussianMixture(Emission):
    """A mixture of multivariate normal distributions, as in `baumwelch.hmm.GMMHMM`.

    Attributes
    ----------
    n_mix : int
    covariance_type : {"diag", "spherical", "full", "tied"}
    weights : array, shape (n_components, n_mix)
    means : array, shape (n_components, n_mix, n_features)
    covars : array
    min_covar : float or None
    weights_prior, means_prior, means_weight, covars_prior, covars_weight : float or array
    """

    _: KW_ONLY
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

    _family: ClassVar = "gaussian_mixture"
    _tables: ClassVar = {"m": "means", "c": "covars", "w": "weights"}
    _discrete: ClassVar = False

    def _fields(self, n_states: int) -> Fields:
        kind, parts = self.covariance_type, (n_states, count("n_mix", self.n_mix))
        width = floats("means_", self.means).shape[-1:] or (1,)
        means = table("means_", self.means, parts + width)
        covars = table("covars_", self.covars, _covars_shape(kind, parts, width[0]))
        groups = n_states if kind == "tied" else n_states * self.n_mix
        mean_weight = _per_component(self.means_weight, parts)
        if kind not in _MATRICES and not isinstance(mean_weight, float):
            mean_weight = np.repeat(mean_weight, width[0])
        scatter, imagined = self._covariance_prior(covars.shape, width[0])
        return {
            "family": self._family,
            "covariance_type": kind,
            "weights": table("weights_", self.weights, parts),
            "means": means,
            "covariances": covars.reshape(groups, -1),
            "min_variance": self.min_covar,
            "weight_prior": setting("weights_prior", self.weights_prior, parts),
            "mean": setting("means_prior", self.means_prior, means.shape),
            "mean_weight": reshaped(mean_weight, n_states * self.n_mix, -1),
            "scatter": reshaped(scatter, groups, -1),
            "count": reshaped(imagined, groups, -1),
        }

    def _covariance_prior(self, shape: tuple[int, ...], width: int) -> tuple[Setting, Setting]:
        """Return the scatter and the count. None, in either setting, adds nothing."""
        is_matrix = self.covariance_type in _MATRICES
        scale, offset = _conventions(self.covariance_type, self.n_mix, width)
        # The matrix types take an inverse Wishart's scale and degrees of freedom, in that order;
        # the others take an inverse gamma's shape and scale.
        spread, degrees = ("covars_prior", "covars_weight")[:: 1 if is_matrix else -1]
        scatter: Setting = 0.0
        imagined: Setting = 0.0
        if (value := getattr(self, spread)) is not None:
            scatter = scale * setting(spread, value, shape)
        if (value := getattr(self, degrees)) is not None:
            imagined = scale * setting(degrees, value, shape[:-2] if is_matrix else shape) + offset
        return scatter, imagined

    @staticmethod
    def _parameters(fields: Fields) -> dict[str, Floats]:
        parts, width = fields["weights"].shape, fields["means"].shape[1]
        shape = _covars_shape(fields["covariance_type"], parts, width)
        return {
            "weights": fields["weights"],
            "means": fields["means"].reshape(*parts, width),
            "covars": fields["covariances"].reshape(shape),
        }

    @staticmethod
    def _settings(fields: Fields) -> dict[str, Any]:
        kind, parts = fields["covariance_type"], fields["weights"].shape
        width, is_matrix = fields["means"].shape[1], kind in _MATRICES
        shape = _covars_shape(kind, parts, width)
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

    def _blanks(self, n_states: int, width: int, seen: frozenset[Any]) -> dict[str, Any]:
        parts = (n_states, count("n_mix", self.n_mix))
        return {
            "weights": filled(1 / self.n_mix, *parts),
            "means": filled(0.0, *parts, width),
            "covars": _identities(self.covariance_type, parts, width),
        }


def compact_covars(value: ArrayLike | None, kind: str, n_states: int, width: int) -> Floats:
    """Return a Gaussian's covariances in the compact shape of their type, from that or the full."""
    shape = _covars_shape(kind, (n_states,), width)
    covars = floats("covars_", value)
    if covars.shape == shape:
        return covars
    if covars.shape == (n_states, width, width):
        if kind == "tied":
            if (covars != covars[0]).any():
                raise ValueError("tied covars_ must be the same in every state")
            return np.asarray(covars[0])
        variances = covars.diagonal(axis1=1, axis2=2)
        if np.count_nonzero(covars) != np.count_nonzero(variances):
            raise ValueError(f"{kind} covars_ must be zero off the diagonal")
        covars = variances
    if (
        kind == "spherical"
        and covars.shape[:1] == shape
        and covars.size in (n_states, n_states * width)
    ):
        covars = covars.reshape(n_states, -1)
        if (covars != covars[:, :1]).any():
            raise ValueError("spherical covars_ must have one variance for each state")
        covars = covars[:, 0]
    return table(f"{kind} covars_", covars, shape)


def _covars_shape(kind: str, components: tuple[int, ...], width: int) -> tuple[int, ...]:
    """``components`` is (states,) or (states, parts); tied ones share along its last axis."""
    match kind:
        case "diag":
            return (*components, width)
        case "spherical":
            return components
        case "full":
            return (*components, width, width)
        case "tied":
            return (*components[:-1], width, width)
    raise ValueError(f"covariance_type must be one of {sorted(COVARIANCE_TYPES)}, not {kind!r}")


def _identities(kind: str, components: tuple[int, ...], width: int) -> Floats:
    # Tied or not, training keeps second moments for every component.
    _core.check_size(_covars_shape("full" if kind == "tied" else kind, components, width))
    return np.full(
        _covars_shape(kind, components, width), np.eye(width) if kind in _MATRICES else 1.0
    )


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
