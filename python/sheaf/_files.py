"""Reading point clouds."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._inputs import positive


def read(
    path: str | bytes | os.PathLike[Any],
    *,
    columns: str | Sequence[str | int] | None = None,
    stride: int | None = None,
    skip: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    threads: int | None = None,
) -> NDArray[Any]:
    """The points of a LAS, LAZ, PLY, PCD, NPY, `.bin` or text file, in float32 or float64.

    The options say what a file cannot, as the command's flags do: `columns` are names, or numbers
    from 1.
    """
    name = os.fsencode(path)
    if name != b"-":
        os.stat(path)  # For FileNotFoundError and its kin, and to refuse a zero byte in the name.
    if not isinstance(columns, str):
        columns = ",".join(map(str, () if columns is None else columns))
    lent = _core.read_cloud(
        name,
        columns.encode(),
        stride=positive("stride", stride),
        skip=skip,
        separator=None if separator is None else ord(separator),
        decimal=None if decimal is None else ord(decimal),
        threads=positive("threads", threads),
    )
    return np.asarray(lent)
