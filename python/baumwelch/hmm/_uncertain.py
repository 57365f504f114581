"""The part of an estimator that says how sure its fit is, and shows its parameters."""

import logging
from collections.abc import Mapping
from html import escape
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _hooks
from .._covariates import of_rows
from .._estimates import Estimates, Summary, parameters_as_html, rows_of
from .._parameters import count, seed
from .._tables import adopt, column_names, name_of
from .._types import Evidence, Floats, Observations, Seed
from ._builtin import BuiltIn

_log = logging.getLogger("baumwelch.hmm")


class Uncertain(BuiltIn):
    """A model with built-in emissions, and the standard errors of its fit."""

    def estimates(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        *,
        level: float = 0.95,
        at: Observations = None,
        bootstrap: int | None = None,
        random_state: Seed = None,
        **evidence: Unpack[Evidence],
    ) -> Estimates:
        """Return each parameter with its standard error and interval, given the data of the fit.

        Mean stays and long-run shares are there too. Other data raise ValueError.

        Parameters
        ----------
        level : float
            The probability with which an interval should cover the truth.
        at : dict or table, optional
            Values of the chain's covariates, at which to give its probabilities as well. One that
            is left out stays at its centre or its first level.
        bootstrap : int, optional
            Take the errors from fits to this many data sets that are drawn from the model. By
            default they come from the observed information.
        random_state : int, RandomState or Generator, optional
            The source of the bootstrap. The default is the estimator's.

        Returns
        -------
        Estimates
            A dictionary for each row. ``parameter``, ``column``, ``state``, ``to`` and ``term``
            say what it is, with any ``point`` and ``at_NAME``. The results are ``estimate``,
            ``standard_error``, ``lower``, ``upper`` and ``status``, which is "estimated", "fixed",
            "boundary" or "not identified". A row without an error has NaN.
        """
        table = self._estimates(X, lengths, evidence, level, at, bootstrap, random_state)
        for warning in table.warnings():
            _log.warning("%s", warning)
        return rows_of(table)

    def summary(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        *,
        level: float = 0.95,
        at: Observations = None,
        bootstrap: int | None = None,
        random_state: Seed = None,
        **evidence: Unpack[Evidence],
    ) -> Summary:
        """Return the readable version of `estimates`, with the log-likelihood, AIC and BIC."""
        table = self._estimates(X, lengths, evidence, level, at, bootstrap, random_state)
        return Summary(*table.summary())

    def _estimates(
        self,
        X: Observations,
        lengths: ArrayLike | None,
        evidence: Evidence,
        level: float,
        at: Observations,
        bootstrap: int | None,
        random_state: Seed,
    ) -> _core.Estimates:
        # An M-step of one's own may keep constraints of which the library knows nothing.
        self._require_builtin("estimates", _hooks.EM)
        data, draws = self._prepare(X, lengths, evidence)[1], None
        if bootstrap is not None:
            source = self.random_state if random_state is None else random_state
            draws = count("bootstrap", bootstrap), seed(source)
        update = self._kinds(self.params)
        return _core.Estimates(self._named(), data, update, level, self._points(at), draws)

    def _named(self) -> _core.Model:
        """Return the model with its constraints, and with a name or a number for each column."""
        reader = self._reader()
        names = reader.names
        # Among several emissions, a number in a selector is an emission's and no column's.
        if names is None and not (self._is_constrained() and len(reader.emissions) > 1):
            names = [str(it) for it in reader.columns() or range(self._compiled(reader).width)]
        return self._compiled(reader, self._labels(names))

    def _points(self, at: Observations) -> Floats | None:
        """Return a column for each of the model's covariates, which is NaN if ``at`` lacks it."""
        if at is None:
            return None
        covariates = self._covariates()
        names = [covariate.name for covariate in covariates]
        given = [name_of(it) for it in at] if isinstance(at, Mapping) else column_names(adopt(at))
        if not given or not set(given) <= set(names):
            raise ValueError(f"at needs values of the model's covariates {names}, not of {given}")
        places = [names.index(name) for name in given]
        cells = of_rows(at, [covariates[place] for place in places])
        points = np.full((len(cells), len(names)), np.nan)
        points[:, places] = cells
        return points

    def _repr_html_inner(self) -> str:
        """Return what a notebook shows: the parameters, or scikit-learn's diagram without any."""
        try:
            self._require_builtin("display", _hooks.LIKELIHOOD)
            tables = parameters_as_html(self._named(), getattr(self, "state_names_", []))
        except (AttributeError, TypeError, ValueError):
            return str(super()._repr_html_inner())
        name, arguments = escape(type(self).__name__), escape(repr(self))
        return f"<details><summary>{name}</summary><pre>{arguments}</pre></details>{tables}"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self)} | html
