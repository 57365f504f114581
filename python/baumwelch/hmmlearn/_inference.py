"""What all of hmmlearn's estimators can do once they have parameters.

A call runs wholly in the library unless a subclass overrides a hook that it needs, or the
parameters are no valid model, as when a hook leaves a row unnormalised. It then goes through the
hooks, a sequence at a time, and only the recursions run in the library.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state

from .. import _core
from .._hooks import overrides
from .._inference import DECODER_ALGORITHMS
from .._lattices import Lattice
from .._logarithms import exponential, logarithm
from .._sequences import Sequences, read_lengths
from .._types import Array, Fields, Floats, States
from ..utils import log_normalize, normalize
from . import _hmmc
from ._library import data_of, emitter
from ._passes import Chain, ChainPass
from ._utils import split_X_lengths

Answer = TypeVar("Answer")

LIKELIHOOD_HOOKS = (
    "_compute_log_likelihood",
    "_compute_likelihood",
    "_compute_log_weighted_gaussian_densities",
    "_compute_subnorm_log_likelihood",
    "_compute_subnorm_likelihood",
)
POSTERIOR_HOOKS = ("_compute_posteriors_log", "_compute_posteriors_scaling")
#: How far from 1 hmmlearn lets a distribution sum.
_SUM_TOLERANCE = 1e-5 + 1e-8


class Inference(BaseEstimator):
    """The calls that use a model. `baumwelch.base.BaseHMM` describes them."""

    n_components: int
    n_features: Any
    algorithm: str
    random_state: Any
    implementation: str
    startprob_: Floats
    transmat_: Floats

    #: Whether the emission is one that the library has, and so `_library_emission` is defined.
    _in_library: ClassVar[bool] = False
    _reads_integers: ClassVar[bool] = False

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
            sizes = Sequences(rows, read_lengths(lengths)).sizes()
            logs = self._compute_log_likelihood(rows)
            # Symbols in several columns make several steps of each row.
            steps = (sizes * (len(logs) // len(rows))).tolist()
            return _core.sequential_viterbi(self.startprob_, self.transmat_, logs, steps)
        decoder = self._decode_map if algorithm == "map" else self._decode_viterbi
        return _joined(each_sequence(decoder, rows, lengths))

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

    def _check(self) -> None:
        raise NotImplementedError("define _check")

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
        found: Any = in_library(self, LIKELIHOOD_HOOKS + POSTERIOR_HOOKS, call, rows, lengths)
        if found is None:
            chain = Chain(self.startprob_, self.transmat_)

            def of_sequence(part: Array) -> Any:
                logs = log_likelihoods(self, part)
                if not compute_posteriors:
                    return chain.score(logs)
                if overrides(self, POSTERIOR_HOOKS):
                    return hook_pass(self, chain, logs)[1:3]
                return chain.posteriors(logs)

            results = each_sequence(of_sequence, rows, lengths)
            found = _joined(results) if compute_posteriors else sum(results)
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

    def _library_emission(self) -> Fields:
        """Return the emission in the library's terms, without its prior."""
        raise NotImplementedError


def observations(X: Any) -> Array:
    """Return ``X`` as scikit-learn's check does, which takes longer than a small call."""
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "iuf"
    checked: Array = X if is_plain and np.isfinite(X).all() else check_array(X)
    return checked


def is_scaled(model: Inference) -> bool:
    """Say whether hooks are given scaled lattices rather than logarithms."""
    if model.implementation not in ("log", "scaling"):
        raise ValueError(f"implementation must be log or scaling, not {model.implementation!r}")
    return model.implementation == "scaling"


def library_model(model: Inference) -> _core.Model:
    """Return an estimator's parameters as a model of the library."""
    chain = {"start": model.startprob_, "transitions": model.transmat_}
    return _core.Model(chain | {"emissions": [model._library_emission()]})


def library_data(model: Inference, X: Array, lengths: ArrayLike | None) -> _core.Data:
    """Return sequences as the library reads them."""
    return data_of(X, model._reads_integers, read_lengths(lengths))


def in_library(
    model: Inference,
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


def each_sequence(call: Callable[[Array], Answer], X: Array, lengths: Any) -> list[Answer]:
    """Return the answer for each sequence. The library sees each alone, as its number 0."""
    answers: list[Answer] = []
    for rows in split_X_lengths(X, lengths):
        try:
            answers.append(call(rows))
        except ValueError as error:
            if str(error).startswith("sequence 0"):
                error.args = (str(error).replace("0", str(len(answers)), 1),)
            raise
    return answers


def log_likelihoods(model: Inference, X: Array) -> Floats:
    """Return the log-likelihoods of one sequence, from the hook that hmmlearn would ask."""
    if is_scaled(model) and overrides(model, ("_compute_likelihood",)):
        return logarithm(model._compute_likelihood(X))
    return np.asarray(model._compute_log_likelihood(X))


def draw(thresholds: Floats, source: np.random.RandomState) -> int:
    """Draw an outcome, given the cumulative sums of the probabilities, from one random number."""
    return int(thresholds.searchsorted(source.random_sample(), "right")) % len(thresholds)


def hook_pass(model: Inference, chain: Chain, logs: Floats) -> tuple[Any, ...]:
    """Return a sequence's likelihoods, its log-likelihood, its posteriors and its two lattices."""
    step = ChainPass(chain, logs, scaled := is_scaled(model))
    lattices = Lattice(step, backward=False), Lattice(step, backward=True)
    posteriors = step.posteriors
    if overrides(model, POSTERIOR_HOOKS):
        posteriors = getattr(model, POSTERIOR_HOOKS[scaled])(*step.lattices)
    return exponential(logs) if scaled else logs, step.log_likelihood, posteriors, *lattices


def _ready(model: Inference, X: ArrayLike) -> Array:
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
