"""What the estimators of one family share: each of its fields is an attribute of theirs."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from .._reader import Reader, Survey
from ..emissions import Categorical, Emission
from ..emissions._emission import Fields
from ._training import Start, Trainable


class OneFamily(Trainable):
    """An estimator in which one emission reads every column."""

    _emission: ClassVar[type[Emission]]

    @property
    def n_features(self) -> int | None:
        """The number of columns, or of symbols: as set, or else as the parameters have it."""
        given: int | None = self.__dict__.get("n_features")
        return self._features_in_tables() if given is None else given

    @n_features.setter
    def n_features(self, value: int | None) -> None:
        self.__dict__["n_features"] = value

    @classmethod
    def _of(cls, emission: Emission, fields: Fields, **chain: Any) -> Self:
        """Return an estimator with the settings of ``emission`` and the tables in ``fields``."""
        skipped = {"columns", "symbols", "n_features", "n_trials", *emission._tables.values()}
        names = (field.name for field in dataclasses.fields(emission) if field.name not in skipped)
        estimator = cls(**chain, **{name: getattr(emission, name) for name in names})
        estimator._keep_emissions([emission], [fields], "".join(emission._tables))
        return estimator

    def _features_in_tables(self) -> int | None:
        return self._emissions()[0]._width()

    def _unfitted(self, blank: str) -> Reader:
        reader = self._reader()
        if not blank:
            return reader
        emission = reader.emissions[0]
        unset = {name: None for letter, name in emission._tables.items() if letter in blank}
        names = reader.names if len(unset) < len(emission._tables) else None
        return Reader(names, [emission._with(**unset)])

    def _start(self, reader: Reader, survey: Survey, blank: str) -> Start:
        given = self.__dict__.get("n_features")
        if given not in (None, survey.widths[0]) and self._emission is not Categorical:
            raise ValueError(f"X has {survey.widths[0]} columns, but n_features is {given}")
        return super()._start(reader, survey, blank)

    def _keep_emissions(
        self, emissions: Sequence[Emission], fields: list[Fields], letters: str
    ) -> None:
        parameters = self._emission._parameters(fields[0])
        for letter, name in self._emission._tables.items():
            if letter in letters:
                self._learn(name + "_", parameters[name])
