"""What the estimators ask of an emission family."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._columns import numbers
from .._parameters import setting, state_rows
from .._tables import column_names
from .._types import Array, Fields, Floats, Table

#: The class of each family, by its name in model files.
FAMILIES: dict[str, type["Emission"]] = {}


class Parameter(NamedTuple):
    """A table of parameters: its name in the library, its name here, and its kind's letter."""

    name: str
    field: str
    letter: str


@dataclass(eq=False, repr=False)
class Emission:
    """The distribution of some columns in each state.

    Attributes
    ----------
    columns : int, str, a list of either, or None
        The positions or names of the columns. None means all of them.
    """

    columns: int | str | Sequence[int] | Sequence[str] | None = None

    _family: ClassVar[str]
    #: The first table has a column for each column, or symbol, of the data.
    _tables: ClassVar[list[Parameter]]
    #: Each setting of the prior: its name and its flat value in the library, and the same here.
    _priors: ClassVar[list[tuple[str, float, str, Any]]]
    #: Whether observations are whole numbers.
    _discrete: ClassVar[bool]
    #: The fields that a fit sets besides the tables, and without which those mean something else.
    _companions: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, family: str | None = None, **renamed: str) -> None:
        """Declare the class of one of the library's families.

        It needs a field for each table, with the default None, and for each setting of the prior,
        with the default that has no effect. Fields have the library's names unless ``renamed``.
        """
        if family is not None:
            tables, priors, cls._discrete = _core.describe(family)
            cls._tables = [Parameter(name, renamed.get(name, name), kind) for name, kind in tables]
            named = [(name, flat, renamed.get(name, name)) for name, flat in priors]
            cls._priors = [(name, flat, own, getattr(cls, own, None)) for name, flat, own in named]
            cls._family, FAMILIES[family] = family, cls

    def __repr__(self) -> str:
        """Show the columns, and the other fields that differ from their defaults."""
        shown = [] if self.columns is None else [repr(self.columns)]
        for field in dataclasses.fields(self)[1:]:
            value = getattr(self, field.name)
            if value is not field.default and not (np.isscalar(value) and value == field.default):
                shown.append(f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _fields(self, n_states: int, size: int = 0) -> Fields:
        """Return it in the library's terms. With a ``size``, unset tables are left blank."""
        fields: Fields = {"family": self._family}
        may_be_blank = size > 0
        for name, field, _ in self._tables:
            if (value := getattr(self, field)) is None and may_be_blank:
                fields["blank"] = n_states, size
            else:
                fields[name] = table = self._table(field, value, n_states, size)
                size = size or table.shape[-1]
        self._add_settings(fields, n_states, size)
        return fields

    def _table(self, field: str, value: ArrayLike | None, n_states: int, size: int) -> Floats:
        """Return one table in the library's shape. ``size`` may be 0 for the first."""
        return state_rows(field + "_", value, n_states)

    def _add_settings(self, fields: Fields, n_states: int, size: int) -> None:
        """Add any options, and the prior unless it is flat, in the library's terms."""
        for name, flat, field, default in self._priors:
            if type(value := getattr(self, field)) is not float or value != default:
                fields[name] = setting(field, value, (n_states, size)) + (flat - default)

    @classmethod
    def _parameters(cls, fields: Fields) -> dict[str, Floats]:
        """Invert `_table`, for every table."""
        return {field: fields[name] for name, field, _ in cls._tables}

    @classmethod
    def _settings(cls, fields: Fields) -> dict[str, Any]:
        """Invert `_add_settings`."""
        return {own: fields[name] - (flat - default) for name, flat, own, default in cls._priors}

    @classmethod
    def _regressors(cls, fields: Fields) -> dict[str, Any]:
        """Return the arguments that name any covariates and lags."""
        return {}

    def _covariate_names(self) -> list[str]:
        return []

    def _n_lags(self) -> int:
        return 0

    def _slope_tables(self) -> list[Parameter]:
        """Return the tables that it has besides those of its family."""
        return []

    def _survey(self, block: Table) -> frozenset[Any]:
        """Return what `_shaped` needs to know about some of the training data."""
        return frozenset()

    def _shaped(self, width: int, seen: frozenset[Any]) -> tuple[Self, int]:
        """Return it with the options that a fit infers, and the size of its first table's rows.

        The data have ``width`` columns, and ``seen`` is all that `_survey` found in them.
        """
        return self, self._width() or width

    def _width(self) -> int | None:
        """Return the number of columns that it reads, if its parameters say."""
        value = getattr(self, self._tables[0].field)
        shape = () if value is None else np.shape(value)
        return shape[-1] if shape else None

    def _encode(self, block: Table) -> Array:
        """Return its columns of the observations as numbers."""
        try:
            return numbers(block, self._discrete)
        except ValueError as error:
            if column_names(block) is None:
                raise
            remedy = "Leave out columns of dates or labels, and use NaN for missing values"
            raise ValueError(f"{error}. {remedy}") from None

    def _reading(self) -> tuple[Any, ...]:
        """Return everything that `_encode` depends on."""
        return (type(self),)

    def _decode(self, block: Floats) -> Array:
        """Invert `_encode`, for sampled rows."""
        return block.astype(np.int64) if self._discrete else block

    def _with(self, **changes: Any) -> Self:
        """Return a copy with other values in some fields."""
        copy = object.__new__(type(self))
        copy.__dict__ = self.__dict__ | changes
        return copy

    def _without_tables(self) -> Self:
        tables = self._tables + self._slope_tables()
        return self._with(**{table.field: None for table in tables})
