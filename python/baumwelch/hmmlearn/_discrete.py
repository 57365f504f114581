"""hmmlearn's estimators for symbols and for counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_random_state

from .. import _core
from .._types import Array, Fields, Floats
from ..emissions import Multinomial, Poisson
from ..utils import normalize
from ._em import BaseHMM, require_state_rows
from ._emissions import BaseCategoricalHMM, BuiltIn, chain_sizes
from ._estimator import Statistics, configure, log
from ._library import distributions, emitter, maximised, raw_moments

#: Where hmmlearn's rate falls to 0, the library's stops here.
_LEAST_RATE = 1e-200
#: A row of probabilities that lacks no more than this sums to 1.
_ROUNDING = 1e-12


class CategoricalHMM(BaseCategoricalHMM, BaseHMM):
    """`baumwelch.hmm.CategoricalHMM`, with hmmlearn's defaults and its random start."""

    emissionprob_prior: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        _start_probabilities(self)

    def _check(self) -> None:
        super()._check()
        require_state_rows(self, "emissionprob_")
        self._check_sum_1("emissionprob_")

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if "e" in self.params:
            prior = self.emissionprob_prior
            self.emissionprob_ = distributions(stats["obs"], prior, self.emissionprob_)


class MultinomialHMM(BuiltIn, BaseHMM):
    """`baumwelch.hmm.MultinomialHMM`, with hmmlearn's defaults and its random start."""

    n_trials: Any
    emissionprob_: Floats

    _reads_integers = True

    def __init__(
        self,
        n_components: int = 1,
        n_trials: ArrayLike | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return chain_sizes(self) | {"e": self.n_components * (self.n_features - 1)}

    def _check_and_set_n_features(self, X: Array) -> None:
        super()._check_and_set_n_features(X)
        if X.dtype.kind not in "iu" or X.min() < 0:
            raise ValueError("counts must be integers, 0 or more")
        if X.shape[1] == 1:
            log.warning("one column of counts says nothing; for symbols use CategoricalHMM")
        totals = X.sum(axis=1)
        if self.n_trials is None:
            self.n_trials = totals
        for row in np.flatnonzero(totals != self.n_trials):
            raise ValueError(f"row {row} sums to {totals[row]}, which is not n_trials")

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X)
        _start_probabilities(self)

    def _check(self) -> None:
        super()._check()
        require_state_rows(self, "emissionprob_")
        if self.n_trials is None:
            raise ValueError("the model has no n_trials: call fit, or set it")

    def _generate_sample_from_state(self, state: int, random_state: Any) -> Any:
        if len(trials := np.unique(self.n_trials)) != 1:
            raise ValueError("sampling needs a single n_trials")
        return random_state.multinomial(trials[0], self.emissionprob_[state])

    def _initialize_sufficient_statistics(self) -> Statistics:
        empty = np.zeros(np.shape(self.emissionprob_))
        return super()._initialize_sufficient_statistics() | {"obs": empty}

    def _library_emission(self) -> Fields:
        shares = np.array(self.emissionprob_, np.float64)
        # hmmlearn does not check these rows. SciPy gives the last outcome whatever a row lacks.
        lacking = 1 - shares.sum(axis=1)
        shares[:, -1] += np.where(abs(lacking) > _ROUNDING, lacking, 0)
        return Multinomial(emissionprob=shares)._fields(self.n_components)

    def _enter_sums(self, stats: Statistics, counts: _core.Statistics) -> None:
        if "e" in self.params:
            stats["obs"] += _two_tables(self, counts)[0]

    def _enter_rows(self, stats: Statistics, X: Array, posteriors: Floats) -> None:
        if "e" in self.params:
            stats["obs"] += raw_moments(X, posteriors).first

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if "e" in self.params:
            self.emissionprob_ = distributions(stats["obs"], 1, self.emissionprob_)


class PoissonHMM(BuiltIn, BaseHMM):
    """`baumwelch.hmm.PoissonHMM`, with hmmlearn's defaults and its random start.

    The prior is weighed against all the rows, not against those of each state.
    """

    lambdas_prior: Any
    lambdas_weight: Any
    lambdas_: Floats

    _reads_integers = True

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        lambdas_prior: ArrayLike = 0.0,
        lambdas_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return chain_sizes(self) | {"l": self.n_components * self.n_features}

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        source = self.random_state = check_random_state(self.random_state)
        if self._needs_init("l", "lambdas_"):
            # The rates come from the gamma distribution with the counts' mean and variance.
            mean, variance, shape = X.mean(), X.var(), (self.n_components, self.n_features)
            if variance > 0:
                self.lambdas_ = source.gamma(mean**2 / variance, variance / mean, shape)
            else:
                self.lambdas_ = np.full(shape, mean)

    def _check(self) -> None:
        super()._check()
        require_state_rows(self, "lambdas_")

    def _generate_sample_from_state(self, state: int, random_state: Any) -> Any:
        return random_state.poisson(self.lambdas_[state])

    def _initialize_sufficient_statistics(self) -> Statistics:
        empty = {"post": np.zeros(self.n_components), "obs": np.zeros(np.shape(self.lambdas_))}
        return super()._initialize_sufficient_statistics() | empty

    def _library_emission(self) -> Fields:
        return Poisson(lambdas=self.lambdas_)._fields(self.n_components)

    def _enter_sums(self, stats: Statistics, counts: _core.Statistics) -> None:
        if "l" in self.params:
            totals, rows = _two_tables(self, counts)
            stats["obs"] += totals
            stats["post"] += rows[:, 0]

    def _enter_rows(self, stats: Statistics, X: Array, posteriors: Floats) -> None:
        if "l" in self.params:
            rows, totals, _ = raw_moments(X, posteriors)
            stats["obs"] += totals
            stats["post"] += rows

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if "l" not in self.params:
            return
        rows = np.broadcast_to(stats["post"][:, None], stats["obs"].shape)
        # Each state gets the share of the prior that it has of the rows. The library keeps a rate
        # of 0 and hmmlearn does not, so the states that have rows are updated from 1.
        share = rows / stats["post"].sum()
        emission = Poisson(lambdas=np.where(rows > 0, 1, self.lambdas_))
        model = emitter(emission._fields(self.n_components), self.n_components)
        sums = [stats["obs"] + share * self.lambdas_prior, rows + share * self.lambdas_weight]
        counts = model.zero_statistics()._with_sums([np.array(sums)])
        rates = maximised(model, counts, "m")["rates"]
        self.lambdas_ = np.where(rates > _LEAST_RATE, rates, 0)


def _start_probabilities(model: CategoricalHMM | MultinomialHMM) -> None:
    # The generator replaces a number in ``random_state``, so that later fits and samples differ.
    source = model.random_state = check_random_state(model.random_state)
    if model._needs_init("e", "emissionprob_"):
        model.emissionprob_ = source.random_sample((model.n_components, model.n_features))
        normalize(model.emissionprob_, axis=1)


def _two_tables(model: BaseHMM, counts: _core.Statistics) -> Floats:
    """Return the library's sums for counts: their totals, then the rows or trials behind them."""
    return counts._sums()[0].reshape(2, model.n_components, -1)
