"""The part of an estimator whose chain has covariates or a stationary start."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._covariates import Covariate, from_json, names_in, to_json
from .._parameters import floats
from .._selectors import fixed_names
from .._types import Fields, Floats
from ._training import ByKeyword

#: For the transitions and the start: the stem of their names, their table, and their letter.
_PARTS = (("transition", "transitions", "t"), ("start", "start", "s"))


@dataclass(eq=False, repr=False, kw_only=True)
class Driven(ByKeyword):
    """`MixedHMM` describes these arguments and attributes."""

    transition_covariates: str | Sequence[str] | None = None
    start_covariates: str | Sequence[str] | None = None
    stationary: bool = False

    covariates_: list[Covariate] = field(init=False)
    transition_slopes_: Floats = field(init=False)
    start_slopes_: Floats = field(init=False)

    @property
    def transition_coef_(self) -> dict[str, Floats]:
        """The intercept and each slope of the moves' log-odds, by name: from (row) and to."""
        return self._coefficients(0, (self.n_components, self.n_components))

    @property
    def start_coef_(self) -> dict[str, Floats]:
        """The intercept and each slope of the first states' log-odds, by name."""
        return self._coefficients(1, (self.n_components,))

    def _coefficients(self, part: int, shape: tuple[int, ...]) -> dict[str, Floats]:
        argument = f"{_PARTS[part][0]}_covariates"
        if not (names := names_in(getattr(self, argument))) or not hasattr(self, "transmat_"):
            raise AttributeError(f"only a fitted model with {argument} has these coefficients")
        model = self._chain()
        columns = floats(argument, model.logit_coefficients()[part]).T
        pairs = zip(["intercept", *model.terms(names)], columns, strict=True)
        return {term: values.reshape(shape) for term, values in pairs}

    def _covariate_names(self) -> list[str]:
        return list(
            dict.fromkeys(names_in(self.transition_covariates) + names_in(self.start_covariates))
        )

    def _covariates(self) -> list[Covariate]:
        known = getattr(self, "covariates_", None)
        return known or [Covariate(name) for name in self._covariate_names()]

    def _keep_covariates(self, fields: Fields) -> None:
        self.covariates_ = from_json(fields["covariates"]) if "covariates" in fields else []

    def _fixes(self, table: str) -> bool:
        return table in fixed_names(self.fixed)

    def _fields(self, emissions: list[Fields], unset: Collection[str] = ()) -> Fields:
        if self.stationary and not hasattr(self, "startprob_"):
            unset = [*unset, "start"]
        fields = super()._fields(emissions, unset)
        fields["stationary"] = bool(self.stationary)
        for stem, table, _ in _PARTS:
            if names := names_in(getattr(self, f"{stem}_covariates")):
                fields[f"{stem}_covariates"] = names
                fields["covariates"] = to_json(self._covariates())
                slopes = getattr(self, f"{stem}_slopes_", None)
                if slopes is not None and (table not in unset or self._fixes(f"{stem}_slopes")):
                    slopes = floats(f"{stem}_slopes_", slopes)
                    fields[f"{stem}_slopes"] = slopes.reshape(-1, *slopes.shape[-1:])
        return fields

    def _keep_chain(self, fields: Fields, letters: str) -> None:
        super()._keep_chain(fields, letters + "s" * ("stationary" in fields))
        states = len(fields["start"])
        for (stem, _, letter), shape in zip(_PARTS, [(states, states), (states,)], strict=True):
            if (slopes := fields.get(f"{stem}_slopes")) is None:
                self.__dict__.pop(f"{stem}_slopes_", None)
            elif letter in letters:
                self._learn(f"{stem}_slopes_", slopes.reshape(*shape, -1))

    def _fixed_attributes(self) -> dict[str, Any]:
        attributes = super()._fixed_attributes()
        for stem, table, _ in _PARTS:
            name = f"{stem}_slopes"
            if f"{name}_" in self.__dict__ and (self._fixes(table) or self._fixes(name)):
                attributes[f"{name}_"] = self.__dict__[f"{name}_"]
                attributes["covariates_"] = self._covariates()
        return attributes
