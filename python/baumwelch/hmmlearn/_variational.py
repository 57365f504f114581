"""The base of hmmlearn's estimators that train by variational Bayes."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_random_state

from .. import _core
from .._hooks import overrides
from .._logarithms import exponential, logarithm
from .._types import Array, Fields, Floats
from ..emissions._emission import FAMILIES
from ..vhmm._tables import ROLES, Table, tables
from ._em import require_shape, warn_if_underdetermined
from ._estimator import EM_HOOKS, SEQUENCE_HOOKS, Statistics, _AbstractHMM, configure, enter_counts
from ._inference import is_scaled, library_data
from ._library import emitter


class Posterior(NamedTuple):
    """An estimator's prior and posterior as a model of the library, and the tables of each."""

    model: _core.Model
    tables: list[Table]


class VariationalBaseHMM(_AbstractHMM):
    """A variational model whose emissions a subclass supplies, through hmmlearn's hooks.

    `baumwelch.vhmm` describes the arguments and the attributes.
    """

    startprob_prior: Any
    transmat_prior: Any
    startprob_subnorm_: Floats
    transmat_subnorm_: Floats

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike | None = None,
        transmat_prior: ArrayLike | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 100,
        tol: float = 1e-6,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    def _init(self, X: Array, lengths: Any = None) -> None:
        self._check_and_set_n_features(X)
        states, source = self.n_components, check_random_state(self.random_state)
        sizes = [len(X)] if lengths is None else lengths
        for letter, stem, rows, worth in (
            ("s", "startprob", None, len(sizes)),
            ("t", "transmat", states, sum(sizes) / states),
        ):
            if lacks(self, letter, stem):
                drawn = source.dirichlet([1 / states] * states, rows)
                begin(self, stem, default_prior=1 / states, posterior=drawn * worth)
        warn_if_underdetermined(self, X)

    def _check(self) -> None:
        for role in ROLES:
            require_shape(self, f"startprob_{role}_", (self.n_components,))
            require_shape(self, f"transmat_{role}_", (self.n_components,) * 2)

    def _compute_subnorm_log_likelihood(self, X: Array) -> Floats:
        if not overrides(self, ("_compute_subnorm_likelihood",)):
            raise NotImplementedError("define _compute_subnorm_log_likelihood")
        return logarithm(self._compute_subnorm_likelihood(X))

    def _compute_subnorm_likelihood(self, X: Array) -> Floats:
        return exponential(self._compute_subnorm_log_likelihood(X))

    def _estep_begin(self) -> None:
        self._keep_weights(posterior_of(self).model)

    def _compute_lower_bound(self, curr_logprob: float) -> float:
        model = posterior_of(self).model
        return curr_logprob + _step(model, model.zero_statistics(), "").history[0]

    def _do_mstep(self, stats: Statistics) -> None:
        posterior = posterior_of(self)
        counts = self._emission_counts(stats, posterior.model)
        _update(self, posterior, counts._with_chain(stats["start"], stats["trans"], counts.end))

    # What the built-in classes define. hmmlearn has none of these names.

    def _emission_shape(self) -> Fields:
        """Return a blank emission of the right size. This one stands in for a subclass's own."""
        return {"family": "categorical", "blank": (self.n_components, 1)}

    def _emission_counts(self, stats: Statistics, model: _core.Model) -> _core.Statistics:
        """Invert `_enter_sums`."""
        return model.zero_statistics()

    def _keep_weights(self, model: _core.Model) -> None:
        """Store the weights of an E-step, which sum to less than 1."""
        self.startprob_subnorm_, self.transmat_subnorm_ = model.expected_chain()

    def _keep_emission(self, emission: Fields) -> None:
        """Store the emission's parameters, which are the means of its posterior."""

    def _omitted_constant(self) -> float:
        """Return what hmmlearn's expected log-likelihood of a row has over the true one."""
        return 0.0

    def _training_chain(self) -> tuple[Floats, Floats]:
        return self.startprob_subnorm_, self.transmat_subnorm_

    def _training_logs(self, X: Array) -> Floats:
        if is_scaled(self) and overrides(self, ("_compute_subnorm_likelihood",)):
            return logarithm(self._compute_subnorm_likelihood(X))
        return np.asarray(self._compute_subnorm_log_likelihood(X))

    def _expect_in_library(self, stats: Statistics, X: Array, lengths: Any) -> float | None:
        if self._in_library and not overrides(self, (*SEQUENCE_HOOKS, "_estep_begin")):
            with suppress(ValueError):
                counts = posterior_of(self).model.e_step(library_data(self, X, lengths))
                enter_counts(self, stats, counts, lengths)
                return counts.log_likelihood + len(X) * self._omitted_constant()
        return None

    def _iteration_on(self, X: Array, lengths: ArrayLike) -> Callable[[], float]:
        if not self._in_library or overrides(self, EM_HOOKS):
            return super()._iteration_on(X, lengths)
        is_scaled(self)
        data, constant = library_data(self, X, lengths), len(X) * self._omitted_constant()

        def iteration() -> float:
            posterior = posterior_of(self)
            self._keep_weights(posterior.model)
            return _update(self, posterior, posterior.model.e_step(data)) + constant

        return iteration


