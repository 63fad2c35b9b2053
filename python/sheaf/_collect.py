"""Collect: a C function runs for each item, and every record that it emits comes back."""

from collections.abc import Callable, Generator, Mapping
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._backends import Array
from ._chunks import chunks_or_cpu, copied, in_chunks
from ._contexts import AUTO, CPU, Device, Lease, choose_device, or_cpu
from ._inputs import STRATEGIES, choose, positive
from ._producers import PLAIN, SIZED, Data
from ._records import Records, as_records, c_layout, records_of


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
    """
    given, layout = Data(data), c_layout(dtype)

    def run(on: Device) -> dict[str, Any]:
        with Lease(on, given.backend) as context:
            return _core.collect(
                context,
                *given.arguments(context, source, layout, SIZED if sized else PLAIN),
                items=items,
                rows=rows,
                any_order=any_order,
                strategy=choose("strategy", strategy, STRATEGIES),
                memory=given.backend.memory,
                record_bytes=layout.itemsize,
            )

    made = or_cpu(run, choose_device(device, threads, given.backend))
    return records_of(made, given.backend, layout)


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
    host, chosen = given.backend.on_host(), choose_device(device, threads, given.backend)

    def keep(lent: object) -> Array:
        return as_records(host, host.wrap(copied(lent)), layout)

    def start(on: Device) -> Generator[Array, None, None]:
        lease = Lease(on, given.backend)
        producer = given.arguments(lease.context, source, layout, SIZED if sized else PLAIN)

        def call(context: _core.Context, consume: Callable[..., bool]) -> None:
            _core.collect_chunks(
                context,
                *producer,
                consume,
                items=items,
                budget=positive("budget", budget),
                record_bytes=layout.itemsize,
            )

        return in_chunks(lease, given.backend, call, keep)

    chunks = or_cpu(start, chosen)
    if chosen.kind != AUTO:
        return chunks
    return chunks_or_cpu(chunks, lambda: start(chosen._replace(kind=CPU)))
