"""What the estimators ask of an emission family."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from .. import _core
from .._columns import numbers
from .._types import Array, Floats, Table

#: An emission as the compiled module reads and writes it.
Fields: TypeAlias = dict[str, Any]


@dataclass(eq=False)
class Emission(ABC):
    """The distribution of some columns in each state.

    Attributes
    ----------
    columns : int, str, a list of either, or None
        The positions or names of the columns. None means all of them.
    """

    columns: int | str | Sequence[int] | Sequence[str] | None = None

    #: The family's name in model files.
    _family: ClassVar[str]
    #: The field that holds each kind of parameter, by its letter. The first sets the width.
    _tables: ClassVar[dict[str, str]]
    #: Whether observations are whole numbers.
    _discrete: ClassVar[bool] = True

    @abstractmethod
    def _fields(self, n_states: int) -> Fields:
        """Return the parameters and priors, in the library's terms."""

    @staticmethod
    @abstractmethod
    def _parameters(fields: Fields) -> dict[str, Floats]:
        """Invert `_fields`, for the fields in `_tables`."""

    @staticmethod
    @abstractmethod
    def _settings(fields: Fields) -> dict[str, Any]:
        """Invert `_fields`, for the other fields."""

    @abstractmethod
    def _blanks(self, n_states: int, width: int, seen: frozenset[Any]) -> dict[str, Any]:
        """Return a valid value for each field that a fit may have to fill in.

        ``seen`` is the union of what `_survey` found in all the data.
        """

    def _survey(self, block: Table) -> frozenset[Any]:
        """Return what `_blanks` needs to know about some of the training data."""
        return frozenset()

    def _width(self) -> int | None:
        """Return the number of columns that it reads, if its parameters say."""
        shape = np.shape(getattr(self, next(iter(self._tables.values()))))
        return shape[-1] if shape else None

    def _encode(self, block: Table) -> Array:
        """Return its columns of the observations as numbers."""
        return numbers(block, self._discrete)

    def _decode(self, block: Floats) -> Array:
        """Invert `_encode`, for sampled rows."""
        return block.astype(np.int64) if self._discrete else block

    def _with(self, **changes: Any) -> Self:
        """Return a copy with other values in some fields."""
        copy = object.__new__(type(self))
        copy.__dict__ = self.__dict__ | changes
        return copy


def filled(value: float, *shape: int) -> Floats:
    """Return a table of one value, if one of this shape is within the limits."""
    _core.check_size(shape)
    return np.full(shape, value)
