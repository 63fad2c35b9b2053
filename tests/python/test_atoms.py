"""Neighbour lists of atoms, held to ASE and vesin, and batches whose clouds have their own cells."""

import importlib
import itertools
import pickle
import runpy
import sys
import types
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from brute import address, listed, run_python

import sheaf

KINDS = "sheared", "mixed", "unwrapped", "tiny", "molecule"
CUTOFF = 3.1


class System(NamedTuple):
    positions: np.ndarray
    cell: np.ndarray
    pbc: np.ndarray


def system(rng, kind, most=40):
    count = rng.integers(1, 5 if kind == "tiny" else most)
    lengths = rng.uniform(0.9, 2, 3) if kind == "tiny" else rng.uniform(3, 9, 3)
    shear = np.eye(3) + np.tril(rng.uniform(-1, 1, (3, 3)), -1) * (
        2.5 if kind == "sheared" else 0.4
    )
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]  # Half of these are left-handed.
    cell = (shear * lengths) @ turn
    fractions = rng.uniform(-7, 7, (count, 3)) if kind == "unwrapped" else rng.random((count, 3))
    pbc = {"mixed": rng.random(3) < 0.5, "molecule": np.zeros(3, bool)}.get(kind, np.ones(3, bool))
    return System(fractions @ cell, cell * pbc[:, None], pbc)


def joined(systems):
    offsets = np.cumsum([0, *(len(each.positions) for each in systems)])
    positions, cells, pbc = zip(*systems)
    return np.concatenate(positions), np.array(cells), np.array(pbc), offsets


def in_order(i, j, shifts, *others):
    order = np.lexsort((*shifts.T, j, i))
    return [np.column_stack([i, j, shifts]).astype(int)[order], *(x[order] for x in others)]


def by_ase(each, cutoff=CUTOFF, **options):
    find = pytest.importorskip("ase.neighborlist").primitive_neighbor_list
    cell = importlib.import_module("ase.cell").Cell(each.cell).complete()
    return find("ijSDd", each.pbc, cell, each.positions, cutoff, **options)


def by_vesin(each):
    search = pytest.importorskip("vesin").NeighborList(cutoff=CUTOFF, full_list=True)
    return search.compute(each.positions, each.cell, each.pbc, "ijSDd")


def by_sheaf(library, positions, cell, pbc, cutoff=CUTOFF, **options):
    found = sheaf.neighbor_list(
        "ijSDd", library.put(positions), cutoff, cell, pbc, **options, **library.options
    )
    found = [library.get(x) for x in found]
    assert (np.diff(found[0]) >= 0).all()
    return found


def assert_same(found, wanted):
    (pairs, *reals), (true_pairs, *true_reals) = in_order(*found), in_order(*wanted)
    np.testing.assert_array_equal(pairs, true_pairs)
    for x, y in zip(reals, true_reals, strict=True):
        np.testing.assert_allclose(x, y, rtol=0, atol=1e-11)


def in_turn(lists, offsets):
    moved = [(i + first, j + first, *rest) for (i, j, *rest), first in zip(lists, offsets.tolist())]
    return [np.concatenate(column) for column in zip(*moved)]


@pytest.mark.parametrize("peer", [by_ase, by_vesin])
@pytest.mark.parametrize("kind", KINDS)
def test_one_system_agrees(library, rng, kind, peer):
    for _ in range(6):
        each = system(rng, kind)
        assert_same(by_sheaf(library, *each), peer(each))


@pytest.mark.parametrize("peer", [by_ase, by_vesin])
@pytest.mark.parametrize("form", ["offsets", "batch", "host"])
def test_a_batch_of_every_kind_agrees(library, rng, peer, form):
    systems = [system(rng, kind) for kind in rng.permutation(KINDS * 3)]
    positions, cells, pbc, offsets = joined(systems)
    put = np.asarray if form == "host" else library.put
    numbers = np.repeat(np.arange(len(systems)), np.diff(offsets))
    clouds = {"batch": put(numbers)} if form == "batch" else {"offsets": put(offsets)}
    found = by_sheaf(library, positions, put(cells), put(pbc), **clouds)
    assert_same(found, in_turn(map(peer, systems), offsets))


