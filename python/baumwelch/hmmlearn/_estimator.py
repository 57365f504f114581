"""What all of hmmlearn's estimators share: the training loop and its hooks."""

import logging
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._lattices import Lattice
from .._logarithms import exponential
from .._types import Array, Floats
from . import _hmmc
from ._inference import (
    LIKELIHOOD_HOOKS,
    POSTERIOR_HOOKS,
    Inference,
    each_sequence,
    hook_pass,
    in_library,
    is_scaled,
    log_likelihoods,
    observations,
)
from ._monitor import ConvergenceMonitor
from ._passes import Chain

#: Programs silence hmmlearn by this name.
log = logging.getLogger("hmmlearn.base")

Statistics = dict[str, Any]
#: The hooks of a single sequence's E-step.
SEQUENCE_HOOKS = (
    *LIKELIHOOD_HOOKS,
    *POSTERIOR_HOOKS,
    "_fit_log",
    "_fit_scaling",
    "_accumulate_sufficient_statistics",
    "_accumulate_sufficient_statistics_log",
    "_accumulate_sufficient_statistics_scaling",
)
#: Every hook that an iteration calls.
EM_HOOKS = (
    *SEQUENCE_HOOKS,
    "_initialize_sufficient_statistics",
    "_estep_begin",
    "_do_estep",
    "_compute_lower_bound",
    "_do_mstep",
)


def configure(model: "_AbstractHMM", arguments: dict[str, Any]) -> None:
    """Store a constructor's arguments, given as its ``locals()``, and make the monitor."""
    for name, value in arguments.items():
        if name != "self":
            setattr(model, name, value)
    model.monitor_ = ConvergenceMonitor(model.tol, model.n_iter, model.verbose)


class _AbstractHMM(Inference):
    """The base of both kinds of training."""

    n_iter: int
    tol: float
    verbose: bool
    params: str
    init_params: str
    implementation: str
    monitor_: ConvergenceMonitor

    def __init__(
        self,
        n_components: int,
        algorithm: str,
        random_state: Any,
        n_iter: int,
        tol: float,
        verbose: bool,
        params: str,
        init_params: str,
        implementation: str,
    ) -> None:
        configure(self, locals())

    def fit(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Self:
        """Draw one start for what ``init_params`` names or is unset, and train ``params``."""
        rows = observations(X)
        lengths = np.array([len(rows)]) if lengths is None else lengths
        self._init(rows, lengths)
        self._check()
        self.monitor_._reset()
        iteration = self._iteration_on(rows, lengths)
        for _ in range(self.n_iter):
            self.monitor_.report(iteration())
            if self.monitor_.converged:
                break
        return self

    # The hooks, under hmmlearn's names.

    def _init(self, X: Array, lengths: Any = None) -> None:
        raise NotImplementedError("define _init")

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        raise NotImplementedError("define _get_n_fit_scalars_per_param")

    def _needs_init(self, code: str, name: str) -> bool:
        is_set, is_named = hasattr(self, name), code in self.init_params
        if is_set and is_named:
            log.warning("%r will be overwritten, since 'init_params' contains %r", name, code)
        return is_named or not is_set

    def _check_and_set_n_features(self, X: Array) -> None:
        if (expected := getattr(self, "n_features", X.shape[1])) != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns, but n_features is {expected}")
        self.n_features = expected

    def _fit_log(self, X: Array) -> tuple[Any, ...]:
        return hook_pass(self, Chain(*self._training_chain()), self._training_logs(X))

    _fit_scaling = _fit_log

    def _estep_begin(self) -> None:
        pass

    def _initialize_sufficient_statistics(self) -> Statistics:
        states = self.n_components
        return {"nobs": 0, "start": np.zeros(states), "trans": np.zeros((states, states))}

    def _do_estep(self, X: Array, lengths: ArrayLike | None) -> tuple[Statistics, float]:
        stats = self._initialize_sufficient_statistics()
        self._estep_begin()
        if (total := self._expect_in_library(stats, X, lengths)) is not None:
            return stats, total
        expect = self._fit_scaling if is_scaled(self) else self._fit_log

        def add(rows: Array) -> Any:
            lattice, log_likelihood, *rest = expect(rows)
            self._accumulate_sufficient_statistics(stats, rows, lattice, *rest)
            return log_likelihood

        return stats, sum(each_sequence(add, X, lengths))

    def _accumulate_sufficient_statistics(
        self,
        stats: Statistics,
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Any,
        bwdlattice: Any,
    ) -> None:
        add = getattr(self, f"_accumulate_sufficient_statistics_{self.implementation}")
        add(stats, X, lattice, posteriors, fwdlattice, bwdlattice)

    def _accumulate_sufficient_statistics_log(
        self,
        stats: Statistics,
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Any,
        bwdlattice: Any,
    ) -> None:
        if isinstance(fwdlattice, Lattice) and isinstance(bwdlattice, Lattice):
            moves = fwdlattice.source.transitions
        else:
            arguments = fwdlattice, self._training_chain()[1], bwdlattice, lattice
            if is_scaled(self):
                moves = _hmmc.compute_scaling_xi_sum(*arguments)
            else:
                moves = exponential(_hmmc.compute_log_xi_sum(*arguments))
        _enter_chain(self, stats, 1, posteriors[0], moves)

    _accumulate_sufficient_statistics_scaling = _accumulate_sufficient_statistics_log

    def _compute_lower_bound(self, curr_logprob: float) -> float:
        return curr_logprob

    def _do_mstep(self, stats: Statistics) -> None:
        pass

    # What the built-in classes define. hmmlearn has none of these names.

    def _enter_sums(self, stats: Statistics, counts: _core.Statistics) -> None:
        """Add the library's sums for the emission to ``stats``, under hmmlearn's keys."""
        raise NotImplementedError

    def _training_chain(self) -> tuple[Floats, Floats]:
        """Return the start and transition weights of an E-step."""
        return self.startprob_, self.transmat_

    def _training_logs(self, X: Array) -> Floats:
        """Return the log-likelihoods of an E-step."""
        return log_likelihoods(self, X)

    def _expect_in_library(self, stats: Statistics, X: Array, lengths: Any) -> float | None:
        """Add the E-step to ``stats`` and return its log-likelihood, if no hook is needed."""
        if (counts := in_library(self, SEQUENCE_HOOKS, _core.Model.e_step, X, lengths)) is None:
            return None
        enter_counts(self, stats, counts, lengths)
        return counts.log_likelihood

    def _iteration_on(self, X: Array, lengths: ArrayLike) -> Callable[[], float]:
        """Return a function that runs an iteration, and gives the objective before its update."""

        def iteration() -> float:
            stats, log_likelihood = self._do_estep(X, lengths)
            objective = self._compute_lower_bound(log_likelihood)
            self._do_mstep(stats)
            return objective

        return iteration


def enter_counts(
    model: _AbstractHMM, stats: Statistics, counts: _core.Statistics, lengths: Any
) -> None:
    """Add a whole E-step of the library's to ``stats``."""
    _enter_chain(
        model, stats, 1 if lengths is None else np.size(lengths), counts.start, counts.transitions
    )
    model._enter_sums(stats, counts)


def _enter_chain(
    model: _AbstractHMM, stats: Statistics, n_sequences: int, start: Floats, moves: Floats
) -> None:
    stats["nobs"] += n_sequences
    for letter, key, counts in (("s", "start", start), ("t", "trans", moves)):
        if letter in model.params:
            stats[key] += counts
