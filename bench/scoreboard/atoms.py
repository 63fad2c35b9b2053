"""Neighbour lists of atoms: sheaf's and its peers', and the check of an answer.

An answer is the arrays i, j and S, or for a peer that takes one system at a time, a list of those.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .checks import host, require
from .job import Array, Cloud, Job, Work, handing_back, load

SKIN = 1.0


def cells(cloud: Cloud) -> Array:
    """Cubes: one, or one for each system."""
    return np.multiply.outer(cloud.side, np.eye(3))


def by_sheaf(
    points: Array,
    r: float,
    cell: Array,
    offsets: Array = None,
    reuse: bool = False,
    skin: bool = False,
    device: str | None = None,
) -> Work:
    """It makes a fresh list whether or not a peer may keep a skin."""
    if offsets is not None and not isinstance(points, np.ndarray):
        offsets = load("torch").as_tensor(offsets, device=points.device)
    find = load("sheaf").neighbor_list
    search = partial(find, "ijS", points, r, cell, offsets=offsets, device=device)
    return handing_back(search) if reuse else search


def for_each_system(
    search: Callable[[Array, Array], Any], points: Array, cell: Array, offsets: Array
) -> Work:
    if offsets is None:
        return lambda: search(points, cell)
    systems = [(points[a:b], box) for (a, b), box in zip(itertools.pairwise(offsets), cell)]
    return lambda: [search(*system) for system in systems]


def by_vesin(
    points: Array,
    r: float,
    cell: Array,
    offsets: Array = None,
    reuse: bool = False,
    skin: bool = False,
) -> Work:
    """With a skin it is at its best, since nothing moves. A GPU never copies its result."""
    on_host = isinstance(points, np.ndarray)
    lists = load("vesin" if on_host else "vesin_torch")
    compute = lists.NeighborList(cutoff=r, full_list=True, skin=SKIN if skin else 0.0).compute
    copy = offsets is not None or (on_host and not reuse)

    def search(positions: Array, box: Array) -> Any:
        pairs, shifts = compute(positions, box, True, "PS", copy=copy)
        return pairs[:, 0], pairs[:, 1], shifts

    return for_each_system(search, points, cell, offsets)


def by_matscipy(
    points: Array, r: float, cell: Array, offsets: Array = None, reuse: bool = False
) -> Work:
    find, pbc = load("matscipy_neighbours").neighbour_list, np.ones(3, bool)

    def search(positions: Array, box: Array) -> Any:
        return find("ijS", positions=positions, cell=box, pbc=pbc, cutoff=r)

    return for_each_system(search, points, cell, offsets)


def check_neighbor_list(job: Job, answer: Any, _slack: float) -> int:
    """Sampled rows are held to every image of every atom near them, in cubic cells."""
    points, r, cloud = job.arguments["points"], job.arguments["r"], job.cloud
    offsets = np.array([0, len(points)]) if cloud.offsets is None else cloud.offsets
    looped = isinstance(answer, list)
    for atom in {0, len(points) - 1, *cloud.random.integers(len(points), size=4).tolist()}:
        system = np.searchsorted(offsets, atom, "right") - 1
        begin, side = offsets[system], np.reshape(cloud.side, -1)[system]
        gaps = points[begin : offsets[system + 1]] - points[atom]
        nearest = -np.round(gaps / side).astype(int)
        near = np.flatnonzero((abs(gaps + side * nearest) <= r).all(1))
        steps = range(-int(r / side + 0.5), int(r / side + 0.5) + 1)
        shifts = nearest[near, None] + list(itertools.product(steps, repeat=3))
        distances = np.linalg.norm(gaps[near, None] + side * shifts, axis=2)
        which, image = np.nonzero((0 < distances) & (distances < r))
        first = begin if looped else 0
        truth = np.column_stack([begin - first + near[which], shifts[which, image]])

        i, j, found_shifts = answer[system] if looped else answer
        row = i == int(atom - first)
        found = np.column_stack([host(j[row]).astype(int), host(found_shifts[row])])
        require(sorted(found.tolist()) == sorted(truth.tolist()), f"row {atom} is wrong")
    return sum(len(i) for i, _, _ in (answer if looped else [answer]))
