"""Results that are records of the caller's type, and their layout in C."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._backends import NUMPY, Array, Backend, name_of


@dataclass(frozen=True)
class Totals:
    """What a call reports about its whole result."""

    needed: int
    """The entries or records."""
    max_row: int
    nonfinite_points: int
    nonfinite_queries: int
    tests: int
    """Point-to-point tests, a measure of a search's work."""
    strategy: str


@dataclass(frozen=True, eq=False)
class Records:
    """What a producer emitted. The arrays that say whose records they are need `rows=True`."""

    records: Array
    """With named fields, and where the library has no such arrays, a dict with a view of each."""
    offsets: Array | None
    """In order: item i has `records[offsets[i]:offsets[i + 1]]`."""
    starts: Array | None
    """In any order: item i has `counts[i]` records from `starts[i]`."""
    counts: Array | None
    totals: Totals


def c_layout(dtype: DTypeLike) -> np.dtype[Any]:
    """The same fields, in the places that a C compiler gives them."""
    given = np.dtype(dtype)
    if given.names is None:
        return np.dtype((given.base.newbyteorder("="), given.shape))
    return np.dtype([(name, c_layout(given[name])) for name in given.names], align=True)


def as_records(backend: Backend, rows: Array, layout: np.dtype[Any]) -> Array:
    """Gives a type to an array that has the bytes of a record in each row."""
    if layout.names is None:
        return field_of(backend, rows, layout, 0)
    if backend == NUMPY:
        return rows.reshape(-1).view(layout)
    return {
        name: field_of(backend, rows, *field[:2]) for name, field in (layout.fields or {}).items()
    }


def field_of(backend: Backend, rows: Array, dtype: np.dtype[Any], offset: int) -> Array:
    name, shape = name_of(dtype.base), (rows.shape[0], *dtype.shape)
    if not shape[0]:
        return backend.empty(shape, name)
    if rows.shape[1] == dtype.itemsize:
        return backend.view(rows, name).reshape(shape)
    first = offset // dtype.base.itemsize
    return backend.view(rows, name)[:, first : first + math.prod(dtype.shape)].reshape(shape)
