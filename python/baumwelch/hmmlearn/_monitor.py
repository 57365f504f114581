"""hmmlearn's convergence monitor."""

import logging
import math
import sys

from .. import _monitor

#: A fall in the objective that is more than rounding.
_REAL_FALL = math.sqrt(sys.float_info.epsilon)


class ConvergenceMonitor(_monitor.ConvergenceMonitor):
    """`baumwelch.base.ConvergenceMonitor`, for a history of log-likelihoods, which can fall."""

    def report(self, log_prob: float) -> None:
        """Record one iteration, and warn if it is worse than the last."""
        if self.history and (fall := self.history[-1] - log_prob) > _REAL_FALL:
            # Programs filter this warning by its first words.
            logging.getLogger("hmmlearn.base").warning(
                "Model is not converging: the objective fell by %g, to %s", fall, log_prob
            )
        super().report(log_prob)
