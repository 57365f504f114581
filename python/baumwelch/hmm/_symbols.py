"""The estimator for one column of symbols."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._reader import Reader
from .._types import Floats, Seed
from ..base import BaseHMM
from ..emissions import Categorical, Emission
from ..emissions._emission import Fields
from ._single import OneFamily


class CategoricalHMM(OneFamily):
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

    emissionprob_: Floats
    symbols_: Sequence[Any]

    _emission: ClassVar = Categorical
    _attributes: ClassVar = {**BaseHMM._attributes, "e": "emissionprob_"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_features: int | None = None,
        symbols: Sequence[Any] | None = None,
        unknown: str = "error",
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        n_init: int | None = None,
        accelerate: bool = False,
        smoothing: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        chain = n_components, startprob_prior, transmat_prior, algorithm
        fitting = random_state, n_iter, tol, verbose, params, init_params, implementation
        super().__init__(*chain + fitting, n_jobs=n_jobs)
        self.n_init, self.accelerate, self.smoothing = n_init, accelerate, smoothing
        self.emissionprob_prior = emissionprob_prior
        self.n_features = n_features
        self.symbols = symbols
        self.unknown = unknown

    def _emissions(self) -> list[Emission]:
        return [
            Categorical(
                emissionprob=getattr(self, "emissionprob_", None),
                emissionprob_prior=self.emissionprob_prior,
                n_features=self.__dict__.get("n_features"),
                symbols=getattr(self, "symbols_", self.symbols),
                unknown=self.unknown,
            )
        ]

    def _features_in_tables(self) -> int | None:
        return np.shape(self.emissionprob_)[-1] if hasattr(self, "emissionprob_") else None

    def _unfitted(self, blank: str) -> Reader:
        reader = super()._unfitted(blank)
        if "e" in blank:
            reader.emissions = [reader.emissions[0]._with(symbols=self.symbols)]
        return reader

    def _keep_emissions(
        self, emissions: Sequence[Emission], fields: list[Fields], letters: str
    ) -> None:
        super()._keep_emissions(emissions, fields, letters)
        if names := fields[0]["symbols"]:
            self.symbols_ = names
        else:
            self.__dict__.pop("symbols_", None)
