"""Following a sequence as it arrives, and looking ahead."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._observations import one_row
from ._parameters import count
from ._types import Array, Floats, Table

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
    ) -> None:
        self._compiled = compiled
        self._encode = encode
        self._reads_numbers = reads_numbers
        self._lists_emissions = lists_emissions

    def update(self, observation: Any) -> Floats:
        """Take in the next observation, and return the new `probabilities`.

        It is one value, one row, or cells by name; NaN or None is missing. A row that is invalid
        or impossible raises ValueError and changes nothing.
        """
        is_plain = isinstance(observation, _NUMBERS) or (
            type(observation) is np.ndarray and observation.dtype.kind in "fiu"
        )
        if not (is_plain and self._reads_numbers):
            observation = self._encode(one_row(observation))
        return self._compiled.update(observation)

    def forecast(self, steps: int = 1) -> Forecast:
        """Return what to expect of the next ``steps`` steps, if the sequence lasts that long."""
        states, means, variances = self._compiled.forecast(count("steps", steps))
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
