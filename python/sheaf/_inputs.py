"""Conversions of the arrays that the binding cannot read in place, and checks of plain arguments."""

import os
import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from ._backends import NUMPY, Array, backend_of

FLOATS = ("float32", "float64")


class EdgeOrder(IntEnum):
    """sheaf_edges. The option `edges` is a boolean, except from sheaf.torch."""

    NONE = 0
    QUERY_FIRST = 1
    POINT_FIRST = 2


def choose(name: str, word: str | None, words: Sequence[str | None]) -> int:
    if word not in words:
        raise ValueError(f"{name} is {word!r}, but must be one of {list(words)}")
    return words.index(word)


def positive(name: str, value: int | None) -> int | None:
    """For a field whose zero would mean its default."""
    if value is not None and value < 1:
        raise ValueError(f"{name} is {value}, but must be at least 1, or None")
    return value


def check_norm(p: float) -> float:
    if not p >= 1:
        raise ValueError(f"p is {p}, but only p-norms with 1<=p<=infinity are permitted")
    return float(p)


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


def as_array(x: Any, name: str) -> Array:
    """Of real numbers, and of its own library."""
    backend = backend_of(x)
    try:
        return backend.asarray(x)
    except TypeError:
        raise TypeError(f"{name} must hold real numbers, not {described(x)}") from None


def described(x: Any) -> str:
    if isinstance(x, str | os.PathLike):
        advice = ": sheaf.read gives the points of a file" if os.path.isfile(x) else ""
        return f"the text {str(x)!r}{advice}"
    if hasattr(x, "dtype"):
        return str(x.dtype)
    if isinstance(x, list | tuple) or hasattr(x, "dtypes"):
        return f"the items of this {type(x).__name__}"
    return "None" if x is None else f"an object of the class {type(x).__name__}"


def as_floats(x: Any, name: str) -> Array:
    """Coordinates in float32 or float64, with no stride of zero."""
    backend = backend_of(x)
    x = as_array(from_table(x, name) if backend is NUMPY else x, name)
    dtype = backend.type_of(x)
    if dtype not in FLOATS or 0 in backend.strides_of(x):
        return backend.packed(x, dtype if dtype in FLOATS else "float64")
    return x


def as_numbers(x: Any, name: str = "the array") -> Array:
    """Booleans, integers, float32 or float64, packed in C order."""
    backend = backend_of(x)
    x = as_array(x, name)
    dtype = backend.type_of(x)
    return backend.packed(x, "float64" if "float" in dtype and dtype not in FLOATS else dtype)


def copy_of(x: Any) -> Array:
    """On its own device, and with no gradient."""
    x = as_numbers(from_table(x, "points"))
    return backend_of(x).copy(x)


def copy_to_host(x: Any) -> Any:
    """Of an array, or of those among a tree's options."""
    if isinstance(x, dict):
        return {name: each if name == "device" else copy_to_host(each) for name, each in x.items()}
    if x is None or np.isscalar(x):
        return x
    backend = backend_of(x)
    return np.array(backend.to_numpy(backend.asarray(x)))
