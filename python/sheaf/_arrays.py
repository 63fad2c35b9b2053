"""The array operations. Each runs where its array is, and takes its numbers in C order."""

import math
from typing import Literal, TypeAlias, get_args

import numpy as np

from . import _core
from ._backends import Array
from ._contexts import Lease, choose_device
from ._inputs import Input, as_numbers, choose
from ._records import records_of

Comparison: TypeAlias = Literal["!=", "==", "<", "<=", ">", ">="]
Reducer: TypeAlias = Literal["sum", "min", "max", "argmin", "argmax"]


def lease_for(values: Input, threads: int | None) -> Lease:
    return Lease(choose_device(None, threads, values.backend), values.backend)


def exactly(number: Array) -> int | float:
    """A Python number, from one of any library's too."""
    number = number.item() if hasattr(number, "item") else number
    return int(number) if isinstance(number, int) else float(number)


def test_fields(
    values: Input, keep: Comparison, than: float, mask: Array | None
) -> dict[str, object]:
    return {
        "keep": choose("keep", keep, get_args(Comparison)),
        "than": exactly(than),
        "mask": None if mask is None else as_numbers(mask).export(values.backend),
    }


def count(
    values: Array,
    keep: Comparison = "!=",
    than: float = 0,
    *,
    mask: Array | None = None,
    threads: int | None = None,
) -> int:
    """How many values `select` would keep."""
    given = as_numbers(values)
    with lease_for(given, threads) as context:
        return _core.count(
            context, given.export(given.backend), **test_fields(given, keep, than, mask)
        )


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
    given = as_numbers(values)
    layout = np.dtype("int64" if indices else given.dtype)
    with lease_for(given, threads) as context:
        made = _core.select(
            context,
            given.export(given.backend),
            **test_fields(given, keep, than, mask),
            indices=indices,
            any_order=any_order,
            record_bytes=layout.itemsize,
        )
    return records_of(made, given.backend, layout).records


def expand(counts: Array, values: Array | None = None, *, threads: int | None = None) -> Array:
    """Value i, repeated `counts[i]` times. The default values are the int64 indices."""
    given = as_numbers(counts)
    repeated = None if values is None else as_numbers(values)
    layout = np.dtype(repeated.dtype if repeated else "int64")
    with lease_for(given, threads) as context:
        made = _core.expand(
            context,
            given.export(given.backend),
            values=repeated.export(given.backend) if repeated else None,
            record_bytes=layout.itemsize,
        )
    return records_of(made, given.backend, layout).records


def scan(
    values: Array, *, inclusive: bool = False, wide: bool = True, threads: int | None = None
) -> Array:
    """Prefix sums, in 64 bits unless `wide` is false. Sum i has value i only if `inclusive`."""
    given = as_numbers(values)
    dtype = given.dtype.rstrip("0123456789") + "64" if wide else given.dtype
    sums = given.backend.empty((math.prod(given.array.shape),), dtype)
    with lease_for(given, threads) as context:
        _core.scan(
            context,
            given.export(given.backend),
            inclusive=inclusive,
            wide=wide,
            sums=given.backend.export(sums),
        )
    return sums


def reduce(values: Array, by: Reducer = "sum", *, threads: int | None = None) -> int | float:
    """A sum in 64 bits, or an extreme, in which NaN loses to every number."""
    given = as_numbers(values)
    with lease_for(given, threads) as context:
        return _core.reduce(
            context, given.export(given.backend), choose("by", by, get_args(Reducer))
        )


def histogram(
    values: Array, bins: int, low: float, high: float, *, threads: int | None = None
) -> Array:
    """The int64 counts of even bins from `low` up to `high`, which is in none."""
    given = as_numbers(values)
    if not 0 < bins < 2**31:
        raise ValueError(f"bins is {bins}, but must be from 1 to 2^31 - 1")
    counts = given.backend.empty((bins,), "int64")
    with lease_for(given, threads) as context:
        _core.histogram(
            context,
            given.export(given.backend),
            bins=bins,
            low=exactly(low),
            high=exactly(high),
            counts=given.backend.export(counts),
        )
    return counts
