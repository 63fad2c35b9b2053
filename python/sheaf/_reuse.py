"""`out=`: a search writes its result over an earlier one that the caller has handed back."""

import functools
import math
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from . import _core
from ._backends import Array, Backend, name_of
from ._results import Rows

HEADS = "offsets", "counts"  # They have a number for each row, and the others for each entry.
OPTIONAL = "edges", "shifts", "vectors", "distances"
LARGE = 1 << 20  # With fewer rows and entries, a search's scratch is always kept.


def with_margin(entries: int) -> int:
    return entries + entries // 8 + 64  # A result's length wanders from step to step.


def fit_host(layouts: Iterable[tuple[tuple[int, ...], str]]) -> bool:
    """Linux grants more than it has, and kills whoever touches it. Half is left for the scratch."""
    size = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layouts)
    return size < LARGE or 2 * size <= _core.host_memory_available()


class Room:
    """The arrays of which a result is the leading part. The binding takes one as the option `out`."""

    def __init__(self, entries: int) -> None:
        self.keeps_scratch = False
        self.form: object = None
        self.arrays: dict[str, Array] = {}
        self.capacity = with_margin(entries)

    @staticmethod
    def behind(first: Array) -> "Room":
        """That of the result whose first array this is, only once, or else one of about its size."""
        _, room = lent.pop(id(first), (None, None))
        return room or Room(len(first))

    def lend_to(self, first: Array) -> None:
        if not self.arrays:
            self.capacity = with_margin(len(first))
        lent[id(first)] = weakref.ref(first, functools.partial(lent.pop, id(first))), self

    def release(self) -> None:
        """Leaves the arrays to the results that still use them."""
        self.form, self.arrays = None, {}

    def buffers(
        self, backend: Backend, rows: int, dims: int, options: Mapping[str, Any]
    ) -> dict[str, Any] | None:
        """The fields of a sheaf_buffers for a search: the last one's, if it had the same form.

        Gives None if new ones might not fit in memory.
        """
        names = ["offsets", "indices", *(name for name in OPTIONAL if options.get(name))]
        if options.get("cap") is not None:
            names.append("counts")
        real = name_of(options.get("dtype"))
        form = backend, rows, dims, names, real
        if self.form != form or not all(map(backend.take_over, self.arrays.values())):
            layouts = {
                "offsets": ((rows + 1,), "int64"),
                "counts": ((rows,), "int64"),
                "indices": ((self.capacity,), "int32"),
                "edges": ((2, self.capacity), "int64"),
                "shifts": ((self.capacity, dims), "int32"),
                "vectors": ((self.capacity, dims), real),
                "distances": ((self.capacity,), real),
            }
            self.release()
            if backend.gpu is None and not fit_host(layouts[name] for name in names):
                return None
            self.arrays = {name: backend.empty(*layouts[name]) for name in names}
            self.form = form
        if backend.gpu is None and rows + self.capacity > LARGE and not self.keeps_scratch:
            self.keeps_scratch = True
            weakref.finalize(self, _core.end_loops).atexit = False
        return {"capacity": self.capacity, **self.arrays}

    def leading(self, name: str, entries: int) -> Array | None:
        """A result's view of one array."""
        if (array := self.arrays.get(name)) is None:
            return None
        return (
            array[:, :entries] if name == "edges" else array[: None if name in HEADS else entries]
        )


# The room behind each result, for as long as its first array lives, by that array's id.
lent: dict[int, tuple[object, Room]] = {}


def rows_of(
    search: Callable[..., Rows],
    source: object,
    first: object,
    second: object,
    options: Mapping[str, Any],
    out: Rows | None,
) -> Rows:
    """Calls one of the binding's searches for rows."""
    if out is None:
        return search(source, first, second, options, None)
    if not isinstance(out, Rows):
        raise TypeError(f"out must be the Rows of an earlier search, not {type(out).__name__}")
    room = Room.behind(out.indices)
    rows = search(source, first, second, {**options, "out": room}, None)
    room.lend_to(rows.indices)
    return rows
