"""What all of hmmlearn's estimators share: the calls, the training loop and its hooks.

A call runs wholly in the library unless a subclass overrides a hook that it needs, or the
parameters are no valid model, as when a hook leaves a row unnormalised. It then goes through the
hooks, a sequence at a time, and only the recursions run in the library.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state

from .. import _core
from .._hooks import overrides
from .._inference import DECODER_ALGORITHMS
from .._lattices import Lattice
from .._sequences import Sequences, _lengths
from .._types import Array, Fields, Floats, States
from ..utils import log_normalize, normalize
from . import _hmmc
from ._library import data_of, emitter
from ._monitor import ConvergenceMonitor
from ._passes import Chain, ChainPass, exponential, logarithm
from ._utils import split_X_lengths

#: Programs silence hmmlearn by this name.
log = logging.getLogger("hmmlearn.base")

Statistics = dict[str, Any]
Answer = TypeVar("Answer")

LIKELIHOOD_HOOKS = (
    "_compute_log_likelihood",
    "_compute_likelihood",
    "_compute_log_weighted_gaussian_densities",
    "_compute_subnorm_log_likelihood",
    "_compute_subnorm_likelihood",
)
_POSTERIOR_HOOKS = ("_compute_posteriors_log", "_compute_posteriors_scaling")
#: The hooks of a single sequence's E-step.
_SEQUENCE_HOOKS = (
    *LIKELIHOOD_HOOKS,
    *_POSTERIOR_HOOKS,
    "_fit_log",
    "_fit_scaling",
    "_accumulate_sufficient_statistics",
    "_accumulate_sufficient_statistics_log",
    "_accumulate_sufficient_statistics_scaling",
)
#: Every hook that an iteration calls.
EM_HOOKS = (
    *_SEQUENCE_HOOKS,
    "_initialize_sufficient_statistics",
    "_estep_begin",
    "_do_estep",
    "_compute_lower_bound",
    "_do_mstep",
)
#: How far from 1 hmmlearn lets a distribution sum.
_SUM_TOLERANCE = 1e-5 + 1e-8


def configure(model: "_AbstractHMM", arguments: dict[str, Any]) -> None:
    """Store a constructor's arguments, given as its ``locals()``, and make the monitor."""
    for name, value in arguments.items():
        if name != "self":
            setattr(model, name, value)
    model.monitor_ = ConvergenceMonitor(model.tol, model.n_iter, model.verbose)


def observations(X: Any) -> Array:
    """Return ``X`` as scikit-learn's check does, which takes longer than a small call."""
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "iuf"
    checked: Array = X if is_plain and np.isfinite(X).all() else check_array(X)
    return checked


