"""The warnings about a fit whose result is valid, but may not be what the user wants."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .. import _core
from .._columns import numbers
from .._reader import Reader, Survey
from .._sequences import Sequences
from .._tables import column_names, head
from ..emissions import Categorical, Emission
from ._start import Start

_log = logging.getLogger("baumwelch.hmm")

#: The fewest and the most rows of the first sequence that show a column to be a clock.
_LEAST_TICKS, _MOST_TICKS = 10, 100


def warn_if_degenerate(
    start: Start, n_states: int, survey: Survey, survey_with: Callable[[Reader], Survey]
) -> None:
    """Say so if a fit has more parameters than values. ``survey_with`` reads the data again."""
    free, values = start.model.n_parameters(start.update), survey.n_rows * start.model.width
    if free > values and "e" in start.update:
        # The probability of a symbol that never occurs is not estimated from the data.
        free -= n_states * _count_unused_symbols(start.reader, survey, survey_with)
    if free > values:
        message = "%d parameters fitted to %d values give a degenerate solution; use fewer states"
        _log.warning(message, free, values)


def _count_unused_symbols(
    reader: Reader, survey: Survey, survey_with: Callable[[Reader], Survey]
) -> int:
    sizes = {
        index: emission._shaped(1, survey.seen[index])[1]
        for index, emission in enumerate(reader.emissions)
        if isinstance(emission, Categorical)
    }
    if not sizes:
        return 0
    # These find every distinct symbol, and pass over the other columns.
    finders = [
        Categorical(it.columns)._with(_has_names=True) if index in sizes else Emission(it.columns)
        for index, it in enumerate(reader.emissions)
    ]
    found = survey_with(replace(reader, emissions=finders, sequence=None)).seen
    return sum(max(size - len(found[index]), 0) for index, size in sizes.items())


def warn_of_clocks(reader: Reader, sequences: Sequences) -> None:
    """Name any evenly spaced column that is modelled only because it is in the table."""
    if column_names(sequences.table) is None or reader.columns() is not None:
        return
    table = reader.aligned(sequences.table)
    rows = min(int(sequences.sizes()[0]), _MOST_TICKS)
    if table.shape[1] == 1 or rows < _LEAST_TICKS:
        return
    steps = np.diff(numbers(head(table, rows), discrete=False).astype(np.float64), axis=0)
    is_even = (abs(steps - steps[0]) < 1e-6 * abs(steps[0])).all(axis=0)
    if names := [table.names[position] for position in np.flatnonzero(is_even)]:
        message = (
            "columns %s are evenly spaced, as times and row numbers are, so the states will only "
            "cut them into stretches; leave them out of X"
        )
        _log.warning(message, names)


def warn_of_faults(fit: _core.Fit) -> None:
    """Name the states and the slopes of a finished fit that mean little."""
    if fit.unvisited:
        _log.warning("no observation falls to states %s; try fewer states", fit.unvisited)
    for sentence in fit.runaway:
        _log.warning("%s", sentence)
    if fit.collapsed:
        _log.warning(
            "states %s have collapsed onto tied values, so the likelihood means little; "
            "set min_covar or covars_prior, or let the fit choose its start",
            fit.collapsed,
        )
