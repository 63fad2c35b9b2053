"""What can be asked of a row: float32, edges, a strict test, pair rules, and padding."""

import dataclasses
import pickle

import numpy as np
import pytest
from brute import listed, squares, true_rows

import sheaf

GRID = np.indices((5, 5, 4)).reshape(3, -1).T.astype(float)  # Many pairs are exactly at a radius.
TABLE = np.array([[1, 2, 0], [2, 0.5, 3], [0, 3, 1.5]])


def searches(library, points):
    """Each kind of search, whole and in chunks, with its first arguments."""
    tree = sheaf.Tree(library.put(points), **library.options)
    corners = library.put(points - 0.2), library.put(points + 0.2)
    return [
        (tree.radius, tree.radius_chunks, (0.3,)),
        (tree.knn, tree.knn_chunks, (9,)),
        (tree.box, tree.box_chunks, corners),
    ]


def edges_of(rows):
    return [[i for i, row in enumerate(rows) for _ in row], [j for row in rows for j in row]]


def joined(chunks, name, axis=0):
    assert len(chunks) > 1
    return np.concatenate([np.asarray(getattr(chunk, name)) for chunk in chunks], axis)


def test_float32_is_float64_rounded_once(library, rng):
    options = {"distances": True, "vectors": True, "sort": "index"}
    for search, in_chunks, given in searches(library, rng.random((200, 3)))[:2]:
        wide, narrow = (search(*given, dtype=t, **options) for t in ("float64", "float32"))
        chunks = list(in_chunks(*given, dtype="float32", budget=20_000, **options))
        for name in "distances", "vectors":
            wanted = library.get(getattr(wide, name))
            assert wanted.dtype == np.float64
            for found in library.get(getattr(narrow, name)), joined(chunks, name):
                assert found.dtype == np.float32
                assert np.array_equal(found, wanted.astype(np.float32))


def test_a_dtype_is_a_name_or_the_type_of_an_array(library):
    points = library.put(GRID.astype("f4"))
    for dtype, wanted in (points.dtype, "f4"), (np.float32, "f4"), (float, "f8"), (None, "f8"):
        rows = sheaf.knn(points, 2, distances=True, dtype=dtype, **library.options)
        assert library.get(rows.distances).dtype == wanted


def test_edges_from_the_search_and_from_plain_rows(library, rng):
    for search, in_chunks, given in searches(library, rng.random((200, 3))):
        plain, rows = (search(*given, sort="index", edges=e) for e in (False, True))
        wanted = edges_of(listed(plain, library.get))
        assert plain.edges is None and rows.edge_index() is rows.edges
        for found in library.get(rows.edges), library.get(plain.edge_index()):
            assert found.dtype == np.int64 and found.tolist() == wanted
        chunks = list(in_chunks(*given, sort="index", edges=True, budget=20_000))
        assert joined(chunks, "edges", 1).tolist() == wanted
        unsorted = search(*given, edges=True)
        assert library.get(unsorted.edges).tolist() == edges_of(listed(unsorted, library.get))


@pytest.mark.parametrize("queries", [0, 3])
def test_rows_with_no_entries(library, queries):
    tree, far = sheaf.Tree(library.put(GRID), **library.options), library.put(GRID[:queries] + 99)
    rows = tree.radius(1, far, edges=True, distances=True, dtype="float32")
    assert library.get(rows.edge_index()).shape == (2, 0)
    assert library.get(rows.distances).dtype == np.float32
    assert library.get(rows.padded(0)).shape == (queries, 0)
    assert library.get(rows.padded(2)).tolist() == [[-1, -1]] * queries
    assert tuple(next(tree.radius_chunks(1, far, edges=True)).edge_index().shape) == (2, 0)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("rule", ["one radius", "radii", "symmetric", "sum_radii", "table"])
def test_each_rule_at_its_boundary(library, rng, rule, strict):
    radii, types = rng.integers(0, 5, len(GRID)) / 2, rng.integers(0, 3, len(GRID))
    r, options, limit = {
        "one radius": (2, {}, 2),
        "radii": (radii, {}, radii[:, None]),
        "symmetric": (radii, {"symmetric": True}, np.maximum.outer(radii, radii)),
        "sum_radii": (radii, {"sum_radii": True}, np.add.outer(radii, radii)),
        "table": (TABLE, {"types": library.put(types)}, TABLE[np.ix_(types, types)]),
    }[rule]
    matches = (np.less if strict else np.less_equal)(squares(GRID), np.square(limit))
    points, r = library.put(GRID), library.put(r)
    options |= {"strict": strict, **library.options}
    rows = sheaf.radius(points, r, sort="index", **options)
    assert listed(rows, library.get) == true_rows(matches)
    assert np.array_equal(library.get(sheaf.radius_counts(points, r, **options)), matches.sum(1))
    chunks = list(sheaf.radius_chunks(points, r, sort="index", budget=2000, **options))
    assert np.array_equal(joined(chunks, "indices"), matches.nonzero()[1])
    if rule != "radii":
        half = sheaf.radius(points, r, sort="index", half=True, **options)
        assert listed(half, library.get) == true_rows(np.triu(matches))


