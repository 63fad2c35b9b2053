"""Molecular dynamics of solid argon whose cell relaxes to zero pressure.

The cell changes at every step, and each step makes a fresh neighbour list in the memory of the
last. Units are ångströms, electronvolts and atomic masses, so that one of time is about 10 fs.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import sheaf

DEPTH, SIZE, CUTOFF, MASS = 0.0104, 3.4, 8.5, 39.95  # Of the Lennard-Jones potential.
BOLTZMANN, TEMPERATURE = 8.617e-5, 20
TIME_STEP = 1.0
SOFTNESS = 1.0  # The strain in one step for each eV/Å³ of stress.


class State(NamedTuple):
    pairs: int
    energy: float
    pressure: float
    lattice_constant: float


def crystal(repeats: int, constant: float) -> tuple[Any, Any]:
    """The positions and the cell of a face-centred cube."""
    corners = np.array(list(itertools.product(range(repeats), repeat=3)))
    basis = np.array([[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]])
    return (corners[:, None] + basis).reshape(-1, 3) * constant, np.eye(3) * repeats * constant


def simulate(repeats: int = 4, steps: int = 300) -> Iterator[State]:
    positions, cell = crystal(repeats, 5.1)
    shear = np.array([[1, 0.03, 0], [0.03, 1, 0], [0, 0, 1]])
    positions, cell, atoms = positions @ shear, cell @ shear, len(positions)
    speed = np.sqrt(BOLTZMANN * TEMPERATURE / MASS)
    velocities = np.random.default_rng(0).normal(0, speed, positions.shape)

    pairs = None
    for _ in range(steps):
        pairs = sheaf.neighbor_list("iDd", positions, CUTOFF, cell, out=pairs)
        i, vectors, distances = pairs
        power = (SIZE / distances) ** 6
        pushes = vectors * (24 * DEPTH * (2 * power**2 - power) / distances**2)[:, None]
        forces = -np.column_stack([np.bincount(i, push, atoms) for push in pushes.T])
        volume = np.linalg.det(cell)
        stress = (vectors.T @ pushes / 2 + MASS * velocities.T @ velocities) / volume
        energy = 2 * DEPTH * (power**2 - power).sum() / atoms
        yield State(len(i), energy, stress.trace() / 3, volume ** (1 / 3) / repeats)

        # Atoms that leave the cell need no wrapping.
        velocities += TIME_STEP * forces / MASS
        strain = np.eye(3) + SOFTNESS * stress
        positions, cell = (positions + TIME_STEP * velocities) @ strain, cell @ strain


if __name__ == "__main__":
    print("step  pairs  eV/atom   eV/Å³      Å")
    for step, state in enumerate(simulate()):
        if step % 30 == 0:
            print("{:4}{:7}{:9.4f}{:8.4f}{:7.3f}".format(step, *state))
