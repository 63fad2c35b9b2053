"""The nearest, boxes, radii, half lists, pair counts and components, beside SciPy's."""

import functools

import numpy as np
from cloud import rows_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree


@functools.lru_cache(maxsize=1)
def tree_of(cloud):
    return KDTree(cloud.points)


@functools.lru_cache(maxsize=1)
def pairs_of(cloud):
    return tree_of(cloud).query_pairs(cloud.radius, output_type="ndarray")


def assert_rows(cloud, found, rows):
    assert_array_equal(np.diff(found.offsets), [len(row) for row in rows])
    assert_array_equal(found.indices, cloud.ids[np.concatenate(rows).astype(np.int64)])


def check_nearest(cloud):
    k = 12
    found = cloud.run("knn", "-k", k, "--distances")
    distances, places = tree_of(cloud).query(cloud.points, k + 1)
    assert_array_equal(rows_of(found), np.repeat(cloud.ids, k))
    assert_allclose(found.distances.reshape(-1, k), distances[:, :k], rtol=1e-15)

    # SciPy puts equal distances in any order, so only the others' indices can be compared.
    rises = np.diff(distances, prepend=-1) > 1e-14 * distances
    alone = rises[:, :-1] & rises[:, 1:]
    assert alone.any()
    assert_array_equal(found.indices.reshape(-1, k)[alone], cloud.ids[places[:, :k]][alone])


def check_boxes(cloud):
    """Cubes are balls of the infinity norm. Powers of two keep their faces exact."""
    step = 2 ** np.floor(np.log2(cloud.radius))
    centres = np.round(cloud.points[cloud.sample(500)] / step) * step
    reach = step * cloud.random.integers(1, 6, (len(centres), 1))
    boxes = cloud.save("boxes", np.hstack([centres - reach, centres + reach]))
    rows = tree_of(cloud).query_ball_point(centres, reach[:, 0], p=np.inf, return_sorted=True)
    assert_rows(cloud, cloud.run("box", "--boxes", boxes, "--sort=index"), rows)


def check_radii(cloud):
    queries = cloud.points[cloud.sample(2000)]
    queries = queries + cloud.random.normal(0, cloud.radius / 4, queries.shape)
    radii = cloud.random.uniform(0, 2 * cloud.radius, len(queries))
    flags = [
        "--queries",
        cloud.save("queries", queries),
        "--radii",
        cloud.save("radii", radii),
    ]
    rows = tree_of(cloud).query_ball_point(queries, radii, return_sorted=True)
    assert_rows(cloud, cloud.run("radius", *flags, "--sort=index"), rows)


def check_half_list(cloud):
    found = cloud.run("radius", "-r", cloud.radius, "--half", "--no-self", "--sort=index")
    first, second = cloud.ids[pairs_of(cloud)].T
    assert_array_equal(
        rows_of(found) * cloud.count + found.indices,
        np.sort(first * cloud.count + second),
    )


def check_pair_counts(cloud):
    tree, edges = tree_of(cloud), cloud.radius * np.sqrt([0.02, 0.3, 0.7, 1.1])
    weights = cloud.random.uniform(0.5, 2, cloud.count)
    flags = [
        "--edges",
        ",".join(map(str, edges)),
        "--weights",
        cloud.save("weights", weights),
    ]
    found = cloud.run("paircount", *flags)
    assert_array_equal(found.counts, tree.count_neighbors(tree, edges, cumulative=False))
    sums = tree.count_neighbors(tree, edges, weights=weights[cloud.ids], cumulative=False)
    assert_allclose(found.sums, sums, rtol=1e-10)


def check_components(cloud):
    pairs, count = pairs_of(cloud), len(cloud.points)
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    _, labels = connected_components(graph, directed=False)
    cloud.assert_labels(cloud.run("cluster", "-r", cloud.radius), labels)
