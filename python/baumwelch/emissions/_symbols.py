"""One column of symbols, numbered or named."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._columns import distinct_text, is_text, numbers
from .._parameters import count
from .._tables import Frame, column
from .._types import Array, Fields, Floats, Table
from ._emission import Emission


@dataclass(eq=False, repr=False, kw_only=True)
class Categorical(
    Emission, family="categorical", probabilities="emissionprob", prior="emissionprob_prior"
):
    """One column of symbols. `baumwelch.hmm.CategoricalHMM` describes the arguments."""

    emissionprob: ArrayLike | None = None
    emissionprob_prior: ArrayLike = 1.0
    n_features: int | None = None
    symbols: Sequence[Any] | None = None
    unknown: str = "error"

    #: Whether numbers in the training data are names of symbols, rather than their places.
    _has_names = False

    def _add_settings(self, fields: Fields, n_states: int, size: int) -> None:
        if (
            self.n_features is not None
            and self.n_features != size
            and self.emissionprob is not None
        ):
            expected = (n_states, self.n_features)
            raise ValueError(f"emissionprob_ must have shape {expected}, but has {n_states, size}")
        Emission._add_settings(self, fields, n_states, size)
        if self.symbols is not None:
            fields["symbols"] = self._names()

    @classmethod
    def _settings(cls, fields: Fields) -> dict[str, Any]:
        return super()._settings(fields) | {"symbols": fields["symbols"] or None}

    def _survey(self, block: Table) -> frozenset[Any]:
        """Find the names of the symbols, or the largest number."""
        if self.symbols is not None or self.emissionprob is not None:
            return frozenset()
        if is_text(block := _one_column(block)):
            return frozenset(distinct_text(block)[0])
        if self._has_names:
            values = np.unique(numbers(block, discrete=False).astype(np.float64))
            return frozenset(str(it).removesuffix(".0") for it in values[values == values].tolist())
        if self.n_features is not None:
            return frozenset()
        codes = numbers(np.asarray(block) if isinstance(block, np.memmap) else block, discrete=True)
        largest = np.fmax.reduce(codes, None, initial=0)
        return frozenset(
            [int(codes.max(initial=0, where=codes < np.inf) if largest == np.inf else largest)]
        )

    def _shaped(self, width: int, seen: frozenset[Any]) -> tuple[Self, int]:
        if self.emissionprob is not None:
            return self, super()._width() or 0
        if names := self._names() or sorted(name for name in seen if isinstance(name, str)):
            return self._with(symbols=names), len(names)
        if self.n_features is not None:
            return self, count("n_features", self.n_features)
        return self, min(max(seen, default=0) + 1, 2**63)

    def _width(self) -> int:
        return 1

    def _encode(self, block: Table) -> Array:
        block = _one_column(block)
        if self.symbols is None and self.unknown == "error":
            return numbers(block, discrete=True)
        if self.unknown not in ("error", "missing"):
            raise ValueError(f"unknown must be 'error' or 'missing', not {self.unknown!r}")
        if self.symbols is None:
            return self._codes(block)
        keys: list[Any] = self._names()
        found: list[Any]
        if is_text(block):
            found, rows = distinct_text(block)
        elif (values := self._numeric_names()) is None:
            return self._codes(block)
        else:
            cells = numbers(block, discrete=False)[:, 0]
            distinct, rows = np.unique(cells, return_inverse=True)
            keys, found = values.tolist(), distinct[distinct == distinct].tolist()
        codes = {key: code for code, key in enumerate(keys)}
        for index, symbol in enumerate(found):
            if symbol not in codes and self.unknown == "error":
                raise ValueError(
                    f"row {np.argmax(rows == index)}: {symbol!r} is not one of the model's "
                    "symbols; unknown='missing' would read it as missing"
                )
        # A missing cell has the index -1 or len(found), and both reach the NaN at the end.
        return np.array([*(codes.get(symbol, np.nan) for symbol in found), np.nan])[rows, None]

    def _codes(self, block: Array) -> Array:
        """Read a column of the symbols' numbers."""
        codes = numbers(block, discrete=True)
        if self.unknown == "error":
            return codes
        size = super()._width() or self.n_features
        if size is None or np.fmax.reduce(codes, None) < size:
            return codes
        # Fractions and infinity are no symbols at all, and stay errors.
        unseen = (codes >= size) & (codes == np.floor(codes)) & np.isfinite(codes)
        return np.where(unseen, np.nan, codes)

    def _reading(self) -> tuple[Any, ...]:
        return type(self), self.unknown, super()._width(), *self._names()

    def _decode(self, block: Floats) -> Array:
        codes = block.astype(np.int64)
        if self.symbols is None:
            return codes
        values = self._numeric_names()
        return (np.array(self._names()) if values is None else values)[codes]

    def _names(self) -> list[str]:
        if self.symbols is None:
            return []
        names = [str(symbol) for symbol in self.symbols]
        if not names or len(set(names)) < len(names):
            raise ValueError("symbols must give each symbol a name of its own")
        return names

    def _numeric_names(self) -> Array | None:
        """Return the numbers that the names spell, if they all spell different ones.

        A number among the observations is then a name, as it was in the training file.
        """
        try:
            values = np.array([float(name) for name in self._names()])
        except ValueError:
            return None
        if not np.isfinite(values).all() or len(np.unique(values)) < len(values):
            return None
        whole = (values == values.round()).all() and abs(values).max() < 2**53
        return values.astype(np.int64) if whole else values


def _one_column(block: Table) -> Array:
    if block.shape[1] != 1:
        raise ValueError(
            f"symbols must be one column, of shape (n_samples, 1), but have shape {block.shape}; "
            "for several sequences pass a list or lengths, and for several columns use MixedHMM"
        )
    return column(block, 0) if type(block) is Frame else block
