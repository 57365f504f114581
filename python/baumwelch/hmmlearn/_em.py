"""The base of hmmlearn's estimators that train by EM."""

import string
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, check_random_state

from .. import _core
from .._hooks import overrides
from .._types import Array, Floats
from ._estimator import EM_HOOKS, Statistics, _AbstractHMM, configure, enter_counts, log
from ._inference import is_scaled, library_data, library_model
from ._library import distributions
from ._passes import Chain


class BaseHMM(_AbstractHMM):
    """A model whose emissions a subclass supplies, through hmmlearn's hooks.

    `baumwelch.base.BaseHMM` describes the arguments. The priors may also be below 1.
    """

    startprob_prior: Any
    transmat_prior: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = string.ascii_letters,
        init_params: str = string.ascii_letters,
        implementation: str = "log",
    ) -> None:
        configure(self, locals())

    def get_stationary_distribution(self) -> Floats:
        """Return the share of time spent in each state in the long run."""
        check_is_fitted(self, "transmat_")
        states = len(self.transmat_)
        start = getattr(self, "startprob_", np.full(states, 1 / states))
        chain = Chain(start, self.transmat_).model
        if chain.width > states:
            raise ValueError("startprob_ and the rows of transmat_ must each sum to 1")
        return chain.stationary()

    def aic(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """Return Akaike's information criterion on these sequences. Lower is better."""
        return _criteria(self, X, lengths)[0]

    def bic(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """Return the Bayesian information criterion on these sequences. Lower is better."""
        return _criteria(self, X, lengths)[1]

    def _init(self, X: Array, lengths: Any = None) -> None:
        self._check_and_set_n_features(X)
        states, source = self.n_components, check_random_state(self.random_state)
        for letter, name, rows in (("s", "startprob_", None), ("t", "transmat_", states)):
            if self._needs_init(letter, name):
                setattr(self, name, source.dirichlet([1 / states] * states, rows))
        warn_if_underdetermined(self, X)

    def _check(self) -> None:
        states = self.n_components
        for name, shape in (("startprob_", (states,)), ("transmat_", (states, states))):
            require_shape(self, name, shape)
            self._check_sum_1(name)

    def _do_mstep(self, stats: Statistics) -> None:
        for letter, name, key in (("s", "startprob_", "start"), ("t", "transmat_", "trans")):
            if letter in self.params:
                prior, before = getattr(self, name + "prior"), getattr(self, name)
                setattr(self, name, distributions(stats[key], prior, before, keep_zeros=True))

    def _iteration_on(self, X: Array, lengths: ArrayLike) -> Callable[[], float]:
        through_hooks = super()._iteration_on(X, lengths)
        if not self._in_library or overrides(self, EM_HOOKS):
            return through_hooks
        is_scaled(self)
        data = library_data(self, X, lengths)

        def iteration() -> float:
            try:
                counts = library_model(self).e_step(data)
            except ValueError:
                return through_hooks()
            # No hook sees these statistics, so their moments can stay centred, and so exact.
            stats = self._initialize_sufficient_statistics() | {"centred": True}
            enter_counts(self, stats, counts, lengths)
            self._do_mstep(stats)
            return counts.log_likelihood

        return iteration


def require_shape(model: _AbstractHMM, name: str, shape: tuple[int, ...]) -> None:
    """Make an attribute an array, which must have this shape."""
    setattr(model, name, array := np.asarray(getattr(model, name)))
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, but has {array.shape}")


def require_state_rows(model: _AbstractHMM, name: str) -> None:
    """Make an attribute a table with a row for each state, and take ``n_features`` from it."""
    setattr(model, name, table := np.atleast_2d(getattr(model, name)))
    if getattr(model, "n_features", None) is None:
        model.n_features = table.shape[1]
    require_shape(model, name, (model.n_components, model.n_features))


def warn_if_underdetermined(model: _AbstractHMM, X: Array) -> None:
    """Say so if a fit has more parameters than values."""
    sizes: dict[str, int] | None = model._get_n_fit_scalars_per_param()
    if (free := sum((sizes or {}).get(letter, 0) for letter in model.params)) > X.size:
        log.warning("%d parameters fitted to %d values give a degenerate solution", free, X.size)


def _criteria(model: BaseHMM, X: Any, lengths: ArrayLike | None) -> tuple[float, float]:
    n_parameters = sum(model._get_n_fit_scalars_per_param().values())
    return _core.criteria(model.score(X, lengths=lengths), n_parameters, len(X))
