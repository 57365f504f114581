"""Reading a model file into an estimator."""

import json
import os
from collections.abc import Mapping
from typing import Any

from . import _core
from ._types import Fields
from .emissions._emission import FAMILIES, Emission
from .hmm._builtin import INPUT_KEY, POSITIONS_KEY, SEQUENCE_KEY
from .hmm._mixed import MixedHMM
from .hmm._single import ESTIMATORS
from .hmm._timed import ContinuousTimeHMM
from .hmm._training import Trainable
from .vhmm import _estimators as vhmm
from .vhmm._base import Variational


def load(path: str | os.PathLike[str]) -> Trainable:
    """Read a model that ``save`` or the ``baumwelch`` command wrote.

    A model of one family comes back as that family's estimator, if it has one; any other, or one
    with end probabilities, covariates or a stationary start, as a `MixedHMM`. Names are in
    ``state_names_``, ``feature_names_in_`` and ``symbols_``, and anything else that the file keeps
    is in ``metadata_``. A file with a posterior comes back as the matching estimator of
    `baumwelch.vhmm`.
    """
    model = _core.Model.load(path)
    fields = model.fields()
    emissions = [_emission(each, path) for each in fields["emissions"]]
    metadata = json.loads(fields.get("metadata", "{}"))
    positions, names = metadata.pop(POSITIONS_KEY, None), fields.get("column_names")
    estimator = None if positions else _single_estimator(fields, emissions)
    if estimator is None:
        _give_columns(emissions, positions or names or range(model.width))
        estimator = _mixed_estimator(fields, emissions)
    estimator.n_components = len(fields["start"])
    estimator.fixed, estimator.shared = fields.get("fixed"), fields.get("shared")
    estimator._keep_chain(fields, "st")
    estimator._keep_covariates(fields)
    estimator._keep_emissions(emissions, "emcw")
    estimator._keep_names(names)
    if isinstance(notes := metadata.get(INPUT_KEY), dict):
        estimator._keep_sequence_column(notes.get(SEQUENCE_KEY))
    if isinstance(estimator, Variational):
        estimator._keep_distributions(model)
    else:
        prior = fields["start_prior"]
        estimator.startprob_prior = prior if isinstance(prior, float) else prior[0]
        estimator.transmat_prior = fields["transition_prior"]
    estimator.n_features_in_ = estimator._reader().width()
    estimator._learned["online"] = _core.Online().after(*_training_size(metadata))
    for name, value in (("state_names_", fields.get("state_names")), ("metadata_", metadata)):
        if value:
            estimator._learn(name, value)
    return estimator


def _emission(fields: Fields, path: str | os.PathLike[str]) -> Emission:
    if (family := FAMILIES.get(fields["family"])) is None:
        raise ValueError(f"{path}: Python has no class for the family {fields['family']!r}")
    emission = family(**family._settings(fields), **family._regressors(fields))
    return emission._with(**family._parameters(fields))


def _single_estimator(fields: Fields, emissions: list[Emission]) -> Trainable | None:
    """Return the estimator of the model's only family, unless the model needs a `MixedHMM`."""
    singles: Mapping[type[Emission], Any]
    singles = vhmm.ESTIMATORS if "variational" in fields else ESTIMATORS
    emission, single = emissions[0], singles.get(type(emissions[0]))
    has_plain_chain = fields.keys().isdisjoint({"end", "covariates", "stationary", "durations"})
    if single is None or len(emissions) > 1 or emission._slope_tables() or not has_plain_chain:
        return None
    arguments = (name for name in single._arguments if name not in single._inferred)
    estimator: Trainable = single(**{name: getattr(emission, name) for name in arguments})
    return estimator


def _mixed_estimator(fields: Fields, emissions: list[Emission]) -> MixedHMM:
    chain = {"transition_covariates", "start_covariates", "stationary", "durations"}
    settings = {name: fields[name] for name in fields.keys() & chain}
    settings |= {"end": "end" in fields, "emissions": [it._without_tables() for it in emissions]}
    if "panel" in fields:
        panel = {name: it for name, it in json.loads(fields["panel"]).items() if it}
        return ContinuousTimeHMM(**settings, **panel)
    return (vhmm.VariationalMixedHMM if "variational" in fields else MixedHMM)(**settings)


def _give_columns(emissions: list[Emission], columns: Any) -> None:
    remaining = iter(columns)
    for emission in emissions:
        emission.columns = [next(remaining) for _ in range(emission._width() or 0)]


def _training_size(metadata: dict[str, Any]) -> tuple[int, int]:
    """Return the rows and sequences that the command says it trained on, or a modest series."""
    match metadata:
        case {"training": {"steps": int(steps), "sequences": int(sequences)}}:
            return max(steps, 1), sequences
    return 1000, 1
