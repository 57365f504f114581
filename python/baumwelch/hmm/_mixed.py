"""The estimator for columns of different families, and for end probabilities."""

from collections.abc import Sequence
from typing import ClassVar

from numpy.typing import ArrayLike

from .._parameters import table
from .._reader import Reader, columns_of
from .._types import Floats, Seed
from ..emissions import Emission
from ..emissions._emission import Fields
from ._training import Trainable

_EMISSION_KINDS = "emcw"


class MixedHMM(Trainable):
    """Each group of columns has its own family, and the groups are independent given the state.

    `fit` and `baumwelch.base.BaseHMM` describe the other arguments. In ``params`` and
    ``init_params``, "t" covers ``endprob_`` too, "e" is every ``emissionprob``, "m" the means and
    Poisson rates, "c" the covariances and negative-binomial shapes, and "w" the mixture weights.

    Parameters
    ----------
    emissions : list of baumwelch.emissions.Emission
        The family of each group, with its columns: all by name, or all by position. An array
        without names holds the named columns in this order. Parameters given here start every fit.
    end : bool
        Whether each state has a probability of ending the sequence. ``transmat_prior`` then has
        one more column, for ending.

    Attributes
    ----------
    emissions_ : list of baumwelch.emissions.Emission
        Copies of ``emissions`` with the fitted parameters.
    endprob_ : array, shape (n_components,)
        With ``end``, the probability of ending after each state. It and the state's row of
        ``transmat_`` sum to 1 together.

    Examples
    --------
    >>> from baumwelch.emissions import Categorical, Gaussian
    >>> model = MixedHMM(2, [Gaussian(["x", "y"], covariance_type="full"), Categorical("mode")])
    """

    emissions_: list[Emission]
    endprob_: Floats

    _lists_emissions: ClassVar = True

    def __init__(
        self,
        n_components: int = 1,
        emissions: Sequence[Emission] = (),
        *,
        end: bool = False,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stemcw",
        init_params: str = "stemcw",
        implementation: str = "log",
        n_init: int | None = None,
        accelerate: bool = False,
        smoothing: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        chain = n_components, startprob_prior, transmat_prior, algorithm
        fitting = random_state, n_iter, tol, verbose, params, init_params, implementation
        super().__init__(*chain + fitting, n_jobs=n_jobs)
        self.n_init, self.accelerate, self.smoothing = n_init, accelerate, smoothing
        self.emissions = emissions
        self.end = end

    def _emissions(self) -> list[Emission]:
        return list(getattr(self, "emissions_", self.emissions))

    def _reader(self) -> Reader:
        return self._reader_of(self._emissions(), self._column_names())

    def _reader_of(self, emissions: list[Emission], fitted_names: list[str] | None) -> Reader:
        if not emissions or not all(isinstance(emission, Emission) for emission in emissions):
            raise ValueError("emissions must be a list of families from baumwelch.emissions")
        if len(emissions) == 1 and emissions[0].columns is None:
            return Reader(fitted_names, emissions)
        if any(emission.columns is None or not columns_of(emission) for emission in emissions):
            raise ValueError("each of several emissions must say which columns it reads")
        columns = [column for emission in emissions for column in columns_of(emission)]
        if len(set(columns)) < len(columns):
            raise ValueError(f"a column is read twice among {columns}")
        names = [column for column in columns if isinstance(column, str)]
        if names and names != columns:
            raise ValueError(f"give all columns by name or all by position, not {columns}")
        if fitted_names is not None and len(fitted_names) != len(columns):
            fitted_names = None
        return Reader(names or fitted_names, emissions)

    def _has_end(self) -> bool:
        return bool(self.end)

    def _end(self) -> Floats | None:
        if not self.end:
            return None
        return table("endprob_", getattr(self, "endprob_", None), (self.n_components,))

    def _kinds(self, letters: str) -> str:
        return "".join(kind for kind in "st" + _EMISSION_KINDS if kind in letters.replace("l", "m"))

    def _blank_kinds(self) -> str:
        blank = super()._blank_kinds()
        emissions = self._unfitted(self._kinds(self.init_params)).emissions
        for kind in _EMISSION_KINDS:
            fields = [(each, each._tables[kind]) for each in emissions if kind in each._tables]
            unset = [getattr(emission, name) is None for emission, name in fields]
            if any(unset) and not all(unset):
                names = sorted({name for _, name in fields})
                raise ValueError(f"give {' and '.join(names)} in every emission or in none")
            blank += kind * any(unset)
        return blank

    def _unfitted(self, blank: str) -> Reader:
        given, fitted = list(self.emissions), getattr(self, "emissions_", [])
        reader = self._reader_of(given, None)
        if [type(each) for each in fitted] != [type(each) for each in given]:
            return reader
        for index, earlier in enumerate(fitted):
            kept = [name for kind, name in earlier._tables.items() if kind not in blank]
            if kept:
                kept += ["symbols"] * hasattr(earlier, "symbols")
                given[index] = given[index]._with(**{name: getattr(earlier, name) for name in kept})
                reader = self._reader_of(given, self._column_names())
        return reader

    def _keep_emissions(
        self, emissions: Sequence[Emission], fields: list[Fields], letters: str
    ) -> None:
        pairs = zip(emissions, fields, strict=True)
        self.emissions_ = [each._with(**each._parameters(values)) for each, values in pairs]
        if not self.end:
            self.__dict__.pop("endprob_", None)
