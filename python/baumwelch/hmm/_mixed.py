"""The estimator for columns of different families, covariates and end probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from .._reader import Reader, columns_of
from .._selectors import fixed_tables
from .._types import Floats
from ..emissions import Categorical, Emission
from ._driven import Driven
from ._durations import SemiMarkov


@dataclass(eq=False, repr=False)
class _MixedArguments:
    n_components: int = 1
    emissions: Sequence[Emission] = ()


@dataclass(eq=False, repr=False, kw_only=True)
class MixedHMM(SemiMarkov, Driven, _MixedArguments):
    """Each group of columns has its own family, and the groups are independent given the state.

    `fit` and `baumwelch.base.BaseHMM` describe the other arguments. In ``params`` and
    ``init_params``, "t" covers ``endprob_`` too, "e" is every ``emissionprob``, "m" the means,
    their slopes and Poisson rates, "c" the covariances and every other spread or shape, and "w"
    the mixture weights.

    Parameters
    ----------
    emissions : list of baumwelch.emissions.Emission
        The family of each group, with its columns: all by name, or all by position. An array
        without names holds the named columns in this order. Parameters given here start every fit.
    end : bool
        Whether each state has a probability of ending the sequence. ``transmat_prior`` then has
        one more column, for ending.
    transition_covariates : str or list of str, optional
        Columns of the table that drive the move into their row, by multinomial logit against
        staying. Text becomes an indicator for each level but the first.
    start_covariates : str or list of str, optional
        Columns whose values in a sequence's first row drive its first state, against state 0.
    stationary : bool
        Whether a sequence starts in the long-run distribution of its first row's transitions.
    durations : str, list of str or dict, optional
        The law of the length of a stay: "poisson", "negative-binomial", "gamma", "free" or
        "geometric". Give one for all states, one for each, or some by their states' numbers.
        Unless a state's is geometric, its row of ``transmat_`` says where it goes when a stay ends.

    Attributes
    ----------
    emissions_ : list of baumwelch.emissions.Emission
        Copies of ``emissions`` with the fitted parameters.
    endprob_ : array, shape (n_components,)
        With ``end``, the probability of ending after each state. It and the state's row of
        ``transmat_`` sum to 1 together.
    covariates_ : list of baumwelch.Covariate
        Each covariate that the model reads, with its levels or its centre. ``transmat_`` and
        ``startprob_`` hold where each is at its centre or first level.
    transition_slopes_, start_slopes_ : array, shape (n_components, [n_components,] n_terms)
        What a change of 1 in each number or indicator adds to the log-odds.
    transition_coef_, start_coef_ : dict of arrays
        The same slopes by name, with the "intercept" that holds where every number is 0.
    duration_means_, duration_shapes_ : array, shape (n_components,)
        The mean and the shape of the count of rows after a stay's first, or of a gamma density.
        They go by the letter "t", and are 0 for a state whose law lacks them.
    duration_hazards_ : array, shape (n_components, n_hazards)
        For a free law, the chance of leaving after 1, 2, 3 and more steps. The last that is not 0
        holds for all longer stays.

    Examples
    --------
    >>> from baumwelch.emissions import Categorical, Gaussian
    >>> model = MixedHMM(2, [Gaussian(["x", "y"], covariance_type="full"), Categorical("mode")])
    """

    params: str = "stemcw"
    init_params: str = "stemcw"
    end: bool = False

    emissions_: list[Emission] = field(init=False)
    endprob_: Floats = field(init=False)

    _lists_emissions: ClassVar = True

    @property
    def emission_coef_(self) -> list[dict[str, Floats]]:
        """For each emission, the intercept and each slope by name, as states by columns."""
        if not hasattr(self, "emissions_"):
            raise AttributeError("only a fitted model has coefficients")
        reader, model, found = self._reader(), self._named(), []
        for index, emission in enumerate(reader.emissions):
            pairs: Iterable[tuple[str, Floats]] = ()
            if emission._slope_tables():
                names, table = model.emission_coefficients(index)
                pairs = zip(names, table.T, strict=True)
            found.append({name: values.reshape(self.n_components, -1) for name, values in pairs})
        return found

    def _covariate_names(self) -> list[str]:
        emissions = (each for each in self.emissions if isinstance(each, Emission))
        own = [name for emission in emissions for name in emission._covariate_names()]
        return list(dict.fromkeys(own + super()._covariate_names()))

    def _declared(self) -> list[Emission]:
        if isinstance(self.emissions, Emission):
            raise ValueError("emissions must be a list of families, even if there is only one")
        return [each._with() for each in self._reader_of(list(self.emissions), None).emissions]

    def _current(self, index: int, field: str) -> Any:
        fitted = getattr(self, "emissions_", [])
        is_alike = [type(each) for each in fitted] == [type(each) for each in self.emissions]
        return getattr(fitted[index], field) if is_alike else None

    def _fixed_attributes(self) -> dict[str, Any]:
        attributes = super()._fixed_attributes()
        if self.fixed is None or "emissions_" not in self.__dict__:
            return attributes
        emissions, holds_values = self._declared(), False
        for table, name in fixed_tables(self.fixed, emissions).items():
            place = table.rpartition(".")[0]
            if place and self._current(int(place), name) is not None:
                emission, holds_values = emissions[int(place)], True
                for each in name, *emission._companions:
                    setattr(emission, each, self._current(int(place), each))
                if isinstance(emission, Categorical):
                    emission.symbols = self._current(int(place), "symbols")
        if holds_values and self._covariates():
            attributes["covariates_"] = self._covariates()
        return attributes | {"emissions_": emissions} if holds_values else attributes

    def _emissions(self) -> list[Emission]:
        return list(getattr(self, "emissions_", self.emissions))

    def _reader(self) -> Reader:
        reader = self._reader_of(self._emissions(), self._column_names())
        reader.covariates = self._covariates()
        reader.sequence = self.__dict__.get("sequence_column_")
        return reader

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

    @property
    def _has_end(self) -> bool:  # type: ignore[override]
        return bool(self.end)

    def _kinds(self, letters: str) -> str:
        return super()._kinds(letters).replace("l", "m")

    def _keep_emissions(self, emissions: Sequence[Emission], letters: str) -> None:
        self.emissions_ = list(emissions)
        if not self.end:
            self.__dict__.pop("endprob_", None)
