"""Which columns of a table a model reads, and in what order."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from ._tables import Frame, column_names, name_of, pick
from ._types import Table


@dataclass(slots=True)
class Layout:
    """What a model knows of the columns that it expects: their names, if they had any."""

    names: list[str] | None
    #: The column that told the sequences of the training data apart.
    sequence: Hashable | None = field(default=None, kw_only=True)

    def width(self) -> int | None:
        """Return the number of columns in a row of the observations, if it is known."""
        return None

    def covariate_names(self) -> list[str]:
        """Return the columns that the model is given and does not explain."""
        return []

    def columns(self) -> list[Any] | None:
        """Return the columns that the emissions read, in order, or None if one reads them all."""
        return None

    def has_sequence_column(self, table: Table) -> bool:
        """Say whether a table has that column."""
        return _folded(name_of(self.sequence)) in map(_folded, column_names(table) or ())

    def aligned(self, table: Table) -> Table:
        """Return the model's columns of a table, in the model's order."""
        if (positions := self.find(table)) is None:
            return table
        return Frame(pick(table, positions).columns, self.names, index=table.index)

    def find(self, table: Table) -> list[int] | None:
        """Return where the table has each name, or None if its columns go by position."""
        names, given = self.names, column_names(table)
        if names is None or given is None:
            return None
        if given == names:
            return list(range(len(names)))
        if _only_numbered(given, names) or _only_numbered(names, given):
            return None
        exact, loose = _places(given), _places([_folded(name) for name in given])
        positions: dict[int, str] = {}
        for name in names:
            found = exact.get(name) or loose.get(_folded(name), [])
            if len(found) != 1 or found[0] in positions:
                raise ValueError(
                    f"X needs one column named {name!r}; it has {given}. "
                    "To go by position instead, pass an array"
                )
            positions[found[0]] = name
        return list(positions)


def _only_numbered(labels: list[str], others: list[str]) -> bool:
    """Say whether these are the labels 0, 1, ... that pandas gives columns without names.

    Against other numbers they do count as names, so that reordered columns are followed.
    """
    numbered = labels == [str(position) for position in range(len(labels))]
    return numbered and not any(other.strip().isdigit() for other in others)


def _folded(name: str) -> str:
    return name.strip().casefold()


def _places(names: list[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        places.setdefault(name, []).append(position)
    return places
