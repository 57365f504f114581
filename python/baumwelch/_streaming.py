"""Following a sequence as it arrives, and looking ahead."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._covariates import Covariate, of_future
from ._dates import spans
from ._observations import one_row
from ._parameters import count
from ._types import Array, Floats, Observations, Table

_NUMBERS = (float, int, np.floating, np.integer)


class Forecast(NamedTuple):
    """What to expect of the next steps. Row ``h`` of each array is ``h + 1`` steps ahead.

    Attributes
    ----------
    states : array, shape (steps, n_components)
        The probability of each state.
    means, variances : array, shape (steps, n_features)
        The mean and the variance of each column. For symbols, the mean is the probability of each.
        A `MixedHMM` has a list with an array for each emission.
    """

    states: Floats
    means: Any
    variances: Any


class LiveFilter:
    """The probability of each state given the observations so far. ``live_filter`` makes one.

    It keeps no history, so its time and memory for a step are constant. It can be pickled,
    and threads may share it.
    """

    def __init__(
        self,
        compiled: _core.Filter,
        encode: Callable[[Table], Array],
        *,
        reads_numbers: bool = False,
        lists_emissions: bool = False,
        covariates: Sequence[Covariate] = (),
    ) -> None:
        self._compiled = compiled
        self._encode = encode
        self._reads_numbers = reads_numbers
        self._lists_emissions = lists_emissions
        self._covariates = covariates

    def update(self, observation: Any) -> Floats:
        """Take in the next observation, and return the new `probabilities`.

        It is one value, one row, or cells by name; NaN or None is missing. A row that is invalid
        or impossible raises ValueError and changes nothing. Any covariates come with it, by name.
        """
        is_plain = isinstance(observation, _NUMBERS) or (
            type(observation) is np.ndarray and observation.dtype.kind in "fiu"
        )
        if not (is_plain and self._reads_numbers):
            observation = self._encode(one_row(observation))
        return self._compiled.update(observation)

    def forecast(
        self, steps: int | None = None, *, future: Observations = None, horizon: Any = None
    ) -> Forecast:
        """Return what to expect of the next ``steps`` steps, if the sequence lasts that long.

        A model with covariates needs them for each step, in the table ``future``. The default is
        a step for each of its rows, or else one. A model in continuous time also takes a
        ``horizon`` in their place: one or more spans of time after the latest row.
        """
        steps = None if steps is None else count("steps", steps)
        if horizon is None:
            found = self._compiled.forecast(*of_future(future, steps, self._covariates), None)
        elif steps is None and future is None:
            of_dates = any(it.dates for it in self._covariates)
            found = self._compiled.forecast(0, None, spans(horizon, of_dates))
        else:
            raise ValueError("horizon takes the place of steps and future")
        states, means, variances = found
        if self._lists_emissions:
            return Forecast(states, means, variances)
        return Forecast(states, means[0], variances[0])

    def reset(self) -> None:
        """Begin a new sequence."""
        self._compiled.reset()

    @property
    def probabilities(self) -> Floats:
        """The probability of each state at the latest step; before any, of starting in it."""
        return self._compiled.probabilities

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of what `update` has taken in, given anything before that."""
        return self._compiled.log_likelihood

    @property
    def row_log_likelihood(self) -> float:
        """The log-likelihood of the latest `update`, given the steps before it; until one, 0.

        A low one marks an anomaly.
        """
        return self._compiled.row_log_likelihood
