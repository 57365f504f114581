"""From a user's table to the blocks of numbers that a model's emissions read, and back."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from . import _core
from ._covariates import Covariate, encoded, levels_in
from ._dates import holds_dates
from ._layout import Layout
from ._sequences import Sequences, split_off_inputs
from ._tables import Frame, column_names, name_of, pick
from ._tables import column as column_of
from ._types import Array, Floats, Table
from .emissions import Emission

#: How the library begins its complaint about a cell. It numbers the columns that the model reads.
_BAD_CELL = re.compile(r"(sequence \d+, position \d+, column) (\d+)(:.*)")


@dataclass(slots=True)
class Survey:
    """What the shape of a model depends on in its training data. Those of batches add up."""

    n_rows: int
    names: list[str] | None
    #: For each emission, its number of columns and what it found in them.
    widths: list[int]
    seen: list[frozenset[Any]]
    #: For each covariate, its distinct texts.
    levels: list[frozenset[str]]
    #: The column that told its sequences apart.
    sequence: Hashable | None
    #: Whether the column of times holds dates.
    dates: bool = False

    def __add__(self, other: Self) -> Self:
        if other.widths != self.widths:
            raise ValueError(f"it has {sum(other.widths)} columns, the first {sum(self.widths)}")
        if len(self.widths) > 1 and self.names and other.names not in (None, self.names):
            raise ValueError(f"its columns are {other.names}, and those of the first {self.names}")
        seen = [ours | theirs for ours, theirs in zip(self.seen, other.seen, strict=True)]
        levels = [ours | theirs for ours, theirs in zip(self.levels, other.levels, strict=True)]
        names, n_rows = self.names or other.names, self.n_rows + other.n_rows
        return type(self)(n_rows, names, self.widths, seen, levels, self.sequence, self.dates)


@dataclass(slots=True)
class Reader(Layout):
    """Emissions, and the names of the columns that they read, in the order that they read them."""

    emissions: Sequence[Emission]
    covariates: Sequence[Covariate] = ()
    #: In a fit in continuous time, the covariate that holds the time.
    time: str | None = None

    def covariate_names(self) -> list[str]:
        """Return the columns that the model is given and does not explain."""
        return [covariate.name for covariate in self.covariates]

    def width(self) -> int | None:
        """Return the number of columns in a row of the observations, if it is known."""
        if self.emissions[0].columns is None:
            return self.emissions[0]._width()
        return max(self.positions()) + 1

    def positions(self) -> list[int]:
        """Return where an array holds each of `columns`. It holds named ones in their order."""
        columns = enumerate(self.columns() or [])
        return [order if isinstance(column, str) else int(column) for order, column in columns]

    def reads_in_order(self) -> bool:
        """Say whether the emissions read the columns of an array from left to right."""
        positions = self.positions()
        return positions == list(range(len(positions)))

    def columns(self) -> list[Any] | None:
        """Return the columns that the emissions read, in order, or None if one reads them all."""
        if self.emissions[0].columns is None:
            return None
        return [column for emission in self.emissions for column in columns_of(emission)]

    def reading(self) -> Hashable:
        """Return a value that is equal for readers that make the same data of any observations."""
        emissions = tuple((each._width(), *each._reading()) for each in self.emissions)
        covariates = tuple((each.name, each.dates, *each.levels) for each in self.covariates)
        columns = tuple(self.names or ()), tuple(self.columns() or ()), self.sequence
        return columns, emissions, covariates

    def reads_numbers(self) -> bool:
        """Say whether a row of numbers is already what the emissions read."""
        named = any(getattr(each, "symbols", None) is not None for each in self.emissions)
        lenient = any(getattr(each, "unknown", "error") != "error" for each in self.emissions)
        return self.reads_in_order() and not named and not lenient and not self.covariates

    def aligned(self, table: Table) -> Table:
        """Return a table with the model's columns where an array would hold them."""
        if self.reads_in_order():
            return Layout.aligned(self, table)
        positions = self.positions()
        if (found := self.find(table)) is None:
            return table
        # Positions that nothing reads are filled with a column that is at hand.
        sources = dict(zip(positions, found, strict=True))
        order = [sources.get(position, found[0]) for position in range(max(positions) + 1)]
        return Frame(pick(table, order).columns, None, index=table.index)

    def blocks(self, table: Table) -> list[Table]:
        """Return each emission's columns of a table."""
        if self.emissions[0].columns is None:
            return [table if type(table) is np.ndarray else Layout.aligned(self, table)]
        if (positions := self.find(table)) is None:
            positions, width = self.positions(), table.shape[1]
            if isinstance(columns_of(self.emissions[0])[0], str) and width != len(positions):
                raise ValueError(f"X has {width} unnamed columns; the model has {self.names}")
            for position in positions:
                if not 0 <= position < width:
                    raise ValueError(f"the model reads column {position}; X has {width} columns")
        remaining = iter(positions)
        return [pick(table, [next(remaining) for _ in columns_of(each)]) for each in self.emissions]

    def survey(self, sequences: Sequences) -> Survey:
        """Look over some of the training data."""
        table = sequences.table
        for name in set(self.covariate_names()) & set(self.columns() or ()):
            raise ValueError(f"column {name!r} cannot be both modelled and a covariate")
        blocks = self.blocks(table)
        names = self.names
        if names is None and column_names(table):
            names = [name for block in blocks for name in block.names]
        levels = [] if sequences.covariates is None else levels_in(sequences.covariates)
        survey = Survey(len(table), names, [], [], levels, sequences.column)
        if self.time is not None and sequences.covariates is not None:
            place = self.covariate_names().index(self.time)
            survey.dates = holds_dates(column_of(sequences.covariates, place))
        for index, emission in enumerate(self.emissions):
            survey.widths.append(blocks[index].shape[1])
            survey.seen.append(emission._survey(blocks[index]))
        return survey

    def data(self, sequences: Sequences, threads: int) -> _core.Data:
        """Return sequences in the form that the library reads."""
        blocks = self.blocks(sequences.table)
        for index, emission in enumerate(self.emissions):
            cells = emission._encode(blocks[index])
            # Narrowing a mapped array would bring it into memory.
            narrow = emission._discrete and (type(cells) is np.ndarray or cells.dtype.kind != "f")
            blocks[index] = cells, narrow
        if sequences.covariates is None:
            return sequences.data(blocks, threads)
        return sequences.data(blocks, threads, self._encoded(sequences.covariates))

    def checked_data(self, sequences: Sequences, threads: int, model: _core.Model) -> _core.Data:
        """Do what `data` does, and refuse a table's cell by the name of its column.

        Any other fault is left to the call that uses the data. The library scans them only once.
        """
        data = self.data(sequences, threads)
        if self.names and type(sequences.table) is Frame and _complaint(model, data):
            # Known states and state priors get the same complaint, about their own columns.
            observations = self.data(replace(sequences, channels=None), threads)
            if found := _BAD_CELL.fullmatch(_complaint(model, observations)):
                raise ValueError(f"{found[1]} {self.names[int(found[2])]!r}{found[3]}")
        return data

    def _encoded(self, given: Frame) -> Floats:
        return encoded(given, self.covariates, any(each._n_lags() for each in self.emissions))

    def row(self, table: Table) -> Array:
        """Return the one row of a table as numbers: those of the emissions, then covariates."""
        table, given = split_off_inputs(table, self) if self.covariates else (table, None)
        covariates = [] if given is None else [self._encoded(given)]
        pairs = zip(self.emissions, self.blocks(table), strict=True)
        return np.hstack([emission._encode(block) for emission, block in pairs] + covariates)

    def table(self, rows: Floats) -> Array:
        """Return sampled rows as the observations that they stand for."""
        ends = np.cumsum([emission._width() or 0 for emission in self.emissions])
        pairs = zip(self.emissions, np.hsplit(rows, ends[:-1]), strict=True)
        blocks = [emission._decode(block) for emission, block in pairs]
        if len(blocks) > 1 and any(block.dtype.kind == "U" for block in blocks):
            blocks = [block.astype(object) for block in blocks]
        table = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        if self.reads_in_order():
            return table
        columns = self.positions()
        dtype = np.float64 if table.dtype.kind in "if" else object
        placed = np.full((len(rows), max(columns) + 1), np.nan, dtype)
        placed[:, columns] = table
        return placed


def _complaint(model: _core.Model, data: _core.Data) -> str:
    """Return why the model cannot read the data, or nothing if it can."""
    try:
        model.check(data)
    except ValueError as error:
        return str(error)
    return ""


def columns_of(emission: Emission) -> list[Any]:
    """Return the columns that an emission names, as a list."""
    columns = emission.columns
    listed: Any = [columns] if isinstance(columns, str | int | np.integer) else columns
    return [name_of(column) if isinstance(column, tuple) else column for column in listed]
