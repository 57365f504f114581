"""hmmlearn's array helpers."""

from ..utils import fill_covars, log_normalize, normalize

__all__ = ["fill_covars", "log_normalize", "normalize"]
