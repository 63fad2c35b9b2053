"""The functions of `ase.neighborlist`, with their arguments and their types of result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _atoms

__all__ = ["neighbor_list", "primitive_neighbor_list"]

_Cutoff = ArrayLike | Mapping[tuple[int | str, int | str], float]


def neighbor_list(
    quantities: str,
    a: Any,
    cutoff: _Cutoff,
    self_interaction: bool = False,
    max_nbins: float = 1e6,
) -> Any:
    """The pairs of the `ase.Atoms` `a` that are nearer than `cutoff`. `max_nbins` has no effect.

    `cutoff` is a number, a radius for each atom, or a dict by pairs of symbols or atomic numbers.
    """
    cell = a.cell.array
    if not cell.any(axis=1).all():
        cell = a.get_cell(complete=True).array
    return primitive_neighbor_list(
        quantities, a.pbc, cell, a.positions, cutoff, a.numbers, self_interaction
    )


def primitive_neighbor_list(
    quantities: str,
    pbc: ArrayLike,
    cell: ArrayLike,
    positions: ArrayLike,
    cutoff: _Cutoff,
    numbers: ArrayLike | None = None,
    self_interaction: bool = False,
    use_scaled_positions: bool = False,
    max_nbins: float = 1e6,
) -> Any:
    """The same from arrays. A dict of cutoffs needs the atomic `numbers`."""
    cell, positions, types = np.asarray(cell, float), np.asarray(positions, float), None
    quantities = "".join(quantities)  # ASE takes a list of letters too.
    if use_scaled_positions:
        positions = positions.reshape(-1, 3) @ cell
    if isinstance(cutoff, Mapping):
        if numbers is None:
            raise TypeError("a cutoff for each pair of elements needs numbers")
        elements, types = np.unique(numbers, return_inverse=True)
        cutoff = _table(cutoff, elements.tolist() or [0])
    found = _atoms.neighbor_list(
        quantities, positions, cutoff, cell, pbc, types=types, self_interaction=self_interaction
    )
    if "S" not in quantities:
        return found
    if len(quantities) == 1:
        return found.astype(int)
    return tuple(x.astype(int) if letter == "S" else x for letter, x in zip(quantities, found))


def _table(cutoffs: Mapping[Any, float], elements: list[int]) -> NDArray[np.float64]:
    """A pair that is not named has no neighbours. Of two entries for one pair, the later counts."""
    from ase.data import atomic_numbers

    table = np.zeros((len(elements), len(elements)))
    for pair, cutoff in cutoffs.items():
        if unknown := [x for x in pair if isinstance(x, str) and x not in atomic_numbers]:
            raise ValueError(f"cutoff names {unknown[0]!r}, which is not an element's symbol")
        first, second = (atomic_numbers.get(element, element) for element in pair)
        if first in elements and second in elements:
            a, b = elements.index(first), elements.index(second)
            table[a, b] = table[b, a] = cutoff
    return table
