"""What ``import hmmlearn`` finds while `baumwelch.replace_hmmlearn` has this folder on the path."""

import os
import sys
import warnings
from importlib import import_module
from importlib.util import find_spec

if find_spec("baumwelch"):
    import_module("baumwelch._replacement").stand_in()
else:
    # A subprocess in another Python environment inherits the path, and keeps its own hmmlearn.
    warnings.warn(f"hmmlearn is not replaced: {sys.executable} has no baumwelch", stacklevel=2)
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    del sys.modules["hmmlearn"]
    import_module("hmmlearn")
