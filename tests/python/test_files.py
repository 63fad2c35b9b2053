"""sheaf.write, against laspy and against sheaf.read, and reading on several threads."""

import os
import resource
import signal

import numpy as np
import pytest

import sheaf


@pytest.mark.parametrize("ending", ["las", "LAZ", "ply"])
def test_points_come_back(tmp_path, library, rng, ending):
    points, path = rng.random((500, 3)) * 100, tmp_path / f"a.{ending}"
    keep = points[:, 0] < 50
    sheaf.write(path, library.put(points), keep=library.put(keep))
    assert np.allclose(sheaf.read(path), points[keep], rtol=0, atol=1e-6)
    assert os.listdir(tmp_path) == [path.name]


def test_a_file_keeps_its_attributes_and_gains_values_even_in_place(tmp_path, rng):
    laspy, path = pytest.importorskip("laspy"), tmp_path / "a.laz"
    las = laspy.create(point_format=3, file_version="1.2")
    las.x, las.y, las.z = rng.integers(0, 1000, (3, 100))
    las.intensity, las.classification = np.arange(100), np.arange(100) % 4
    las.write(path)
    values = {"height": np.arange(25, dtype="f4") / 2, "classification": np.full(25, 9, "u1")}
    sheaf.write(path, path, keep=[7, 3, 3], values=values, classes=[2])
    found = laspy.read(path)
    assert np.array_equal(found.xyz, las.xyz[[14, 30]])
    assert (found.intensity.tolist(), found.height.tolist()) == ([14, 30], [1.5, 3.5])
    assert list(found.classification) == [9, 9]


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.txt", {}, "ending"),
        ("a.laz", {"keep": [True]}, "there are 3 points"),
        ("a.laz", {"keep": [-1]}, "from 0 to 2"),
        ("a.laz", {"keep": [3]}, "from 0 to 2"),
        ("a.laz", {"keep": [0.5]}, "indices"),
        ("a.laz", {"values": {"v": np.eye(3)}}, "one number for each point"),
        ("a.ply", {"values": {"x": [1, 2, 3]}}, "hide a coordinate"),
        ("a.laz", {"values": {"Z": [1, 2, 3]}}, "hide a coordinate"),
        ("a.laz", {"values": {"v": ["a"] * 3}}, "values.'v'. must hold real numbers"),
        ("a.laz", {"values": {"": [1, 2, 3]}}, "name"),
        ("a.laz", {"values": {"v" * 40: [1, 2, 3]}}, "name"),
        ("a.laz", {"values": {"v": np.full(3, 2**63, "u8")}}, "int64"),
        ("a.laz", {"classes": [2]}, "how to read a file"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(tmp_path, name, options, words):
    (tmp_path / name).write_text("earlier")
    with pytest.raises((ValueError, TypeError), match=words):
        sheaf.write(tmp_path / name, np.eye(3), **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_missing_folder_and_a_name_in_place_of_points_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent'$"):
        sheaf.write(tmp_path / "absent/a.ply", np.eye(3))
    sheaf.write(tmp_path / "a.ply", np.eye(3))
    with pytest.raises(TypeError, match="^points .*a.ply': sheaf.read"):
        sheaf.outliers(tmp_path / "a.ply")


@pytest.mark.parametrize("count", [100, 10_000], ids=["at the close", "in a write"])
def test_a_full_disk_is_an_error_and_leaves_nothing(tmp_path, rng, count):
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            sheaf.write(tmp_path / "a.ply", rng.random((count, 3)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("dtype", "columns", "order"),
    [
        ("<f4", 3, "C"),
        ("<f4", 4, "C"),
        ("<f8", 5, "C"),
        (">i4", 3, "C"),
        ("<f8", 1, "C"),
        ("<f8", 2, "F"),
    ],
)
def test_threads_share_a_large_file(tmp_path, dtype, columns, order):
    saved = np.arange(2_200_001 * columns).astype(dtype).reshape(-1, columns, order=order)
    np.save(tmp_path / "a.npy", saved)
    assert np.array_equal(sheaf.read(tmp_path / "a.npy", threads=3), saved[:, :3])
    os.remove(tmp_path / "a.npy")


def test_threads_refuse_the_first_bad_point(tmp_path):
    saved = np.zeros((1_100_000, 3), "i8")
    saved[[400_000, 1_000_000]] = 2**53
    np.save(tmp_path / "a.npy", saved)
    with pytest.raises(ValueError, match="point 400000 has an integer coordinate"):
        sheaf.read(tmp_path / "a.npy", threads=3)
