"""Long calls report how far they have come."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from . import _core


class Bar(Protocol):
    """What is used of a tqdm bar."""

    n: Any
    total: Any

    def update(self, n: int, /) -> object: ...


_thread = threading.local()


@contextlib.contextmanager
def progress(to: Callable[[int, int], object] | Bar) -> Iterator[None]:
    """In the block, this thread's calls move a tqdm bar, or call `to(done, total)`, every 0.1 s.

    The numbers are the steps of one pass on CPU threads, and a call may make several passes. An
    exception from the callback stops the call. A block that has reported ends with `total` done.
    """
    steps = 0

    def report(done: int, total: int) -> None:
        nonlocal steps
        steps = total
        if callable(to):
            to(done, total)
        else:
            to.total = total
            to.update(done - to.n)

    if not callable(to) and not hasattr(to, "update"):
        raise TypeError("progress takes a tqdm bar, or a function of (done, total)")
    # Blocks in generators and coroutines may end in any order.
    watchers = vars(_thread).setdefault("watchers", [None])
    watchers.append(report)
    _core.report_to(report)
    try:
        yield
    finally:
        watchers.remove(report)
        _core.report_to(vars(_thread).get("watchers", [None])[-1])
    if steps:
        report(steps, steps)
