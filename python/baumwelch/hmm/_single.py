"""What the estimators of one family share: each of its fields is an attribute of theirs."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

from .._parameters import Inferred
from .._reader import Survey
from ..emissions import Categorical, Emission, Regressed
from ._start import Start
from ._training import Trainable

#: The estimator of each family that has one.
ESTIMATORS: dict[type[Emission], type["OneFamily"]] = {}


class OneFamily(Trainable):
    """An estimator in which one emission reads every column."""

    #: The number of columns: as set, or else as the parameters have it.
    n_features: Inferred[int] = Inferred(lambda estimator: estimator._emissions()[0]._width())

    _emission: ClassVar[type[Emission]]
    #: The emission's fields that are arguments of the estimator.
    _arguments: ClassVar[list[str]]
    #: The attribute that holds each of the emission's fields that a fit sets.
    _fitted: ClassVar[dict[str, str]]
    #: The same for options that a fit infers.
    _inferred: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls, emission: type[Emission] | None = None, letters: str = "") -> None:
        """Declare the estimator of a family. ``letters`` replace those of its tables' kinds."""
        super().__init_subclass__()
        if emission is not None:
            cls._emission, ESTIMATORS[emission] = emission, cls
            tables = {table.field: table.field + "_" for table in emission._tables}
            fields = [field.name for field in dataclasses.fields(emission)]
            others = [field.name for field in dataclasses.fields(Regressed)] + list(tables)
            cls._arguments = [name for name in fields if name not in others]
            cls._fitted = tables | cls._inferred
            kinds = letters or [table.letter for table in emission._tables]
            cls._attributes = {**cls._attributes, **dict(zip(kinds, tables.values(), strict=True))}

    def _declared(self) -> list[Emission]:
        # Every call of the estimator comes here, and this takes half the time of the constructor.
        emission = object.__new__(self._emission)
        fields, given = emission.__dict__, self.__dict__
        for name in self._arguments:
            fields[name] = given[name]
        return [emission]

    def _current(self, index: int, field: str) -> Any:
        # What is stored comes first, since reading ``covars_`` would expand it.
        name = self._fitted[field]
        return getattr(self, name, None) if (value := self.__dict__.get(name)) is None else value

    def _emissions(self) -> list[Emission]:
        emissions, stored = self._declared(), self.__dict__
        for field, name in self._fitted.items():
            if (value := stored.get(name)) is None:
                value = getattr(self, name, None)
            if value is not None:
                emissions[0].__dict__[field] = value
        return emissions

    def _shape(self, start: Start, survey: Survey) -> None:
        given = self.__dict__.get("n_features")
        if given not in (None, survey.widths[0]) and self._emission is not Categorical:
            raise ValueError(f"X has {survey.widths[0]} columns, but n_features is {given}")
        super()._shape(start, survey)

    def _keep_emissions(self, emissions: Sequence[Emission], letters: str) -> None:
        for _, field, letter in self._emission._tables:
            if letter in letters:
                self._learn(field + "_", getattr(emissions[0], field))