def test_a_table_and_its_types_in_any_form(library):
    points, table = library.put([0.0, 1, 2]), [[0, 1], [1, 0]]
    for types in [0, 1, 1], [False, True, True], np.array([0, 9, 1, 9, 1], "u2")[::2]:
        rows = sheaf.radius(points, table, types=types, exclude_self=True, **library.options)
        assert listed(rows, library.get) == [[1], [0], []]


def test_strict_bins_include_their_lower_edge(library):
    found = sheaf.pair_counts(library.put(GRID), [1, 2, 3], strict=True, **library.options)
    bins = np.searchsorted([1, 4, 9], squares(GRID).ravel(), "right")
    assert library.get(found).tolist() == np.bincount(bins)[:3].tolist()


def test_padded_rows(library, rng):
    for search, _, given in searches(library, rng.random((200, 3))):
        rows = search(*given)
        lists = listed(rows, library.get)
        longest = max(map(len, lists))
        for width, fill in (longest, -1), (longest + 3, 200):
            found = library.get(rows.padded(width) if fill == -1 else rows.padded(width, fill=fill))
            assert found.dtype == np.int32
            assert found.tolist() == [row + [fill] * (width - len(row)) for row in lists]
        first = [len(row) for row in lists].index(longest)
        with pytest.raises(ValueError, match=f"row {first} has {longest} entries"):
            rows.padded(longest - 1)


def test_rows_with_edges_survive_a_pickle(library):
    points = library.put(GRID)
    rows = sheaf.radius(points, 1, edges=True, distances=True, dtype="f4", **library.options)
    again = pickle.loads(pickle.dumps(rows))
    for get in lambda r: r.edges, lambda r: r.distances, lambda r: r.padded(7):
        np.testing.assert_array_equal(library.get(get(again)), library.get(get(rows)), strict=True)


def test_rows_put_together_from_other_integers():
    rows = dataclasses.replace(
        sheaf.knn([0.0, 1], 1), offsets=np.array([0, 2, 3], "i4"), indices=np.arange(6)[::2]
    )
    assert rows.edge_index().tolist() == [[0, 0, 1], [0, 2, 4]]
    assert rows.padded(2).tolist() == [[0, 2], [4, -1]]


PAIR = [0.0, 1]


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda t: t.radius(1, dtype="float16"), ValueError, "dtype is 'float16'"),
        (lambda t: t.radius(1, dtype="banana"), ValueError, "dtype is 'banana'"),
        (lambda t: t.box(PAIR, PAIR, dtype="float32"), TypeError, "dtype"),
        (lambda t: t.knn(1, strict=True), TypeError, "strict"),
        (lambda t: t.knn(1, types=[0, 0]), TypeError, "types"),
        (lambda t: t.radius_counts(1, edges=True), ValueError, "edges"),
        (lambda t: t.radius(1, sum_radii=True), ValueError, "needs radii"),
        (lambda t: t.radius(PAIR, sum_radii=True, symmetric=True), ValueError, "choose one"),
        (lambda t: t.radius(TABLE), ValueError, "needs types"),
        (lambda t: t.radius(1, types=[0, 0]), ValueError, "square"),
        (lambda t: t.radius(TABLE[:2], types=[0, 0]), ValueError, "square"),
        (lambda t: t.radius(np.triu(TABLE), types=[0, 0]), ValueError, "symmetric"),
        (lambda t: t.radius(TABLE, types=[0, 3]), ValueError, r"types\[1\]"),
        (lambda t: t.radius(TABLE, types=[0]), ValueError, "types"),
        (lambda t: t.radius(TABLE, types=[[0, 0]]), ValueError, "one axis"),
        (lambda t: t.radius(TABLE, types=[0, 0.5]), TypeError, "integers"),
        (lambda t: t.radius(TABLE, PAIR, types=[0, 0]), ValueError, "separate queries"),
        (lambda t: t.radius(1).padded(-1), ValueError, "width is negative"),
        (lambda t: t.radius(1).padded(2.5), TypeError, "integer"),
        (lambda t: t.radius(1).padded(2, fill=2**31), ValueError, "fill"),
    ],
)
def test_bad_options_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(sheaf.Tree(PAIR))
