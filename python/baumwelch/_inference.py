"""What every estimator can do once it has parameters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from . import _core
from ._covariates import Covariate, of_future
from ._grouping import by_row
from ._parameters import Inferred, count, seed
from ._streaming import Forecast, LiveFilter
from ._types import Array, Evidence, Floats, Observations, Seed, States

DECODER_ALGORITHMS = frozenset(("viterbi", "map"))


class Inference(BaseEstimator):
    """The calls that use a model. They all take observations in the same way.

    ``X`` is an array or a table of shape (n_samples, n_features), with ``lengths`` to divide
    its rows into sequences, or else a list of sequences. In a table, the column that ``sequence``
    names can divide them instead. NaN, None and masked cells are missing. The keywords
    ``known_states``, ``state_priors`` and ``sequence_weights`` add what else is known.
    """

    algorithm: str
    random_state: Inferred[Seed]
    _learned: dict[str, Any]

    if TYPE_CHECKING:

        def _prepare(
            self, X: Observations, lengths: ArrayLike | None, evidence: Evidence
        ) -> tuple[_core.Model, _core.Data]: ...
        def _chain(self) -> _core.Model: ...
        def _count_parameters(self) -> int: ...
        def _simulate(
            self, length: int, random_state: Seed, first: int | None, covariates: Floats | None
        ) -> Any: ...
        def _live_filter(self, X: Observations, lengths: Any, evidence: Evidence) -> LiveFilter: ...

    def _covariates(self) -> Sequence[Covariate]:
        return ()

    def _source_of_draw(self, random_state: Seed) -> Seed:
        """Return the source for one sample. The estimator's number seeds a series of them."""
        if random_state is not None:
            return random_state
        if not isinstance(own := self.random_state, int | np.integer):
            return own
        if (later_draws := self._learned.get("random_state")) is None:
            self._learned["random_state"] = np.random.default_rng(seed(own))
        return later_draws or own

    def score(
        self,
        X: Observations,
        y: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
        **evidence: Unpack[Evidence],
    ) -> float:
        """Return the log-likelihood of all the sequences together; -inf if one is impossible.

        The lengths may come second or by name, as in ``fit``.
        """
        model, data = self._prepare(X, y if lengths is None else lengths, evidence)
        return model.score(data)

    def score_sequences(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> Floats:
        """Return the log-likelihood of each sequence, without its weight."""
        model, data = self._prepare(X, lengths, evidence)
        return model.scores(data)

    def score_samples(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> tuple[float, Floats]:
        """Return what `score` and `predict_proba` do, in one pass."""
        model, data = self._prepare(X, lengths, evidence)
        log_likelihood, posteriors = model.posteriors(data)
        return log_likelihood, by_row(posteriors, X, evidence)

    def predict_proba(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> Floats:
        """Return the probability of each state (column) at each step, given its whole sequence."""
        return self.score_samples(X, lengths, **evidence)[1]

    def decode(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        algorithm: str | None = None,
        **evidence: Unpack[Evidence],
    ) -> tuple[float, States]:
        """Return a log-probability and a state for each step.

        Parameters
        ----------
        algorithm : {"viterbi", "map"}, optional
            "viterbi" finds the likeliest path, and gives the log-probability of that path with
            the observations. "map" takes the likeliest state at each step, and gives the sum of
            the logarithms of their posteriors. The default is the estimator's ``algorithm``.
        """
        algorithm = algorithm or self.algorithm
        if algorithm not in DECODER_ALGORITHMS:
            raise ValueError(f"algorithm must be 'viterbi' or 'map', not {algorithm!r}")
        model, data = self._prepare(X, lengths, evidence)
        log, path = model.viterbi(data) if algorithm == "viterbi" else model.likeliest_states(data)
        return log, by_row(path, X, evidence)

    def predict(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> States:
        """Return the state at each step, as `decode` finds it."""
        return self.decode(X, lengths, **evidence)[1]

    def filter(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> Floats:
        """Return the probability of each state (column) at each step, with no look-ahead."""
        model, data = self._prepare(X, lengths, evidence)
        return by_row(model.filter(data)[1], X, evidence)

    def log_lattices(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> tuple[Floats, Floats]:
        """Return log alpha and log beta for each step (row) and state, by the plain recursions."""
        model, data = self._prepare(X, lengths, evidence)
        alpha, beta = (model.log_lattice(data, backward) for backward in (False, True))
        return by_row(alpha, X, evidence), by_row(beta, X, evidence)

    def live_filter(
        self, X: Observations = None, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> LiveFilter:
        """Return a filter to feed one observation at a time, with the model as it is now.

        It continues the last sequence of ``X``, or begins a new one.
        """
        return self._live_filter(X, lengths, evidence)

    def forecast(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        *,
        steps: int | None = None,
        future: Observations = None,
        **evidence: Unpack[Evidence],
    ) -> Forecast:
        """Return what to expect of the ``steps`` steps after the last sequence of ``X``.

        A model with covariates needs them for each step, in the table ``future``. The default is
        a step for each of its rows, or else one.
        """
        return self._live_filter(X, lengths, evidence).forecast(steps, future=future)

    def sample(
        self,
        n_samples: int | None = None,
        random_state: Seed = None,
        currstate: int | None = None,
        *,
        future: Observations = None,
    ) -> tuple[Array, States]:
        """Draw one sequence, and return its observations and its states.

        Parameters
        ----------
        n_samples : int, optional
            The number of steps: by default 1, or one for each row of ``future``. End
            probabilities may stop the sequence sooner.
        random_state : int, RandomState or Generator, optional
            A number always gives the same sample. By default successive calls differ, and the
            estimator's ``random_state`` repeats the whole series after each fit.
        currstate : int, optional
            The first state. By default it is drawn from ``startprob_``.
        future : table, optional
            For a model with covariates, their values at each step.
        """
        steps = None if n_samples is None else count("n_samples", n_samples)
        steps, covariates = of_future(future, steps, self._covariates())
        first = None if currstate is None else count("currstate", currstate, least=0)
        source = self._source_of_draw(random_state)
        observations, states = self._simulate(steps, source, first, covariates)
        return observations, states

    def sample_paths(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        *,
        n_paths: int = 1,
        random_state: Seed = None,
        **evidence: Unpack[Evidence],
    ) -> States:
        """Draw paths in proportion to their posterior probability: shape (n_paths, n_samples)."""
        model, data = self._prepare(X, lengths, evidence)
        source = self._source_of_draw(random_state)
        paths = model.sample_paths(data, count("n_paths", n_paths), seed(source))
        return by_row(paths.T, X, evidence).T

    def aic(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> float:
        """Return Akaike's information criterion on these sequences. Lower is better."""
        return self._merit(X, lengths, evidence)["aic"]

    def bic(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> float:
        """Return the Bayesian information criterion on these sequences. Lower is better."""
        return self._merit(X, lengths, evidence)["bic"]

    def _merit(self, X: Observations, lengths: Any, evidence: Evidence) -> dict[str, float]:
        model, data = self._prepare(X, lengths, evidence)
        log_likelihood = model.score(data)
        rows = model.explained_rows(data)
        aic, bic = _core.criteria(log_likelihood, self._count_parameters(), rows)
        return {"log_likelihood": log_likelihood, "aic": aic, "bic": bic}

    def get_stationary_distribution(self) -> Floats:
        """Return the share of time spent in each state in the long run.

        Where that depends on the first state, it is drawn from ``startprob_``, or evenly.
        """
        return self._chain().stationary()
