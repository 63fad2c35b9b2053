"""Every method of sheaf.KDTree beside SciPy's, on drawn inputs."""

import math
from typing import Any, NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sheaf

spatial = pytest.importorskip("scipy.spatial")
drawn = settings(max_examples=120, deadline=None, derandomize=True, database=None)


class Space(NamedTuple):
    """Coordinates on a grid tie, and lie exactly a radius apart. Their sums are exact."""

    rng: np.random.Generator
    dims: int
    p: float
    grid: bool
    boxsize: Any

    def points(self, *shape):
        x = 4 * self.rng.random((*shape, self.dims))
        return np.floor(2 * x) / 2 if self.grid else x

    def radii(self, *shape):
        r = self.rng.random(shape) * 2.5 * self.dims ** (1 / self.p)
        # SciPy's own pruning rounds, so it is sure of the boundary only where powers are exact.
        return np.floor(2 * r) / 2 if self.grid and self.p != 1.5 else r

    def trees(self, count):
        x = self.points(count)
        return [kind(x, boxsize=self.boxsize) for kind in (sheaf.KDTree, spatial.KDTree)]


@st.composite
def spaces(draw):
    dims = draw(st.sampled_from([1, 2, 3, 4, 7, 20]))
    lengths = st.lists(st.sampled_from([0, 4, 5.5]), min_size=dims, max_size=dims)
    return Space(
        np.random.default_rng(draw(st.integers(0, 2**32))),
        dims,
        draw(st.sampled_from([2, 1, 3, 4, 1.5, math.inf])),
        draw(st.booleans()),
        draw(st.none() | st.just(4) | lengths),
    )


counts = st.sampled_from([40, 300, 17, 1, 0])
shapes = st.sampled_from([(30,), (), (1,), (3, 2), (0,), (2, 0)])
signs = st.sampled_from([1, 1, 1, -1])
workers = st.sampled_from([1, 2, -1])


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    assert np.shape(ours) == np.shape(theirs)
    assert np.asarray(ours).dtype == np.asarray(theirs).dtype
    np.testing.assert_allclose(ours, theirs, rtol=1e-13)


def pair_of_trees(space, count, other_count):
    """For each library, a tree and another. With no `other_count`, the same one twice."""
    trees = space.trees(count)
    return zip(trees, trees if other_count is None else space.trees(other_count))


@drawn
@given(spaces(), counts)
def test_attributes(space, count):
    ours, theirs = space.trees(count)
    for name in "data", "n", "m", "leafsize", "mins", "maxes":
        assert_same(getattr(ours, name), getattr(theirs, name))
    np.testing.assert_equal(ours.boxsize, theirs.boxsize)
    assert_same(np.sort(ours.indices), np.sort(theirs.indices))
    assert ours.size == {0: 1, 1: 1, 17: 3, 40: 4, 300: 22}[count]


@drawn
@given(
    spaces(),
    counts,
    shapes,
    st.sampled_from([1, 2, 20, 290, [1], [3, 1, 3], [2, 500]]),
    st.sampled_from([None, 1, -1]),
    workers,
)
def test_query(space, count, shape, k, sign, workers):
    ours, theirs = space.trees(count)
    x = space.points(*shape) + (space.rng.integers(-1, 2) * 4 if space.grid else 0)
    bound = math.inf if sign is None else sign * space.radii()
    arguments = x, k, 0, space.p, bound, workers
    (distances, indices), expected = ours.query(*arguments), theirs.query(*arguments)
    assert_same(distances, expected[0])
    if not space.grid:
        assert_same(indices, expected[1])

    # Ties may go to other points, which must be as far.
    found = np.isfinite(distances)
    assert np.array_equal(indices < count, found)
    queries = np.broadcast_to(x if k == 1 else x[..., None, :], (*np.shape(indices), space.dims))
    gaps = abs(queries[found] - ours.data[np.asarray(indices)[found]])
    if space.boxsize is not None:
        lengths = np.where(ours.boxsize > 0, ours.boxsize, 1000)
        gaps = np.minimum(gaps % lengths, -gaps % lengths)
    true_distances = np.linalg.norm(gaps, space.p, axis=-1)
    np.testing.assert_allclose(true_distances, np.asarray(distances)[found], atol=1e-11)


