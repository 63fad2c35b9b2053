"""sheaf.read on the frames of XYZ files, against ASE."""

import numpy as np
import pytest

import sheaf

ase = pytest.importorskip("ase")
ase_io = pytest.importorskip("ase.io")
ase_lists = pytest.importorskip("ase.neighborlist")


def random_frame(rng):
    """A molecule, a wire, a slab or a crystal, with some of the extras of a training set."""
    pbc, atoms = rng.random(3) < rng.choice([0, 0.5, 1]), rng.integers(0, 12)
    cell = np.diag(rng.uniform(3, 6, 3)) + rng.uniform(-1, 1, (3, 3))
    if rng.random() < 0.5:
        cell[~pbc] = 0
    frame = ase.Atoms(
        rng.integers(1, 100, atoms), rng.uniform(-3, 8, (atoms, 3)), cell=cell, pbc=pbc
    )
    if rng.random() < 0.5:
        frame.new_array("ref_forces", rng.normal(size=(atoms, 3)))
        frame.info = {"note": 'a "Lattice=" b', "virial": rng.random((3, 3)), "more": {"pbc": 1}}
    return frame


def triples(i, j, shifts):
    return sorted(map(tuple, np.column_stack([i, j, shifts]).tolist()))


def test_frames_are_those_that_ase_reads(tmp_path, rng):
    path = tmp_path / "train.extxyz"
    ase_io.write(path, [random_frame(rng) for _ in range(1500)])  # Several buffers of text.
    frames = ase_io.read(path, ":")
    points, batch = sheaf.read(path, return_cell=True)
    assert np.array_equal(points, np.concatenate([frame.positions for frame in frames]))
    assert np.diff(batch["offsets"]).tolist() == [len(frame) for frame in frames]
    assert np.array_equal(batch["cell"], [frame.cell[:] for frame in frames])
    assert np.array_equal(batch["periodic"], [frame.pbc for frame in frames])


@pytest.mark.parametrize("count", [1, 30])
def test_what_is_read_goes_straight_into_a_search(tmp_path, rng, count):
    path = tmp_path / "train.xyz"
    ase_io.write(path, [random_frame(rng) + ase.Atoms("H") for _ in range(count)])
    expected, first = [], 0
    for frame in ase_io.read(path, ":"):
        i, j, shifts = ase_lists.neighbor_list("ijS", frame, 4.0)
        expected += triples(i + first, j + first, shifts)
        first += len(frame)
    points, batch = sheaf.read(path, return_cell=True)
    assert triples(*sheaf.neighbor_list("ijS", points, 4.0, **batch)) == expected
    assert len(sheaf.Tree(points, **batch).radius(4.0).indices) == len(expected) + len(points)


def test_plain_frames_and_vectors_below_the_atoms(tmp_path):
    path = tmp_path / "a.xyz"
    slab = ase.Atoms("CO", np.eye(2, 3), cell=[[3, 0, 0], [1, 4, 0], [0, 0, 0]], pbc=[1, 1, 0])
    ase_io.write(path, [slab, slab[:1]], format="xyz")
    assert {k: v.tolist() for k, v in sheaf.read(path, return_cell=True)[1].items()} == {
        "offsets": [0, 2, 3]
    }
    ase_io.write(path, [slab, slab[:1]], vec_cell=True)
    _, batch = sheaf.read(path, return_cell=True)
    assert np.array_equal(batch["cell"], [slab.cell[:]] * 2)
    assert np.array_equal(batch["periodic"], [slab.pbc] * 2)


def test_frames_and_cells_are_never_lost_unsaid(tmp_path):
    path, copy = tmp_path / "a.xyz", tmp_path / "a.las"
    ase_io.write(path, [ase.Atoms("CO", np.eye(2, 3), cell=[3, 3, 3], pbc=True)] * 2)
    with pytest.raises(ValueError, match=r"line 5: .*second frame.*give return_cell=True"):
        sheaf.read(path)
    with pytest.warns(UserWarning, match="no place for the periodic cell"):
        sheaf.write(copy, path, keep=[0, 2, 3])
    assert pytest.importorskip("laspy").read(copy).frame.tolist() == [0, 1, 1]
