"""Reading ``fixed`` and ``shared``, which name parameters as ``[EMISSION.]NAME[:STATE+STATE]``."""

from collections.abc import Sequence
from typing import Any

from . import _core
from ._reader import columns_of
from .emissions._emission import FAMILIES, Emission, Parameter

CHAIN = [Parameter("start", "startprob", "s"), Parameter("transitions", "transmat", "t")]


def selectors(argument: str, given: Any) -> list[str]:
    """Return a selector, or a list of them, with the library's names in place of Python's."""
    texts = [given] if isinstance(given, str) else given or []
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{argument} must be text like 'means:0', or a list of it, not {given!r}")
    tables = CHAIN + [table for family in FAMILIES.values() for table in family._tables]
    names = {table.field: table.name for table in tables} | {"intensities": "transitions"}
    translated = []
    for text in texts:
        parameter, colon, states = text.partition(":")
        emission, dot, name = parameter.rpartition(".")
        name = name.strip().removesuffix("_")
        translated.append(emission + dot + names.get(name, name) + colon + states)
    return translated


def fixed_names(given: Any) -> set[str]:
    """Return the tables and the kinds that ``fixed`` names, in any emission or state."""
    return {_core.parse_selector(text)[1] for text in selectors("fixed", given)}


def fixed_tables(given: Any, emissions: Sequence[Emission]) -> dict[str, str]:
    """Return the tables that ``fixed`` names in any state: a selector for each, and its field."""
    found = {}
    for place, name, letters in map(_core.parse_selector, selectors("fixed", given)):
        tables = [("", table) for table in CHAIN] if place is None else []
        for index, emission in enumerate(emissions):
            if (
                place in (None, str(index))
                or len(emissions) == 1
                or columns_of(emission) == [place]
            ):
                own = emission._tables + emission._slope_tables()
                tables += [(f"{index}.", table) for table in own]
        for prefix, table in tables:
            # Slopes go by the letter of the means, but are a kind of their own.
            is_slope = table.name.endswith("_slopes")
            is_kind = name in ("slopes", "emissions") if is_slope else table.letter in letters
            if table.name == name or is_kind:
                found[prefix + table.name] = table.field
    return found