@pytest.mark.parametrize("kind", ["sheared", "mixed", "unwrapped"])
def test_systems_too_large_to_search_directly_agree(library, rng, kind):
    systems = []
    for count in 9000, 30, 700:
        _, cell, pbc = system(rng, kind)
        cell *= (count / 10) ** (1 / 3)
        spread = np.where(pbc[:, None], cell, np.eye(3) * count ** (1 / 3) * 3)
        systems.append(System(rng.uniform(-0.5, 1.5, (count, 3)) @ spread, cell, pbc))
    positions, cells, pbc, offsets = joined(systems)
    wanted = [by_vesin(each) for each in systems]
    assert_same(by_sheaf(library, *systems[0]), wanted[0])
    assert_same(by_sheaf(library, positions, cells, pbc, offsets=offsets), in_turn(wanted, offsets))


@pytest.mark.parametrize("self_interaction", [False, True])
@pytest.mark.parametrize("rule", ["radii", "table"])
def test_cutoffs_of_pairs_agree_with_ase_in_a_batch(library, rng, rule, self_interaction):
    systems = [system(rng, kind) for kind in KINDS]
    positions, cells, pbc, offsets = joined(systems)
    radii, kinds = rng.uniform(0.5, 1.8, len(positions)), rng.integers(0, 2, len(positions))
    table, pairs = [[2.0, 3], [3, 0]], {(0, 0): 2.0, (0, 1): 3.0}
    wanted = [
        by_ase(
            each,
            radii[a:b] if rule == "radii" else pairs,
            numbers=kinds[a:b],
            self_interaction=self_interaction,
        )
        for each, (a, b) in zip(systems, itertools.pairwise(offsets))
    ]
    cutoff = library.put(radii if rule == "radii" else table)
    options = {"types": library.put(kinds), "self_interaction": self_interaction}
    found = by_sheaf(library, positions, cells, pbc, cutoff, offsets=offsets, **options)
    assert_same(found, in_turn(wanted, offsets))


def test_a_half_list_and_its_mirror_are_the_whole(library, rng):
    positions, cells, pbc, offsets = joined([system(rng, kind) for kind in KINDS])
    whole = by_sheaf(library, positions, cells, pbc, offsets=offsets)
    i, j, shifts, vectors, d = by_sheaf(library, positions, cells, pbc, offsets=offsets, half=True)
    both = zip((i, j, shifts, vectors, d), (j, i, -shifts, -vectors, d))
    assert (i <= j).all()
    assert_same([np.concatenate(pair) for pair in both], whole)


def test_letters_types_and_the_strict_test(library):
    for dtype in "float32", "float64":
        atom = library.put(np.zeros((1, 3), dtype))
        found = sheaf.neighbor_list("dSiDjd", atom, 6, 3, **library.options)
        forms = [(library.get(x).dtype.name, tuple(x.shape)) for x in found]
        assert forms == [
            *[(dtype, (26,)), ("int32", (26, 3)), ("int64", (26,))],
            *[(dtype, (26, 3)), ("int64", (26,)), (dtype, (26,))],
        ]
    assert library.get(sheaf.neighbor_list("j", atom, 3.5, 3, "xy", **library.options)).size == 4
    nothing = sheaf.neighbor_list("iS", library.put(np.zeros((0, 3))), 1, 3, **library.options)
    assert [library.get(x).shape for x in nothing] == [(0,), (0, 3)]


@pytest.mark.parametrize("half", [False, True])
def test_a_batch_with_too_many_images_to_log_matches_its_systems(rng, half):
    systems = rng.random((40, 100, 3)) * 10
    offsets = np.arange(41) * 100
    i, j, shifts = sheaf.neighbor_list("ijS", np.vstack(systems), 6, 10, offsets=offsets, half=half)
    alone = [sheaf.neighbor_list("ijS", each, 6, 10, half=half) for each in systems]
    for found, wanted in zip((i % 100, j % 100, shifts), zip(*alone), strict=True):
        assert np.array_equal(found, np.concatenate(wanted))


