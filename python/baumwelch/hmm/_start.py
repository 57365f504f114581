"""Deciding which parameters a fit initialises, and which start as they are."""

from typing import Any

import numpy as np

from .. import _core
from .._parameters import floats
from .._reader import Reader


class Start:
    """Where a fit begins. Tables go by their selectors, such as "start" or "0.means"."""

    #: The emissions, with None for the tables that have no value.
    reader: Reader
    #: The model in the shape that the data call for, once they have been surveyed.
    model: _core.Model

    def __init__(self, initialise: str, update: str, fixed: dict[str, str]) -> None:
        """Take the kinds to initialise and to update, and the field of each table that is fixed."""
        self.initialise, self.update, self.fixed = initialise, update, fixed
        #: The kinds in which anything is to be initialised.
        self.blank = ""
        #: The tables that start as they are, and those that have no value.
        self.supplied: list[str] = []
        self.unset: list[str] = []

    def choose(self, table: str, letter: str, current: Any, given: Any = None) -> Any:
        """Return the value that a table starts from, or None, and record the choice.

        ``current`` is its attribute, and ``given`` is any value from the constructor.
        """
        value = given if current is None or letter in self.initialise else current
        if value is not None:
            self.supplied.append(table)
            if table in self.fixed and np.isnan(floats(table, value)).any():
                self.blank += letter
            return value
        self.blank += letter
        if table in self.fixed and current is not None:
            return current
        self.unset.append(table)
        return None
