"""The record of a fit's progress."""

import logging
import sys
from collections import deque
from collections.abc import Callable

from . import _core
from ._parameters import count, tolerance

_log = logging.getLogger("baumwelch.base")

#: What a monitor shows as ``tol`` until a fit has derived the default from its data.
_NOMINAL_TOLERANCE = 0.01


class ConvergenceMonitor:
    """Records the objective at each iteration of a fit, and says when to stop.

    For a rule of your own, override `converged` and assign an instance to an estimator's
    ``monitor_`` before calling ``fit``.

    Parameters
    ----------
    tol : float
        Stop once an iteration gains less than this.
    n_iter : int
        Stop after this many iterations.
    verbose : bool
        Print a line for each iteration to standard error.

    Attributes
    ----------
    history : deque of float
        The log-likelihood plus the log prior before each update.
    iter : int
        The number of iterations so far.
    """

    _template = "{iter:10d} {log_prob:16.8f} {delta:+16.8f}"
    #: The settings that an estimator last gave it. While they hold, it follows that estimator.
    _followed: tuple[float, int, bool] | None = None

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol = tol
        self.n_iter = n_iter
        self.verbose = verbose
        self.history: deque[float] = deque()
        self.iter = 0

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(fields)})"

    def report(self, log_prob: float) -> None:
        """Record one iteration. If verbose, print its number, its objective and its gain."""
        gain = log_prob - self.history[-1] if self.history else float("nan")
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            line = self._template.format(iter=self.iter, log_prob=log_prob, delta=gain)
            print(line, file=sys.stderr)

    def _reset(self) -> None:
        self.history.clear()
        self.iter = 0

    @property
    def converged(self) -> bool:
        """Whether to stop: the last gain was under ``tol``, or ``n_iter`` iterations have run."""
        settled = len(self.history) > 1 and self.history[-1] - self.history[-2] < self.tol
        return settled or self.iter == self.n_iter


def default_monitor(tol: float | None, n_iter: int | None, verbose: bool) -> ConvergenceMonitor:
    """Return a monitor that follows its estimator's settings until the user changes it."""
    tol = _NOMINAL_TOLERANCE if tol is None else tol
    n_iter = _core.DEFAULT_ITERATIONS if n_iter is None else n_iter
    monitor = ConvergenceMonitor(tol, n_iter, verbose)
    monitor._followed = (tol, n_iter, verbose)
    return monitor


class Stopping:
    """When one fit stops. Making it clears the monitor.

    Attributes
    ----------
    tolerance, iterations
        The rule for the library to apply.
    callback
        If not None, it must be given each objective, and answers whether to stop.
    """

    def __init__(
        self,
        monitor: ConvergenceMonitor,
        tol: float | None,
        n_iter: int | None,
        verbose: bool,
        n_rows: float,
    ) -> None:
        monitor._reset()
        follows = (monitor.tol, monitor.n_iter, monitor.verbose) == monitor._followed
        limit = None if n_iter is None else count("n_iter", n_iter, least=0)
        if follows:
            monitor.tol = _core.default_tolerance(n_rows) if tol is None else tolerance(tol)
            monitor.n_iter = _core.DEFAULT_ITERATIONS if limit is None else limit
            monitor.verbose = verbose
            monitor._followed = (monitor.tol, monitor.n_iter, verbose)
        self._monitor = monitor
        self._by_default = follows and limit is None
        self.tolerance = monitor.tol if follows else float("-inf")
        self.iterations = count("n_iter", monitor.n_iter, least=0) if limit is None else limit
        self.callback: Callable[[float], bool | None] | None = None
        if not follows:
            self.callback = self.report
        elif verbose:
            self.callback = monitor.report

    def report(self, objective: float) -> bool:
        """Record an iteration, and say whether the monitor wants to stop."""
        self._monitor.report(objective)
        return self._monitor.converged

    def record(self, history: list[float]) -> None:
        """Enter a finished fit, unless the callback already has."""
        if self.callback is None:
            self._monitor.history.extend(history)
            self._monitor.iter = len(history)

    def warn_at_cap(self, reached: bool) -> None:
        """Say so if a fit that was meant to converge has run out of iterations."""
        if reached and self._by_default:
            _log.warning(
                "stopped before converging, at %d iterations; raise n_iter", self.iterations
            )
