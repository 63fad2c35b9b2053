"""An iterator over a call that hands its result to a consumer. The call runs in a thread, which
works on the next chunk only once that has been asked for."""

import atexit
import threading
from collections.abc import Callable, Generator
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._contexts import Lease

T = TypeVar("T")

exiting = threading.Event()
unfinished: set[Callable[[], None]] = set()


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
    lease: Lease, call: Callable[[_core.Context, Callable[..., bool]], None], keep: Callable[..., T]
) -> Generator[T, None, None]:
    """`keep` takes the consumer's arguments, and makes a chunk that outlasts them."""
    ready: SimpleQueue[list[T] | BaseException] = SimpleQueue()
    wanted: SimpleQueue[bool] = SimpleQueue()
    in_daemon = threading.current_thread().daemon

    def consume(*chunk: object) -> bool:
        ready.put([keep(*chunk)])
        return wanted.get()

    def run() -> None:
        unfinished.add(abandon)
        try:
            if in_daemon and exiting.is_set():
                raise SystemExit
            call(context, consume)
            ready.put([])
        except BaseException as error:  # noqa: BLE001 (The iterator raises it.)
            ready.put(error)
        finally:
            unfinished.remove(abandon)

    def stop() -> None:
        context.cancelled = True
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
                wanted.put(True)
        finally:
            stop()