@drawn
@given(
    spaces(), counts, shapes, st.booleans(), signs, st.sampled_from([None, True, False]), workers
)
def test_query_ball_point(space, count, shape, each, sign, ordered, workers):
    trees, x = space.trees(count), space.points(*shape)
    r = (
        space.radii(*shape[-1:]) * space.rng.choice([1, sign], shape)
        if each
        else sign * space.radii()
    )
    ours, theirs = (t.query_ball_point(x, r, space.p, 0, workers, ordered) for t in trees)
    assert type(ours) is type(theirs)
    if shape:
        assert (ours.shape, ours.dtype) == (shape, object)
    for row, expected in zip(ours.flat, theirs.flat) if shape else [(ours, theirs)]:
        assert type(row) is list and all(type(index) is int for index in row)
        assert (row if ordered or (ordered is None and shape) else sorted(row)) == sorted(expected)
    assert_same(*(t.query_ball_point(x, r, space.p, return_length=True) for t in trees))


@drawn
@given(spaces(), counts)
def test_a_trees_own_data_as_queries(space, count):
    trees, r = space.trees(count), space.radii(count) - 0.5
    assert_same(*(t.query(t.data, 3, p=space.p)[0] for t in trees))
    assert_same(*(t.query_ball_point(t.data, r, space.p, return_length=True) for t in trees))


@drawn
@given(spaces(), counts, st.none() | counts, signs)
def test_query_ball_tree(space, count, other_count, sign):
    r = sign * space.radii()
    pairs = pair_of_trees(space, count, other_count)
    ours, theirs = (tree.query_ball_tree(other, r, space.p) for tree, other in pairs)
    assert ours == theirs


@drawn
@given(spaces(), counts, signs)
def test_query_pairs(space, count, sign):
    (ours, theirs), r = space.trees(count), sign * space.radii()
    expected = theirs.query_pairs(r, space.p)
    assert ours.query_pairs(r, space.p) == expected
    array = ours.query_pairs(r, space.p, output_type="ndarray")
    assert (array.shape, array.dtype) == ((len(expected), 2), np.intp)
    assert set(map(tuple, array.tolist())) == expected


@settings(drawn, max_examples=300)
@given(
    spaces(),
    counts.filter(bool),
    st.none() | counts.filter(bool),
    st.sampled_from([(), (1,), (2,), (9,), (0,)]),
    st.sampled_from(["none", "none", "one", "first", "second", "both"]),
    st.booleans(),
)
def test_count_neighbors(space, count, other_count, shape, weighting, cumulative):
    r = space.radii(*shape)
    r = np.sort(r) if shape and not cumulative else r
    first, second = (space.rng.integers(-2, 9, n) for n in (count, other_count or count))
    weights = {
        "none": None,
        "one": first if other_count is None else None,
        "first": (first, None),
        "second": (None, second),
        "both": (first, second),
    }[weighting]
    pairs = pair_of_trees(space, count, other_count)
    assert_same(*(a.count_neighbors(b, r, space.p, weights, cumulative) for a, b in pairs))


