"""A model for each of many data sets, and the scores of many models."""

import copy
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from . import _core, _hooks
from ._sequences import gather
from ._shards import arguments_of, blamed_on
from ._types import Evidence, Floats, Observations
from .base import BaseHMM
from .hmm._builtin import BuiltIn
from .hmm._training import Trainable

Estimator = TypeVar("Estimator", bound=BaseHMM)
Key = TypeVar("Key")

_log = logging.getLogger("baumwelch")


@dataclass(frozen=True)
class FailedFit:
    """What `fit_each` gives in place of a model. It is false, and using it as a model raises.

    Attributes
    ----------
    key
        The position or the key of the data set.
    error : Exception
        What the fit raised.
    """

    key: Any
    error: Exception

    def __bool__(self) -> Literal[False]:
        return False

    def __getattr__(self, name: str) -> NoReturn:
        # Pickling and copying look for private names on an object that has no fields yet.
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(f"data set {self.key!r} has no model: {self.error}") from self.error


@overload
def fit_each(  # type: ignore[overload-overlap]
    estimator: Estimator, data_sets: Mapping[Key, Any]
) -> dict[Key, Estimator | FailedFit]: ...
@overload
def fit_each(estimator: Estimator, data_sets: Iterable[Any]) -> list[Estimator | FailedFit]: ...
def fit_each(estimator: BaseHMM, data_sets: Any) -> Any:
    """Fit a clone of ``estimator`` to each data set, in parallel, and return them in that order.

    The models are those of ``[clone(estimator).fit(X) for X in data_sets]``, to the last bit.
    A data set that fails gets a `FailedFit`, and a warning is logged. If all of them fail, the
    first error is raised.

    Parameters
    ----------
    data_sets : list or dict
        Each is ``X``, ``(X, lengths)``, or ``(X, lengths, evidence)`` with a dictionary of the
        keywords of ``fit``. For a dict, the result is a dict with the same keys.
    """
    if hasattr(data_sets, "columns"):
        raise TypeError("data_sets must be a list or a dict, not one table")
    keyed = dict(data_sets if isinstance(data_sets, Mapping) else enumerate(data_sets))
    template = clone(estimator)
    if isinstance(template, Trainable) and _needs_no_python(template):
        outcomes = _fit_together(template, keyed)
    else:
        outcomes = {key: _fit_alone(template, data_set) for key, data_set in keyed.items()}
    failed = [FailedFit(key, it) for key, it in outcomes.items() if isinstance(it, Exception)]
    if failed:
        first = failed[0]
        if len(failed) == len(outcomes):
            first.error.add_note(f"That was data set {first.key!r}. No data set could be fitted.")
            raise first.error
        message = "%d of %d data sets could not be fitted; the first is %r: %s"
        _log.warning(message, len(failed), len(outcomes), first.key, first.error)
    outcomes |= {failure.key: failure for failure in failed}
    return outcomes if isinstance(data_sets, Mapping) else list(outcomes.values())


def _needs_no_python(estimator: Trainable) -> bool:
    """Say whether a fit runs in Rust throughout, with no hook or monitor to call."""
    overridden = type(estimator).fit is not Trainable.fit
    if overridden or _hooks.TRAINING.replaced(estimator, Trainable):
        return False
    return estimator._stopping(n_rows=1).callback is None


def _fit_alone(template: BaseHMM, data_set: Any) -> Any:
    X, lengths, evidence = arguments_of(data_set)
    try:
        return clone(template).fit(X, lengths, **evidence)
    except Exception as error:
        return error


def _fit_together(template: Trainable, data_sets: dict[Any, Any]) -> dict[Any, Any]:
    """Return the fitted estimator, or the exception, for each data set."""
    settings, fixed = template.get_params(deep=False), template._fixed_attributes()
    outcomes: dict[Any, Any] = {}
    begun, jobs = [], []
    for key, data_set in data_sets.items():
        # This is `clone` without its checks, which take longer than a small fit.
        settings["random_state"] = copy.deepcopy(template.random_state)
        outcomes[key] = model = type(template)(**settings)
        model.__dict__.update(fixed and copy.deepcopy(fixed))
        try:
            start = model._start(model.init_params)
            data = model._data_to_fit(start, gather(*arguments_of(data_set), start.reader))
            stopping = model._stopping(data.weighted_rows)
            jobs.append((model._training(start, stopping), start.model, data))
            begun.append((key, start, stopping))
        except Exception as error:
            outcomes[key] = error
    fits = _core.fit_each(jobs, template._threads())
    for (key, start, stopping), fit in zip(begun, fits, strict=True):
        if isinstance(fit, Exception):
            outcomes[key] = fit
        else:
            outcomes[key]._keep_fit(start, fit, stopping)
    return outcomes


def score_table(
    models: Iterable[BaseHMM] | Mapping[Any, BaseHMM],
    sequences: Observations,
    lengths: ArrayLike | None = None,
    **evidence: Unpack[Evidence],
) -> Floats:
    """Return the log-likelihood of each sequence (row) under each model (column).

    Each column is what that model's ``score_sequences`` gives for the other arguments. The
    sequences are read once for all the models that have the same family, columns and symbols.

    Parameters
    ----------
    models : list or dict
        Fitted estimators, of any classes and numbers of states. The first of those that read
        alike sets the number of threads for them.
    """
    keyed = list(models.items() if isinstance(models, Mapping) else enumerate(models))
    if not keyed:
        raise ValueError("there are no models")
    columns: dict[int, Floats] = {}
    groups: dict[Any, tuple[_core.Data, dict[int, _core.Model]]] = {}
    for index, (key, model) in enumerate(keyed):
        with blamed_on("model", key):
            if not isinstance(model, BuiltIn) or _hooks.INFERENCE.replaced(model, BuiltIn):
                columns[index] = model.score_sequences(sequences, lengths, **evidence)
                continue
            reader = model._reader()
            compiled, reading = model._compiled(reader), reader.reading()
            if reading not in groups:
                groups[reading] = model._prepare(sequences, lengths, evidence.copy())[1], {}
            data, members = groups[reading]
            compiled.check(data)
            members[index] = compiled
    for data, members in groups.values():
        table = _core.score_table(list(members.values()), data)
        if len(members) == len(keyed):
            return table
        columns.update(zip(members, table.T, strict=True))
    return np.column_stack([columns[index] for index in range(len(keyed))])
