"""Names for the types that the package takes and returns."""

from collections.abc import Hashable
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
States: TypeAlias = NDArray[np.int64]
#: An array or tensor, a pandas, polars or Arrow table or series, lists, or a list of sequences.
Observations: TypeAlias = Any
#: A two-dimensional array, perhaps masked, or a `Frame`.
Table: TypeAlias = Any
#: A model or an emission, as the compiled module reads and writes it.
Fields: TypeAlias = dict[str, Any]
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"


class Evidence(TypedDict, total=False):
    """What may be known about sequences besides their observations.

    Attributes
    ----------
    sequence : str
        In place of lengths, the column of a table that says which sequence a row belongs to.
        Sequences count in order of appearance, and results follow the rows of the table. A model
        remembers the column of its fit, for later tables that have it and come without lengths.
    known_states : array-like, shape (n_samples,)
        The state of each step. -1, NaN, None or a masked entry marks one that is unknown.
    state_priors : array-like, shape (n_samples, n_components)
        Weights that multiply each state's likelihood at each step. NaN counts as 1.
    sequence_weights : array-like, shape (n_sequences,)
        Each sequence counts as if it had been seen this many times.
    """

    sequence: Hashable | None
    known_states: ArrayLike | None
    state_priors: ArrayLike | None
    sequence_weights: ArrayLike | None
