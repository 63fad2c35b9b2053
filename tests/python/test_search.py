"""Each search gives brute force's answer, as the caller's kind of array."""

import gc
import itertools
import pickle

import numpy as np
import pytest
from brute import listed, nearest, squares, true_rows, within

import sheaf


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("dims", [1, 2, 3])
def test_radius(library, rng, dtype, dims):
    points, queries = (rng.random((n, dims)).astype(dtype) for n in (300, 50))
    for asked in None, queries:
        given = None if asked is None else library.put(asked)
        rows = sheaf.radius(
            library.put(points), 0.2, given, sort="index", distances=True, **library.options
        )
        assert listed(rows, library.get) == within(points, 0.2, asked)
        d2 = squares(points, asked)
        assert np.array_equal(library.get(rows.distances), np.sqrt(d2[d2 <= 0.2 * 0.2]))
        assert np.array_equal(library.get(rows.edge_index()), np.nonzero(d2 <= 0.2 * 0.2))
        assert rows.shifts is rows.vectors is rows.counts is None
        assert rows.totals.needed == len(rows.indices)


def test_the_options_of_a_radius_search(library, rng):
    points, radii = rng.random((200, 3)), rng.random(200) / 4
    tree = sheaf.Tree(library.put(points), builder="kd", **library.options)
    d2, index = squares(points), np.arange(200)

    def rows(r, **options):
        return listed(tree.radius(r, sort="index", **options), library.get)

    near = d2 <= 0.25**2
    assert rows(0.25, exclude_self=True) == true_rows(near & (index[:, None] != index))
    assert rows(0.25, half=True, strategy="two-pass") == true_rows(np.triu(near))
    assert rows(library.put(radii)) == true_rows(d2 <= radii[:, None] ** 2)
    assert rows(radii, symmetric=True) == true_rows(d2 <= np.maximum(radii[:, None], radii) ** 2)
    assert np.array_equal(library.get(tree.radius_counts(0.25)), near.sum(1))
    capped = tree.radius(0.25, cap=3)
    assert np.array_equal(library.get(capped.counts), near.sum(1))
    assert listed(capped, library.get) == [
        row[:n] for row, n in zip(nearest(points, 3), near.sum(1))
    ]


