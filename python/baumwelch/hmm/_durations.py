"""The part of an estimator whose states' stays have laws of their own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import _core
from .._parameters import count, floats, state_rows, table
from .._selectors import fixed_names
from .._sequences import Sequences
from .._types import Fields, Floats
from ._start import Start
from ._training import ByKeyword

_HAZARDS = "duration_hazards"
_TABLES = ("duration_means", "duration_shapes", _HAZARDS)


@dataclass(eq=False, repr=False, kw_only=True)
class SemiMarkov(ByKeyword):
    """`MixedHMM` describes these arguments and attributes."""

    durations: str | Sequence[str] | Mapping[int, str] | None = None

    duration_means_: Floats = field(init=False)
    duration_shapes_: Floats = field(init=False)
    duration_hazards_: Floats = field(init=False)

    def get_mean_stays(self) -> Floats:
        """Return the expected length of a stay in each state."""
        return self._chain().mean_stays()

    def get_stay_probabilities(self, longest: int) -> Floats:
        """Return, for each state (row), the probability of a stay of 1 to ``longest`` steps."""
        return self._chain().stay_probabilities(count("longest", longest))

    def _laws(self) -> list[str]:
        """Return the law of each state, or none."""
        given, states = self.durations, range(self._n_states())
        if given is None:
            return []
        if isinstance(given, Mapping):
            for state in given.keys() - set(states):
                raise ValueError(f"durations names the state {state!r}, which is not in {states}")
            given = [given.get(state, "geometric") for state in states]
        laws = [given] * len(states) if isinstance(given, str) else given
        is_list = isinstance(laws, Sequence) and all(isinstance(law, str) for law in laws)
        if not is_list or len(laws) != len(states):
            raise ValueError(f"durations must name one law, or one for each state, not {given!r}")
        return list(laws)

    def _duration_tables(self) -> list[str]:
        return [] if self.durations is None else _core.duration_tables(self._laws())

    def _fixed_duration_tables(self) -> list[str]:
        fixed = fixed_names(self.fixed)
        return [name for name in self._duration_tables() if fixed & {name, "durations"}]

    def _start(self, initialise: str) -> Start:
        start = super()._start(initialise)
        start.fixed |= {name: name for name in self._fixed_duration_tables()}
        for name in self._duration_tables():
            start.choose(name, "t", getattr(self, name + "_", None))
        return start

    def _fields(self, emissions: list[Fields], unset: Collection[str] = ()) -> Fields:
        fields, states = super()._fields(emissions, unset), self.n_components
        for name in self._duration_tables():
            fields["durations"] = self._laws()
            if name not in unset:
                attribute = name + "_"
                values = floats(attribute, getattr(self, attribute, None))
                if name == _HAZARDS:
                    fields[name] = state_rows(attribute, values, states)
                else:
                    fields[name] = table(attribute, values, (states,))[:, None]
        return fields

    def _keep_chain(self, fields: Fields, letters: str) -> None:
        super()._keep_chain(fields, letters)
        for name in _TABLES:
            if name not in fields:
                self.__dict__.pop(name + "_", None)
            elif "t" in letters:
                self._learn(name + "_", fields[name] if name == _HAZARDS else fields[name][:, 0])

    def _fixed_attributes(self) -> dict[str, Any]:
        names = [name + "_" for name in self._fixed_duration_tables()]
        own = {name: self.__dict__[name] for name in names if name in self.__dict__}
        return super()._fixed_attributes() | own

    def _fit_with_hooks(self, start: Start, sequences: Sequences) -> None:
        if self._duration_tables():
            self._require_trainable("training with durations")
        super()._fit_with_hooks(start, sequences)