class _AbstractHMM(BaseEstimator):
    """The base of both kinds of training. `baumwelch.base.BaseHMM` describes the calls."""

    n_components: int
    n_features: Any
    algorithm: str
    random_state: Any
    n_iter: int
    tol: float
    verbose: bool
    params: str
    init_params: str
    implementation: str
    monitor_: ConvergenceMonitor
    startprob_: Floats
    transmat_: Floats

    #: Whether the emission is one that the library has, and so `_library_emission` is defined.
    _in_library: ClassVar[bool] = False
    _reads_integers: ClassVar[bool] = False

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

    def score(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """Return the log-likelihood of all the sequences together."""
        return self._score(X, lengths, compute_posteriors=False)[0]

    def score_samples(self, X: ArrayLike, lengths: ArrayLike | None = None) -> tuple[float, Floats]:
        """Return what `score` and `predict_proba` do."""
        return self._score(X, lengths, compute_posteriors=True)

    def predict_proba(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Floats:
        """Return the probability of each state (column) at each step, given its whole sequence."""
        return self.score_samples(X, lengths)[1]

    def decode(
        self, X: ArrayLike, lengths: ArrayLike | None = None, algorithm: str | None = None
    ) -> tuple[float, States]:
        """Return a path's log-probability (with "map", its posteriors' sum) and the path."""
        rows, algorithm = _ready(self, X), algorithm or self.algorithm
        if algorithm not in DECODER_ALGORITHMS:
            raise ValueError(f"algorithm must be 'viterbi' or 'map', not {algorithm!r}")
        if algorithm == "map" and not overrides(self, ("_decode_map",)):
            return _likeliest(self.score_samples(rows, lengths)[1])
        if algorithm == "viterbi" and not overrides(self, (*LIKELIHOOD_HOOKS, "_decode_viterbi")):
            sizes = Sequences(rows, None if lengths is None else _lengths(lengths)).sizes()
            logs = self._compute_log_likelihood(rows)
            # Symbols in several columns make several steps of each row.
            steps = (sizes * (len(logs) // len(rows))).tolist()
            return _core.sequential_viterbi(self.startprob_, self.transmat_, logs, steps)
        decoder = self._decode_map if algorithm == "map" else self._decode_viterbi
        return _joined([decoder(part) for part in split_X_lengths(rows, lengths)])

    def predict(self, X: ArrayLike, lengths: ArrayLike | None = None) -> States:
        """Return the state at each step, as `decode` finds it."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, States]:
        """Draw one sequence, as hmmlearn does from the same seed: its observations and states."""
        check_is_fitted(self, "startprob_")
        self._check()
        source = check_random_state(self.random_state if random_state is None else random_state)
        # The last row is the start's, so that state -1 comes before the first.
        thresholds = np.vstack([self.transmat_, self.startprob_]).cumsum(axis=1)
        states, rows = [-1], list[Any]()
        while len(rows) < max(n_samples, 1):
            is_given = currstate is not None and not rows
            states.append(currstate if is_given else draw(thresholds[states[-1]], source))  # type: ignore[arg-type]
            rows.append(self._generate_sample_from_state(states[-1], random_state=source))
        return np.atleast_2d(rows), np.array(states[1:], np.int64)

    # The hooks, under hmmlearn's names.

    def _init(self, X: Array, lengths: Any = None) -> None:
        raise NotImplementedError("define _init")

    def _check(self) -> None:
        raise NotImplementedError("define _check")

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

    def _check_sum_1(self, name: str) -> None:
        totals = getattr(self, name).sum(axis=-1)
        if not (abs(totals - 1) <= _SUM_TOLERANCE).all():
            raise ValueError(f"{name}{' rows' * totals.ndim} must sum to 1, not {totals}")

    def _compute_log_likelihood(self, X: Array) -> Floats:
        if self._in_library:
            model = emitter(self._library_emission(), self.n_components)
            return model.log_likelihoods(data_of(X, self._reads_integers))
        if not overrides(self, ("_compute_likelihood",)):
            raise NotImplementedError("define _compute_log_likelihood or _compute_likelihood")
        return logarithm(self._compute_likelihood(X))

    def _compute_likelihood(self, X: Array) -> Floats:
        return exponential(self._compute_log_likelihood(X))

    def _generate_sample_from_state(self, state: int, random_state: Any) -> Any:
        return ()

    def _score(
        self, X: ArrayLike, lengths: ArrayLike | None = None, *, compute_posteriors: bool
    ) -> tuple[float, Floats]:
        rows = _ready(self, X)
        call: Any = _core.Model.posteriors if compute_posteriors else _core.Model.score
        found: Any = in_library(self, LIKELIHOOD_HOOKS + _POSTERIOR_HOOKS, call, rows, lengths)
        if found is None:
            chain, parts = Chain(self.startprob_, self.transmat_), split_X_lengths(rows, lengths)
            if not compute_posteriors:
                found = sum(chain.score(log_likelihoods(self, part)) for part in parts)
            elif overrides(self, _POSTERIOR_HOOKS):
                found = _joined([_pass(self, chain, log_likelihoods(self, x))[1:3] for x in parts])
            else:
                found = _joined([chain.posteriors(log_likelihoods(self, part)) for part in parts])
        return found if compute_posteriors else (found, np.empty((0, self.n_components)))

    def _decode_viterbi(self, X: Array) -> tuple[float, States]:
        return _hmmc.viterbi(self.startprob_, self.transmat_, self._compute_log_likelihood(X))

    def _decode_map(self, X: Array) -> tuple[float, States]:
        return _likeliest(self.score_samples(X)[1])

    def _compute_posteriors_log(self, fwdlattice: Any, bwdlattice: Any) -> Floats:
        log_normalize(logs := fwdlattice + bwdlattice, axis=1)
        return exponential(logs)

    def _compute_posteriors_scaling(self, fwdlattice: Any, bwdlattice: Any) -> Floats:
        normalize(products := np.multiply(fwdlattice, bwdlattice), axis=1)
        return np.asarray(products)

    def _fit_log(self, X: Array) -> tuple[Any, ...]:
        return _pass(self, Chain(*self._training_chain()), self._training_logs(X))

    _fit_scaling = _fit_log

    def _estep_begin(self) -> None:
        pass

    def _initialize_sufficient_statistics(self) -> Statistics:
        states = self.n_components
        return {"nobs": 0, "start": np.zeros(states), "trans": np.zeros((states, states))}

    def _do_estep(self, X: Array, lengths: ArrayLike | None) -> tuple[Statistics, float]:
        stats = self._initialize_sufficient_statistics()
        self._estep_begin()
        if counts := self._expected_counts(X, lengths):
            enter_counts(self, stats, counts, 1 if lengths is None else np.size(lengths))
            return stats, counts.log_likelihood
        total, expect = 0.0, self._fit_scaling if is_scaled(self) else self._fit_log
        for index, rows in enumerate(split_X_lengths(X, lengths)):
            try:
                lattice, log_likelihood, *rest = expect(rows)
            except ValueError as error:
                error.add_note(f"The fit had come to sequence {index}.")
                raise
            self._accumulate_sufficient_statistics(stats, rows, lattice, *rest)
            total += log_likelihood
        return stats, total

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
        if self._in_library:
            self._enter_rows(stats, X, posteriors)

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

    def _library_emission(self) -> Fields:
        """Return the emission in the library's terms, without its prior."""
        raise NotImplementedError

    def _enter_sums(self, stats: Statistics, counts: _core.Statistics) -> None:
        """Add the library's sums for the emission to ``stats``, under hmmlearn's keys."""
        raise NotImplementedError

    def _enter_rows(self, stats: Statistics, X: Array, posteriors: Floats) -> None:
        """Add the emission's sums over some rows to ``stats``."""
        model = emitter(self._library_emission(), self.n_components)
        data = data_of(X, self._reads_integers)
        self._enter_sums(stats, model.emission_statistics(data, posteriors))

    def _training_chain(self) -> tuple[Floats, Floats]:
        """Return the start and transition weights of an E-step."""
        return self.startprob_, self.transmat_

    def _training_logs(self, X: Array) -> Floats:
        """Return the log-likelihoods of an E-step."""
        return log_likelihoods(self, X)

    def _expected_counts(self, X: Array, lengths: ArrayLike | None) -> _core.Statistics | None:
        """Return the E-step of all the sequences, if the library can do it alone."""
        return in_library(self, _SEQUENCE_HOOKS, _core.Model.e_step, X, lengths)

    def _iteration_on(self, X: Array, lengths: ArrayLike) -> Callable[[], float]:
        """Return a function that runs an iteration, and gives the objective before its update."""

        def iteration() -> float:
            stats, log_likelihood = self._do_estep(X, lengths)
            objective = self._compute_lower_bound(log_likelihood)
            self._do_mstep(stats)
            return objective

        return iteration


def is_scaled(model: _AbstractHMM) -> bool:
    """Say whether hooks are given scaled lattices rather than logarithms."""
    if model.implementation not in ("log", "scaling"):
        raise ValueError(f"implementation must be log or scaling, not {model.implementation!r}")
    return model.implementation == "scaling"


def library_model(model: _AbstractHMM) -> _core.Model:
    """Return an estimator's parameters as a model of the library."""
    chain = {"start": model.startprob_, "transitions": model.transmat_}
    return _core.Model(chain | {"emissions": [model._library_emission()]})


def library_data(model: _AbstractHMM, X: Array, lengths: ArrayLike | None) -> _core.Data:
    """Return sequences as the library reads them."""
    return data_of(X, model._reads_integers, None if lengths is None else _lengths(lengths))


def in_library(
    model: _AbstractHMM,
    hooks: tuple[str, ...],
    call: Callable[[_core.Model, _core.Data], Answer],
    X: Array,
    lengths: ArrayLike | None,
) -> Answer | None:
    """Return the library's answer, or None if the call has to go through ``hooks``.

    hmmlearn accepts more than the library does. What both refuse raises again in the hooks.
    """
    is_scaled(model)
    if model._in_library and not overrides(model, hooks):
        with suppress(ValueError):
            return call(library_model(model), library_data(model, X, lengths))
    return None


def log_likelihoods(model: _AbstractHMM, X: Array) -> Floats:
    """Return the log-likelihoods of one sequence, from the hook that hmmlearn would ask."""
    if is_scaled(model) and overrides(model, ("_compute_likelihood",)):
        return logarithm(model._compute_likelihood(X))
    return np.asarray(model._compute_log_likelihood(X))


def enter_counts(
    model: _AbstractHMM, stats: Statistics, counts: _core.Statistics, n_sequences: int
) -> None:
    """Add a whole E-step of the library's to ``stats``."""
    _enter_chain(model, stats, n_sequences, counts.start, counts.transitions)
    model._enter_sums(stats, counts)


def draw(thresholds: Floats, source: np.random.RandomState) -> int:
    """Draw an outcome, given the cumulative sums of the probabilities, from one random number."""
    return int(thresholds.searchsorted(source.random_sample(), "right")) % len(thresholds)


def _enter_chain(
    model: _AbstractHMM, stats: Statistics, n_sequences: int, start: Floats, moves: Floats
) -> None:
    stats["nobs"] += n_sequences
    for letter, key, counts in (("s", "start", start), ("t", "trans", moves)):
        if letter in model.params:
            stats[key] += counts


def _pass(model: _AbstractHMM, chain: Chain, logs: Floats) -> tuple[Any, ...]:
    """Return a sequence's likelihoods, its log-likelihood, its posteriors and its two lattices."""
    step = ChainPass(chain, logs, scaled := is_scaled(model))
    lattices = Lattice(step, backward=False), Lattice(step, backward=True)
    posteriors = step.posteriors
    if overrides(model, _POSTERIOR_HOOKS):
        posteriors = getattr(model, _POSTERIOR_HOOKS[scaled])(*step.lattices)
    return exponential(logs) if scaled else logs, step.log_likelihood, posteriors, *lattices


def _ready(model: _AbstractHMM, X: ArrayLike) -> Array:
    if not hasattr(model, "startprob_"):
        check_is_fitted(model, "startprob_")
    model._check()
    return observations(X)


def _likeliest(posteriors: Floats) -> tuple[float, States]:
    return posteriors.max(axis=1).sum(), posteriors.argmax(axis=1)


def _joined(results: list[Any]) -> tuple[float, Array]:
    """Add up the first result of each sequence, and lay the second ones end to end."""
    totals, arrays = zip(*results, strict=True)
    return sum(totals), np.concatenate(arrays)
