"""The scoreboard's checks pass right answers and catch wrong ones. Run from the checkout."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from bench.scoreboard.checks import SHEAF_SLACK, Wrong, check
from bench.scoreboard.job import Cloud, Edges, Job

COUNT, R = 60, 0.35
random = np.random.default_rng(3)
POINTS = random.random((COUNT, 3)).astype("f4")
RADII = random.uniform(0.2, 0.4, COUNT)
TYPES, TABLE = random.integers(2, size=COUNT), np.array([[0.3, 0.4], [0.4, 0.5]])
INDICES = np.arange(COUNT)
LATER, OTHER = INDICES >= INDICES[:, None], INDICES != INDICES[:, None]

# A job's arguments, and the radius of each pair.
SHAPES = {
    "ball": ({"r": R}, R),
    "half": ({"r": R, "half": True}, np.where(LATER, R, -1)),
    "no self": ({"r": R, "exclude_self": True}, np.where(OTHER, R, -1)),
    "radii": ({"radii": RADII}, RADII[:, None]),
    "greater": ({"radii": RADII, "symmetric": True}, np.maximum.outer(RADII, RADII)),
    "sum": ({"radii": RADII, "sum_radii": True}, np.add.outer(RADII, RADII)),
    "table": ({"table": TABLE, "types": TYPES}, TABLE[np.ix_(TYPES, TYPES)]),
    "periodic": ({"r": 0.8, "cell": 1.0, "shifts": True}, 0.8),
    "batch": (
        {"r": R, "offsets": np.array([0, 30, 60])},
        np.where(np.equal.outer(INDICES // 30, INDICES // 30), R, -1),
    ),
}


def judge(answer, call="radius", **given):
    cloud = Cloud("uniform", POINTS, R, 0, None)
    return check(Job(call, {"points": POINTS, **given}, cloud, "cpu", None), answer, SHEAF_SLACK)


def rows_within(limit, periodic=False, part=slice(None)):
    """A part of each row, nearest first."""
    cells = np.array([*itertools.product((-1, 0, 1) if periodic else (0,), repeat=3)], "i4")
    gaps = POINTS.astype("f8")[:, None] - POINTS[:, None, None] + cells
    distances = np.sqrt((gaps**2).sum(-1))
    rows = []
    for row, radii in zip(distances, np.broadcast_to(limit, (COUNT, COUNT)), strict=True):
        j, image = np.nonzero(row <= radii[:, None])
        order = np.argsort(row[j, image])[part]
        rows.append((j[order], row[j, image][order], cells[image[order]]))
    indices, distances, shifts = map(np.concatenate, zip(*rows, strict=True))
    offsets = np.cumsum([0, *(len(row[0]) for row in rows)])
    columns = {"shifts": shifts} if periodic else {}
    return SimpleNamespace(offsets=offsets, indices=indices, distances=distances, **columns)


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_right_rows_of_a_shape_pass(shape):
    given, limit = SHAPES[shape]
    periodic = "cell" in given
    right = rows_within(limit, periodic)
    assert judge(right, **given) == len(right.indices)
    for wrong in rows_within(1.05 * limit, periodic), rows_within(limit, periodic, slice(-1)):
        with pytest.raises(Wrong):
            judge(wrong, **given)


@pytest.mark.parametrize("call, given", [("knn", {"k": 4}), ("radius", {"r": 2, "cap": 4})])
def test_the_nearest_must_be_the_nearest_and_in_order(call, given):
    assert judge(rows_within(2, part=slice(4)), call, **given) == 4 * COUNT
    for part in slice(3), slice(5), slice(1, 5), slice(3, None, -1), [0, 1, 2, 2]:
        with pytest.raises(Wrong):
            judge(rows_within(2, part=part), call, **given)


def test_normals_of_the_nearest_must_be_of_that_many():
    def normals(k):
        rows = rows_within(2, part=slice(k)).indices.reshape(COUNT, k)
        return np.array([np.linalg.eigh(np.cov(POINTS[row].T))[1][:, 0] for row in rows])

    judge(normals(6), "normals", k=6)
    with pytest.raises(Wrong):
        judge(normals(7), "normals", k=6)


def test_distances_must_have_their_type_and_value():
    rows, given = rows_within(R), {"r": R, "distances": True, "dtype": "float32"}
    with pytest.raises(Wrong, match="not float32"):
        judge(rows, **given)
    rows.distances = rows.distances.astype("f4")
    assert judge(rows, **given) == len(rows.indices)
    rows.distances *= 1.00001
    with pytest.raises(Wrong, match="wrong distances"):
        judge(rows, **given)


def test_edges_and_padded_rows_are_read_as_rows():
    rows = rows_within(R)
    lengths, padded = np.diff(rows.offsets), np.full((COUNT, COUNT), -1)
    padded[INDICES < lengths[:, None]] = rows.indices
    for answer in Edges(np.repeat(INDICES, lengths), rows.indices), padded:
        assert judge(answer, r=R) == len(rows.indices)
        with pytest.raises(Wrong):
            judge(answer, r=1.1 * R)


@pytest.mark.parametrize(
    "call, answer, given",
    [
        ("radius_counts", np.ones(COUNT, int), {}),
        ("cluster", INDICES, {}),
        ("cluster", np.zeros(COUNT, int), {"min_points": COUNT}),
        ("cluster", np.zeros(COUNT, int), {"weights": np.zeros(COUNT)}),
        ("cluster", np.zeros(COUNT, int), {"min_size": COUNT + 1}),
        ("normals", np.tile([0.0, 0, 1], (COUNT, 1)), {}),
        ("visit", np.ones(COUNT), {"masses": np.ones(COUNT)}),
        ("order", INDICES // 2, {}),
    ],
)
def test_other_wrong_answers_are_caught(call, answer, given):
    with pytest.raises(Wrong):
        judge(answer, call, r=R, **given)


@pytest.mark.parametrize(
    "call, answer, given",
    [
        ("thin", INDICES, {"voxel": 0.5}),
        ("thin", INDICES, {"spacing": 0.5}),
        ("thin", INDICES[:9], {"count": 9}),
        ("outliers", INDICES % 2 == 0, {"k": 8}),
        ("distance", np.ones(COUNT), {}),
        ("features", np.ones(COUNT), {"r": R}),
    ],
)
def test_wrong_steps_of_a_scan_are_caught(call, answer, given):
    with pytest.raises(Wrong):
        judge(answer, call, **given)
