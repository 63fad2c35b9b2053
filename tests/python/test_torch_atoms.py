"""An interatomic potential: compiled, with fixed shapes, and in a CUDA graph."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
ase = pytest.importorskip("ase")

from ase.calculators.lj import LennardJones

import sheaf.torch
from sheaf.torch import padded_neighbor_list

pytestmark = pytest.mark.torch

CUTOFF = 2.5


def systems(rng, sides):
    """Jittered lattices in sheared cells, with atoms outside them. The second is a slab."""
    made = []
    for n, side in enumerate(sides):
        cell = 1.2 * side * (np.eye(3) + rng.uniform(-0.1, 0.1, (3, 3)))
        places = np.indices([side] * 3).reshape(3, -1).T / side
        pbc = [True, n != 1, True]
        places += rng.integers(-1, 2, places.shape) * pbc
        positions = places @ cell + rng.uniform(-0.05, 0.05, places.shape)
        made.append(ase.Atoms(f"Ar{side**3}", positions, cell=cell, pbc=pbc))
    return made


def as_tensors(made, tensor):
    return (
        tensor(np.concatenate([atoms.positions for atoms in made])),
        tensor(np.stack([atoms.cell.array for atoms in made])),
        tensor(np.stack([atoms.pbc for atoms in made])),
        tensor(np.repeat(np.arange(len(made)), [len(atoms) for atoms in made])),
    )


def pair_energy(d):
    return 2 * (d**-12 - d**-6 - CUTOFF**-12 + CUTOFF**-6)


def exact_energy(positions, cells, pbc, batch):
    return pair_energy(sheaf.neighbor_list("d", positions, CUTOFF, cells, pbc, batch=batch)).sum()


def padded_energy(positions, cells, pbc, batch):
    found = padded_neighbor_list(positions, CUTOFF, 6000, cells, pbc, batch)
    return pair_energy(found.distances).sum()


def evaluate(energy, positions, cells, pbc, batch):
    """The energy, forces and stresses."""
    positions, strain = (
        positions.detach().requires_grad_(),
        torch.zeros_like(cells).requires_grad_(),
    )
    strained = positions + (positions[:, :, None] * strain[batch]).sum(1)
    total = energy(strained, cells + cells @ strain, pbc, batch)
    pull, virial = torch.autograd.grad(total, (positions, strain))
    volumes = (torch.linalg.cross(cells[:, 0], cells[:, 1]) * cells[:, 2]).sum(1)
    return total.detach(), -pull, virial / volumes[:, None, None]


def assert_as_ase(found, made):
    for atoms in made:
        atoms.calc = LennardJones(rc=CUTOFF)
    wanted = (
        sum(atoms.get_potential_energy() for atoms in made),
        np.concatenate([atoms.get_forces() for atoms in made]),
        np.stack([atoms.get_stress(voigt=False) for atoms in made]),
    )
    for a, b in zip(found, wanted):
        np.testing.assert_allclose(a.cpu().numpy(), b, rtol=0, atol=1e-9)


@pytest.mark.parametrize("energy", [exact_energy, padded_energy])
def test_a_compiled_lennard_jones_model_gives_ases_forces_and_stress(tensor, rng, energy):
    compiled = torch.compile(energy, fullgraph=True, dynamic=True)
    for sides in (2, 3, 1, 4), (3, 2, 2, 2, 1):
        made = systems(rng, sides)
        assert_as_ase(evaluate(compiled, *as_tensors(made, tensor)), made)


def entries(i, j, shifts, vectors, distances):
    table = torch.column_stack([i, j, shifts, vectors, distances])
    return sorted(table.tolist())


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_padded_list_holds_the_rows_that_fit(tensor, rng, half, dtype):
    positions, cells, pbc, batch = as_tensors(systems(rng, (2, 3, 1)), tensor)
    positions = positions.to(dtype)
    whole = sheaf.neighbor_list("ijSDd", positions, CUTOFF, cells, pbc, batch=batch, half=half)
    counts = whole[0].bincount(minlength=len(positions))
    for capacity in 0, 300, len(whole[0]) - 1, len(whole[0]), 5000:
        found = padded_neighbor_list(positions, CUTOFF, capacity, cells, pbc, batch, half=half)
        stored = max(end for end in [0, *counts.cumsum(0).tolist()] if end <= capacity)
        assert found.overflow.item() == (capacity < len(whole[0]))
        assert torch.equal(found.counts, counts) and found.distances.dtype == dtype
        assert found.mask.tolist() == [True] * stored + [False] * (capacity - stored)
        columns = *found.edge_index, *found[1:4]
        assert entries(*(c[:stored] for c in columns)) == entries(*(c[:stored] for c in whole))
        padding = [0, 0, 0, 0, 0, CUTOFF, 0, 0, CUTOFF]
        assert entries(*(c[stored:] for c in columns)) == [padding] * (capacity - stored)


def test_a_position_that_is_not_finite_raises_the_flag(tensor):
    x = tensor([[0.0, 0, 0], [1, 0, 0], [np.nan, 0, 0]])
    assert padded_neighbor_list(x, 2, 9).overflow and not padded_neighbor_list(x[:2], 2, 9).overflow
    assert not padded_neighbor_list(x[:0], 2, 9).mask.any()
    with pytest.raises(TypeError, match="clouds"):
        padded_neighbor_list(x, 2, 9, batch=tensor([0, 0, 1]))
    with pytest.raises(TypeError, match="one number"):
        padded_neighbor_list(x, x[:, 0], 9)


def on_gpu(x):
    return torch.tensor(x, device="cuda")


def captured(work):
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        result = work()
    return graph, result


@pytest.mark.gpu
def test_forces_and_stress_in_a_cuda_graph(rng):
    given = as_tensors(systems(rng, (2, 3, 4)), on_gpu)
    graph, found = captured(lambda: evaluate(padded_energy, *given))
    for sides in (2, 3, 4), (4, 2, 3):
        made = systems(rng, sides)
        for fixed, new in zip(given, as_tensors(made, on_gpu)):
            fixed.copy_(new)
        graph.replay()
        assert_as_ase(found, made)


@pytest.mark.gpu
@pytest.mark.parametrize("count", [300, 60_000])
@pytest.mark.parametrize("periodic", [False, True])
def test_a_cuda_graph_reports_overflow(rng, count, periodic):
    side = count ** (1 / 3)
    x, cell = on_gpu(side * rng.random((count, 3))), on_gpu(side * np.eye(3)) if periodic else None
    graph, found = captured(lambda: padded_neighbor_list(x, 1.0, 6 * count, cell))
    for scale, overflows in (1, False), (0.5, True), (1, False):
        x.copy_(on_gpu(scale * side * rng.random((count, 3))))
        graph.replay()
        i, j = sheaf.neighbor_list("ij", x, 1.0, cell)
        assert found.overflow.item() == overflows
        assert torch.equal(found.counts, i.bincount(minlength=count))
        if not overflows:
            a, b = found.edge_index[:, found.mask]
            assert torch.equal((a * count + b).sort()[0], (i * count + j).sort()[0])


@pytest.mark.gpu
def test_a_cuda_graph_reports_a_bad_cell_or_batch(rng):
    positions, cells, pbc, batch = as_tensors(systems(rng, (2, 3)), on_gpu)
    moving = cells.detach().requires_grad_()
    graph, found = captured(
        lambda: padded_neighbor_list(positions, CUTOFF, 6000, moving, pbc, batch)
    )
    for spoiled, value in (cells[1], 0), (batch[-1], 0), (batch[-1], 7), (batch[0], 7):
        sound = spoiled.clone()
        spoiled.fill_(value)
        graph.replay()
        assert found.overflow and not found.mask.any()
        spoiled.copy_(sound)
        graph.replay()
        assert not found.overflow


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")  # As its first always is.
def test_torch_compile_may_use_cuda_graphs(rng):
    compiled = torch.compile(padded_energy, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        made = systems(rng, (2, 3, 4))
        assert_as_ase(evaluate(compiled, *as_tensors(made, on_gpu)), made)
