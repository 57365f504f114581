"""The variational estimator of each family that has a conjugate prior."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from .._types import Floats, Seed
from ..emissions import Bernoulli, Categorical, Emission, Gaussian, Poisson
from ..hmm import BernoulliHMM, CategoricalHMM, GaussianHMM, MixedHMM, PoissonHMM
from ._base import Variational
from ._tables import Table, tables


class VariationalCategoricalHMM(Variational, CategoricalHMM):
    """`baumwelch.hmm.CategoricalHMM`, trained by variational Bayes.

    Parameters
    ----------
    emissionprob_prior : float or array, optional
        Dirichlet concentrations for the rows of ``emissionprob_``. None is 1 / n_features.

    Attributes
    ----------
    emissionprob_prior_, emissionprob_posterior_ : array, shape (n_components, n_features)
        The concentrations before and after the data.
    """

    _arguments: ClassVar = ["n_features", "symbols", "unknown"]
    _attributes: ClassVar = {**Variational._attributes, "e": "emissionprob_posterior_"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike | None = None,
        transmat_prior: ArrayLike | None = None,
        emissionprob_prior: ArrayLike | None = None,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        *,
        n_jobs: int | None = None,
        n_init: int | None = None,
        symbols: Sequence[Any] | None = None,
        unknown: str = "error",
    ) -> None:
        self._take(locals())


class VariationalGaussianHMM(Variational, GaussianHMM):
    """`baumwelch.hmm.GaussianHMM`, trained by variational Bayes with a normal-Wishart prior.

    Each of the four priors below has attributes such as ``dof_prior_`` and ``dof_posterior_``.
    The defaults are weak and in the data's own units. ``covars_`` is the scale over the ``dof``.

    Parameters
    ----------
    means_prior : float or array, shape (n_components, n_features), optional
        The point that the means are drawn towards. None is the mean of the data.
    beta_prior : float or array, shape (n_components,), optional
        How many rows that point is worth. None lets the means spread as widely as the data.
    dof_prior : float or array, shape (n_components,), optional
        How many rows ``scale_prior`` is worth; one number for "tied". For matrices it must exceed
        n_features - 1, and None is n_features. For "diag" and "spherical", None is 1.
    scale_prior : float or array, optional
        Their sum of squared deviations, in the compact shape of the covariances. For matrices, a
        float is that multiple of the identity. None takes it from the changes between quiet rows.
    smoothing : bool
        Whether a fit that chooses its own start keeps variances above the rounding of the data.
    """

    means_posterior_: Floats

    _arguments: ClassVar = ["covariance_type"]
    _attributes: ClassVar = {
        **Variational._attributes,
        "m": "means_posterior_",
        "c": "scale_posterior_",
    }

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        startprob_prior: ArrayLike | None = None,
        transmat_prior: ArrayLike | None = None,
        means_prior: ArrayLike | None = None,
        beta_prior: ArrayLike | None = None,
        dof_prior: ArrayLike | None = None,
        scale_prior: ArrayLike | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
        *,
        n_jobs: int | None = None,
        n_init: int | None = None,
        smoothing: bool = True,
    ) -> None:
        self._take(locals())

    @property
    def means_(self) -> Floats:
        """The mean of each state, which is ``means_posterior_``."""
        return self.means_posterior_

    @means_.setter
    def means_(self, value: Floats) -> None:
        self.means_posterior_ = value


class VariationalPoissonHMM(Variational, PoissonHMM):
    """`baumwelch.hmm.PoissonHMM`, trained by variational Bayes with a gamma prior on each rate.

    Parameters
    ----------
    shape_prior, rate_prior : float or array, optional
        An imagined total count, and the number of rows behind it. None is a shape of 1/2, and the
        rate that puts the prior's mean at a typical count of the column.

    Attributes
    ----------
    shape_prior_, rate_prior_, shape_posterior_, rate_posterior_ : array
        The gamma distributions before and after the data: shape (n_components, n_features).
    """

    _arguments: ClassVar = []
    _attributes: ClassVar = {**Variational._attributes, "l": "shape_posterior_"}

    def __init__(
        self,
        n_components: int = 1,
        *,
        startprob_prior: ArrayLike | None = None,
        transmat_prior: ArrayLike | None = None,
        shape_prior: ArrayLike | None = None,
        rate_prior: ArrayLike | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
        n_jobs: int | None = None,
        n_init: int | None = None,
    ) -> None:
        self._take(locals())


class VariationalBernoulliHMM(Variational, BernoulliHMM):
    """`baumwelch.hmm.BernoulliHMM`, trained by variational Bayes with a beta prior on each mark.

    Parameters
    ----------
    present_prior, absent_prior : float or array, optional
        The imagined rows with each mark and without it. None is 1/2.

    Attributes
    ----------
    present_prior_, absent_prior_, present_posterior_, absent_posterior_ : array
        The beta distributions before and after the data: shape (n_components, n_features).
    """

    _arguments: ClassVar = []
    _attributes: ClassVar = {**Variational._attributes, "e": "present_posterior_"}

    def __init__(
        self,
        n_components: int = 1,
        *,
        startprob_prior: ArrayLike | None = None,
        transmat_prior: ArrayLike | None = None,
        present_prior: ArrayLike | None = None,
        absent_prior: ArrayLike | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        n_jobs: int | None = None,
        n_init: int | None = None,
    ) -> None:
        self._take(locals())


class VariationalMixedHMM(Variational, MixedHMM):
    """`baumwelch.hmm.MixedHMM`, trained by variational Bayes.

    Its emissions are Categorical, Gaussian, Poisson or Bernoulli, with no parameters or priors.

    Parameters
    ----------
    emission_priors : list of dict, optional
        For each emission, any tables of its prior, named as in its own estimator: "dof" for
        ``dof_prior``, and so on.

    Attributes
    ----------
    emission_priors_, emission_posteriors_ : list of dict
        For each emission, all those tables before and after the data.
    """

    emission_priors: Sequence[Mapping[str, Any]] | None

    def __init__(
        self,
        n_components: int = 1,
        emissions: Sequence[Emission] = (),
        *,
        startprob_prior: ArrayLike | None = None,
        transmat_prior: ArrayLike | None = None,
        emission_priors: Sequence[Mapping[str, Any]] | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stemc",
        init_params: str = "stemc",
        implementation: str = "log",
        n_jobs: int | None = None,
        n_init: int | None = None,
        smoothing: bool = True,
        end: bool = False,
    ) -> None:
        self._take(locals())

    def _declared(self) -> list[Emission]:
        emissions = super()._declared()
        if any(getattr(it, table.field) is not None for it in emissions for table in it._tables):
            raise ValueError("a variational fit starts from emission_posteriors_, not parameters")
        if self.emission_priors is not None:
            if len(self.emission_priors) != len(emissions):
                raise ValueError("emission_priors needs a dict for each emission")
            for index, given in enumerate(self.emission_priors):
                known = [table.stem for table in tables(emissions) if table.emission == index]
                for name in given.keys() - known:
                    raise ValueError(f"emission_priors[{index}] has {name!r}, not one of {known}")
        return emissions

    def _argument(self, table: Table) -> Any:
        if table.emission is None:
            return super()._argument(table)
        return (
            self.emission_priors[table.emission].get(table.stem) if self.emission_priors else None
        )

    def _stored(self, table: Table, role: str) -> Any:
        if table.emission is None:
            return super()._stored(table, role)
        stored = getattr(self, f"emission_{role}s_", [])
        return stored[table.emission].get(table.stem) if table.emission < len(stored) else None

    def _store(self, table: Table, role: str, value: Any) -> None:
        name = f"emission_{role}s_"
        if table.emission is not None:
            getattr(self, name)[table.emission][table.stem] = value
            return
        # The chain's tables come first.
        setattr(self, name, [{} for _ in self.emissions])
        super()._store(table, role, value)


#: The estimator of each family.
ESTIMATORS: dict[type[Emission], type[Variational]] = {
    Bernoulli: VariationalBernoulliHMM,
    Categorical: VariationalCategoricalHMM,
    Gaussian: VariationalGaussianHMM,
    Poisson: VariationalPoissonHMM,
}
