"""Making ``import hmmlearn`` give `baumwelch.hmmlearn`, in this process and those that it starts.

A folder with a module named ``hmmlearn`` goes first on ``sys.path`` and on ``PYTHONPATH``. Every
way of starting a worker passes on one or the other. Nothing is imported until a program asks.
"""

import os
import sys
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType

_FOLDER = str(Path(__file__).with_name("_import_path"))
#: The environment variable that tells workers which package stands in.
_CHOICE = "BAUMWELCH_HMMLEARN"
_SAME_FITS = "baumwelch.hmmlearn"
_BETTER_FITS = "baumwelch.hmmlearn.better"
#: The modules that the choice affects, and those that it does not.
_ESTIMATORS = ("hmm", "vhmm")
_SHARED = ("base", "stats", "utils", "_emissions", "_hmmc", "_utils")
#: The module that each class belongs to when it does not stand in for one of hmmlearn's.
_renamed: dict[type, str] = {}


def replace_hmmlearn(*, better_fits: bool = False) -> None:
    """Make ``import hmmlearn`` give `baumwelch.hmmlearn`, here and in any later subprocess.

    Call it before anything imports hmmlearn. It works whether or not hmmlearn is installed, and
    changes nothing on disk.

    Parameters
    ----------
    better_fits : bool
        Whether ``fit`` finds its model as `baumwelch.hmm` does, with a search for the start and
        training to convergence. By default it gives hmmlearn's own numbers.
    """
    package = os.environ[_CHOICE] = _BETTER_FITS if better_fits else _SAME_FITS
    sys.path[:] = _led_by_folder(sys.path)
    inherited = os.environ.get("PYTHONPATH")
    entries = inherited.split(os.pathsep) if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join(_led_by_folder(entries))
    if (imported := sys.modules.get("hmmlearn")) and imported.__name__ != package:
        warnings.warn(
            "hmmlearn was already imported, and the code that imported it keeps what it got; "
            "call replace_hmmlearn() first",
            RuntimeWarning,
            stacklevel=2,
        )
        for name in [name for name in sys.modules if name.partition(".")[0] == "hmmlearn"]:
            del sys.modules[name]
        for each, home in _renamed.items():
            each.__module__ = home


def stand_in() -> None:
    """Enter the chosen package and its modules in ``sys.modules`` under hmmlearn's names."""
    chosen = _BETTER_FITS if os.environ.get(_CHOICE) == _BETTER_FITS else _SAME_FITS
    package = import_module(chosen)
    for name in _SHARED + _ESTIMATORS:
        module = import_module(f".{name}", chosen if name in _ESTIMATORS else _SAME_FITS)
        sys.modules[f"hmmlearn.{name}"] = module
        setattr(package, name, module)
        for each in _public_classes(module):
            # Pickles then name hmmlearn's own classes, and so load under hmmlearn too.
            _renamed.setdefault(each, each.__module__)
            each.__module__ = f"hmmlearn.{name}"
    sys.modules["hmmlearn"] = package


def _public_classes(module: ModuleType) -> list[type]:
    values = (getattr(module, name) for name in getattr(module, "__all__", ()))
    return [value for value in values if isinstance(value, type)]


def _led_by_folder(entries: list[str]) -> list[str]:
    return [_FOLDER, *(entry for entry in entries if entry != _FOLDER)]
