"""Choosing the number of states."""

import logging
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack

from numpy.typing import ArrayLike
from sklearn.base import clone

from . import _core
from ._checking import Finding
from ._shards import arguments_of
from ._types import Evidence, Observations
from .base import BaseHMM

Estimator = TypeVar("Estimator", bound=BaseHMM)

_log = logging.getLogger("baumwelch")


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

    Without smoothing a state may collapse onto tied values, and then its fit comes last. A warning
    is logged if a Gaussian column has many zeros, if a column drifts, or else if the largest number
    of states wins.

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
    models, table, candidates = [], [], list(candidates)
    for states in candidates:
        model = clone(estimator).set_params(n_components=states)
        # A lone state is never left, so among other candidates it stays plain.
        if states == 1 < max(candidates) and "durations" in model.get_params():
            model.set_params(durations=None)
        model = model.fit(X, lengths, **evidence)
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
    best = models[_core.best_fit(losses)]
    findings = _findings(best, X, lengths, evidence)
    if rainy := [it.column for it in findings if it.fault == "zeros"]:
        _log.warning(
            "columns %s are often exactly 0 and otherwise positive, which suits no Gaussian; "
            "try the Gamma family",
            rainy,
        )
    elif drifting := [it.column for it in findings if it.fault == "drift"]:
        _log.warning(
            "the states only cut columns %s into levels, since the values drift; model their "
            "changes, such as returns in place of prices, or add a lag",
            drifting,
        )
    elif len(models) > 1 and best.n_components == max(it.n_components for it in models):
        _log.warning("the largest number of states scored best, so a wider range may do better")
    return Selection(best, models, table)


def _findings(model: BaseHMM, X: Observations, lengths: Any, evidence: Evidence) -> list[Finding]:
    """Return what `diagnose` finds. Emissions of one's own have no residuals, and so nothing."""
    with suppress(ValueError):
        return model.diagnose(X, lengths, **evidence)
    return []