def test_nearest(library, rng):
    points, queries = rng.integers(0, 5, (200, 3)).astype("float32"), rng.random((30, 3)) * 4
    tree = sheaf.Tree(library.put(points), **library.options)
    assert listed(tree.knn(7), library.get) == nearest(points, 7)
    assert listed(tree.knn(300, library.put(queries)), library.get) == nearest(points, 300, queries)
    assert listed(tree.knn(200, max_distance=0), library.get) == within(points, 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nearest_as_matrices(library, rng, dtype):
    points, queries = rng.integers(0, 5, (60, 3)).astype("float32"), rng.random((30, 3)) * 4
    points[3] = queries[5] = np.nan
    tree = sheaf.Tree(library.put(points), **library.options)
    for k, asked, limit in (1, queries, None), (7, None, 0), (9, queries, 1.1), (70, None, np.inf):
        given = None if asked is None else library.put(asked)
        distances, indices = map(library.get, tree.nearest(k, given, limit, dtype=dtype))
        all_distances = np.pad(
            np.sqrt(squares(points, asked)), [(0, 0), (0, k)], constant_values=np.inf
        )
        all_distances[~(all_distances <= (np.inf if limit is None else limit))] = np.inf
        order = np.argsort(all_distances, kind="stable")[:, :k]
        expected = np.take_along_axis(all_distances, order, 1)
        assert (distances.dtype, indices.dtype) == (dtype, np.int32)
        assert np.array_equal(distances, expected.astype(dtype))
        assert np.array_equal(indices, np.where(expected < np.inf, order, -1))


def test_nearest_in_one_call(library):
    line = library.put([0.5, 2, 9.5])
    found = sheaf.nearest(line, 1, cell=10.0, exclude_self=True, **library.options)
    assert [library.get(x).tolist() for x in found] == [[[1], [1.5], [1]], [[2], [0], [0]]]
    _, indices = sheaf.nearest(line, 2, line[:0], **library.options)
    assert library.get(indices).shape == (0, 2)


def test_boxes(library, rng):
    points, lower = rng.random((300, 2)), rng.random((20, 2))
    upper = lower + 0.3
    lower[0], upper[0] = -np.inf, np.inf
    inside = ((lower[:, None] <= points) & (points <= upper[:, None])).all(2)
    arrays = [library.put(x) for x in (points, lower, upper)]
    assert listed(sheaf.box(*arrays, sort="index", **library.options), library.get) == true_rows(
        inside
    )
    assert np.array_equal(library.get(sheaf.box_counts(*arrays, **library.options)), inside.sum(1))


@pytest.mark.parametrize(
    ("cell", "periodic", "images"),
    [
        (1, None, 6),
        ([1, 1, 9], True, 4),
        (np.eye(3), "XZ", 4),
        (1.0, [False, True, False], 2),
        (1, False, 0),
    ],
)
def test_ways_to_give_a_cell(library, cell, periodic, images):
    point = library.put(np.full((1, 3), 0.5))
    rows = sheaf.radius(
        point,
        1.1,
        cell=cell,
        periodic=periodic,
        exclude_self=True,
        shifts=True,
        vectors=True,
        **library.options,
    )
    assert library.get(rows.shifts).shape == (images, 3)
    assert np.array_equal(library.get(rows.shifts), library.get(rows.vectors))


def test_a_sheared_cell_has_its_vectors_in_rows(library, rng):
    cell, points = np.array([[2, 0], [0.75, 1.5]]), rng.integers(-16, 16, (20, 2)) / 8
    rows = sheaf.radius(library.put(points), 1, cell=cell, shifts=True, **library.options)
    found = np.column_stack([*library.get(rows.edge_index()), library.get(rows.shifts)])
    expected = [
        [i, j, *shift]
        for shift in itertools.product(range(-6, 7), repeat=2)
        for i, j in np.argwhere(squares(points + shift @ cell, points) <= 1).tolist()
    ]
    assert sorted(found.tolist()) == sorted(expected)


def test_a_batch_keeps_its_clouds_apart(library, rng):
    points, queries = rng.random((90, 3)), rng.random((10, 3))
    tree = sheaf.Tree(library.put(points), offsets=library.put([0, 40, 40, 90]), **library.options)
    rows = tree.radius(0.4, library.put(queries), query_offsets=[0, 3, 5, 10], sort="index")
    same = np.repeat([0, 1, 2], [3, 2, 5])[:, None] == np.repeat([0, 2], [40, 50])
    assert listed(rows, library.get) == true_rows(same & (squares(points, queries) <= 0.4 * 0.4))


def test_clusters(library):
    line = library.put([10, 0, 1, 2, 11, np.nan, 50])
    assert library.get(sheaf.cluster(line, 1, **library.options)).tolist() == [0, 1, 1, 1, 0, -1, 2]
    labels = library.get(sheaf.cluster(line, 1, 3, **library.options))
    assert labels.tolist() == [-1, 0, 0, 0, -1, -1, -1]


def test_clusters_by_weight_and_size(library):
    line = library.put([10, 0, 1, 2, 11, np.nan, 50])

    def labels(*arguments, **options):
        return library.get(
            sheaf.cluster(line, 1, *arguments, **options, **library.options)
        ).tolist()

    assert labels(min_size=2) == [0, 1, 1, 1, 0, -1, -1]
    assert labels(max_size=2) == [0, -1, -1, -1, 0, -1, 1]
    assert labels(3, weights=library.put([1, 0, 1, 1, 2, 9, 3.5])) == [0, -1, -1, -1, 0, -1, 1]
    for name, bad in {"max_size": 0, "min_size": -1, "weights": [-1.0] * 7, "p": 0.5}.items():
        with pytest.raises(ValueError, match=name):
            labels(**{name: bad})
    with pytest.raises(TypeError, match="half"):
        labels(half=True)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_clusters_are_those_of_scikit_learn(rng, p):
    dbscan = pytest.importorskip("sklearn.cluster").DBSCAN(0.06, min_samples=6)
    points, weights = rng.random((400, 2)), rng.integers(0, 4, 400)
    metric = {"metric": "chebyshev"} if p == np.inf else {"metric": "minkowski", "p": p}
    dbscan.set_params(**metric).fit(points, sample_weight=weights)
    found = sheaf.clusters(points, 0.06, 6, p=p, weights=weights)
    assert found.labels.tolist() == dbscan.labels_.tolist()
    assert np.flatnonzero(found.core).tolist() == dbscan.core_sample_indices_.tolist()
    members = [points[found.labels == k] for k in range(found.labels.max() + 1)]
    assert found.sizes.tolist() == [len(some) for some in members]
    assert np.allclose(found.centres, [some.mean(0) for some in members])


def test_a_cluster_across_a_face_has_its_centre_there(library):
    line = library.put([9, 5, 0, 8, np.nan])
    found = sheaf.clusters(line, 1, 3, cell=10, **library.options)
    labels, core, sizes, centres = (library.get(x).tolist() for x in vars(found).values())
    assert (labels, core) == ([0, -1, 0, 0, -1], [True, False, False, False, False])
    assert (sizes, centres) == ([3], [[9]])
    none = sheaf.clusters(line, 1, min_size=9, **library.options)
    assert (tuple(none.sizes.shape), tuple(none.centres.shape)) == ((0,), (0, 1))


def test_moments_and_normals(library, rng):
    points = np.column_stack([rng.random((200, 2)), np.zeros(200)])
    found = sheaf.moments(library.put(points), 0.3, **library.options)
    counts, centroids, covariances, eigenvalues, normals = map(library.get, vars(found).values())
    rows = within(points, 0.3)
    assert counts.tolist() == [len(row) for row in rows]
    assert np.allclose(centroids + points, [points[row].mean(0) for row in rows])
    assert np.allclose(covariances, [np.cov(points[row].T, bias=True) for row in rows])
    assert np.allclose(eigenvalues, np.linalg.eigvalsh(covariances))
    assert np.allclose(normals, [0, 0, 1])
    below = sheaf.normals(
        library.put(points), 0.3, points[:5], viewpoint=[0, 0, -1], **library.options
    )
    assert np.allclose(library.get(below), [[0, 0, -1]] * 5)


def test_moments_of_the_nearest(library, rng):
    points = rng.random((200, 3))
    tree = sheaf.Tree(library.put(points), **library.options)
    for r in None, 0.2:
        near = squares(points) <= (r or np.inf) ** 2
        rows = [[j for j in row if near[i, j]] for i, row in enumerate(nearest(points, 8))]
        found = tree.moments(r, k=8)
        assert library.get(found.counts).tolist() == [len(row) for row in rows]
        covariances = [np.cov(points[row].T, bias=True) for row in rows]
        assert np.allclose(library.get(found.covariances), covariances)
        alone = sheaf.normals(library.put(points), r, k=8, **library.options)
        assert np.array_equal(library.get(alone), library.get(found.normals), equal_nan=True)
    assert (library.get(tree.moments(0, k=8).counts) == 1).all()


def test_pair_counts(library, rng):
    points, weights, edges = rng.random((200, 3)), rng.random(200), [0, 0.1, 0.5]
    bins = np.searchsorted(np.square(edges), squares(points)).ravel()
    counts = library.get(sheaf.pair_counts(library.put(points), edges, **library.options))
    assert counts.dtype == np.int64 and counts.tolist() == np.bincount(bins)[:3].tolist()
    sums = sheaf.pair_counts(
        library.put(points), edges, weights=library.put(weights), **library.options
    )
    assert np.allclose(library.get(sums), np.bincount(bins, np.outer(weights, weights).ravel())[:3])


def test_refit_keeps_the_order(library, rng):
    before, after = rng.random((2, 100, 3))
    tree = sheaf.Tree(library.put(before), **library.options)
    order = library.get(tree.order())
    tree.refit(library.put(after))
    assert sorted(order) == list(range(100)) and np.array_equal(library.get(tree.order()), order)
    assert listed(tree.radius(0.3, sort="index"), library.get) == within(after, 0.3)


def test_nothing_to_search_or_to_ask(library):
    none, one = library.put(np.zeros((0, 3))), library.put(np.zeros((1, 3)))
    rows = sheaf.radius(none, 1, distances=True, **library.options)
    assert listed(rows, library.get) == [] and library.get(rows.distances).shape == (0,)
    assert library.get(rows.edge_index()).shape == (2, 0)
    assert listed(sheaf.radius(none, 1, one, **library.options), library.get) == [[]]
    assert listed(sheaf.knn(one, 1, none, **library.options), library.get) == []
    assert library.get(sheaf.radius_counts(none, 1, **library.options)).shape == (0,)
    assert library.get(sheaf.cluster(none, 1, **library.options)).shape == (0,)
    assert library.get(sheaf.normals(none, 1, **library.options)).shape == (0, 3)


def test_an_array_outlives_its_rows_tree_and_context(library, rng):
    points = rng.random((500, 3))
    indices = sheaf.radius(library.put(points), 0.2, sort="index", **library.options).indices
    for _ in range(2):
        sheaf.radius(library.put(points[::-1].copy()), 0.2, **library.options)
        sheaf.release_memory()
        gc.collect()
    assert library.get(indices).tolist() == list(itertools.chain(*within(points, 0.2)))


def test_rows_are_a_sequence_and_a_sparse_matrix(library):
    pytest.importorskip("scipy")
    rows = sheaf.radius(
        library.put([2.0, 1, 0, 9]),
        1,
        library.put([1.0, 5]),
        distances=True,
        sort="distance",
        **library.options,
    )
    assert [library.get(row).tolist() for row in rows] == [[1, 0, 2], []]
    assert library.get(rows[-2]).tolist() == [1, 0, 2]
    with pytest.raises(IndexError):
        rows[2]
    matrix = rows.to_scipy()
    matrix.sort_indices()
    assert (matrix.shape, matrix.nnz, matrix.data.tolist()) == ((2, 4), 3, [1, 0, 1])
    assert library.get(rows.distances).tolist() == [0, 1, 1]


def test_a_sparse_matrix_refuses_two_images_of_one_point(library):
    pytest.importorskip("scipy")
    tree = sheaf.Tree(library.put([[0.0, 4], [0.25, 0], [0.75, 0]]), cell=[1, 9], **library.options)
    with pytest.raises(ValueError, match="row 1 holds two .*nearest_image"):
        tree.radius(0.5, distances=True).to_scipy()
    matrix = tree.radius(0.5, distances=True, nearest_image=True, sort="distance").to_scipy()
    assert matrix.toarray().tolist() == [[0, 0, 0], [0, 0, 0.5], [0, 0.5, 0]]
    assert matrix.indices.tolist() == [0, 1, 2, 2, 1]


def test_a_sparse_matrix_has_32_bit_indices():
    pytest.importorskip("scipy")
    matrix = sheaf.radius([0, 1, 3], 1, distances=True).to_scipy()
    assert (matrix.indices.dtype, matrix.indptr.dtype) == (np.int32, np.int32)


def test_chunks_join_to_the_whole(library, rng):
    points = rng.random((400, 3))
    tree = sheaf.Tree(library.put(points), **library.options)
    for name, arguments in ("radius", [0.5]), ("knn", [90]), ("box", [points - 0.3, points + 0.3]):
        whole = getattr(tree, name)(*arguments, sort="index")
        chunks = list(getattr(tree, f"{name}_chunks")(*arguments, sort="index", budget=20_000))
        assert len(chunks) > 3 and max(len(chunk.indices) for chunk in chunks) <= 5_000
        edges = np.hstack([np.asarray(chunk.edge_index()) for chunk in chunks])
        assert np.array_equal(edges, library.get(whole.edge_index()))


def test_pickles_of_results_name_no_private_module():
    rows = sheaf.radius([0, 1, 3], 1, sort="index")
    records = sheaf.Records(np.arange(2), None, None, None, rows.totals)
    stored = pickle.dumps((rows, sheaf.moments([0, 1, 3], 1), records))
    assert b"sheaf._" not in stored
    rows, moments, records = pickle.loads(stored)
    assert listed(rows) == [[0, 1], [0, 1], [2]]
    assert (moments.counts.tolist(), records.totals.needed) == ([2, 2, 1], 5)


def test_threads_share_many_queries_of_small_clouds(rng):
    points, queries = rng.random((60, 3)), rng.random((30_000, 3))
    queries[[5, 29_000]] = np.nan
    radii = np.where(np.arange(30_000) == 20_000, 2, 0.2)
    options = {"offsets": [0, 20, 20, 60], "query_offsets": [0, 9_999, 10_001, 30_000]}
    rows, by_tree = (
        sheaf.radius(points, radii, queries, threads=3, sort="index", builder=builder, **options)
        for builder in ("auto", "kd")
    )
    assert listed(rows) == listed(by_tree) and len(rows[20_000]) == 40
    assert rows.totals.nonfinite_queries == 2