def test_a_loop_hands_back_its_result(library, rng):
    each, last, places = system(rng, "sheared"), None, []
    for cutoff in 3, 3, 2.9, 3, 6, 5.9, 6, 0.01:
        last = sheaf.neighbor_list(
            "ijSDd", library.put(each.positions), cutoff, each.cell, out=last, **library.options
        )
        assert_same([library.get(x) for x in last], by_sheaf(library, *each, cutoff))
        places.append(address(last[2]))
    assert places[1] == places[2] == places[3] != places[4] != places[5] == places[6]


def test_memory_is_handed_back_once_and_only_if_it_is_a_results(rng):
    positions = rng.random((30, 3))
    first = sheaf.neighbor_list("d", positions, 0.5, out=(foreign := np.zeros(900))[:400])
    second = sheaf.neighbor_list("d", positions, 0.4, out=first)
    kept = second.copy()
    sheaf.neighbor_list("d", positions[::-1], 0.5, out=first)
    assert np.array_equal(second, kept) and not foreign.any()
    i, vectors = sheaf.neighbor_list("iD", positions[:9], 0.4, out=second)
    assert len(i) == len(vectors) == len(sheaf.neighbor_list("d", positions[:9], 0.4))
    del first, second, i
    assert not sheaf._reuse.lent


@pytest.mark.parametrize("count", [5, 9000])
def test_a_position_that_is_not_finite_is_refused(library, rng, count):
    for bad, cell, out in itertools.product([np.nan, np.inf], [None, 40], [None, np.zeros(1)]):
        positions = rng.random((count, 3)) * 40
        positions[3, 1] = bad
        with pytest.raises(ValueError, match="atom 3 is not finite"):
            sheaf.neighbor_list("i", library.put(positions), 2, cell, out=out, **library.options)


@pytest.mark.parametrize("fault", [0, np.nan])
def test_a_bad_cell_in_a_batch_is_refused_with_its_number(library, rng, fault):
    positions, cells, pbc, offsets = joined([system(rng, "sheared") for _ in range(9)])
    cells[6, 1] = fault
    given = {"cell": library.put(cells), "offsets": library.put(offsets), **library.options}
    with pytest.raises(ValueError, match=r"cloud 6\b"):
        sheaf.neighbor_list("i", library.put(positions), 2, **given)
    with pytest.raises(ValueError, match=r"cloud 6\b"):
        sheaf.Tree(library.put(positions), **given)
    pbc[6, 1] = False
    assert len(sheaf.neighbor_list("i", library.put(positions), 2, periodic=pbc, **given))


TWO = np.eye(3)[:2]


