"""Reading and writing point clouds."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._backends import backend_of
from ._inputs import as_floats, as_numbers, choose, positive
from ._libraries import find_laszip

FilePath = str | bytes | os.PathLike[Any]
_FORMATS = (".las", ".laz", ".ply")  # sheaf_file_format
_FLAG = (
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


def _reading(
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
) -> tuple[bytes, dict[str, object]]:
    """The columns and the other options, as the binding takes them."""
    if not isinstance(columns, str):
        columns = ",".join(map(str, () if columns is None else columns))
    if classes is not None:
        positive("len(classes)", len(classes))
    return columns.encode(), {
        "stride": positive("stride", stride),
        "skip": skip,
        "separator": None if separator is None else ord(separator),
        "decimal": None if decimal is None else ord(decimal),
        "empty_rows": empty_rows,
        "no_header": bool(no_header),
        "degrees": bool(degrees),
        "classes": None if classes is None else np.array(list(bytes(map(int, classes))), "u1"),
        "threads": positive("threads", threads),
    }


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
    from 1.

    `return_cell` also gives a dictionary of keywords for `Tree`, a search or `neighbor_list`:
    `cell` and `periodic` if the file is periodic, and `offsets` if it has several frames. The first
    two then have an item for each frame. Without it, several frames are refused.
    """
    name = os.fsencode(path)
    if name != b"-":
        os.stat(path)  # For FileNotFoundError and its kin, and to refuse a zero byte in the name.
    chosen, fields = _reading(
        columns, stride, skip, separator, decimal, empty_rows, no_header, degrees, classes, threads
    )
    find_laszip()
    try:
        points, offsets, cells, axes = _core.read_cloud(
            name, chosen, frames=bool(return_cell), **fields
        )
    except ValueError as refusal:
        message, file = str(refusal), os.fsdecode(name)
        start = len(file) if message.startswith(file) else 0
        cause = re.sub(_FLAG, _as_keyword, message[start:])
        cause = cause.replace("the option frames", "return_cell=True")
        raise ValueError(message[:start] + cause) from None
    if not return_cell:
        return points
    frames = (len(offsets) - 1,) if len(offsets) > 2 else ()
    keywords = {"offsets": offsets} if frames else {}
    if axes.any():
        keywords["cell"] = cells.reshape(*frames, 3, 3)
        keywords["periodic"] = axes.reshape(*frames, 3).astype(bool)
    return points, keywords


def _for_each_point(x: Any, name: str, count: int) -> NDArray[Any]:
    array = as_numbers(x, name)
    if array.ndim > 1:
        raise ValueError(
            f"{name} has the shape {tuple(array.shape)}, but must have one number for each point"
        )
    if tuple(array.shape) != (count,):
        raise ValueError(f"{name} has the shape {tuple(array.shape)}, but there are {count} points")
    return np.asarray(backend_of(array).to_numpy(array))


def _as_field(x: Any, name: str, count: int) -> NDArray[Any]:
    if not name or "\0" in name:
        raise ValueError(f"values has the name {name!r}, which a file cannot hold")
    if name.lower() in ("x", "y", "z"):
        raise ValueError(f"values has the name {name!r}, which would hide a coordinate")
    array = _for_each_point(x, f"values[{name!r}]", count)
    if array.dtype.kind == "f":
        return array.astype("f8")
    if array.max(initial=0) > np.iinfo("i8").max:
        raise ValueError(f"values[{name!r}] has a number that does not fit int64")
    return array.astype("i4" if np.can_cast(array.dtype, "i4") else "i8")


def _as_mask(keep: Any, count: int) -> NDArray[Any]:
    backend = backend_of(keep)
    chosen = np.asarray(backend.to_numpy(backend.asarray(keep)))
    if chosen.dtype == bool:
        return _for_each_point(chosen, "keep", count)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise TypeError("keep must be a boolean for each point, or the indices of some")
    if chosen.size and not 0 <= chosen.min() <= chosen.max() < count:
        raise ValueError(f"keep has an index that is not from 0 to {count - 1}")
    mask = np.zeros(count, "u1")
    mask[chosen.astype("i8")] = 1
    return mask


def write(
    path: FilePath,
    cloud: Any,
    *,
    keep: Any = None,
    values: Mapping[str, Any] | None = None,
    **options: Unpack[_Options],
) -> None:
    """Writes a LAS, LAZ or PLY file, by the name's ending. An earlier file is replaced in one step.

    `cloud` is an array of points, or a file to `read` with the `options`, whose attributes and
    coordinate system are then kept. `keep` is a boolean for each point, or the indices of some,
    which keep their order in the cloud. `values` has a number for each point under each name, which
    becomes an attribute, or replaces the file's own of that name. The atoms of a file of several
    frames gain the attribute `frame`.
    """
    import tempfile

    target = os.path.realpath(os.fsdecode(path))
    kind = choose("the name's ending", os.path.splitext(os.fsdecode(path))[1].lower(), _FORMATS)
    if os.path.exists(target) and not os.path.isfile(target):
        raise ValueError(f"{os.fsdecode(path)} is not a regular file")
    os.stat(os.path.dirname(target))  # A missing folder is named, and not a temporary file in it.
    source = os.fsencode(cloud) if isinstance(cloud, str | bytes | os.PathLike) else b""
    if options and not source:
        raise TypeError(f"{', '.join(options)}: these say how to read a file, but cloud is not one")
    cloud, batch = read(source, return_cell=True, **options) if source else (cloud, {})
    if "cell" in batch:
        warnings.warn(f"{os.fsdecode(path)} has no place for the periodic cell", stacklevel=2)
    if "offsets" in batch:
        atoms = np.diff(batch["offsets"])
        values = {"frame": np.repeat(np.arange(len(atoms), dtype="i4"), atoms), **(values or {})}
    points = as_floats(cloud, "cloud")
    points, count = backend_of(points).to_numpy(points), len(points)
    added = {name.encode(): _as_field(x, name, count) for name, x in (values or {}).items()}
    mask = None if keep is None else _as_mask(keep, count)
    columns, fields = _reading(**options)
    find_laszip()
    with tempfile.TemporaryDirectory(prefix=".sheaf-", dir=os.path.dirname(target)) as folder:
        with open(os.path.join(folder, "new"), "wb") as new:
            _core.write_cloud(
                new.fileno(), kind, points, added, source, columns, keep=mask, **fields
            )
            os.fsync(new)
        os.replace(new.name, target)
