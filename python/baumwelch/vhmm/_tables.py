"""The tables of a prior or a posterior: their names and shapes, here and in the library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._parameters import floats, setting, table
from .._types import Fields, Floats
from ..emissions import Emission
from ..emissions._normal import MATRICES, covars_shape

ROLES = ("prior", "posterior")
#: For each family and table: the library's name, the name here, and the parameter that it is for.
_FAMILIES = {
    "categorical": [("concentrations", "emissionprob", 0)],
    "poisson": [("shapes", "shape", 0), ("rates", "rate", 0)],
    "bernoulli": [("present", "present", 0), ("absent", "absent", 0)],
    "gaussian": [
        ("means", "means", 0),
        ("weights", "beta", 0),
        ("dof", "dof", 1),
        ("scales", "scale", 1),
    ],
}


class Table(NamedTuple):
    """One table. Its ``stem`` begins the names of attributes such as ``dof_posterior_``."""

    #: The index of its emission, or None for the chain.
    emission: int | None
    name: str
    stem: str
    #: The selector and the letter of the parameter that it describes.
    parameter: str
    letter: str

    def within(self, fields: Fields) -> Fields:
        """Return the part of a model, a prior or a posterior that belongs to its emission."""
        return fields if self.emission is None else fields["emissions"][self.emission]

    def shape(self, model: Fields) -> tuple[int, ...]:
        """Return its shape in this model."""
        states, own = len(model["start"]), self.within(model)
        if self.emission is None:
            return (states,) if self.name == "start" else (states, states + ("end" in model))
        if own["family"] != "gaussian":
            return tuple(np.shape(own["rates" if "rates" in own else "probabilities"]))
        kind, width = own["covariance_type"], own["means"].shape[1]
        match self.name:
            case "means":
                return states, width
            case "scales":
                return covars_shape(kind, (states,), width)
        return () if (self.name, kind) == ("dof", "tied") else (states,)

    def spread(self, value: Any, model: Fields) -> Floats:
        """Return an argument of a constructor in its shape."""
        shape = self.shape(model)
        value = setting(f"{self.stem}_prior", value, shape)
        kind = self.within(model).get("covariance_type")
        if isinstance(value, float) and self.name == "scales" and kind in MATRICES:
            value = value * np.eye(shape[-1])
        return np.broadcast_to(value, shape)

    def write(self, value: Any, role: str, model: Fields, distribution: Fields) -> None:
        """Put a value of its shape into the library's form of a distribution."""
        label, own = f"{self.stem}_{role}_", self.within(model)
        array = table(label, floats(label, value), self.shape(model))
        is_tied = own.get("covariance_type") == "tied" and self.name in ("dof", "scales")
        rows = 1 if is_tied or self.name == "start" else len(model["start"])
        self.within(distribution)[self.name] = array.reshape(rows, -1)

    def read(self, model: Fields, distribution: Fields) -> Floats | float | None:
        """Invert `write`."""
        if (value := self.within(distribution).get(self.name)) is None:
            return None
        array: Floats = value.reshape(self.shape(model))
        return array if array.ndim else float(array)


def tables(emissions: Sequence[Emission]) -> list[Table]:
    """Return every table of a model with these emissions."""
    found = [
        Table(None, "start", "startprob", "start", "s"),
        Table(None, "transitions", "transmat", "transitions", "t"),
    ]
    for index, emission in enumerate(emissions):
        if emission._family not in _FAMILIES:
            raise ValueError(
                "variational Bayes is for Categorical, Gaussian, Poisson and Bernoulli "
                f"emissions, not {type(emission).__name__}"
            )
        if emission._slope_tables():
            raise ValueError("variational Bayes takes no covariates or lags")
        for name, stem, place in _FAMILIES[emission._family]:
            parameter = emission._tables[place]
            found.append(Table(index, name, stem, f"{index}.{parameter.name}", parameter.letter))
    return found
