"""What sheaf.KDTree promises beyond agreeing with SciPy, and the options that it rests on."""

import copy
import gc
import math
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import sheaf

# KDTree([[0.5, 1], [3.5, 1], [2, 9]], leafsize=7, boxsize=[4, 0]). Every release must open it.
VERSION_1 = bytes.fromhex(
    "800495b3000000000000008c0c73686561662e6b6474726565948c064b44547265659493942981947d94288c0776"
    "657273696f6e944b018c057368617065944b034b0286948c0464617461944330000000000000e03f000000000000"
    "f03f0000000000000c40000000000000f03f00000000000000400000000000002240948c086c65616673697a6594"
    "4b078c07626f7873697a65945d9428474010000000000000470000000000000000658c0a61747472696275746573"
    "947d9475622e"
)


class Labelled(sheaf.KDTree):
    def __init__(self, data, label):
        super().__init__(data)
        self.label = self._data = self._tree = self._rows = label


def test_a_version_1_pickle_opens():
    tree = pickle.loads(VERSION_1)
    assert tree.data.tolist() == [[0.5, 1], [3.5, 1], [2, 9]]
    assert (tree.leafsize, tree.boxsize.tolist()) == (7, [4, 0])
    assert tree.query_pairs(1) == {(0, 1)}


def test_a_newer_pickle_is_refused():
    newer = VERSION_1.replace(b"version\x94K\x01", b"version\x94K\x63")
    with pytest.raises(ValueError, match="version 99.*upgrade"):
        pickle.loads(newer)


@pytest.mark.parametrize("count", [0, 100])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda tree: pickle.loads(pickle.dumps(tree))])
def test_a_clone_has_the_points_and_a_subclasss_attributes(rng, count, clone):
    tree = Labelled(rng.random((count, 5)), "first")
    assert len(tree.indices) == count  # What is cached must not get in the way.
    again = clone(tree)
    assert (type(again), again.label, again.m, again.boxsize) == (Labelled, "first", 5, None)
    np.testing.assert_equal(again.query(tree.data, 3), tree.query(tree.data, 3))
    assert (again._data, len(again.query_pairs(3))) == ("first", math.comb(count, 2))


def test_data_is_shared_unless_copied(rng):
    x = rng.random((9, 2))
    assert sheaf.KDTree(x).data is x
    assert not np.shares_memory(sheaf.KDTree(x, copy_data=True).data, x)


def test_ties_go_to_the_lower_index():
    assert sheaf.KDTree(np.ones((99, 4))).query(np.zeros(4), 3, p=3)[1].tolist() == [0, 1, 2]


def test_a_high_rank_takes_little_more_memory_than_its_result():
    line = np.arange(5000.0)
    tree = sheaf.KDTree(line[:, None] ** 2)
    tracemalloc.start()
    try:
        distances, indices = tree.query(tree.data, [5000, 2], distance_upper_bound=8000)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()
    assert indices.T.tolist() == [[5000] * 5000, [1, *range(4000), *[5000] * 999]]
    assert distances[:, 1].tolist() == [1, *range(1, 8000, 2), *[math.inf] * 999]


def test_eps_forgives_rounding_and_no_more():
    tree = sheaf.KDTree([[0], [0.1 + 0.2], [0.601]])
    assert tree.query_pairs(0.3) == set()
    assert tree.query_pairs(0.3, eps=0.1) == {(0, 1)}
    assert tree.query_ball_point([0], 0.3, eps=0.1, return_length=True) == 2
    assert len(tree.query_pairs(sys.float_info.max, eps=0.1)) == 3


@pytest.mark.parametrize("boxsize", [-1, math.inf, math.nan])
def test_a_bad_boxsize_is_refused(boxsize):
    with pytest.raises(ValueError, match="boxsize"):
        sheaf.KDTree([[1.0]], boxsize=boxsize)


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        assert sheaf.KDTree([[0], [1]]).query_pairs(1) == {(0, 1)}
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_scipy_is_not_imported():
    code = """
import sys, sheaf
t = sheaf.KDTree([[0], [1]])
t.query([0]), t.query_ball_point([0], 1), t.query_ball_tree(t, 1), t.query_pairs(1)
t.count_neighbors(t, [1, 2]), t.sparse_distance_matrix(t, 1, output_type="dict")
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-B", "-c", code], check=True)


@pytest.mark.parametrize("p", [1, 2, 2.5, math.inf])
def test_p_and_boxsize_reach_the_searches(rng, p):
    x = rng.random((70, 6)).astype("float32")
    gaps = abs(x[:, None].astype(float) - x)
    distances = np.linalg.norm(np.minimum(gaps, 1 - gaps), p, axis=-1)
    r, options = np.median(distances) * (1 + 1e-9), {"p": p, "boxsize": 1}
    within = distances <= r
    assert np.array_equal(
        sheaf.radius(x, r, sort="index", **options).edge_index(), within.nonzero()
    )
    assert sheaf.pair_counts(x, [r], **options) == within.sum()
    nearest = sheaf.Tree(x, boxsize=1).on_threads(2).knn(3, p=p, distances=True)
    np.testing.assert_allclose(nearest.distances, np.sort(distances)[:, :3].ravel())


@pytest.mark.parametrize("p", [0, 0.5, math.nan])
def test_a_bad_p_is_refused(p):
    with pytest.raises(ValueError, match="p is"):
        sheaf.radius([[0.0]], 1, p=p)
