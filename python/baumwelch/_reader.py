"""From a user's table to the blocks of numbers that a model's emissions read, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from . import _core
from ._columns import column_names, pick
from ._sequences import Sequences
from ._types import Array, Floats, Table
from .emissions import Emission


@dataclass(slots=True)
class Survey:
    """What the shape of a model depends on in its training data. Those of batches add up."""

    n_rows: int
    names: list[str] | None
    #: For each emission, its number of columns and what it found in them.
    widths: list[int]
    seen: list[frozenset[Any]]

    def __add__(self, other: Self) -> Self:
        if other.widths != self.widths:
            raise ValueError(f"it has {sum(other.widths)} columns, the first {sum(self.widths)}")
        seen = [ours | theirs for ours, theirs in zip(self.seen, other.seen, strict=True)]
        return type(self)(self.n_rows + other.n_rows, self.names, self.widths, seen)


@dataclass(slots=True)
class Reader:
    """Emissions, and the names of the columns that they were fitted to."""

    emissions: Sequence[Emission]
    names: list[str] | None

    def width(self) -> int | None:
        """Return the number of columns in a row of the observations, if it is known."""
        if (columns := self.columns()) is None:
            return self.emissions[0]._width()
        return int(max(columns)) + 1 if self.names is None else len(columns)

    def columns(self) -> list[Any] | None:
        """Return the columns that the emissions read, in order, or None if one reads them all."""
        if self.emissions[0].columns is None:
            return None
        return [column for emission in self.emissions for column in columns_of(emission)]

    def reads_numbers(self) -> bool:
        """Say whether a row of numbers is already what the emissions read."""
        columns = self.columns() or []
        in_order = self.names is not None or columns == list(range(len(columns)))
        return in_order and all(getattr(each, "symbols", None) is None for each in self.emissions)

    def aligned(self, table: Table) -> Table:
        """Return the columns of a DataFrame that the model was fitted to, in their order then."""
        if self.names is None or (given := column_names(table)) is None:
            return table
        # Wholly different names, as of another stock, are matched by position.
        renamed = len(given) == len(self.names) and set(given).isdisjoint(self.names)
        if given == self.names or (renamed and self.columns() is None):
            return table
        return pick(table, self.names, None)

    def blocks(self, table: Table) -> list[Table]:
        """Return each emission's columns of a table."""
        if self.emissions[0].columns is None:
            return [table if self.names is None else self.aligned(table)]
        if self.names is not None and not column_names(table) and table.shape[1] != len(self.names):
            raise ValueError(f"X has {table.shape[1]} unnamed columns; the model has {self.names}")
        return [pick(table, columns_of(emission), self.names) for emission in self.emissions]

    def survey(self, table: Table) -> Survey:
        """Look over some of the training data."""
        blocks = self.blocks(table)
        names = self.names
        if names is None and self.emissions[0].columns is None:
            names = column_names(table)
        survey = Survey(len(table), names, [], [])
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
        return sequences.data(blocks, threads)

    def row(self, table: Table) -> Array:
        """Return the one row of a table as the numbers that the emissions read, end to end."""
        pairs = zip(self.emissions, self.blocks(table), strict=True)
        return np.hstack([emission._encode(block) for emission, block in pairs])

    def table(self, rows: Floats) -> Array:
        """Return sampled rows as the observations that they stand for."""
        ends = np.cumsum([emission._width() or 0 for emission in self.emissions])
        pairs = zip(self.emissions, np.hsplit(rows, ends[:-1]), strict=True)
        blocks = [emission._decode(block) for emission, block in pairs]
        if len(blocks) > 1 and any(block.dtype.kind == "U" for block in blocks):
            blocks = [block.astype(object) for block in blocks]
        table = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        columns = self.columns()
        if self.names is not None or columns in (None, list(range(rows.shape[1]))):
            return table
        assert columns is not None
        dtype = np.float64 if table.dtype.kind in "if" else object
        placed = np.full((len(rows), max(columns) + 1), np.nan, dtype)
        placed[:, columns] = table
        return placed


def columns_of(emission: Emission) -> list[Any]:
    """Return the columns that an emission names, as a list."""
    columns = emission.columns
    return [columns] if isinstance(columns, str | int | np.integer) else list(columns)  # type: ignore[arg-type]
