"""The estimator for one column of symbols."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._parameters import Inferred
from .._types import Floats
from ..emissions import Categorical
from ._single import OneFamily
from ._training import ByKeyword


def _n_symbols(estimator: Any) -> int | None:
    return np.shape(estimator.emissionprob_)[-1] if hasattr(estimator, "emissionprob_") else None


@dataclass(eq=False, repr=False, kw_only=True)
class CategoricalHMM(ByKeyword, OneFamily, emission=Categorical):
    """Each state emits one symbol: a whole number from 0, or a piece of text.

    `fit` and `baumwelch.base.BaseHMM` describe the other arguments. The letter "e" is
    ``emissionprob_``.

    Parameters
    ----------
    emissionprob_prior : float or array
        Dirichlet concentrations, each 1 or more, for the rows of ``emissionprob_``.
    n_features : int, optional
        The number of symbols. None takes one more than the largest in the training data.
    symbols : list, optional
        The name of each symbol. None takes the sorted names in the training data, if it is text.
    unknown : {"error", "missing"}
        What to make of a symbol that the model does not have: a new name, or too large a number.

    Attributes
    ----------
    emissionprob_ : array, shape (n_components, n_features)
        The probability of each symbol in each state.
    symbols_ : list of str
        The name of each symbol, where they have names.
    """

    params: str = "ste"
    init_params: str = "ste"
    emissionprob_prior: ArrayLike = 1.0
    n_features: Inferred[int] = Inferred(_n_symbols)
    symbols: Sequence[Any] | None = None
    unknown: str = "error"

    emissionprob_: Floats = field(init=False)
    symbols_: Sequence[Any] = field(init=False)

    _inferred: ClassVar = {"symbols": "symbols_"}

    def _keep_emissions(self, emissions: Sequence[Any], letters: str) -> None:
        super()._keep_emissions(emissions, letters)
        if names := emissions[0]._names():
            self.symbols_ = names
        else:
            self.__dict__.pop("symbols_", None)
