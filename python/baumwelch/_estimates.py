"""Tables of estimates, and how they look in a terminal and a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from . import _core

#: A notebook shows at most this many rows and columns of a table of parameters.
_MOST_SHOWN = 12


def _html_table(rows: Sequence[Sequence[str]], caption: str = "", header: bool = True) -> str:
    def line(index: int, row: Sequence[str]) -> str:
        tag = "th" if header and index == 0 else "td"
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    lines = "".join(line(*each) for each in enumerate(rows))
    return f'<table style="white-space: nowrap">{title}{lines}</table>'


@dataclass(frozen=True, repr=False)
class Summary:
    """The result of an estimator's ``summary``. It prints as text, and shows in a notebook.

    Attributes
    ----------
    text : str
        The whole summary.
    facts : list of list of str
        What is known of the whole fit, such as its AIC: a name and a value.
    rows : list of list of str
        The names of the columns, and then the rounded cells of each estimate.
    notes : list of str
        What the marks mean, and any warnings.
    """

    text: str
    facts: list[list[str]]
    rows: list[list[str]]
    notes: list[str]

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return _html_table(self.facts, header=False) + _html_table(self.rows) + notes


class Estimates(list[dict[str, Any]]):
    """The result of an estimator's ``estimates``: a list with a dictionary for each row.

    ``pandas.DataFrame`` takes it as it is. A column's name as an index gives that column as an
    array.
    """

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return np.array([row[key] for row in self])
        return super().__getitem__(key)

    def where(self, **cells: Any) -> "Estimates":
        """Return the rows with these cells, as in ``where(parameter="means", state=0)``."""
        return Estimates(row for row in self if all(row[key] == it for key, it in cells.items()))

    def _cells(self) -> list[list[str]]:
        header = [list(row) for row in self[:1]]
        return header + [[_brief(cell) for cell in row.values()] for row in self]

    def __repr__(self) -> str:
        rows = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows) or "[]"

    def _repr_html_(self) -> str:
        return _html_table(self._cells())


def rows_of(table: _core.Estimates) -> Estimates:
    """Return the library's table by rows."""
    names, columns = zip(*table.columns(), strict=True)
    return Estimates(dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))


def _brief(cell: Any) -> str:
    if isinstance(cell, float):
        return "" if np.isnan(cell) else f"{cell:.6g}"
    if cell == " ":
        return "␣"
    return "" if cell is None else repr(cell)[1:-1] if isinstance(cell, str) else str(cell)


def parameters_as_html(model: _core.Model, state_names: Sequence[str]) -> str:
    """Return a table for each of a model's parameters, with a row for each state."""
    names = {None: "all"} | dict(enumerate(state_names))
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for parameter, (state, to), (column, term), is_centred, value in _core.quantities(model):
        target = None if to is None else f"to {names.get(to, to)}"
        title = parameter.replace("_", " ") + ", at the covariates' centres" * is_centred
        row = tables.setdefault(title, {}).setdefault(str(names.get(state, state)), {})
        row[", ".join(filter(None, [column, target, term]))] = f"{value:.6g}"
    parts = []
    for title, rows in tables.items():
        columns = list(dict.fromkeys(name for row in rows.values() for name in row))
        cut = ", the first few" * (max(len(rows), len(columns)) > _MOST_SHOWN)
        columns = columns[:_MOST_SHOWN]
        cells = [[state, *(row.get(it, "") for it in columns)] for state, row in rows.items()]
        parts.append(_html_table([["state", *columns], *cells[:_MOST_SHOWN]], title + cut))
    style = "display: flex; flex-wrap: wrap; gap: 1em 2em; align-items: flex-start"
    return f'<div style="{style}">{"".join(parts)}</div>'