@drawn
@given(spaces(), st.sampled_from([40, 1, 0]), st.none() | counts, signs)
def test_sparse_distance_matrix(space, count, other_count, sign):
    r, pairs = sign * space.radii(), list(pair_of_trees(space, count, other_count))

    def both(kind):
        ours, theirs = (a.sparse_distance_matrix(b, r, space.p, kind) for a, b in pairs)
        assert type(ours) is type(theirs)
        assert kind == "dict" or (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        return ours, theirs

    ours, theirs = both("dict")
    assert ours.keys() == theirs.keys()
    assert_same([ours[pair] for pair in theirs], list(theirs.values()))
    assert {(i, j): v for i, j, v in both("ndarray")[0].tolist()} == ours
    assert dict(both("dok_matrix")[0].items()) == ours
    matrix = both("coo_matrix")[0]
    assert matrix.nnz == len(ours) and dict(zip(zip(matrix.row, matrix.col), matrix.data)) == ours


@pytest.mark.parametrize("kind", ["coo_array", "dok_array"])
def test_the_sparse_arrays_of_scipy_1_18(kind):
    tree = sheaf.KDTree([[0], [1], [3]])
    matrix = tree.sparse_distance_matrix(tree, 2, output_type=kind)
    assert type(matrix).__name__ == kind
    assert matrix.toarray().tolist() == [[0, 1, 0], [1, 0, 2], [0, 2, 0]]


def test_more_radii_than_one_call_has_bins(rng):
    x, r = rng.random((60, 2)), np.sort(rng.random(9000))
    trees = sheaf.KDTree(x), spatial.KDTree(x)
    assert_same(*(t.count_neighbors(t, r, cumulative=False) for t in trees))


def test_two_trees_use_the_box_of_the_first(rng):
    x, y = rng.random((50, 2)), rng.random((80, 2))
    for own, others in (1, None), (None, 1), (1, [1, 0]):
        kinds = sheaf.KDTree, spatial.KDTree
        pairs = [(kind(x, boxsize=own), kind(y, boxsize=others)) for kind in kinds]
        ours, theirs = (a.query_ball_tree(b, 0.3) for a, b in pairs)
        assert ours == theirs
        assert_same(*(a.count_neighbors(b, 0.3) for a, b in pairs))


POINTS = [[0, 0], [1, 0], [0, 2], [3, 0]]
REFUSED = {
    "flat data": lambda K, t: K([1, 2]),
    "NaN data": lambda K, t: K([[1, math.nan]]),
    "infinite data": lambda K, t: K([[-math.inf, 1]]),
    "complex data": lambda K, t: K([[1j, 1]]),
    "leafsize": lambda K, t: K(POINTS, leafsize=0),
    "data past the box": lambda K, t: K(POINTS, boxsize=3),
    "data before the box": lambda K, t: K([[-1, 0]], boxsize=3),
    "shape of boxsize": lambda K, t: K(POINTS, boxsize=[9, 9, 9]),
    "setting n": lambda K, t: setattr(t, "n", 3),
    "k of 0": lambda K, t: t.query([0, 0], k=0),
    "k of None": lambda K, t: t.query([0, 0], k=None),
    "no ranks": lambda K, t: t.query([0, 0], k=[]),
    "shape of x": lambda K, t: t.query([0, 0, 0]),
    "NaN x": lambda K, t: t.query_ball_point([0, math.nan], 1),
    "complex x": lambda K, t: t.query([0, 1j]),
    "p": lambda K, t: t.query([0, 0], p=0.5),
    "no workers": lambda K, t: t.query([0, 0], workers=0),
    "half a worker": lambda K, t: t.query_ball_point([0, 0], 1, workers=1.5),
    "shape of r": lambda K, t: t.query_ball_point(POINTS, [1, 2]),
    "overflow by p": lambda K, t: t.query_pairs(1, p=1000),
    "overflow by x": lambda K, t: t.query_ball_point([1e200, 0], 1),
    "not a tree": lambda K, t: t.query_ball_tree(POINTS, 1),
    "other dimensions": lambda K, t: t.count_neighbors(K([[1]]), 1),
    "type of pairs": lambda K, t: t.query_pairs(1, output_type="list"),
    "type of matrix": lambda K, t: t.sparse_distance_matrix(t, 1, output_type="csr"),
    "matrix of r": lambda K, t: t.count_neighbors(t, [[1]]),
    "falling bins": lambda K, t: t.count_neighbors(t, [2, 1], cumulative=False),
    "few weights": lambda K, t: t.count_neighbors(t, 1, weights=[1, 2]),
    "weights of two": lambda K, t: t.count_neighbors(K(POINTS), 1, weights=[1, 2, 3, 4]),
}


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_errors_have_scipys_types(call):
    with pytest.raises((ValueError, TypeError, AttributeError)) as expected:
        call(spatial.KDTree, spatial.KDTree(POINTS))
    with pytest.raises(expected.type):
        call(sheaf.KDTree, sheaf.KDTree(POINTS))


@pytest.mark.parametrize("p", [1, 2, 3, 4, np.float64("inf")])
@pytest.mark.parametrize("r", [0, math.inf, -math.inf, math.nan, -1])
def test_odd_radii(r, p):
    ours, theirs = trees = sheaf.KDTree(POINTS), spatial.KDTree(POINTS)
    assert ours.query_pairs(r, p) == theirs.query_pairs(r, p)
    assert_same(*(t.query([0, 0], 4, p=p, distance_upper_bound=r)[1] for t in trees))
    assert_same(*(t.query_ball_point([0, 0], r, p, return_length=True) for t in trees))
    if not math.isnan(r):
        assert_same(*(t.count_neighbors(t, [r, 2], p) for t in trees))


def test_a_distance_that_overflows_is_missing():
    trees = sheaf.KDTree(POINTS), spatial.KDTree(POINTS)
    assert_same(*(t.query([0, 0], 4, p=1000)[1] for t in trees))


@pytest.mark.parametrize("boxsize", [None, [5, 0, 5]])
@pytest.mark.parametrize("k", [60, [8, 20, 40]])
def test_a_bound_that_is_a_rounded_root_takes_scipys_side(boxsize, k):
    """The square of sqrt(2) is over 2, and that of sqrt(3) is under 3."""
    grid = np.indices((5, 5, 5)).reshape(3, -1).T
    trees = [kind(grid, boxsize=boxsize) for kind in (sheaf.KDTree, spatial.KDTree)]
    roots = np.sqrt(np.arange(1, 7))
    for bound in *roots, *np.nextafter(roots, 9):
        assert_same(*(t.query(grid - 1, k, distance_upper_bound=bound)[0] for t in trees))
