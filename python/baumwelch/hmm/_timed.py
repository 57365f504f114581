"""The estimator for rows at uneven times."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._covariates import to_json
from .._dates import from_days, spans
from .._parameters import count, seed, table
from .._reader import Survey, columns_of
from .._streaming import Forecast
from .._tables import name_of
from .._types import Array, Evidence, Fields, Floats, Observations, Seed
from ..emissions import Categorical, Emission
from ._mixed import MixedHMM
from ._start import Start

State = int | str
Pairs = str | Sequence[str | tuple[State, State]] | None


def _words(given: Any) -> list[str]:
    """Read a state, a pair of them or a list of either, as the library writes them."""
    if given is None:
        return []
    listed = (
        given.split(",") if isinstance(given, str) else [given] if np.isscalar(given) else given
    )
    return ["-".join(map(str, np.ravel(it))) for it in listed]


@dataclass(eq=False, repr=False, kw_only=True)
class ContinuousTimeHMM(MixedHMM):
    """A `MixedHMM` whose state can jump at any time, and whose rows each have their own time.

    A state goes by its symbol in ``recorded_column``, or else by its number from 0. A pair of
    states is a tuple, or text such as "0-1". The letter "t" is ``intensities_``.

    Parameters
    ----------
    time_column : str
        The column that has the time of each row: numbers, or dates, which count in days.
    moves : list of pairs, optional
        The jumps that can happen. By default a living state can jump to any other.
    recorded_column : str, optional
        The column of a `Categorical` emission that records the state.
    misclassified : list of pairs or "all", optional
        The errors that a record can have: the true state, and the one recorded. By default none.
    exact_first : bool
        Whether the first row of each sequence records its state without error.
    exact_death : state, str or a list of them, optional
        An absorbing state whose row has its exact time. It is a recorded state or else, for the
        last state, a `Categorical` column and its value, such as "dead=1". The row's other
        columns play no part, and nor do that state's parameters for them.
    first_state : state, optional
        The state in which every sequence begins. By default ``startprob_`` is learnt.

    Attributes
    ----------
    intensities_ : array, shape (n_components, n_components)
        Row ``i`` has the rate of jumps from state ``i`` to each other state, per unit of time.
        After a fit the diagonal makes each row sum to 0. One that you set plays no part.
    usual_gap_ : float
        The median gap between the rows of the training data.

    Examples
    --------
    >>> from baumwelch.emissions import Categorical
    >>> model = ContinuousTimeHMM(
    ...     3, [Categorical("grade")], time_column="date", recorded_column="grade", exact_death=3
    ... )
    """

    time_column: str = "time"
    moves: Pairs = None
    recorded_column: str | None = None
    misclassified: Pairs = None
    exact_first: bool = False
    exact_death: State | Sequence[State] | None = None
    first_state: State | None = None

    intensities_: Floats = field(init=False)
    usual_gap_: float = field(init=False)

    @property  # type: ignore[misc]
    def transmat_(self) -> Floats:
        """The probability of each move over ``usual_gap_``."""
        if "intensities_" not in self.__dict__:
            raise AttributeError("only a model with intensities_ has transmat_")
        moves: Floats = self._chain().fields()["transitions"]
        return moves

    @transmat_.setter
    def transmat_(self, _: ArrayLike) -> None:
        raise AttributeError("transmat_ follows from intensities_, so set those")

    def transitions_over(self, span: Any) -> Floats:
        """Return the probability of each state (column) this long after each state (row)."""
        [gap] = spans(span, any(it.dates for it in self._covariates()))
        return self._compiled(self._reader()).transitions_over(gap)

    def forecast(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        *,
        horizon: Any = None,
        steps: int | None = None,
        future: Observations = None,
        **evidence: Unpack[Evidence],
    ) -> Forecast:
        """Return what to expect after the last sequence of ``X``. Means are those of the living.

        Parameters
        ----------
        horizon : float, timedelta or a list of either, optional
            How long after the last row. By default it is each of ``steps`` usual gaps.
        future : table, optional
            In its place, the times themselves, with any other covariates of the model.
        """
        if horizon is None and future is None:
            gaps = np.arange(1, count("steps", 1 if steps is None else steps) + 1)
            horizon, steps = gaps * getattr(self, "usual_gap_", 1.0), None
        live = self._live_filter(X, lengths, evidence)
        return live.forecast(steps, future=future, horizon=horizon)

    def _covariate_names(self) -> list[str]:
        return list(dict.fromkeys([*super()._covariate_names(), name_of(self.time_column)]))

    def _declared(self) -> list[Emission]:
        emissions = super()._declared()
        exact = [self.recorded_column, *(it.partition("=")[0] for it in _words(self.exact_death))]
        for emission in emissions:
            if isinstance(emission, Categorical) and emission.columns is not None:
                emission._has_names = columns_of(emission)[0] in exact
        return emissions

    def _start(self, initialise: str) -> Start:
        start = super()._start(initialise)
        start.reader.time = name_of(self.time_column)
        return start

    def _shape(self, start: Start, survey: Survey) -> None:
        reader = start.reader
        # Intensities that are kept still belong to the unit of time that they had.
        if "transitions" in start.unset or "covariates_" not in self.__dict__:
            reader.covariates = [
                replace(it, dates=survey.dates and it.name == reader.time)
                for it in reader.covariates
            ]
        super()._shape(start, survey)

    def _fields(self, emissions: list[Fields], unset: Collection[str] = ()) -> Fields:
        is_implied = self.first_state is not None and not hasattr(self, "startprob_")
        fields = super()._fields(emissions, [*unset, "transitions"] + ["start"] * is_implied)
        if "transitions" not in unset:
            shape = (self.n_components, self.n_components)
            fields["intensities"] = table(
                "intensities_", getattr(self, "intensities_", None), shape
            )
        panel: dict[str, Any] = {"time_column": name_of(self.time_column)}
        # The chain on its own needs no more than its intensities.
        if emissions[0]["family"] != "log_likelihoods":
            panel |= {
                name: _words(getattr(self, name))
                for name in ("moves", "misclassified", "exact_death")
            }
            panel |= {
                "recorded_column": self.recorded_column,
                "exact_first": bool(self.exact_first),
            }
            panel["first_state"] = None if self.first_state is None else str(self.first_state)
            if all(each.columns is not None for each in self.emissions):
                fields["column_names"] = [
                    str(it) for each in self.emissions for it in columns_of(each)
                ]
            if self.recorded_column is None:
                fields["state_names"] = [str(name) for name in getattr(self, "state_names_", [])]
        fields["covariates"] = to_json(self._covariates())
        return fields | {"panel": json.dumps(panel), "usual_gap": getattr(self, "usual_gap_", None)}

    def _keep_chain(self, fields: Fields, letters: str) -> None:
        super()._keep_chain(fields, letters.replace("t", ""))
        if "t" in letters:
            self._learn("intensities_", fields["intensities"])
        if fields["usual_gap"] is not None:
            self.usual_gap_ = fields["usual_gap"]

    def _keep(self, start: Start, model: _core.Model, letters: str, online: _core.Online) -> None:
        names = model.fields().get("state_names")
        super()._keep(start, model, letters, online)
        # The options may use the names, and a recorded column gives them anew.
        if names and "state_names_" not in self.__dict__:
            self._learn("state_names_", names)

    def _warn_if_overwritten(self, name: str, letter: str) -> None:
        super()._warn_if_overwritten("intensities_" if letter == "t" else name, letter)

    def _fixed_attributes(self) -> dict[str, Any]:
        kept = ["intensities_", "usual_gap_", "covariates_"] if self._fixes("transitions") else []
        own = {name: self.__dict__[name] for name in kept if name in self.__dict__}
        return super()._fixed_attributes() | own

    def _sampled(
        self, length: int, random_state: Seed, first: int | None, covariates: Floats | None = None
    ) -> tuple[Array, Array]:
        """Draw rows that end with their time, since that of a death is drawn too."""
        reader = self._reader()
        drawn, states = self._compiled(reader).sample(length, seed(random_state), first, covariates)
        cells, times = drawn[:, :-1], drawn[:, -1]
        rows = reader.table(np.nan_to_num(cells))
        if any(it.dates for it in reader.covariates):
            rows = np.column_stack([rows.astype(object), from_days(times).astype(object)])
        else:
            rows = np.column_stack([rows.astype(object) if rows.dtype.kind == "U" else rows, times])
        missing, columns = np.nonzero(np.isnan(cells))
        rows[missing, np.array(reader.positions() or range(cells.shape[1]))[columns]] = np.nan
        return rows, states
