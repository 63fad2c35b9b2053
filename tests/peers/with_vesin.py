"""Periodic lists beside vesin's, for parts of a cloud put in a sheared cell without wrapping."""

import numpy as np
from cloud import rows_of
from numpy.testing import assert_allclose, assert_array_equal
from vesin import NeighborList

SHEARED = np.array([[1, 0.07, -0.11], [0.31, 0.93, 0.05], [-0.23, 0.41, 1.09]])


def sort_pairs(first, second, shifts, *others):
    """Gives a table of each pair's indices and shift, and the other arrays in its order."""
    table = np.column_stack([first, second, shifts]).astype(np.int64)
    order = np.lexsort(table.T[::-1])
    return table[order], *(array[order] for array in others)


def compare(cloud, most, radii_wide, axes):
    # Off the cloud's own radius, because vesin leaves out pairs that are exactly that far apart.
    radius = cloud.radius * np.sqrt(1.1)
    points = cloud.points[cloud.sample(most)] - cloud.points.min(axis=0)
    cell = SHEARED * radius * radii_wide
    peer = NeighborList(cutoff=radius, full_list=True)
    pairs, distances, vectors = sort_pairs(
        *peer.compute(points, cell, [axis in axes for axis in "xyz"], "ijSdD")
    )
    assert pairs[:, 2:].any()

    flags = ["-r", radius, "--cell", ",".join(map(str, cell.flat)), "--periodic", axes]
    flags += ["--no-self", "--sort=index"]
    part = cloud.save("part", points)
    found = cloud.run("radius", *flags, "--distances", "--vectors", on=part)
    assert_array_equal(np.column_stack([rows_of(found), found.indices, found.shifts]), pairs)
    assert_allclose(found.distances, distances, atol=1e-10 * radius)
    assert_allclose(found.vectors, vectors, atol=1e-10 * radius)

    # A half list has the pairs in which the first of j - i and the shift that is not 0 is positive.
    signs = np.column_stack([pairs[:, 1] - pairs[:, 0], pairs[:, 2:]])
    kept = signs[np.arange(len(signs)), (signs != 0).argmax(axis=1)] > 0
    half = cloud.run("radius", *flags, "--half", on=part)
    assert_array_equal(np.column_stack([rows_of(half), half.indices, half.shifts]), pairs[kept])


def check_wide_cell(cloud):
    compare(cloud, 2000, min(6, len(cloud.points) ** (1 / 3) / 2), "xyz")


def check_cell_within_the_radius(cloud):
    compare(cloud, 30, 0.6, "xyz")


def check_slab_and_wire(cloud):
    compare(cloud, 300, 0.9, "xz")
    compare(cloud, 300, 0.4, "y")
