"""Arrays as people have them, and mistakes as people make them."""

import pickle
import tracemalloc

import numpy as np
import pytest
from brute import listed, run_python, within

import sheaf

GRID = np.random.default_rng(1).integers(0, 9, (120, 3))


def read_only(x):
    x.flags.writeable = False
    return x


def field_of_odd_records(x):
    records = np.zeros(len(x), [("class", "u1"), ("xyz", "f4", 3)])
    records["xyz"] = x
    return records["xyz"]


FORMS = {
    "lists": lambda x: x.tolist(),
    "tuples": lambda x: tuple(map(tuple, x)),
    "int8": lambda x: x.astype("int8"),
    "uint64": lambda x: x.astype("uint64"),
    "bool": lambda x: x > 4,
    "objects": lambda x: x.astype(object),
    "float16": lambda x: x.astype("float16"),
    "long double": lambda x: x.astype(np.longdouble),
    "big-endian": lambda x: x.astype(">f4"),
    "read-only": lambda x: read_only(x.astype(float)),
    "Fortran": lambda x: np.asfortranarray(x, "float32"),
    "strided": lambda x: np.tile(x, 2).astype(float)[::2, ::2],
    "backwards": lambda x: x.astype(float)[::-1, ::-1],
    "one point repeated": lambda x: np.broadcast_to(x[0].astype(float), x.shape),
    "one axis repeated": lambda x: np.broadcast_to(x[:, :1].astype(float), x.shape),
    "unaligned": field_of_odd_records,
    "unmasked": np.ma.array,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array(form):
    points = FORMS[form](GRID)
    expected = within(np.array(points, float), 3)
    assert listed(sheaf.radius(points, 3, sort="index")) == expected
    assert listed(sheaf.radius(points, np.float32(3), points, sort="index")) == expected


@pytest.mark.parametrize("fields", ["x y z", "id z y x red", "X Y Z", "x y"])
def test_a_structured_array_gives_its_x_y_and_z(fields):
    types = {"x": ">f4", "y": "f8", "z": "i2"}
    records = np.ones(len(GRID), [(name, types.get(name, "u1")) for name in fields.split()])
    axes = sorted(name for name in fields.split() if name in "xyzXYZ")
    for name, column in zip(axes, GRID.T):
        records[name] = column
    expected = within(GRID[:, : len(axes)], 3)
    assert listed(sheaf.radius(records, 3, sort="index")) == expected
    assert listed(sheaf.radius(GRID[:, : len(axes)], 3, records, sort="index")) == expected


@pytest.mark.parametrize("dtype", ["Float64", "Int32", object])
def test_a_data_frames_missing_value_makes_a_point_that_is_not_finite(dtype):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"x": [0, pandas.NA, 1], "y": [0, 0, 0]}, dtype=dtype)
    for points in frame, frame.to_numpy(), frame["x"]:
        rows = sheaf.radius(points, 1, sort="index")
        assert listed(rows) == [[0, 2], [], [0, 2]] and rows.totals.nonfinite_points == 1


def test_bfloat16():
    points = GRID.astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert listed(sheaf.radius(points, 3, sort="index")) == within(GRID, 3)


def test_a_cloud_that_looks_transposed_needs_dims():
    for points in GRID.T, tuple(GRID.T), GRID[:17, :2].T:
        with pytest.raises(ValueError, match=f"transposed.* dims={len(points[0])} "):
            sheaf.radius(points, 40)
    assert listed(sheaf.radius(GRID.T, 40, dims=120, sort="index")) == within(GRID.T, 40)
    assert (len(sheaf.Tree(GRID[:16].T)), len(sheaf.Tree(np.ones((4, 17))))) == (3, 4)
    assert sheaf.KDTree(GRID.T).m == 120


def test_one_axis_is_a_line_of_points_or_a_single_query():
    assert listed(sheaf.radius([0, 1, 5], 1, [0, 4], sort="index")) == [[0, 1], [2]]
    assert listed(sheaf.radius(GRID, 2, GRID[0], sort="index")) == within(GRID, 2)[:1]
    assert listed(sheaf.radius(GRID, 2, [])) == listed(sheaf.radius([], 2)) == []


