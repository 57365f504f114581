"""From one of hmmlearn's estimators, or a stand-in for one, to the estimator of `baumwelch.hmm`."""

import copy
import inspect
from typing import Any

import numpy as np

from .. import hmm as own_hmm
from .. import vhmm as own_vhmm
from . import hmm, vhmm
from ._inference import LIKELIHOOD_HOOKS
from ._mixture import default_priors

#: For each of hmmlearn's classes by name, the one that stands in for it and the library's own.
_CLASSES = {
    name: (getattr(stand_in, name), getattr(own, name))
    for stand_in, own in ((hmm, own_hmm), (vhmm, own_vhmm))
    for name in stand_in.__all__
}
_PARAMETERS = ("startprob_", "transmat_", "emissionprob_", "lambdas_", "weights_", "means_")
_CONCENTRATIONS = ("startprob_prior", "transmat_prior", "emissionprob_prior", "weights_prior")


def from_hmmlearn(model: Any) -> Any:
    """Return a fitted model of hmmlearn's as an estimator of `baumwelch.hmm` or `baumwelch.vhmm`.

    The result has a copy of the parameters, so it scores and decodes alike, and it can be saved
    as a model file. Settings that differ from hmmlearn's defaults carry over, except that a
    Dirichlet prior below 1 becomes 1. The model may also come from `baumwelch.hmmlearn`.
    """
    lineage = type(model).__mro__
    subclasses = lineage[: lineage.index(_built_in_class(model))]
    for hook in LIKELIHOOD_HOOKS:
        if any(hook in vars(each) for each in (model, *subclasses)):
            raise TypeError(f"{type(model).__name__} has its own {hook}, which cannot be converted")
    converted = copy.deepcopy(counterpart(model))
    if hasattr(converted, "scale_posterior_"):
        # hmmlearn takes diagonal and spherical scales as those of a Wishart matrix.
        converted._learned["wishart_variances"] = True
    converted._check()
    converted.n_features_in_ = converted._reader().width()
    return converted


def counterpart(model: Any) -> Any:
    """Return the library's estimator with a model's settings, and any parameters that it has."""
    stand_in, estimator = _CLASSES[_built_in_class(model).__name__]
    defaults = {name: it.default for name, it in inspect.signature(stand_in).parameters.items()}
    if stand_in is hmm.GMMHMM and hasattr(model, "n_features"):
        defaults |= default_priors(model)
    settings = {}
    for name, default in defaults.items():
        value = getattr(model, name, None)
        if value is not None and not np.all(np.asarray(value, object) == default):
            needs_mode = name in _CONCENTRATIONS and stand_in.__name__ in hmm.__all__
            settings[name] = np.maximum(value, 1) if needs_mode else value
    if "n_trials" in settings:
        # After a fit, hmmlearn holds the total of each of its rows.
        totals = np.unique(settings["n_trials"])
        settings["n_trials"] = int(totals[0]) if len(totals) == 1 else None
    converted = estimator(**settings)
    stored = vars(model)
    for name in _parameter_names(model):
        setattr(converted, name, np.asarray(stored[name], np.float64)[()])
    if (covars := stored.get("_covars_", stored.get("covars_"))) is not None:
        converted.covars_ = covars
    return converted


def take_parameters(model: Any, fitted: Any) -> None:
    """Invert `counterpart` for the parameters."""
    for name in _parameter_names(fitted):
        setattr(model, name, getattr(fitted, name))
    if hasattr(fitted, "covars_"):
        model.covars_ = np.array(fitted._covars_)


def _parameter_names(model: Any) -> list[str]:
    return [
        it for it in vars(model) if it in _PARAMETERS or it.endswith(("_prior_", "_posterior_"))
    ]


def _built_in_class(model: Any) -> type:
    for each in type(model).__mro__:
        if each.__name__ in _CLASSES and "hmmlearn" in each.__module__.split(".")[:2]:
            return each
    raise TypeError(f"expected one of hmmlearn's {', '.join(_CLASSES)}, not {type(model).__name__}")
