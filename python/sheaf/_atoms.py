"""Neighbour lists for atoms, by the rules of ASE."""

import functools
import re
from typing import Any

import numpy as np

from . import _core
from ._backends import Array, backend_of, name_of
from ._inputs import as_floats
from ._reuse import Room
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
    if out is not None:
        options["out"] = room = Room.behind(first_array(out))

    try:
        totals, *arrays = _core.radius(positions, cutoff, None, options, ("totals", *columns))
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


def first_array(out: Any) -> Array:
    first = out[0] if isinstance(out, tuple | list) and out else out
    if not getattr(first, "shape", None):
        raise TypeError("out must be an earlier result of neighbor_list")
    return first


def in_own_words(message: str) -> str:
    beginning = rf"^(cloud \d+: |)({'|'.join(WORDS)})\b"
    return re.sub(beginning, lambda found: found[1] + WORDS[found[2]], message)
