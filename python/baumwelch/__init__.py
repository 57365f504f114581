"""Hidden Markov models, trained with Baum-Welch.

The estimators are in `baumwelch.hmm`, and follow hmmlearn's API. Those of `baumwelch.hmmlearn`
give hmmlearn's own numbers, and `replace_hmmlearn` puts them under any program that imports it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._core import Statistics, __version__

if TYPE_CHECKING:
    from ._checking import Finding, Paths
    from ._covariates import Covariate
    from ._estimates import Estimates, Summary
    from ._files import load
    from ._functions import DiscreteModel, backward, baum_welch, forward, viterbi
    from ._many import FailedFit, fit_each, score_table
    from ._replacement import replace_hmmlearn
    from ._selection import Selection, select_states
    from ._streaming import Forecast, LiveFilter
    from .hmmlearn._conversion import from_hmmlearn

__all__ = [
    "Covariate",
    "DiscreteModel",
    "Estimates",
    "FailedFit",
    "Finding",
    "Forecast",
    "LiveFilter",
    "Paths",
    "Selection",
    "Statistics",
    "Summary",
    "__version__",
    "backward",
    "baum_welch",
    "fit_each",
    "forward",
    "from_hmmlearn",
    "load",
    "replace_hmmlearn",
    "score_table",
    "select_states",
    "viterbi",
]

# Everything is imported on first use, so that the command starts without NumPy or scikit-learn.
_MODULES = (
    "base",
    "distributed",
    "emissions",
    "hmm",
    "hmmlearn",
    "movement",
    "plot",
    "utils",
    "vhmm",
)
_HOMES = {
    "Covariate": "_covariates",
    "DiscreteModel": "_functions",
    "Estimates": "_estimates",
    "FailedFit": "_many",
    "Finding": "_checking",
    "Forecast": "_streaming",
    "LiveFilter": "_streaming",
    "Paths": "_checking",
    "Selection": "_selection",
    "Summary": "_estimates",
    "backward": "_functions",
    "baum_welch": "_functions",
    "fit_each": "_many",
    "forward": "_functions",
    "from_hmmlearn": "hmmlearn._conversion",
    "load": "_files",
    "replace_hmmlearn": "_replacement",
    "score_table": "_many",
    "select_states": "_selection",
    "viterbi": "_functions",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
