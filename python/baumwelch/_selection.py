"""Choosing the number of states."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack

from numpy.typing import ArrayLike
from sklearn.base import clone

from . import _core
from ._shards import arguments_of
from ._types import Evidence, Observations
from .base import BaseHMM

Estimator = TypeVar("Estimator", bound=BaseHMM)


@dataclass(frozen=True)
class Selection(Generic[Estimator]):
    """The result of `select_states`.

    Attributes
    ----------
    best : estimator
        The chosen fit.
    models : list of estimators
        Every fit, in the order of the candidates.
    table : list of dict
        For each fit: ``n_components``, ``log_likelihood``, ``aic``, ``bic``, ``collapsed``, and
        any ``held_out`` and ``lower_bound``. ``pandas.DataFrame`` takes it as it is.
    """

    best: Estimator
    models: list[Estimator]
    table: list[dict[str, Any]]


def select_states(
    estimator: Estimator,
    X: Observations,
    lengths: ArrayLike | None = None,
    *,
    candidates: Iterable[int] = range(1, 7),
    criterion: str | None = None,
    held_out: Any = None,
    **evidence: Unpack[Evidence],
) -> Selection[Estimator]:
    """Fit a clone of ``estimator`` with each number of states, and choose one.

    Without smoothing a state may collapse onto tied values, and then its fit comes last.

    Parameters
    ----------
    criterion : {"bic", "aic", "held_out", "lower_bound"}, optional
        The default is "held_out" if there are such data, "lower_bound" for an estimator of
        `baumwelch.vhmm`, and otherwise "bic".
    held_out : X or (X, lengths), optional
        Other sequences, to compare the fits by their log-likelihood.
    """
    maximised = ["held_out"] * (held_out is not None)
    maximised += ["lower_bound"] * hasattr(estimator, "lower_bound")
    criterion = criterion or [*maximised, "bic"][0]
    if criterion not in ("bic", "aic", *maximised):
        raise ValueError(
            "criterion must be bic, aic or, given such data, held_out, or for a variational "
            f"estimator lower_bound: {criterion!r}"
        )
    models, table = [], []
    for states in candidates:
        model = clone(estimator).set_params(n_components=states).fit(X, lengths, **evidence)
        row: dict[str, Any] = {"n_components": states, **model._merit(X, lengths, evidence)}
        row["collapsed"] = bool(getattr(model, "collapsed_states_", None))
        if held_out is not None:
            other, other_lengths, other_evidence = arguments_of(held_out)
            row["held_out"] = model.score(other, other_lengths, **other_evidence)
        models.append(model)
        table.append(row)
    if not models:
        raise ValueError("there are no candidates")
    sign = -1 if criterion in maximised else 1
    losses = [(row["collapsed"], sign * row[criterion]) for row in table]
    if all(loss == math.inf for _, loss in losses):
        raise ValueError("the held-out data are impossible under every fit; give it a prior")
    return Selection(models[_core.best_fit(losses)], models, table)
