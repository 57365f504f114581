"""Reading a model file into an estimator."""

import json
import os
from typing import Any

from . import _core, hmm
from .emissions import Emission
from .emissions._emission import Fields
from .hmm._builtin import POSITIONS_KEY
from .hmm._single import OneFamily
from .hmm._training import Trainable

_ESTIMATORS: dict[str, type[OneFamily]] = {
    estimator._emission._family: estimator
    for estimator in (getattr(hmm, name) for name in hmm.__all__)
    if issubclass(estimator, OneFamily)
}


def load(path: str | os.PathLike[str]) -> Trainable:
    """Read a model that ``save`` or the ``baumwelch`` command wrote.

    A model of one family comes back as that family's estimator; one with several emissions or with
    end probabilities, as a `MixedHMM`. Names are in ``state_names_``, ``feature_names_in_`` and
    ``symbols_``, and anything else that the file keeps is in ``metadata_``.
    """
    model, state_names, column_names, metadata_text = _core.Model.load(path)
    arguments = model.__getnewargs__()
    start, _, end, start_prior, transition_prior, fields = arguments
    if unknown := {each["family"] for each in fields} - _ESTIMATORS.keys():
        raise ValueError(f"{path}: no estimator has the family {min(unknown)!r}")
    emissions = [_emission(each) for each in fields]
    metadata = json.loads(metadata_text)
    positions = metadata.pop(POSITIONS_KEY, None)
    columns = positions or column_names
    chain = {
        "n_components": len(start),
        "startprob_prior": start_prior if isinstance(start_prior, float) else start_prior[0],
        "transmat_prior": transition_prior,
    }
    estimator: Trainable
    if len(emissions) == 1 and end is None and not positions:
        estimator = _ESTIMATORS[fields[0]["family"]]._of(emissions[0], fields[0], **chain)
    else:
        estimator = _mixed(emissions, columns or range(model.width), end is not None, chain)
    estimator._keep_chain(arguments, "st")
    estimator._keep_names(column_names or None)
    estimator.n_features_in_ = estimator._reader().width()
    estimator._learned["online"] = _core.Online().after(*_training_size(metadata))
    for name, value in (("state_names_", state_names), ("metadata_", metadata)):
        if value:
            estimator._learn(name, value)
    return estimator


def _emission(fields: Fields) -> Emission:
    family = _ESTIMATORS[fields["family"]]._emission
    arguments: dict[str, Any] = {**family._settings(fields), **family._parameters(fields)}
    return family(**arguments)


def _mixed(emissions: list[Emission], columns: Any, end: bool, chain: dict[str, Any]) -> Trainable:
    first = 0
    for emission in emissions:
        width = emission._width() or 0
        emission.columns = list(columns[first : first + width])
        first += width
    settings = [each._with(**dict.fromkeys(each._tables.values())) for each in emissions]
    estimator = hmm.MixedHMM(emissions=settings, end=end, **chain)
    estimator.emissions_ = emissions
    return estimator


def _training_size(metadata: dict[str, Any]) -> tuple[int, int]:
    """Return the rows and sequences that the command says it trained on, or a modest series."""
    match metadata:
        case {"training": {"steps": int(steps), "sequences": int(sequences)}}:
            return max(steps, 1), sequences
    return 1000, 1
