"""Neighbour lists for atoms, by the rules of ASE."""

import functools
import re
import weakref
from typing import Any

import numpy as np

from . import _core
from ._backends import Array, backend_of, name_of
from ._inputs import as_floats
from ._tracing import traceable

COLUMN_OF = {"i": "edges", "j": "edges", "S": "shifts", "D": "vectors", "d": "distances"}
# How the messages of a radius search begin, and the same in the words of a neighbour list.
WORDS = {
    "dims is 3, but the points": "an atom has 3 coordinates, but the positions",
    "points": "positions",
    "point": "atom",
    "the radius": "the cutoff",
    "periodic": "pbc",
    "radius": "cutoff",
    "radii": "cutoff",
    "r": "cutoff",
}


def check_letters(quantities: str) -> None:
    if not quantities or any(letter not in COLUMN_OF for letter in quantities):
        raise ValueError(f"quantities is {quantities!r}, but must be some of the letters 'ijSDd'")


@functools.cache
def columns_for(quantities: str) -> tuple[str, ...]:
    check_letters(quantities)
    return tuple({COLUMN_OF[letter]: None for letter in quantities})


@traceable
def neighbor_list(
    quantities: str,
    positions: Array,
    cutoff: Array,
    cell: Array | None = None,
    pbc: Any = None,
    offsets: Array | None = None,
    types: Array | None = None,
    half: bool = False,
    self_interaction: bool = False,
    *,
    batch: Array | None = None,
    clouds: int | None = None,
    periodic: Any = None,
    out: Any = None,
    device: object = None,
    threads: int | None = None,
) -> Any:
    """The pairs of atoms that are nearer than `cutoff`, sorted by their first atom.

    Gives an array for each letter of `quantities`, in a tuple if there are several:

        i, j  the two atoms
        S     the cell vectors crossed on the way from i to j
        D     positions[j] - positions[i] + S @ cell
        d     the length of D

    `cutoff` is a number, a radius for each atom, of which a pair takes the sum, or a square table
    by the atoms' `types`. `pbc` says which of the rows of `cell` repeat; by default all do. It is
    also taken as `periodic`, the name that `read` gives it.

    `offsets`, or the sorted system number of each atom in `batch`, makes a batch of `clouds`
    systems. `cell` and `pbc` may then have one more axis, with an item for each system.

    `out` is an earlier result that is no longer needed, whose memory this one may then take.
    """
    columns = columns_for(quantities)
    if pbc is not None and periodic is not None:
        raise TypeError("pbc and periodic are two names for one argument: give only one")
    options = {
        "dims": 3,
        "cell": cell,
        "periodic": periodic if pbc is None else pbc,
        "offsets": offsets,
        "batch": batch,
        "clouds": clouds,
        "device": device,
        "threads": threads,
        "strict": True,
        "half": half,
        "exclude_self": not self_interaction,
    }
    for column in columns:
        options[column] = True
    if "vectors" in options or "distances" in options:
        narrow = name_of(getattr(positions, "dtype", float)) == "float32"
        options["dtype"] = "float32" if narrow else "float64"
    if not isinstance(cutoff, float | int) and (axes := np.ndim(cutoff)):
        options |= {"sum_radii": True} if axes == 1 else {"types": types}

    try:
        if out is None:
            totals, *arrays = _core.radius(positions, cutoff, None, options, ("totals", *columns))
        else:
            room = Room.behind(out, positions, columns, options.get("dtype"))
            totals, arrays = room.fill(positions, cutoff, options)
    except ValueError as refusal:
        raise ValueError(in_own_words(str(refusal))) from None
    except TypeError as refusal:
        for_ase = isinstance(cutoff, dict) or hasattr(positions, "get_positions")
        advice = ": sheaf.ase.neighbor_list takes ASE's Atoms and dicts" if for_ase else ""
        raise TypeError(in_own_words(str(refusal)) + advice) from None
    if totals.nonfinite_points:
        on_host = backend_of(positions).to_numpy(as_floats(positions, "positions"))
        finite = np.isfinite(on_host).reshape(-1, 3).all(1)
        raise ValueError(f"the position of atom {finite.argmin()} is not finite")

    found = dict(zip(columns, arrays))
    if (edges := found.get("edges")) is not None:
        found["i"], found["j"] = backend_of(edges).unstack(edges)
    result = [found[letter if letter in "ij" else COLUMN_OF[letter]] for letter in quantities]
    if out is not None:
        room.lend_to(result[0])
    return tuple(result) if len(result) > 1 else result[0]


def in_own_words(message: str) -> str:
    beginning = rf"^(cloud \d+: |)({'|'.join(WORDS)})\b"
    return re.sub(beginning, lambda found: found[1] + WORDS[found[2]], message)


class Room:
    """The arrays of which a result is the leading part, after a call with `out`."""

    def __init__(self, form: tuple[Any, ...], entries: int) -> None:
        self.backend, atoms, self.columns, real = self.form = form
        capacity = entries + entries // 8 + 64  # A list's length wanders from step to step.
        layouts = {
            "offsets": ((atoms + 1,), "int64"),
            "indices": ((capacity,), "int32"),
            "edges": ((2, capacity), "int64"),
            "shifts": ((capacity, 3), "int32"),
            "vectors": ((capacity, 3), real),
            "distances": ((capacity,), real),
        }
        self.buffers: dict[str, Any] = {"capacity": capacity}
        for name in "offsets", "indices", *self.columns:
            self.buffers[name] = self.backend.empty(*layouts[name])

    @staticmethod
    def behind(out: Any, positions: Array, columns: tuple[str, ...], real: object) -> "Room":
        """That of an earlier result if it suits, or else a new one of about its size."""
        first = out[0] if isinstance(out, tuple | list) and out else out
        if not getattr(first, "shape", None):
            raise TypeError("out must be an earlier result of neighbor_list")
        form = backend_of(positions), len(positions), columns, real
        _, room = lent.pop(id(first), (None, None))
        return room if room and room.form == form else Room(form, len(first))

    def fill(self, positions: Array, cutoff: Array, options: dict[str, Any]) -> tuple[Any, Any]:
        for name in self.columns:
            self.backend.mark_overwritten(self.buffers[name])
        totals = _core.radius_into(positions, cutoff, None, options, self.buffers)
        entries = totals.needed
        if entries > self.buffers["capacity"]:
            self.buffers = Room(self.form, entries).buffers
            return self.fill(positions, cutoff, options)
        return totals, [
            self.buffers[name][:, :entries] if name == "edges" else self.buffers[name][:entries]
            for name in self.columns
        ]

    def lend_to(self, first: Array) -> None:
        lent[id(first)] = weakref.ref(first, functools.partial(lent.pop, id(first))), self


# The room behind each result, for as long as its first array lives, by that array's id.
lent: dict[int, tuple[object, Room]] = {}