def test_float_input_is_not_copied_and_results_can_be_written():

    points = np.random.default_rng(0).random((100_000, 6))[:, ::2]
    tracemalloc.start()
    rows = sheaf.radius(points, 0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 and rows.indices.flags.writeable


def test_non_finite_points_are_reported():
    rows = sheaf.radius([0, np.nan, np.inf, 0], 1, sort="index")
    assert listed(rows) == [[0, 3], [], [], [0, 3]] and rows.totals.nonfinite_points == 2


def test_rows_can_be_pickled():
    rows = sheaf.radius(GRID, 2)
    assert listed(pickle.loads(pickle.dumps(rows))) == listed(rows)


MISTAKES = [
    (ValueError, "radius is -1", lambda: sheaf.radius(GRID, -1)),
    (ValueError, "radius is nan", lambda: sheaf.cluster(GRID, np.nan)),
    (ValueError, "radii", lambda: sheaf.radius(GRID, [1, 2])),
    (ValueError, "r must have one axis", lambda: sheaf.radius(GRID, GRID)),
    (ValueError, r"shape .* not \(2, 2, 3\)", lambda: sheaf.radius(np.zeros((2, 2, 3)), 1)),
    (ValueError, "queries have 2 dimensions", lambda: sheaf.radius(GRID, 1, GRID[:, :2])),
    (ValueError, "exclude_self", lambda: sheaf.radius(GRID, 1, GRID, exclude_self=True)),
    (ValueError, "sort is 'size'", lambda: sheaf.radius(GRID, 1, sort="size")),
    (ValueError, "cap is 0", lambda: sheaf.radius(GRID, 1, cap=0)),
    (ValueError, "k is 0", lambda: sheaf.knn(GRID, 0)),
    (ValueError, "k cannot be", lambda: sheaf.knn(GRID, 2**70)),
    (TypeError, "k cannot be 2.5", lambda: sheaf.knn(GRID, 2.5)),
    (ValueError, "threads is 0", lambda: sheaf.Tree(GRID, threads=0)),
    (ValueError, "device is 'tpu'", lambda: sheaf.Tree(GRID, device="tpu")),
    (ValueError, "periodic needs a cell", lambda: sheaf.Tree(GRID, periodic="xy")),
    (ValueError, "axis of periodic is 'w'", lambda: sheaf.Tree(GRID, cell=9, periodic="xw")),
    (ValueError, r"shape \(2,\)", lambda: sheaf.Tree(GRID, cell=[1, 2])),
    (ValueError, "offsets", lambda: sheaf.Tree(GRID, offsets=[0, 5])),
    (ValueError, "offsets", lambda: sheaf.Tree(GRID, offsets=np.zeros(0, int))),
    (TypeError, "offsets must be integers", lambda: sheaf.Tree(GRID, offsets=[0, 120.0])),
    (
        ValueError,
        r"query_offsets must have the shape \(3,\)",
        lambda: sheaf.knn(GRID, 1, GRID, offsets=[0, 9, 120], query_offsets=[0, 120]),
    ),
    (TypeError, "a radius r, a number k, or both", lambda: sheaf.normals(GRID)),
    (ValueError, "k is 0", lambda: sheaf.normals(GRID, 1, k=0)),
    (ValueError, "k is -1", lambda: sheaf.nearest(GRID, -1)),
    (TypeError, "integer", lambda: sheaf.nearest(GRID, 1.5)),
    (ValueError, "max_distance is -1", lambda: sheaf.nearest(GRID, 1, max_distance=-1)),
    (TypeError, "'vectors'", lambda: sheaf.nearest(GRID, 1, vectors=True)),
    (ValueError, "viewpoint", lambda: sheaf.normals(GRID, 1, viewpoint=[0, 0])),
    (ValueError, "weights", lambda: sheaf.pair_counts(GRID, [1], weights=[1, 2])),
    (ValueError, "masked", lambda: sheaf.Tree(np.ma.masked_equal(GRID, 0))),
    (TypeError, "real numbers", lambda: sheaf.Tree(GRID * 1j)),
    (TypeError, "real numbers", lambda: sheaf.Tree("scan.laz")),
    (TypeError, "real numbers", lambda: sheaf.Tree(None)),
    (TypeError, "needs x, y and z", lambda: sheaf.Tree(np.zeros(2, "f4,f4,f4"))),
    (
        TypeError,
        "'height'",
        lambda: sheaf.Tree(np.zeros(2, [(name, "f4") for name in ("x", "y", "height")])),
    ),
    (ValueError, r"dims is 2, .* \(120, 3\)", lambda: sheaf.Tree(GRID, dims=2)),
    (TypeError, "'distance'", lambda: sheaf.radius(GRID, 1, distance=True)),
    (TypeError, "'half'", lambda: sheaf.knn(GRID, 1, half=True)),
    (TypeError, "count_only", lambda: sheaf.radius(GRID, 1, count_only=True)),
    (TypeError, "'radii'", lambda: sheaf.radius(GRID, 0, radii=np.ones(240)[::2])),
    (MemoryError, "9000000000000 entries", lambda: sheaf.radius(np.zeros(3_000_000, "f4"), 1)),
]


@pytest.mark.parametrize(("kind", "cause", "call"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_a_mistake_is_an_ordinary_exception_that_names_it(kind, cause, call):
    with pytest.raises(kind, match=cause):
        call()
    assert listed(sheaf.radius([0], 1)) == [[0]]


def test_a_gpu_that_is_not_there_is_an_error_and_auto_takes_the_cpu():
    code = """
        import os
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        try:
            sheaf.Tree([0], device="gpu")
        except RuntimeError as error:
            print(error)
        print(sheaf.Tree([0], device="auto").device, sheaf.count_gpus())
    """
    refusal, chosen = run_python(code).splitlines()
    assert refusal.startswith("no usable GPU") and chosen == "cpu 0"


def test_a_refusal_to_read_names_the_keyword_that_settles_it(tmp_path):
    path = tmp_path / "a--skip.csv"
    cases = [
        ("lat,lon\n1,2\n", "degrees=True", {"degrees": True}, 1),
        ("x,y\n0,0\n,\n1,0\n", 'empty_rows="keep"', {"empty_rows": "keep"}, 3),
        ("0,1\n2,3\n", "skip=1 if so, or no_header=True", {"no_header": True}, 2),
        ("area,zip\n2,3\n", "columns=", {"columns": [1, 2]}, 1),
    ]
    for text, words, options, count in cases:
        path.write_text(text)
        with pytest.raises(ValueError, match=rf"a--skip\.csv: (?!.*--).*{words}"):
            sheaf.read(path)
        assert len(sheaf.read(path, **options)) == count


def test_the_cell_of_a_file_is_given_as_keywords_of_a_tree(tmp_path):
    path = tmp_path / "slab.xyz"
    for comment, images in ('Lattice="1 0 0 0 1 0 0 0 1" pbc="T T F"', 5), ("", 1):
        path.write_text(f"1\n{comment}\nAr 0 0 0\n")
        points, cell = sheaf.read(path, return_cell=True)
        assert len(sheaf.Tree(points, **cell).radius(1.1).indices) == images


def test_reading_files(tmp_path):
    np.save(tmp_path / "é.npy", GRID.astype("float32"))
    points = sheaf.read(tmp_path / "é.npy")
    assert points.dtype == np.float32 and np.array_equal(points, GRID)
    text = tmp_path / "survey.csv"
    text.write_text("notes\nid;east;north\n7;1,5;2\n8;3;4,25\n")
    for columns in ["east", "north"], [2, 3], "2,3":
        points = sheaf.read(str(text), columns=columns, skip=1, separator=";", decimal=",")
        assert points.tolist() == [[1.5, 2], [3, 4.25]]
    with pytest.raises(FileNotFoundError):
        sheaf.read(tmp_path / "none.las")
    broken = tmp_path / "\udcff.las"
    broken.write_bytes(b"LASF")
    with pytest.raises(ValueError, match=r"\.las"):
        sheaf.read(broken)


def test_matrices_that_would_not_fit_are_refused_with_their_size(rng):
    points = rng.random((10_000, 3))
    with pytest.raises(MemoryError, match=f"needs {10_000 * 10**9 * 12} bytes, and .* are free"):
        sheaf.nearest(points, 10**9, device="cpu")
    with pytest.raises(MemoryError, match=f"needs {10_000 * 10**9 * 4} bytes, and .* are free"):
        sheaf.radius(points, 0, device="cpu").padded(10**9)
