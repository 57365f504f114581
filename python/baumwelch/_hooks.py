"""Telling whether a subclass has replaced some of the documented hooks."""

from collections.abc import Iterable
from functools import cache
from operator import attrgetter


class Hooks:
    """Some hooks. Every call of an estimator asks about them, so the answer must be quick."""

    def __init__(self, *names: str) -> None:
        self.names = names
        self._of = attrgetter(*names)
        self._of_base = cache(self._of)

    def replaced(self, estimator: object, base: type) -> bool:
        """Say whether a subclass of ``base``, or an attribute, replaces any of them."""
        if self._of(type(estimator)) != self._of_base(base):
            return True
        return not estimator.__dict__.keys().isdisjoint(self.names)


def overrides(estimator: object, names: Iterable[str]) -> bool:
    """Say whether any of these methods comes from outside this package, as a patch may."""
    for name in names:
        if (method := getattr(estimator, name, None)) is not None:
            home = getattr(method, "__globals__", {}).get("__name__", "")
            if not home.startswith("baumwelch."):
                return True
    return False


INIT = Hooks("_init")
CHECK = Hooks("_check")
SAMPLING = Hooks("_generate_sample_from_state")
LOG_LIKELIHOOD = Hooks("_compute_log_likelihood")
PLAIN_LIKELIHOOD = Hooks("_compute_likelihood")
LIKELIHOOD = Hooks(*LOG_LIKELIHOOD.names, *PLAIN_LIKELIHOOD.names)
INFERENCE = Hooks(*CHECK.names, *LIKELIHOOD.names)
EM = Hooks(
    *LIKELIHOOD.names,
    "_initialize_sufficient_statistics",
    "_accumulate_sufficient_statistics",
    "_do_mstep",
)
TRAINING = Hooks(*INIT.names, *CHECK.names, *EM.names)
