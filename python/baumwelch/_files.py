"""Reading a model file into an estimator."""

import json
import os
from collections.abc import Mapping
from typing import Any

from . import _core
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
    emissions = []
    for each in fields["emissions"]:
        if (family := FAMILIES.get(each["family"])) is None:
            raise ValueError(f"{path}: Python has no class for the family {each['family']!r}")
        emission = family(**family._settings(each), **family._regressors(each))
        emissions.append(emission._with(**family._parameters(each)))
    metadata = json.loads(fields.get("metadata", "{}"))
    positions, ends = metadata.pop(POSITIONS_KEY, None), "end" in fields
    names = fields.get("column_names")
    estimator: Trainable
    is_variational = "variational" in fields
    singles: Mapping[type[Emission], Any] = vhmm.ESTIMATORS if is_variational else ESTIMATORS
    is_plain = not ends and not positions and not fields.keys() & {"covariates", "stationary"}
    is_plain = is_plain and not emissions[0]._slope_tables()
    is_plain = is_plain and "durations" not in fields
    if len(emissions) == 1 and is_plain and type(emissions[0]) in singles:
        single = singles[type(emissions[0])]
        arguments = (name for name in single._arguments if name not in single._inferred)
        estimator = single(**{name: getattr(emissions[0], name) for name in arguments})
    else:
        _give_columns(emissions, positions or names or range(model.width))
        mixed = vhmm.VariationalMixedHMM if is_variational else MixedHMM
        chain = fields.keys() & {"transition_covariates", "start_covariates", "stationary"}
        settings: dict[str, Any] = {"end": ends} | {name: fields[name] for name in chain}
        settings |= {"durations": fields["durations"]} if "durations" in fields else {}
        if "panel" in fields:
            mixed = ContinuousTimeHMM
            settings |= {name: it for name, it in json.loads(fields["panel"]).items() if it}
        estimator = mixed(emissions=[each._without_tables() for each in emissions], **settings)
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
