"""An iterator over a call that hands its result to a consumer. The call runs in a thread, which
works on the next chunk only once that has been asked for."""

import atexit
import os
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._backends import Backend
from ._contexts import Lease, needs_cpu

T = TypeVar("T")

exiting = threading.Event()
unfinished: set[Callable[[], None]] = set()
os.register_at_fork(after_in_child=unfinished.clear)


@atexit.register
def abandon_all() -> None:
    """Python ends the threads that outlive it by unwinding them, which in a consumer would abort
    the process. A call joins `unfinished` before it looks at `exiting`, so none is missed."""
    exiting.set()
    for abandon in unfinished.copy():
        abandon()


def copied(lent: Any) -> Any:
    return None if lent is None else np.array(lent)


def in_chunks(
    lease: Lease,
    backend: Backend,
    call: Callable[[_core.Context, Callable[..., bool]], None],
    keep: Callable[..., T],
) -> Generator[T, None, None]:
    """`keep` takes the consumer's arguments, and makes a chunk that outlasts them."""
    # The backend allocates for the current stream, which may change before the first chunk.
    return iterate(lease, backend.stream_setter(), call, keep)


def iterate(
    lease: Lease,
    set_stream: Callable[[], object],
    call: Callable[[_core.Context, Callable[..., bool]], None],
    keep: Callable[..., T],
) -> Generator[T, None, None]:
    ready: SimpleQueue[list[T] | BaseException] = SimpleQueue()
    wanted: SimpleQueue[bool] = SimpleQueue()
    in_daemon, process = threading.current_thread().daemon, os.getpid()

    def consume(*chunk: object) -> bool:
        ready.put([keep(*chunk)])
        return wanted.get()

    def run() -> None:
        unfinished.add(abandon)
        try:
            if in_daemon and exiting.is_set():
                raise SystemExit
            set_stream()
            call(context, consume)
            ready.put([])
        except BaseException as error:  # noqa: BLE001 (The iterator raises it.)
            ready.put(error)
        finally:
            unfinished.remove(abandon)

    def stop() -> None:
        context.cancelled = True
        if os.getpid() != process:
            return  # The context is in a call that will never end here, so it stays cancelled.
        wanted.put(False)
        thread.join()
        context.cancelled = False

    def abandon() -> None:
        ready.put(SystemExit())  # It ends a daemon thread that is still iterating, in silence.
        stop()

    with lease as context:
        thread = threading.Thread(target=run, name="sheaf chunks", daemon=True)
        thread.start()
        try:
            while chunk := ready.get():
                if isinstance(chunk, BaseException):
                    raise chunk
                yield chunk.pop()
                if os.getpid() != process:
                    raise RuntimeError(
                        "the iterator was started in the parent of this forked process: "
                        "make a new one here"
                    )
                wanted.put(True)
        finally:
            stop()


def chunks_or_cpu(
    chunks: Generator[T, None, None], on_cpu: Callable[[], Generator[T, None, None]]
) -> Generator[T, None, None]:
    """`chunks`, or if the GPU cannot make the first of them, the CPU's."""
    with closing(chunks):
        try:
            first = list(islice(chunks, 1))
        except (MemoryError, ValueError) as error:
            if not needs_cpu(error):
                raise
            first, chunks = [], on_cpu()
        if first:
            yield first.pop()
        yield from chunks
