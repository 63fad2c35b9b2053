"""Warnings that name the caller's line, however deep in the package they arise."""

import sys
import warnings
from types import FrameType


def warn_caller(message: str) -> None:
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "sheaf":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, RuntimeWarning, stacklevel=level)
