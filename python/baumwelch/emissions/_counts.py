"""Families of counts and of binary marks."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._parameters import count, floats, setting, state_rows, table
from .._types import Array, Floats, Table
from ._emission import Emission, Fields, filled


@dataclass(eq=False)
class Bernoulli(Emission):
    """Independent binary marks, as in `baumwelch.hmm.BernoulliHMM`.

    Attributes
    ----------
    emissionprob : array, shape (n_components, n_features)
    present_prior, absent_prior : float or array
    """

    _: KW_ONLY
    emissionprob: ArrayLike | None = None
    present_prior: ArrayLike = 1.0
    absent_prior: ArrayLike = 1.0

    _family: ClassVar = "bernoulli"
    _tables: ClassVar = {"e": "emissionprob"}

    def _fields(self, n_states: int) -> Fields:
        probabilities = state_rows("emissionprob_", self.emissionprob, n_states)
        return {
            "family": self._family,
            "probabilities": probabilities,
            "alpha": setting("present_prior", self.present_prior, probabilities.shape),
            "beta": setting("absent_prior", self.absent_prior, probabilities.shape),
        }

    @staticmethod
    def _parameters(fields: Fields) -> dict[str, Floats]:
        return {"emissionprob": fields["probabilities"]}

    @staticmethod
    def _settings(fields: Fields) -> dict[str, Any]:
        return {"present_prior": fields["alpha"], "absent_prior": fields["beta"]}

    def _blanks(self, n_states: int, width: int, seen: frozenset[Any]) -> dict[str, Any]:
        return {"emissionprob": filled(0.5, n_states, width)}


@dataclass(eq=False)
class Multinomial(Emission):
    """Counts of several outcomes, as in `baumwelch.hmm.MultinomialHMM`.

    Attributes
    ----------
    emissionprob : array, shape (n_components, n_features)
    emissionprob_prior : float or array
    n_trials : int, array of shape (n_samples,), or None
    """

    _: KW_ONLY
    emissionprob: ArrayLike | None = None
    emissionprob_prior: ArrayLike = 1.0
    n_trials: ArrayLike | None = None

    _family: ClassVar = "multinomial"
    _tables: ClassVar = {"e": "emissionprob"}

    def _fields(self, n_states: int) -> Fields:
        probabilities = state_rows("emissionprob_", self.emissionprob, n_states)
        trials: Any = self.n_trials
        if trials is not None and not isinstance(trials, int):
            distinct = np.unique(floats("n_trials", trials)).tolist()
            whole = [int(each) if each.is_integer() else each for each in distinct]
            trials = whole[0] if len(whole) == 1 else None
        return {
            "family": self._family,
            "probabilities": probabilities,
            "prior": setting("emissionprob_prior", self.emissionprob_prior, probabilities.shape),
            "trials": None if trials is None else count("n_trials", trials, least=0),
        }

    @staticmethod
    def _parameters(fields: Fields) -> dict[str, Floats]:
        return {"emissionprob": fields["probabilities"]}

    @staticmethod
    def _settings(fields: Fields) -> dict[str, Any]:
        return {"emissionprob_prior": fields["prior"], "n_trials": fields["trials"]}

    def _survey(self, block: Table) -> frozenset[Any]:
        """Find the least and the largest total of a complete row."""
        totals = np.einsum("ij->i", self._encode(block), dtype=np.float64, casting="unsafe")
        complete = np.isfinite(totals)
        if self.n_trials is not None:
            expected = setting("n_trials", self.n_trials, totals.shape)
            if (wrong := complete & (totals != expected)).any():
                row = wrong.argmax()
                raise ValueError(f"row {row} sums to {totals[row]:g}, which is not n_trials")
        totals = totals[complete]
        return frozenset([totals.min(), totals.max()] if totals.size else [])

    def _blanks(self, n_states: int, width: int, seen: frozenset[Any]) -> dict[str, Any]:
        trials = int(min(seen)) if len(seen) == 1 and 0 <= min(seen) < 2**32 else None
        return {"emissionprob": filled(1 / width, n_states, width), "n_trials": trials}

    def _encode(self, block: Table) -> Array:
        if block.shape[1] == 1:
            raise ValueError(
                "a multinomial reads a column of counts for each outcome, and this is a single "
                "column; for a column of symbols use CategoricalHMM"
            )
        return super()._encode(block)


@dataclass(eq=False)
class Poisson(Emission):
    """Independent Poisson counts, as in `baumwelch.hmm.PoissonHMM`.

    Attributes
    ----------
    lambdas : array, shape (n_components, n_features)
    lambdas_prior, lambdas_weight : float or array
    """

    _: KW_ONLY
    lambdas: ArrayLike | None = None
    lambdas_prior: ArrayLike = 0.0
    lambdas_weight: ArrayLike = 0.0

    _family: ClassVar = "poisson"
    _tables: ClassVar = {"m": "lambdas"}

    def _fields(self, n_states: int) -> Fields:
        rates = state_rows("lambdas_", self.lambdas, n_states)
        return {
            "family": self._family,
            "rates": rates,
            "shape": setting("lambdas_prior", self.lambdas_prior, rates.shape) + 1,
            "rate": setting("lambdas_weight", self.lambdas_weight, rates.shape),
        }

    @staticmethod
    def _parameters(fields: Fields) -> dict[str, Floats]:
        return {"lambdas": fields["rates"]}

    @staticmethod
    def _settings(fields: Fields) -> dict[str, Any]:
        return {"lambdas_prior": fields["shape"] - 1, "lambdas_weight": fields["rate"]}

    def _blanks(self, n_states: int, width: int, seen: frozenset[Any]) -> dict[str, Any]:
        return {"lambdas": filled(1.0, n_states, width)}


@dataclass(eq=False)
class NegativeBinomial(Emission):
    """Independent overdispersed counts, as in `baumwelch.hmm.NegativeBinomialHMM`.

    Attributes
    ----------
    means, shapes : array, shape (n_components, n_features)
    counts_prior, counts_weight : float or array
    """

    _: KW_ONLY
    means: ArrayLike | None = None
    shapes: ArrayLike | None = None
    counts_prior: ArrayLike = 0.0
    counts_weight: ArrayLike = 0.0

    _family: ClassVar = "negative_binomial"
    _tables: ClassVar = {"m": "means", "c": "shapes"}

    def _fields(self, n_states: int) -> Fields:
        means = state_rows("means_", self.means, n_states)
        return {
            "family": self._family,
            "means": means,
            "shapes": table("shapes_", self.shapes, means.shape),
            "total": setting("counts_prior", self.counts_prior, means.shape),
            "rows": setting("counts_weight", self.counts_weight, means.shape),
        }

    @staticmethod
    def _parameters(fields: Fields) -> dict[str, Floats]:
        return {"means": fields["means"], "shapes": fields["shapes"]}

    @staticmethod
    def _settings(fields: Fields) -> dict[str, Any]:
        return {"counts_prior": fields["total"], "counts_weight": fields["rows"]}

    def _blanks(self, n_states: int, width: int, seen: frozenset[Any]) -> dict[str, Any]:
        return dict.fromkeys(["means", "shapes"], filled(1.0, n_states, width))
