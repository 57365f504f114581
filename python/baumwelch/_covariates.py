"""Covariates: named columns of a table that a model is given and does not explain."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ._columns import distinct_text, is_text, numbers
from ._dates import to_days
from ._layout import Layout
from ._observations import table_and_lengths
from ._tables import Frame, column, column_names, is_categorical, name_of, pick
from ._types import Floats, Observations, Table

#: Text with more distinct numbers than this, and fewer words, is a column of numbers with a fault.
_MOST_NUMERIC_LEVELS = 10


@dataclass
class Covariate:
    """What a model knows of one covariate.

    Attributes
    ----------
    name : str
        Its column.
    levels : list of str
        For text, its values. The first is the reference, and each other has an indicator.
    centre, scale : float, optional
        For numbers, the mean and the standard deviation in the training data.
    dates : bool
        Whether it is the time of a model, and holds dates. They count as days since 1970.
    """

    name: str
    levels: list[str] = field(default_factory=list)
    centre: float | None = None
    scale: float | None = None
    dates: bool = False


def names_in(given: Any) -> list[str]:
    """Read an argument that names one column, several, or none."""
    listed = [] if given is None else [given] if isinstance(given, str) else given
    return [name_of(name) for name in listed]


def to_json(covariates: Sequence[Covariate]) -> str:
    """Return covariates as the library reads them."""
    return json.dumps([asdict(covariate) for covariate in covariates])


def from_json(text: str) -> list[Covariate]:
    """Read covariates as the library writes them."""
    return [Covariate(**fields) for fields in json.loads(text)]


def named_columns(table: Table, names: list[str], role: str) -> list[int]:
    """Return where a table has these columns, which play this role."""
    if (given := column_names(table)) is None:
        raise ValueError(f"{role} {names[0]!r} needs a table with named columns, not an array")
    for name in names:
        try:
            found = Layout([name]).find(table)
        except ValueError:
            found = None
        if found is None:
            raise ValueError(f"{role} {name!r} must name one column; the table has {given}")
    return Layout(names).find(table) or []


def categories_as_text(table: Frame) -> Frame:
    """Return the table with text in its categorical columns, so that coded levels are levels."""
    columns = list(table.columns)
    for position in range(len(columns)):
        if is_categorical(table, position):
            texts, codes = distinct_text(column(table, position))
            columns[position] = np.array([*texts, None], dtype=object)[codes]
    return Frame(columns, table.names, index=table.index)


def levels_in(table: Frame) -> list[frozenset[str]]:
    """Return the distinct texts in each column, which are none for numbers."""
    names = enumerate(table.names or ())
    return [_levels(name, column(table, position)) for position, name in names]


def in_order(levels: frozenset[str]) -> list[str]:
    """Return the levels sorted as text or, if all are whole numbers, by size."""
    are_codes = all(_is_number(level) and float(level).is_integer() for level in levels)
    return sorted(sorted(levels), key=float) if are_codes else sorted(levels)


def _levels(name: str, cells: Table) -> frozenset[str]:
    if not is_text(cells):
        return frozenset()
    texts, codes = distinct_text(cells)
    words = [code for code, text in enumerate(texts) if not _is_number(text)]
    if words and len(texts) - len(words) > max(len(words), _MOST_NUMERIC_LEVELS):
        row = np.isin(codes, words).argmax()
        raise ValueError(f"covariate {name!r}: row {row} has {texts[codes[row]]!r} among numbers")
    return frozenset(texts)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def encoded(table: Frame, covariates: Sequence[Covariate], has_lags: bool = False) -> Floats:
    """Return a column of numbers, or of indices of levels, for each covariate.

    With lags the library judges missing cells, since the first rows of a sequence may have them.
    """
    rows = np.empty((len(table), len(covariates)))
    for position, covariate in enumerate(covariates):
        try:
            rows[:, position] = _cells(column(table, position), covariate, has_lags)
        except ValueError as error:
            raise ValueError(f"covariate {covariate.name!r}: {error}") from None
    return rows


def _cells(cells: Table, covariate: Covariate, may_be_missing: bool) -> Floats:
    if covariate.dates:
        values = to_days(cells[:, 0])
    elif levels := covariate.levels:
        texts, codes = distinct_text(cells)
        if cells.dtype.kind in "fiu":
            # A table of nothing but numbers holds the code 1 as 1.0.
            spelt = {float(level): level for level in levels if _is_number(level)}
            texts = [spelt.get(float(text), text) for text in texts]
        for code, text in enumerate(texts):
            if text not in levels:
                row = np.argmax(codes == code)
                raise ValueError(f"row {row} has {text!r}, which is not among the levels {levels}")
        values = np.array([*map(levels.index, texts), np.nan])[codes]
    else:
        values = numbers(cells, discrete=False)[:, 0]
    if not may_be_missing and (missing := np.isnan(values)).any():
        raise ValueError(f"row {missing.argmax()} has no value; fill it in, or leave the row out")
    return values


def of_rows(given: Observations, covariates: Sequence[Covariate]) -> Floats:
    """Read the covariates of a table, or of a dictionary of columns, that has no observations."""
    if not covariates:
        raise ValueError("future is for covariates, and the model has none")
    if isinstance(given, dict):
        columns = np.broadcast_arrays(*(np.atleast_1d(cells) for cells in given.values()))
        given = Frame(list(columns), [name_of(name) for name in given])
    table = table_and_lengths(given, Layout(None))[0]
    names = [covariate.name for covariate in covariates]
    return encoded(pick(table, named_columns(table, names, "the covariate")), covariates)


def of_future(
    future: Observations, steps: int | None, covariates: Sequence[Covariate]
) -> tuple[int, Floats | None]:
    """Return how many steps to look ahead, and their covariates if the model has any."""
    if future is None:
        if covariates:
            names = [covariate.name for covariate in covariates]
            raise ValueError(f"the model needs {names} for each step: pass them as future=")
        return steps or 1, None
    rows = of_rows(future, covariates)
    if len(rows) < (steps or 1):
        raise ValueError(f"future has {len(rows)} rows, too few for {steps or 1} steps")
    return steps or len(rows), rows[:steps]
