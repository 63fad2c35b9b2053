"""Reading point clouds."""

import os
import re
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._inputs import choose, positive

FilePath = str | bytes | os.PathLike[Any]
_FLAG = re.compile(
    r"--(columns|stride|skip|separator|decimal|threads|empty-rows|no-header|degrees|classes)"
    r"(?: (\d+|keep|skip)\b)?"
)


class _Options(TypedDict, total=False):
    columns: str | Sequence[str | int] | None
    stride: int | None
    skip: int | None
    separator: str | None
    decimal: str | None
    empty_rows: Literal["keep", "skip"] | None
    no_header: bool
    degrees: bool
    classes: Sequence[int] | None
    threads: int | None


def _as_keyword(flag: re.Match[str]) -> str:
    """The library names an option as the command's flag."""
    name, value = flag[1].replace("-", "_"), flag[2] or ""
    if name in ("no_header", "degrees"):
        return f"{name}=True"
    return f'{name}="{value}"' if value.isalpha() else f"{name}={value}"


@overload
def read(
    path: FilePath, *, return_cell: Literal[False] = False, **options: Unpack[_Options]
) -> NDArray[Any]: ...
@overload
def read(
    path: FilePath, *, return_cell: Literal[True], **options: Unpack[_Options]
) -> tuple[NDArray[Any], dict[str, Any]]: ...
def read(
    path: FilePath,
    *,
    columns: str | Sequence[str | int] | None = None,
    stride: int | None = None,
    skip: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    empty_rows: Literal["keep", "skip"] | None = None,
    no_header: bool = False,
    degrees: bool = False,
    classes: Sequence[int] | None = None,
    threads: int | None = None,
    return_cell: bool = False,
) -> NDArray[Any] | tuple[NDArray[Any], dict[str, Any]]:
    """The points of a LAS, LAZ, PLY, PCD, NPY, `.bin`, XYZ or text file, in float32 or float64.

    The options say what a file cannot, as the command's flags do: `columns` are names, or numbers
    from 1. `return_cell` also gives `cell` and `periodic` as keywords for `Tree`, which are empty
    unless the file is periodic.
    """
    name = os.fsencode(path)
    if name != b"-":
        os.stat(path)  # For FileNotFoundError and its kin, and to refuse a zero byte in the name.
    if not isinstance(columns, str):
        columns = ",".join(map(str, () if columns is None else columns))
    try:
        lent, cell, periodic = _core.read_cloud(
            name,
            columns.encode(),
            stride=positive("stride", stride),
            skip=skip,
            separator=None if separator is None else ord(separator),
            decimal=None if decimal is None else ord(decimal),
            empty_rows=choose("empty_rows", empty_rows, (None, "keep", "skip")),
            no_header=bool(no_header),
            degrees=bool(degrees),
            classes=None if classes is None else np.array(list(bytes(map(int, classes))), "u1"),
            class_count=None if classes is None else positive("len(classes)", len(classes)),
            threads=positive("threads", threads),
        )
    except ValueError as refusal:
        message, file = str(refusal), os.fsdecode(name)
        start = len(file) if message.startswith(file) else 0
        raise ValueError(message[:start] + _FLAG.sub(_as_keyword, message[start:])) from None
    if not return_cell:
        return np.asarray(lent)
    axes = [bool(periodic >> axis & 1) for axis in range(3)]
    return np.asarray(lent), {"cell": np.array(cell), "periodic": axes} if periodic else {}
