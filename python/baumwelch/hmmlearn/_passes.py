"""The recursions over a table of log-likelihoods, with rows that need not sum to 1."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._lattices import Pass
from .._types import Floats
from ._library import data_of

#: How far from 1 the library lets a distribution sum.
_SUM_TOLERANCE = 1e-5


class Chain:
    """Start and transition weights, as a model of the library.

    That needs distributions. Other weights are scaled down until no row exceeds 1, and what each
    row lacks goes to an extra state that emits nothing. Every path then loses the same factor.
    """

    def __init__(self, start: ArrayLike, transitions: ArrayLike) -> None:
        weights = np.vstack([start, transitions], dtype=np.float64)
        self.n_states = states = weights.shape[1]
        totals, self.log_scale = weights.sum(axis=1, keepdims=True), 0.0
        if abs(totals - 1).max() > _SUM_TOLERANCE:
            scale = max(totals.max(), 1)
            weights = np.block([[weights, scale - totals], [np.zeros(states), scale]]) / scale
            self.log_scale = float(np.log(scale))
        self._width = width = weights.shape[1]
        emission = {"family": "log_likelihoods", "blank": (width, width)}
        fields = {"start": weights[0], "transitions": weights[1:], "emissions": [emission]}
        self.model = _core.Model(fields)

    def data(self, logs: Floats) -> _core.Data:
        """Return a table of log-likelihoods as the data of `model`."""
        if self._width > self.n_states:
            logs = np.column_stack([logs, np.full(len(logs), -np.inf)])
        return data_of(logs, discrete=False)

    def score(self, logs: Floats) -> float:
        """Return the logarithm of the weight of all paths."""
        return self.model.score(self.data(logs)) + len(logs) * self.log_scale

    def posteriors(self, logs: Floats) -> tuple[float, Floats]:
        """Return the score and the posteriors of one sequence; NaN if it is impossible."""
        try:
            score, posteriors = self.model.posteriors(self.data(logs))
        except ValueError:
            return self.score(logs), np.full(logs.shape, np.nan)
        return score + len(logs) * self.log_scale, posteriors[:, : self.n_states]

    def log_lattice(self, logs: Floats, backward: bool) -> Floats:
        """Return log alpha or log beta of one sequence."""
        steps = np.arange(len(logs))[::-1] if backward else np.arange(1, len(logs) + 1)
        lattice = self.model.log_lattice(self.data(logs), backward)[:, : self.n_states]
        return lattice + self.log_scale * steps[:, None]


class ChainPass(Pass):
    """The E-step of one sequence under a `Chain`."""

    def __init__(self, chain: Chain, logs: Floats, scaled: bool) -> None:
        super().__init__(chain.model, chain.data(logs), 0, scaled)
        self._chain, self._logs = chain, logs
        self.posteriors = self.posteriors[:, : chain.n_states]
        self.log_likelihood = self.statistics.log_likelihood + len(logs) * chain.log_scale

    @property
    def transitions(self) -> Floats:
        """The expected number of moves from each state to each."""
        return super().transitions[: self._chain.n_states, : self._chain.n_states]

    def log_lattice(self, backward: bool) -> Floats:
        """Return log alpha or log beta."""
        return self._chain.log_lattice(self._logs, backward)
