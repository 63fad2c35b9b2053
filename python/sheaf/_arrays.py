"""The array operations. Each runs where its array is, and takes its numbers in C order."""

from typing import Literal, TypeAlias

from . import _core
from ._backends import Array
from ._tracing import traceable

Comparison: TypeAlias = Literal["!=", "==", "<", "<=", ">", ">="]
Reducer: TypeAlias = Literal["sum", "min", "max", "argmin", "argmax"]


@traceable
def count(
    values: Array,
    keep: Comparison = "!=",
    than: float = 0,
    *,
    mask: Array | None = None,
    threads: int | None = None,
) -> int:
    """How many values `select` would keep."""
    return _core.count(values, keep, than, mask, threads)


@traceable
def select(
    values: Array,
    keep: Comparison = "!=",
    than: float = 0,
    *,
    mask: Array | None = None,
    indices: bool = False,
    any_order: bool = False,
    threads: int | None = None,
) -> Array:
    """The values that pass an exact comparison, or their int64 `indices`.

    With a `mask` of booleans or bytes, it is the mask that is compared.
    """
    return _core.select(values, keep, than, mask, indices, any_order, threads)


@traceable
def expand(counts: Array, values: Array | None = None, *, threads: int | None = None) -> Array:
    """Value i, repeated `counts[i]` times. The default values are the int64 indices."""
    return _core.expand(counts, values, threads)


@traceable
def scan(
    values: Array, *, inclusive: bool = False, wide: bool = True, threads: int | None = None
) -> Array:
    """Prefix sums, in 64 bits unless `wide` is false. Sum i has value i only if `inclusive`."""
    return _core.scan(values, inclusive, wide, threads)


@traceable
def reduce(values: Array, by: Reducer = "sum", *, threads: int | None = None) -> int | float:
    """A sum in 64 bits, or an extreme, in which NaN loses to every number."""
    return _core.reduce(values, by, threads)


@traceable
def histogram(
    values: Array, bins: int, low: float, high: float, *, threads: int | None = None
) -> Array:
    """The int64 counts of even bins from `low` up to `high`, which is in none."""
    return _core.histogram(values, bins, low, high, threads)