@pytest.mark.parametrize(
    ("error", "words", "options"),
    [
        (ValueError, "letters 'ijSDd'", {"quantities": "ix"}),
        (ValueError, "letters 'ijSDd'", {"quantities": ""}),
        (ValueError, r"positions have the shape \(3, 2\)", {"positions": TWO.T}),
        (ValueError, "^cutoff is -1", {"cutoff": -1}),
        (ValueError, "^cutoff", {"cutoff": [1, 2, 3]}),
        (ValueError, "^cutoff.*needs types", {"cutoff": np.eye(2)}),
        (TypeError, "^cutoff .*class dict: sheaf.ase", {"cutoff": {(1, 1): 2}}),
        (TypeError, "^cell must hold real numbers, not the text 'a'$", {"cell": "a"}),
        (TypeError, "^positions must hold real numbers, not None", {"positions": None}),
        (ValueError, "^pbc needs a cell", {"pbc": True}),
        (ValueError, r"^pbc must have the shape .* not \(2,\)", {"cell": 3, "pbc": [1, 1]}),
        (ValueError, r"shape \(2, 3\)", {"cell": TWO}),
        (
            ValueError,
            "cell is a stack of 3, .* is 2",
            {"cell": [np.eye(3)] * 3, "offsets": [0, 1, 2]},
        ),
        (ValueError, "cell is a stack of 2", {"cell": [np.eye(3)] * 2}),
        (ValueError, "^pbc is a stack of 2", {"cell": 3, "pbc": np.ones((2, 3))}),
        (ValueError, "clouds needs batch", {"clouds": 2}),
        (ValueError, "^the cutoff is 200 heights", {"cell": 0.01}),
        (
            ValueError,
            "^cloud 1: the cutoff is 200",
            {"cell": [np.eye(3), np.eye(3) / 100], "offsets": [0, 1, 2]},
        ),
        (
            ValueError,
            "atom 0 is not",
            {"positions": np.full(1, np.nan, [(n, "f4") for n in "xyz"])},
        ),
        (ValueError, "batch", {"batch": [1, 0]}),
        (ValueError, "batch", {"batch": [0]}),
        (ValueError, "batch", {"batch": [0, 2], "clouds": 2}),
        (ValueError, "batch", {"batch": [0, 1], "offsets": [0, 1, 2]}),
        (TypeError, "batch must be integers", {"batch": [0.0, 1.0]}),
        (TypeError, "pbc and periodic", {"cell": 3, "pbc": True, "periodic": True}),
        (TypeError, "out must be", {"out": 3}),
    ],
)
def test_a_mistake_is_named(error, words, options):
    with pytest.raises(error, match=words):
        sheaf.neighbor_list(**{"quantities": "ij", "positions": TWO, "cutoff": 2, **options})


@pytest.mark.parametrize("dims", [2, 3])
def test_each_search_of_a_batch_is_that_of_its_clouds(library, rng, dims):
    sizes = [30, 0, 7, 50]
    offsets, numbers = np.cumsum([0, *sizes]), np.repeat(np.arange(4), sizes)
    points = rng.random((offsets[-1], dims))
    cells = np.eye(dims) + rng.uniform(-0.2, 0.2, (4, dims, dims))
    periodic = rng.random((4, dims)) < 0.7
    options = {"cell": library.put(cells), "periodic": library.put(periodic), **library.options}
    alone = [
        sheaf.Tree(points[a:b], cell=cell, periodic=axes)
        for (a, b), cell, axes in zip(itertools.pairwise(offsets), cells, periodic)
    ]

    def rows_of(search):
        found = map(listed, map(search, alone, np.split(points, offsets[1:-1])))
        return [[j + first for j in row] for rows, first in zip(found, offsets) for row in rows]

    within = rows_of(lambda tree, own: tree.radius(0.4, own + 0.1, sort="index"))
    nearest = rows_of(lambda tree, own: tree.knn(5, own + 0.1))
    given, queries = library.put(points), library.put(points + 0.1)
    forms = {"offsets": library.put(offsets), "batch": library.put(numbers)}
    for form, query_form in itertools.product(forms, forms):
        of_tree, own = {form: forms[form], **options}, {f"query_{query_form}": forms[query_form]}
        tree = sheaf.Tree(given, **of_tree)
        for rows in (
            tree.radius(0.4, queries, sort="index", **own),
            pickle.loads(
                pickle.dumps(sheaf.radius(given, 0.4, queries, sort="index", **own, **of_tree))
            ),
        ):
            assert listed(rows, library.get) == within
        for rows in tree.knn(5, queries, **own), sheaf.knn(given, 5, queries, **own, **of_tree):
            assert listed(rows, library.get) == nearest
    counts = np.concatenate([each.moments(0.4).counts for each in alone])
    assert np.array_equal(library.get(tree.moments(0.4).counts), counts)
    means = tree.distance(queries, query_offsets=offsets).mean
    assert means[3] == pytest.approx(alone[3].distance(points[37:] + 0.1).mean)


