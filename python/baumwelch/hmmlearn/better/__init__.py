"""What ``replace_hmmlearn(better_fits=True)`` gives: hmmlearn's names, with the library's fits."""

from .. import __version__ as __version__
