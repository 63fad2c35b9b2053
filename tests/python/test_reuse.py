"""`out=`: rows that are written over an earlier result."""

import dataclasses
import pickle

import numpy as np
import pytest
from brute import address, listed, run_python, within

import sheaf

FIELDS = "offsets", "indices", "counts", "distances", "shifts", "vectors", "edges"


def assert_same(rows, wanted, get=np.asarray):
    assert (rows.points, rows.totals.needed) == (wanted.points, wanted.totals.needed)
    for name in FIELDS:
        found, plain = getattr(rows, name), getattr(wanted, name)
        assert (found is None) == (plain is None), name
        if plain is not None:
            assert found.dtype == plain.dtype and np.array_equal(get(found), get(plain)), name


def handed_back(points, r, **options):
    """Rows that are in memory which `out` can take."""
    return sheaf.radius(points, r, out=sheaf.radius(points, r, **options), **options)


@pytest.mark.parametrize("name", ["radius", "knn", "box"])
@pytest.mark.parametrize("built", [False, True])
def test_a_loop_keeps_its_memory_until_it_outgrows_it(library, rng, name, built):
    points = library.put(rng.random((300, 3)))
    source, given = (sheaf.Tree(points, **library.options), ()) if built else (sheaf, (points,))
    options = {"edges": True, "sort": "index", **({} if built else library.options)}
    results = [None]
    for size in 10, 10, 9, 10, 20, 19, 20, 1:
        reach = size / 50
        own = {"radius": (reach,), "knn": (size,), "box": (points - reach, points + reach)}[name]
        rows = getattr(source, name)(*given, *own, out=results[-1], **options)
        assert_same(rows, getattr(source, name)(*given, *own, **options), library.get)
        results.append(rows)  # So that no address is free to come again.
    places = [address(rows.indices) for rows in results[1:]]
    assert [places.index(place) for place in places] == [0, 1, 1, 1, 4, 5, 5, 5]


def test_any_search_may_follow_any_other(library, rng):
    rows, every = None, {"distances": True, "shifts": True, "vectors": True, "cell": 1}
    for count, dims, options in [
        (200, 3, {}),
        (200, 3, every),
        (200, 3, {**every, "dtype": "float32"}),
        (200, 3, {**every, "cap": 3}),
        (200, 2, {**every, "cap": 3}),
        (250, 2, {**every, "cap": 3}),
        (0, 3, {"edges": True}),
        (9000, 3, {"half": True}),
    ]:
        points, r = library.put(rng.random((count, dims))), 0.2 if count < 1000 else 0.01
        options |= {"sort": "index", **library.options}
        for _ in range(3):
            rows = sheaf.radius(points, r, out=rows, **options)
            assert_same(rows, sheaf.radius(points, r, **options), library.get)


def test_only_a_result_of_out_is_written_over_and_only_once(rng):
    points = rng.random((200, 3))
    plain = sheaf.radius(points, 0.2)
    first = sheaf.radius(points[::-1], 0.2, out=plain)
    second = sheaf.radius(points, 0.2, out=first)
    sheaf.radius(points[::-1], 0.2, out=first)
    for rows in plain, second, pickle.loads(pickle.dumps(second)):
        assert [sorted(row) for row in listed(rows)] == within(points, 0.2)
    del first, second
    assert not sheaf._reuse.lent


def test_rows_that_were_outgrown_can_still_be_read(rng):
    points = rng.random((200, 3))
    small = handed_back(points, 0.1, distances=True)
    large = sheaf.radius(points, 0.5, distances=True, out=small)
    sheaf.release_memory()
    assert not np.shares_memory(small.indices, large.indices)
    assert 0 <= small.indices.min() <= small.indices.max() < 200 and small.distances.max() <= 0.5


def test_arguments_that_are_part_of_out_are_not_written_over(library, rng):
    points = library.put(rng.random((200, 3)))
    options = {"distances": True, "vectors": True, "sort": "index", **library.options}
    for arguments in (
        lambda old: (old.vectors[5:205], 0.01),
        lambda old: (points, 0.1, old.vectors[5:205]),
        lambda old: (points, old.distances[5:205]),
    ):
        old = handed_back(points, 0.3, **options)
        wanted, before = sheaf.radius(*arguments(old), **options), library.get(old.vectors).copy()
        assert_same(sheaf.radius(*arguments(old), out=old, **options), wanted, library.get)
        assert np.array_equal(library.get(old.vectors), before)


def test_a_loop_keeps_its_scratch_until_its_result_is_dropped():
    code = """
        def mapped():
            return int(open("/proc/self/statm").read().split()[0]) * 4096 >> 20
        points = np.arange(8e6, dtype="f4")
        rows = sheaf.radius(points, 0.5, threads=1)
        sheaf.release_memory()
        before = mapped()
        rows = sheaf.radius(points, 0.5, threads=1, out=rows)
        print(mapped() - before > 300)
        del rows
        print(mapped() - before < 20)
    """
    assert run_python(code) == "True\nTrue\n"


def test_no_room_is_made_that_would_not_fit_in_memory(rng):
    points = rng.random((200, 3))
    wanted = sheaf.radius(points, 0.2)
    rows = dataclasses.replace(wanted, indices=np.broadcast_to(np.int32(0), 1 << 50))
    places = []
    for _ in range(3):
        rows = sheaf.radius(points, 0.2, out=rows)
        assert_same(rows, wanted)
        places.append(address(rows.indices))
    assert places[0] != places[1] == places[2]


def test_what_cannot_take_out_is_refused(rng):
    points = rng.random((20, 3))
    with pytest.raises(TypeError, match="out must be the Rows of an earlier search, not ndarray"):
        sheaf.radius(points, 0.2, out=np.zeros(99, "i4"))
    with pytest.raises(TypeError, match="unexpected keyword argument 'out'"):
        sheaf.radius_chunks(points, 0.2, out=sheaf.radius(points, 0.2))
    with pytest.raises(MemoryError, match="out of host memory"):
        sheaf.radius(np.zeros((400_000, 3), "f4"), 1, out=handed_back(points, 0.2))


@pytest.mark.torch
def test_rows_with_a_gradient_leave_out_alone(tensor, rng):
    x = tensor(rng.random((50, 3)), requires_grad=True)
    old = handed_back(x.detach(), 0.3, distances=True)
    first = (x[old.indices] * old.distances[:, None]).sum()
    rows = sheaf.radius(x.flip(0), 0.3, distances=True, out=old)
    assert rows.distances.requires_grad and address(rows.indices) != address(old.indices)
    first.backward(retain_graph=True)
    sheaf.radius(x.detach().flip(0), 0.3, distances=True, out=old)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        first.backward()


@pytest.mark.torch
def test_rows_from_inference_mode_are_reused_only_there(tensor, rng):
    import torch

    x = tensor(rng.random((50, 3)))
    with torch.inference_mode():
        old = handed_back(x, 0.3)
        rows = sheaf.radius(x, 0.3, out=old)
        assert address(rows.indices) == address(old.indices)
    assert not sheaf.radius(x, 0.3, out=rows).indices.is_inference()
