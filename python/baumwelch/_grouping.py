"""Sequences that a column of the table tells apart."""

from collections.abc import Hashable

import numpy as np

from ._columns import distinct_text
from ._covariates import named_columns
from ._tables import Frame, adopt, column, name_of
from ._types import Array, Evidence, Observations, Table


def labels_of(table: Table, sequence: Hashable) -> Array:
    """Return the column that tells the sequences apart."""
    return column(table, named_columns(table, [name_of(sequence)], "the sequence column")[0])


def grouped(table: Table, sequence: Hashable) -> tuple[Array, Array | None]:
    """Return the lengths of the sequences in order of appearance, and the row of each step.

    That is None if the rows of each sequence are already together.
    """
    if isinstance(sequence, list) or getattr(sequence, "ndim", 0) > 0:
        raise ValueError("sequence is the name of a column of the table, not the labels themselves")
    cells = labels_of(table, sequence)
    if cells.dtype.kind in "OUST":
        cells = np.where((codes := distinct_text(cells)[1]) < 0, np.nan, codes)
    labels = cells.ravel()
    if (missing := labels != labels).any():
        raise ValueError(f"row {missing.argmax()} has no value in the sequence column {sequence!r}")
    starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
    runs = np.diff(starts, append=len(labels))
    _, first, of_run = np.unique(labels[starts], return_index=True, return_inverse=True)
    if len(first) == len(starts):
        return runs, None
    numbers = np.repeat(np.argsort(np.argsort(first))[of_run], runs)
    return np.bincount(numbers), np.argsort(numbers, kind="stable")


def reordered(table: Frame, order: Array) -> Frame:
    """Return the rows of a table in this order."""
    positions = range(table.shape[1])
    return Frame([column(table, position)[order, 0] for position in positions], table.names)


def by_row(by_step: Array, X: Observations, evidence: Evidence) -> Array:
    """Put a result for each step of the sequences in the order of the rows of ``X``."""
    if not evidence or (sequence := evidence.get("sequence")) is None:
        return by_step
    if (order := grouped(adopt(X), sequence)[1]) is None:
        return by_step
    values = np.empty_like(by_step)
    values[order] = by_step
    return values
