"""Counts of several outcomes in some trials."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._parameters import count, floats, setting
from .._types import Array, Fields, Table
from ._emission import Emission


@dataclass(eq=False, repr=False, kw_only=True)
class Multinomial(
    Emission, family="multinomial", probabilities="emissionprob", prior="emissionprob_prior"
):
    """Counts of several outcomes. `baumwelch.hmm.MultinomialHMM` describes the arguments."""

    emissionprob: ArrayLike | None = None
    emissionprob_prior: ArrayLike = 1.0
    n_trials: ArrayLike | None = None

    def _add_settings(self, fields: Fields, n_states: int, size: int) -> None:
        super()._add_settings(fields, n_states, size)
        trials: Any = self.n_trials
        if trials is not None and not isinstance(trials, int):
            distinct = np.unique(floats("n_trials", trials)).tolist()
            whole = [int(each) if each.is_integer() else each for each in distinct]
            trials = whole[0] if len(whole) == 1 else None
        fields["trials"] = None if trials is None else count("n_trials", trials, least=0)

    @classmethod
    def _settings(cls, fields: Fields) -> dict[str, Any]:
        return super()._settings(fields) | {"n_trials": fields["trials"]}

    def _survey(self, block: Table) -> frozenset[Any]:
        """Find the usual total of a row, or check the totals if ``n_trials`` is given."""
        cells = self._encode(block)
        if self.n_trials is None:
            data = _core.Data([(cells, cells.dtype.kind != "f")], threads=1)
            return frozenset([data.usual_trials()]) - {None}
        totals = np.einsum("ij->i", cells, dtype=np.float64, casting="unsafe")
        wrong = np.isfinite(totals) & (totals != setting("n_trials", self.n_trials, totals.shape))
        for row in np.flatnonzero(wrong):
            raise ValueError(f"row {row} sums to {totals[row]:g}, which is not n_trials")
        return frozenset()

    def _shaped(self, width: int, seen: frozenset[Any]) -> tuple[Self, int]:
        # Each batch has its own usual total.
        shaped = self._with(n_trials=round(sum(seen) / len(seen))) if seen else self
        return shaped, self._width() or width

    def _encode(self, block: Table) -> Array:
        if block.shape[1] == 1:
            raise ValueError(
                "a multinomial reads a column of counts for each outcome, and this is a single "
                "column; for a column of symbols use CategoricalHMM"
            )
        return super()._encode(block)
