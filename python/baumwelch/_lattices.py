"""The forward and backward lattices that hooks are given, computed only if they are read."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from . import _core
from ._logarithms import exponential, log_sum
from ._types import Floats


class Pass:
    """The E-step of one sequence, from its table of log-likelihoods."""

    def __init__(self, model: _core.Model, data: _core.Data, sequence: int, scaled: bool) -> None:
        self.statistics, self.posteriors = model.e_step_of_sequence(data, sequence)
        self._model, self._data, self._scaled = model, data, scaled

    @property
    def transitions(self) -> Floats:
        """The expected number of moves from each state to each."""
        return self.statistics.transitions

    def log_lattice(self, backward: bool) -> Floats:
        """Return log alpha or log beta."""
        return self._model.log_lattice(self._data, backward)

    @cached_property
    def lattices(self) -> tuple[Floats, Floats]:
        """Log alpha and log beta, or their exponentials scaled so that alpha's rows sum to 1."""
        forward, backward = self.log_lattice(backward=False), self.log_lattice(backward=True)
        if not self._scaled:
            return forward, backward
        totals = log_sum(forward, axis=1)[:, None]
        earlier = np.vstack([[0.0], totals[:-1]])
        return exponential(forward - totals), exponential(backward + earlier - totals[-1])


class Lattice(NDArrayOperatorsMixin):
    """Stands in for one of a pass's lattices, and behaves as that array."""

    def __init__(self, source: Pass, backward: bool) -> None:
        self.source = source
        self._backward = backward

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        values = self.source.lattices[self._backward]
        return np.array(values, dtype) if copy else np.asarray(values, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (np.asarray(each) if isinstance(each, Lattice) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __len__(self) -> int:
        return len(self.source.posteriors)


def log_pair_sums(forward: Floats, moves: Floats, backward: Floats, logs: Floats) -> Floats:
    """Return the weight of the paths that make each move, summed over the steps, all in logarithms.

    It serves hooks that bring lattices of their own, so that no pass has counted their moves.
    """
    behind, ahead = np.asarray(forward)[:-1], np.add(logs, backward)[1:]
    sums = [log_sum(state[:, None] + ahead) for state in behind.T]
    return np.add(sums, moves)