def lacks(model: VariationalBaseHMM, letter: str, *stems: str) -> bool:
    """Say whether a fit initialises these tables of the prior and the posterior."""
    return any(model._needs_init(letter, f"{stem}_{role}_") for stem in stems for role in ROLES)


def begin(model: VariationalBaseHMM, stem: str, default_prior: Any, posterior: Any) -> None:
    """Set a table of the posterior, and the same one of the prior, from its argument if given."""
    given = getattr(model, f"{stem}_prior")
    prior = np.full(np.shape(posterior), default_prior if given is None else given, np.float64)
    setattr(model, f"{stem}_prior_", prior[()])
    setattr(model, f"{stem}_posterior_", posterior)


def posterior_of(model: VariationalBaseHMM) -> Posterior:
    """Return an estimator's prior and posterior in the library's terms. Their shapes must fit."""
    emission = model._emission_shape()
    fields, every = emitter(emission, model.n_components).fields(), _tables(emission["family"])
    # hmmlearn takes diagonal and spherical scales as those of a Wishart matrix.
    variational: Fields = {"wishart_variances": True}
    for role in ROLES:
        variational[role] = {"emissions": [{}]}
        for table in every:
            is_own = model._in_library or table.emission is None
            value = (
                getattr(model, f"{table.stem}_{role}_") if is_own else np.ones(table.shape(fields))
            )
            table.write(value, role, fields, variational[role])
    kept = [table for table in every if model._in_library or table.emission is None]
    return Posterior(_core.Model(fields | {"variational": variational}), kept)


@cache
def _tables(family: str) -> list[Table]:
    return tables([FAMILIES[family]()])


def _step(model: _core.Model, counts: _core.Statistics, letters: str) -> _core.Fit:
    """Run one of the library's iterations, on the statistics of an E-step that is already done."""
    training = _core.Training("", letters, 1, None, 0, smoothing=False)
    return training.fit_from(model, None, SimpleNamespace(e_step=lambda _: counts), None)


def _update(model: VariationalBaseHMM, before: Posterior, counts: _core.Statistics) -> float:
    """Update the tables that ``params`` names, and return the lower bound from before that."""
    letters = "".join({table.letter for table in before.tables}.intersection(model.params))
    fit = _step(before.model, counts, letters)
    fields = fit.model.fields()
    for table in before.tables:
        if table.letter in letters:
            updated = table.read(fields, fields["variational"]["posterior"])
            setattr(model, f"{table.stem}_posterior_", updated)
    for letter, name, key in (("s", "startprob_", "start"), ("t", "transmat_", "transitions")):
        if letter in letters or not hasattr(model, name):
            setattr(model, name, fields[key])
    model._keep_emission(fields["emissions"][0])
    return fit.history[0]
