"""Families whose columns are independent given the state. The library describes each of them."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from .._parameters import count
from .._types import Fields
from ._emission import Emission
from ._regressed import Regressed


@dataclass(eq=False, repr=False, kw_only=True)
class Bernoulli(
    Regressed,
    family="bernoulli",
    probabilities="emissionprob",
    alpha="present_prior",
    beta="absent_prior",
):
    """Binary marks. `baumwelch.hmm.BernoulliHMM` describes the arguments."""

    emissionprob: ArrayLike | None = None
    present_prior: ArrayLike = 1.0
    absent_prior: ArrayLike = 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class Poisson(
    Regressed, family="poisson", rates="lambdas", shape="lambdas_prior", rate="lambdas_weight"
):
    """Poisson counts. `baumwelch.hmm.PoissonHMM` describes the arguments."""

    lambdas: ArrayLike | None = None
    lambdas_prior: ArrayLike = 0.0
    lambdas_weight: ArrayLike = 0.0


@dataclass(eq=False, repr=False, kw_only=True)
class NegativeBinomial(
    Regressed, family="negative_binomial", total="counts_prior", rows="counts_weight"
):
    """Overdispersed counts. `baumwelch.hmm.NegativeBinomialHMM` describes the arguments."""

    means: ArrayLike | None = None
    shapes: ArrayLike | None = None
    counts_prior: ArrayLike = 0.0
    counts_weight: ArrayLike = 0.0


@dataclass(eq=False, repr=False, kw_only=True)
class Binomial(
    Regressed,
    family="binomial",
    probabilities="emissionprob",
    alpha="present_prior",
    beta="absent_prior",
):
    """The successes in ``n_trials`` trials, each of which is a `Bernoulli` mark."""

    n_trials: int
    emissionprob: ArrayLike | None = None
    present_prior: ArrayLike = 1.0
    absent_prior: ArrayLike = 1.0

    def _add_settings(self, fields: Fields, n_states: int, size: int) -> None:
        super()._add_settings(fields, n_states, size)
        fields["trials"] = count("n_trials", self.n_trials)

    @classmethod
    def _settings(cls, fields: Fields) -> dict[str, Any]:
        return super()._settings(fields) | {"n_trials": fields["trials"]}


@dataclass(eq=False, repr=False, kw_only=True)
class StudentT(Regressed, family="student_t"):
    """Numbers with heavy tails: ``(x - locations) / scales`` has ``degrees`` degrees of freedom."""

    locations: ArrayLike | None = None
    scales: ArrayLike | None = None
    degrees: ArrayLike | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Beta(Emission, family="beta"):
    """Proportions, with the shapes ``means * precisions`` and ``(1 - means) * precisions``."""

    means: ArrayLike | None = None
    precisions: ArrayLike | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class VonMises(Emission, family="von_mises"):
    """Angles in radians, with a density ∝ ``exp(concentrations * cos(x - means))``."""

    means: ArrayLike | None = None
    concentrations: ArrayLike | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class WrappedCauchy(Emission, family="wrapped_cauchy"):
    """Angles in radians, with heavy tails. ``concentrations`` is the mean of ``cos(x - means)``."""

    means: ArrayLike | None = None
    concentrations: ArrayLike | None = None
