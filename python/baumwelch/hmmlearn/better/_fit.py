"""A ``fit`` that leaves the work to the library's own estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..._hooks import overrides
from .._conversion import counterpart, take_parameters
from .._emissions import BaseCategoricalHMM
from .._estimator import EM_HOOKS, _AbstractHMM
from .._inference import observations
from .._monitor import ConvergenceMonitor


class BetterFit(_AbstractHMM):
    """Settings at hmmlearn's defaults give way to the library's, and the others are kept."""

    def fit(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Self:
        """Search for a start, and train. A subclass with hooks of its own trains as in hmmlearn."""
        if overrides(self, ("_init", "_check", *EM_HOOKS)):
            return super().fit(X, lengths)
        self._check_and_set_n_features(rows := observations(X))
        if isinstance(self, BaseCategoricalHMM):
            lengths = None if lengths is None else np.multiply(lengths, rows.shape[1])
            rows = rows.reshape(-1, 1)
        fitted = counterpart(self)
        if is_custom := type(self.monitor_) is not ConvergenceMonitor:
            fitted.monitor_ = self.monitor_
        take_parameters(self, fitted.fit(rows, lengths))
        if not is_custom:
            for name in ("history", "iter", "tol", "n_iter"):
                setattr(self.monitor_, name, getattr(fitted.monitor_, name))
        self._check()
        return self
