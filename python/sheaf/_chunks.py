"""An iterator over a call that hands its result to a consumer. The call runs in a thread, which
works on the next chunk only once that has been asked for."""

import atexit
import os
import threading
from collections.abc import Callable, Generator
from queue import SimpleQueue
from typing import Any

from . import _core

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


def in_chunks(call: _core.Chunks) -> Generator[Any, None, None]:
    # The work goes on the current stream, which may change before the first chunk.
    return iterate(call, call.backend.stream_setter())


def iterate(call: _core.Chunks, set_stream: Callable[[], object]) -> Generator[Any, None, None]:
    ready: SimpleQueue[list[Any] | BaseException] = SimpleQueue()
    wanted: SimpleQueue[bool] = SimpleQueue()
    in_daemon, process = threading.current_thread().daemon, os.getpid()

    def consume(chunk: list[Any]) -> bool:
        ready.put(chunk)
        return wanted.get()

    def run() -> None:
        unfinished.add(abandon)
        try:
            if in_daemon and exiting.is_set():
                raise SystemExit
            set_stream()
            call.run(consume)
            ready.put([])
        except BaseException as error:  # noqa: BLE001 (The iterator raises it.)
            ready.put(error)
        finally:
            unfinished.remove(abandon)

    def stop() -> None:
        if os.getpid() == process:  # A forked child does not have the thread.
            call.cancel()
            wanted.put(False)
            thread.join()

    def abandon() -> None:
        ready.put(SystemExit())  # It ends a daemon thread that is still iterating, in silence.
        stop()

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
