"""Arguments as the binding takes them."""

import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ._backends import NUMPY, Array, Backend, backend_of, name_of

FLOATS = ("float32", "float64")
# Two or three points in more dimensions than this are far rarer than a transposed cloud.
MOST_UNCONFIRMED_DIMS = 16

# The words for the C API's enumerations, in the order of their values.
BUILDERS = ("auto", "kd", "curve")
SORTS = (None, "index", "distance")
STRATEGIES = ("auto", "append", "reserve", "two-pass", "speculative", "single-pass")


class EdgeOrder(IntEnum):
    """sheaf_edges. The option `edges` is a boolean, except from sheaf.torch."""

    NONE = 0
    QUERY_FIRST = 1
    POINT_FIRST = 2


class Input(NamedTuple):
    backend: Backend
    array: Array

    @property
    def dtype(self) -> str:
        return self.backend.type_of(self.array)

    def export(self, beside: Backend) -> object:
        """For a call that works on the stream of `beside`."""
        if self.backend.gpu is not None and self.backend != beside:
            raise TypeError(
                "the arrays of one call that are on a GPU must share it and their library"
            )
        return self.backend.export(self.array)


def choose(name: str, word: str | None, words: Sequence[str | None]) -> int:
    if word not in words:
        raise ValueError(f"{name} is {word!r}, but must be one of {list(words)}")
    return words.index(word)


def positive(name: str, value: int | None) -> int | None:
    """For a field whose zero would mean its default."""
    if value is not None and value < 1:
        raise ValueError(f"{name} is {value}, but must be at least 1, or None")
    return value


def check_size(name: str, value: float) -> float:
    """Zero would mean the default."""
    if not value > 0:
        raise ValueError(f"{name} is {value}, but must be positive")
    return float(value)


def check_norm(p: float) -> float:
    """Zero would mean the default here too."""
    if not p >= 1:
        raise ValueError(f"p is {p}, but only p-norms with 1<=p<=infinity are permitted")
    return float(p)


def real_type(dtype: Any) -> int:
    """The sheaf_type of a name, or of a type of NumPy's or PyTorch's."""
    try:
        name = name_of(np.dtype(dtype))
    except TypeError:
        name = name_of(dtype)
    return 1 + choose("dtype", name, FLOATS)


def check_dims(shape: tuple[int, int], dims: int | None) -> None:
    rows, columns = shape
    if dims is None and rows in (2, 3) and columns > MOST_UNCONFIRMED_DIMS:
        raise ValueError(
            f"points have the shape ({rows}, {columns}), which looks transposed: give a row for "
            f"each point, or dims={columns} if these are {rows} points"
        )
    if dims not in (None, columns):
        raise ValueError(f"dims is {dims}, but the points have the shape ({rows}, {columns})")


def from_table(x: Any, name: str) -> Any:
    """The coordinates of a structured array or of a data frame. Anything else is left as it is."""
    if isinstance(x, np.ndarray):
        return from_fields(x, name) if x.dtype.names else x
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(x, pandas.DataFrame):
        # NumPy would make a Python object of each number in a column that can hold pd.NA.
        nullable = any(not isinstance(each, np.dtype) for each in x.dtypes)
        if nullable and all(each.kind in "biuf" for each in x.dtypes):
            return x.to_numpy(np.float64, na_value=np.nan)
    return x


def from_fields(x: Array, name: str) -> Array:
    """With no z, any other field might be the height."""
    fields = x.dtype.names
    for axes in "xyz", "XYZ", "xy", "XY":
        if set(axes) <= set(fields) and (len(axes) == 3 or len(fields) == 2):
            return np.stack([NUMPY.asarray(x[axis]) for axis in axes], axis=-1)
    raise TypeError(
        f"{name} has the fields {list(fields)}, but needs x, y and z, or x and y alone: "
        "stack the coordinates with numpy.column_stack"
    )


