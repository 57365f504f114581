"""Checks on the settings and parameters that a user gives."""

import math
import operator
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._types import Floats, Seed

#: Concentrations and the like: one float for every entry of a table, or an array shaped like it.
Setting = float | Floats

Value = TypeVar("Value")


class Inferred(Generic[Value]):
    """A setting that reads as the value in force if it is None: by default, what a fit chose.

    What the user set stays in the estimator's ``__dict__``. That is what `get_params` and the next
    fit read, so that no fit leaks into a clone or into a later fit.
    """

    def __init__(self, infer: Callable[[Any], Value | None] | None = None) -> None:
        self._infer = infer

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Value | None:
        # `dataclass` reads the default from the class.
        value: Value | None = None if estimator is None else estimator.__dict__.get(self._name)
        if value is None and estimator is not None:
            value = self._infer(estimator) if self._infer else estimator._learned.get(self._name)
        return value

    def __set__(self, estimator: Any, value: Value | None) -> None:
        stored = estimator.__dict__
        stored[self._name] = value
        if "_learned" in stored:
            stored["_learned"].pop(self._name, None)


def floats(name: str, value: ArrayLike | None) -> Floats:
    """Return a parameter as an array of floats."""
    if value is None:
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"the model has no {name}: call fit, or set it")
    try:
        return np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None


def table(name: str, value: ArrayLike | None, shape: tuple[int, ...]) -> Floats:
    """Return a parameter as an array, which must have this shape."""
    array = value if type(value) is np.ndarray else floats(name, value)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, but has {array.shape}")
    return array


def state_rows(name: str, value: ArrayLike | None, n_states: int) -> Floats:
    """Return a parameter as an array with a row for each state."""
    array = value if type(value) is np.ndarray else floats(name, value)
    if array.ndim == 1 and n_states == 1:
        array = array[None]
    if array.ndim != 2 or len(array) != n_states or not array.size:
        raise ValueError(f"{name} must have shape ({n_states}, n_features), but has {array.shape}")
    return array


def setting(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Setting:
    """Return a prior's setting as one float, or spread over a table of this shape.

    An array is broadcast as NumPy does it or, failing that, from the first axis, the states'.
    """
    if isinstance(value, (float, int)):
        return float(value)
    array = floats(name, value)
    if array.size == 1:
        return float(array.item())
    from_first_axis = array.reshape(array.shape + (1,) * (len(shape) - array.ndim))
    for candidate in (array, from_first_axis):
        try:
            return np.broadcast_to(candidate, shape)
        except ValueError:
            continue
    raise ValueError(f"{name} has shape {array.shape}, which does not extend to {shape}")


def reshaped(value: Setting, *shape: int) -> Setting:
    """Reshape a setting, unless it is one float."""
    return value if isinstance(value, float) else value.reshape(shape)


def count(name: str, value: Any, least: int = 1) -> int:
    """Return a whole number, which must be at least ``least``."""
    try:
        number = operator.index(value)
    except TypeError:
        number = least - 1
    if not least <= number < 2**63:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return number


def tolerance(value: Any) -> float:
    """Return ``tol`` as a float."""
    if not isinstance(value, (float, int, np.number)) or math.isnan(value):
        raise ValueError(f"tol must be a number or None, not {value!r}")
    return float(value)


def seed(random_state: Seed) -> int:
    """Return the seed for one call. None draws it from NumPy's global generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    source: Any = np.random if random_state is None else random_state
    if source is np.random or isinstance(source, np.random.RandomState):
        return int(source.randint(2**63, dtype=np.int64))
    return count("random_state", random_state, least=0)