def test_refit_takes_a_new_cell_and_keeps_the_periodic_axes(library, rng):
    positions, cells, pbc, offsets = joined([system(rng, kind) for kind in KINDS])
    options = {"offsets": offsets, **library.options}
    tree = sheaf.Tree(library.put(positions), cell=cells, periodic=pbc, **options)
    strain = np.eye(3) + rng.uniform(-0.1, 0.1, (3, 3))
    moved = library.put(positions @ strain)
    for given, wanted in (
        ({}, {"cell": cells, "periodic": pbc}),
        ({"cell": library.put(cells @ strain)}, {"cell": cells @ strain, "periodic": pbc}),
        ({"cell": 5, "periodic": "x"}, {"cell": 5, "periodic": "x"}),
        ({"cell": 4}, {"cell": 4, "periodic": "x"}),
        ({"periodic": False}, {}),
    ):
        tree.refit(moved, **given)
        found = tree.radius(2, shifts=True, sort="index")
        fresh = sheaf.radius(moved, 2, shifts=True, sort="index", **wanted, **options)
        assert listed(found, library.get) == listed(fresh, library.get)
        assert np.array_equal(library.get(found.shifts), library.get(fresh.shifts))
    with pytest.raises(ValueError, match="cell"):
        tree.refit(moved, cell=0, periodic=True)
    assert listed(tree.radius(2, sort="index"), library.get) == listed(fresh, library.get)


@pytest.fixture
def structures():
    build = pytest.importorskip("ase.build")
    slab = build.fcc111("Cu", (2, 2, 2))  # Its third vector is zero.
    salt = build.bulk("NaCl", "rocksalt", 5.6) * 2
    salt.rattle(0.2, seed=1)
    chain = build.molecule("H2O", pbc=True, cell=[3.3, 0, 0])
    return [slab, salt, build.molecule("CH3CH2OH"), chain, salt[:0]]


def test_one_import_switches_from_ase(structures):
    theirs, ours = map(importlib.import_module, ("ase.neighborlist", "sheaf.ase"))
    pairs = {("Na", "Cl"): 3.1, (11, 11): 4.2, ("H", 6): 1.2, ("Cu", "Cu"): 2.7, (17, "Na"): 2.9}
    for atoms, own in itertools.product(structures, [False, True]):
        for cutoff in 2.95, pairs, theirs.natural_cutoffs(atoms, 1.13):
            found, wanted = (m.neighbor_list("ijSDd", atoms, cutoff, own) for m in (ours, theirs))
            assert [x.dtype for x in found] == [x.dtype for x in wanted]
            assert_same(found, wanted)
    salt = structures[1]
    given = "ijSDd", salt.pbc, salt.cell, salt.get_scaled_positions(), pairs
    options = {"numbers": salt.numbers, "use_scaled_positions": True, "max_nbins": 9}
    assert_same(*(m.primitive_neighbor_list(*given, **options) for m in (ours, theirs)))
    assert ours.neighbor_list("S", salt, 3).dtype == ours.neighbor_list(["i"], salt, 3).dtype == int
    with pytest.raises(ValueError, match="'Xy'"):
        ours.neighbor_list("i", salt, {("Na", "Xy"): 1})


def test_sheaf_imports_no_ase():
    assert run_python("import sys, sheaf.ase\nprint('ase' in sys.modules)") == "False\n"


def test_the_plugin_names_a_function_that_ase_4_can_call(monkeypatch, structures):
    entry_point = importlib.import_module("sheaf._ase_plugin")
    assert isinstance(entry_point.__ase_plugins__, set)
    plugins = types.SimpleNamespace(
        NeighborListPlugin=lambda name, **k: (name, k["implementation"])
    )
    monkeypatch.setitem(sys.modules, "ase._4.plugins.neighborlist", plugins)
    [(name, path)] = runpy.run_path(entry_point.__file__)["__ase_plugins__"]
    module, _, function = path.rpartition(".")
    find = getattr(importlib.import_module(module), function)
    assert name == "sheaf" and len(find("i", structures[2], 0.1, self_interaction=True)) == 9


def test_the_example_relaxes_a_crystal_to_its_known_density():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/argon.py"))
    *_, last = example["simulate"](repeats=3, steps=300)
    assert abs(last.pressure) < 2e-4 and last.lattice_constant == pytest.approx(5.3, abs=0.06)