def as_points(x: Any, name: str, dims: int | None = None) -> Input:
    """One axis is points on a line, or a single point where there are to be more `dims`."""
    backend = backend_of(x)
    x = backend.asarray(from_table(x, name) if backend is NUMPY else x)
    if x.ndim == 1:
        width = dims if dims and len(x) in (0, dims) else 1
        x = x.reshape(len(x) // width, width)
    if x.ndim != 2:
        raise ValueError(f"{name} must have the shape (points, dimensions), not {tuple(x.shape)}")
    dtype = backend.type_of(x)
    # The C API takes a stride of zero for the default.
    if dtype not in FLOATS or 0 in backend.strides_of(x):
        x = backend.packed(x, dtype if dtype in FLOATS else "float64")
    return Input(backend, x)


def as_numbers(x: Any, floats: bool = False) -> Input:
    """Packed in C order. Booleans count as bytes, unless `floats` are wanted."""
    backend = backend_of(x)
    x = backend.asarray(x)
    dtype = backend.type_of(x)
    if dtype not in FLOATS and (floats or "float" in dtype):
        dtype = "float64"
    x = backend.packed(x, dtype)
    return Input(backend, backend.view(x, "uint8") if dtype == "bool" else x)


def as_vector(x: Any, name: str) -> Input:
    vector = as_numbers(x, floats=True)
    if vector.array.ndim != 1:
        raise ValueError(f"{name} must have one axis, not {vector.array.ndim}")
    return vector


def on_host(x: Any, name: str, dtype: str, length: int | None = None) -> Array:
    """A short vector that the C API reads on the host."""
    backend, x = as_numbers(x)
    x = backend.to_numpy(x)
    if x.ndim != 1 or length not in (None, len(x)):
        raise ValueError(f"{name} must have the shape ({length or 'n'},), not {x.shape}")
    if x.dtype.kind == "f" and dtype == "int64":
        raise TypeError(f"{name} must be integers, not {x.dtype}")
    return x.astype(dtype, copy=False)


def batch_fields(offsets: Any) -> dict[str, Any]:
    if offsets is None:
        return {}
    offsets = on_host(offsets, "offsets", "int64")
    if len(offsets) < 2:
        raise ValueError("offsets must have the start of each cloud, and then the end")
    return {"offsets": offsets, "clouds": len(offsets) - 1}


def table_fields(table: Any, types: Any, beside: Backend) -> dict[str, object]:
    if types is None:
        raise ValueError("r must have one axis, unless it is a table, which needs types")
    backend, table = as_numbers(table)
    shape = tuple(table.shape)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(
            "a table of radii must be square, with a row and a column for each of the types, "
            f"but r has the shape {shape}"
        )
    given = as_numbers(types)
    if given.array.ndim != 1:
        raise ValueError(f"types must have one axis, not {given.array.ndim}")
    if given.dtype in FLOATS:
        raise TypeError(f"types must be integers, not {given.dtype}")
    return {
        "table": backend.to_numpy(table).astype("float64", copy=False),
        "type_count": shape[0],
        "types": given.export(beside),
    }


def cell_fields(cell: Any, periodic: Any, dims: int) -> dict[str, object]:
    if cell is None:
        if periodic is not None and np.any(periodic):
            raise ValueError("periodic needs a cell")
        return {}
    backend, given = as_numbers(cell)
    given = backend.to_numpy(given)
    if dims > 3 or given.shape not in ((), (dims,), (dims, dims)):
        raise ValueError(
            "a cell is a length, or a length or a vector for each of 1 to 3 dimensions, "
            f"but it has the shape {given.shape} and the points have {dims}"
        )
    vectors = np.zeros((3, 3))
    vectors[:dims, :dims] = given if given.ndim == 2 else np.diag(np.resize(given, dims))
    if periodic is None or isinstance(periodic, bool | np.bool_):
        periodic = [periodic is None or periodic] * dims
    if isinstance(periodic, str):
        axes = {choose("an axis of periodic", a, "xyz"[:dims]) for a in periodic.lower()}
    else:
        axes = set(np.flatnonzero(on_host(periodic, "periodic", "bool", dims)).tolist())
    return {"cell": vectors, "periodic": sum(1 << axis for axis in axes)}
