"""Thinning, outliers, distances and features, against NumPy on all pairs."""

import pickle

import numpy as np
import pytest

import sheaf


@pytest.fixture
def points(rng):
    return rng.normal(size=(300, 3)).astype("f4")


def between(a, b):
    return np.linalg.norm(a[:, None].astype("f8") - b, axis=2)


def test_voxels_are_those_of_unique(library, points):
    cells = np.floor(points.astype("f8") / 0.7)
    _, first, cell_of = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    given = library.put(np.vstack([points, [[np.nan, 0, 0]]]))
    kept = library.get(sheaf.thin(given, voxel=0.7, **library.options))
    assert kept.dtype == "i4" and kept.tolist() == sorted(first)

    found = sheaf.voxels(given, 0.7, **library.options)
    cells = library.get(found.cells)
    assert np.array_equal(library.get(found.indices), kept)
    assert cells[-1] == -1 and np.array_equal(kept[cells[:-1]], first[cell_of])
    assert np.array_equal(library.get(found.counts), np.bincount(cells[:-1]))
    means = [points[cells[:-1] == c].mean(0, "f8") for c in range(len(kept))]
    assert np.allclose(library.get(found.centroids), means, rtol=0, atol=1e-14)


def test_spacing_is_greedy(library, points):
    distances, kept = between(points, points), []
    for i in range(len(points)):
        kept += [i] * bool((distances[i, kept] >= 0.5).all())
    found = sheaf.thin(library.put(points), spacing=0.5, **library.options)
    assert library.get(found).tolist() == kept


def test_each_cloud_gives_its_farthest_points(library, points):
    expected = []
    for begin, end in (0, 100), (100, 300):
        distances, chosen = between(points[begin:end], points[begin:end]), [3]
        while len(chosen) < 20:
            chosen.append(distances[chosen].min(0).argmax())
        expected += [begin + i for i in chosen]
    options = {"offsets": [0, 100, 300], **library.options}
    found = sheaf.thin(library.put(points), count=20, start=3, **options)
    assert library.get(found).tolist() == expected


def test_outliers_follow_both_rules(library, points):
    distances, given = np.sort(between(points, points)), library.put(points)
    for k, std, rule in (8, 2, {}), (3, 0.5, {"k": 3, "std": 0.5}):
        means = distances[:, 1 : k + 1].mean(1)
        found = library.get(sheaf.outliers(given, **rule, **library.options))
        assert found.dtype == bool
        assert np.array_equal(found, means > means.mean() + std * means.std(ddof=1))
    found = sheaf.outliers(given, r=0.5, min_points=4, **library.options)
    assert np.array_equal(library.get(found), distances[:, 3] > 0.5)


@pytest.mark.parametrize("k", [1, 8, 1 << 40])
def test_outliers_in_any_dimension_and_with_any_k(rng, k):
    points = rng.normal(size=(100, 5))
    means = np.sort(between(points, points))[:, 1 : k + 1].mean(1)
    assert np.array_equal(sheaf.outliers(points, k, 1), means > means.mean() + means.std(ddof=1))


def test_distance_goes_both_ways(library, points):
    a, b = points[:120], points[120:]
    ways = sheaf.distance(library.put(a), library.put(b), **library.options)
    for found, pairs in zip(ways, (between(a, b), between(b, a)), strict=True):
        least = pairs.min(1)
        assert np.allclose(library.get(found.distances), least)
        assert np.array_equal(library.get(found.nearest), pairs.argmin(1))
        summary = least.mean(), np.sqrt((least**2).mean()), least.max()
        assert (found.mean, found.rms, found.greatest) == pytest.approx(summary)


def test_a_batch_has_a_summary_for_each_cloud():
    forward, backward = sheaf.distance([0, 1, 5], [4], offsets=[0, 2, 3], b_offsets=[0, 1, 1])
    assert forward.nearest.tolist() == [0, 0, -1]
    assert np.array_equal(forward.mean, [3.5, np.nan], equal_nan=True)
    assert np.array_equal(backward.greatest, [3, np.nan], equal_nan=True)


def test_features_follow_the_eigenvectors(library, points):
    found = sheaf.features(library.put(points), 1.5, **library.options)
    columns = np.stack([library.get(column) for column in vars(found).values()], axis=1)
    for row, near in zip(columns, between(points, points) <= 1.5, strict=True):
        if near.sum() < 3:
            assert np.isnan(row).all()
            continue
        values, vectors = np.linalg.eigh(np.cov(points[near].T))
        c, b, a = roots = np.sqrt(abs(values))
        up = abs(vectors) @ roots
        expected = (a - b) / a, (b - c) / a, c / a, up[2] / np.linalg.norm(up)
        assert row == pytest.approx(expected, abs=1e-6)


def test_a_survey_is_read_by_class_and_as_a_map(tmp_path):
    las = pytest.importorskip("laspy").create()
    las.x, las.y, las.z, las.classification = [1, 2, 3], [4, 5, 6], [0, 0, 0], [2, 5, 6]
    las.write(tmp_path / "a.las")
    assert sheaf.read(tmp_path / "a.las", classes=[2, 6], columns="x,y").tolist() == [
        [1, 4],
        [3, 6],
    ]
    for classes in [], [256]:
        with pytest.raises(ValueError):
            sheaf.read(tmp_path / "a.las", classes=classes)


def test_an_empty_cloud_gives_empty_results():
    none = np.empty((0, 3))
    assert len(sheaf.thin(none, voxel=1)) == len(sheaf.thin(none, spacing=1)) == 0
    assert pickle.loads(pickle.dumps(sheaf.voxels(none, 1))).centroids.shape == (0, 3)
    assert len(sheaf.outliers(none)) == len(sheaf.features(none, 1).linearity) == 0
    forward, backward = sheaf.distance(none, [[1, 2, 3]])
    assert np.isnan(forward.mean) and backward.nearest.tolist() == [-1]


@pytest.mark.parametrize("size", [0, -1, np.nan])
@pytest.mark.parametrize(
    ("call", "name", "rest"),
    [
        (sheaf.thin, "voxel", {}),
        (sheaf.thin, "spacing", {}),
        (sheaf.voxels, "voxel", {}),
        (sheaf.outliers, "std", {}),
        (sheaf.outliers, "r", {"min_points": 2}),
    ],
)
def test_a_size_must_be_positive(points, call, name, rest, size):
    with pytest.raises(ValueError, match=f"^{name} is"):
        call(points, **{name: size}, **rest)


def test_bad_rules_are_refused(points):
    points[0] = np.nan
    for rule, cause in (
        ({"count": 0}, "count is 0"),
        ({"count": 300}, "only 299 finite"),
        ({"count": 1 << 40}, "only 300 points"),
        ({"voxel": 1e-30}, "64 bits"),
        ({"voxel": 1, "start": 1}, "start"),
    ):
        with pytest.raises(ValueError, match=cause):
            sheaf.thin(points, **rule)
    for rule in {}, {"voxel": 1, "count": 1}:
        with pytest.raises(TypeError, match="exactly one"):
            sheaf.thin(points, **rule)
    with pytest.raises(TypeError, match="go together"):
        sheaf.outliers(points, r=1)
    with pytest.raises(ValueError, match="cannot go with"):
        sheaf.outliers(points, k=2, r=1, min_points=2)
