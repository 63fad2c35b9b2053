"""`out=`: a search writes its result over an earlier one that the caller has handed back."""

import functools
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from . import _core
from ._backends import Array, Backend, name_of
from ._results import Rows

HEADS = "offsets", "counts"  # They have a number for each row, and the others for each entry.
OPTIONAL = "edges", "shifts", "vectors", "distances"
LARGE = 1 << 20  # With fewer rows and entries, a search's scratch is always kept.


class Room:
    """The arrays of which a result is the leading part. The binding takes one as the option `out`."""

    def __init__(self, entries: int) -> None:
        self.keeps_scratch = False
        self.empty_for(entries)

    @staticmethod
    def behind(first: Array) -> "Room":
        """That of the result whose first array this is, only once, or else one of about its size."""
        _, room = lent.pop(id(first), (None, None))
        return room or Room(len(first))

    def lend_to(self, first: Array) -> None:
        lent[id(first)] = weakref.ref(first, functools.partial(lent.pop, id(first))), self

    def empty_for(self, entries: int) -> None:
        """Leaves the arrays to the results that still use them."""
        self.capacity = entries + entries // 8 + 64  # A result's length wanders from step to step.
        self.form: object = None
        self.arrays: dict[str, Array] = {}

    def buffers(
        self, backend: Backend, rows: int, dims: int, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The fields of a sheaf_buffers for a search: the last one's, if it had the same form."""
        names = ["offsets", "indices", *(name for name in OPTIONAL if options.get(name))]
        if options.get("cap") is not None:
            names.append("counts")
        real = name_of(options.get("dtype"))
        if self.form == (form := (backend, rows, dims, names, real)):
            for array in self.arrays.values():
                backend.mark_overwritten(array)
        else:
            layouts = {
                "offsets": ((rows + 1,), "int64"),
                "counts": ((rows,), "int64"),
                "indices": ((self.capacity,), "int32"),
                "edges": ((2, self.capacity), "int64"),
                "shifts": ((self.capacity, dims), "int32"),
                "vectors": ((self.capacity, dims), real),
                "distances": ((self.capacity,), real),
            }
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
