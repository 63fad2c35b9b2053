"""Collect: a C function runs for each item, and every record that it emits comes back."""

from collections.abc import Generator, Mapping
from contextlib import closing
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._backends import Array
from ._chunks import in_chunks
from ._producers import PLAIN, SIZED, Data
from ._records import Records, as_records, c_layout
from ._tracing import traceable


@traceable
def collect(
    source: str,
    items: int,
    dtype: DTypeLike,
    data: Mapping[str, Any] | None = None,
    *,
    sized: bool = False,
    rows: bool = False,
    any_order: bool = False,
    strategy: str = "auto",
    device: object = None,
    threads: int | None = None,
) -> Records:
    """Runs a producer for the items from 0 to `items - 1`, where the arrays of `data` are.

    The C `source` sees `dtype` as `Record`, and `data` as the struct `Data`. It defines

        SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out)

    which calls `sheaf_emit(out, record)` any number of times. If `sized`, it defines instead

        SHEAF_PURE int64_t count(int64_t i, const Data *in)
        SHEAF_PURE Record make(int64_t i, int64_t j, const Data *in)

    A `Tree` in `data` is a `sheaf_view`, for the searches of sheaf/query.h.
    """
    given, layout = Data(data), c_layout(dtype)
    options = {"items": items, "rows": rows, "any_order": any_order, "strategy": strategy}
    records, offsets, starts, counts, totals = _core.collect(
        given.for_context(source, layout, SIZED if sized else PLAIN),
        given.backend,
        layout.itemsize,
        {**options, "device": given.device_for(device), "threads": threads},
    )
    if records is None:
        records = given.backend.empty((0, layout.itemsize), "uint8")
    return Records(as_records(given.backend, records, layout), offsets, starts, counts, totals)


@traceable
def collect_chunks(
    source: str,
    items: int,
    dtype: DTypeLike,
    data: Mapping[str, Any] | None = None,
    *,
    sized: bool = False,
    budget: int = 1 << 28,
    device: object = None,
    threads: int | None = None,
) -> Generator[Array, None, None]:
    """The records of `collect` in order, on the host, at most `budget` bytes at a time."""
    given, layout = Data(data), c_layout(dtype)
    call = _core.collect_chunks(
        given.for_context(source, layout, SIZED if sized else PLAIN),
        given.backend,
        layout.itemsize,
        {"items": items, "device": given.device_for(device), "threads": threads},
        budget,
    )

    def typed(chunks: Generator[Array, None, None]) -> Generator[Array, None, None]:
        with closing(chunks):
            for rows in chunks:
                yield as_records(given.backend.on_host(), rows, layout)

    return typed(in_chunks(call))
