"""Distances and vectors have first and second derivatives, in the points, queries and cell."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch.autograd import gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import sheaf.torch

pytestmark = pytest.mark.torch

BOTH = {"distances": True, "vectors": True, "sort": "index"}
BATCH = {"offsets": [0, 3, 3, 7]}


def columns(rows):
    return tuple(x for x in (rows.distances, rows.vectors) if x is not None)


def finite(x):
    return torch.where(x.isinf(), 0, x)


def summaries(found):
    return found.distances, found.mean, found.rms, found.greatest


def batch_of(x):
    return torch.tensor([0, 0, 0, 2, 2, 2, 2], device=x.device)


def cells(c):
    return torch.stack([c, c, 1.2 * c.T])


def refitted(x, y):
    tree = sheaf.Tree(y.new_zeros(7, 3))
    other = tree.on_threads(1)
    tree.refit(x)
    return other


def joined(chunks):
    return tuple(map(torch.cat, zip(*map(columns, chunks))))


def placed(x, c):
    tree = sheaf.Tree(x.detach(), cell=1.0, batch=batch_of(x))
    tree.refit(x, cell=cells(c))
    return tree


def wide(x):
    return torch.cat([x, x[:, :2] ** 2], 1)


def grid(y):
    return torch.arange(21.0).to(y).reshape(7, 3).sin()


# Of 7 points, 4 queries and a cell.
CALLS = {
    "radius": lambda x, y, c: columns(sheaf.radius(x, 0.7, **BOTH)),
    "queries": lambda x, y, c: columns(sheaf.radius(x, 0.7, y, cell=c, **BOTH)),
    "one query": lambda x, y, c: columns(sheaf.knn(x, 3, y[0], **BOTH)),
    "a line": lambda x, y, c: columns(sheaf.knn(x[:, 0], 2, y[:, 0], cell=c[0, 0], **BOTH)),
    "lengths": lambda x, y, c: columns(sheaf.knn(x, 9, cell=c.diagonal(), periodic="xz", **BOTH)),
    "cells": lambda x, y, c: columns(sheaf.radius(x, 0.7, cell=cells(c), **BATCH, **BOTH)),
    "cap": lambda x, y, c: columns(sheaf.radius(x, 0.7, cap=2, half=True, distances=True)),
    "5 dimensions": lambda x, y, c: columns(sheaf.knn(wide(x), 3, distances=True)),
    "fixed in 5": lambda x, y, c: sheaf.Tree(wide(grid(y))).nearest(2, wide(y))[0],
    "fixed": lambda x, y, c: sheaf.Tree(grid(y), cell=1.0).nearest(2, y)[0],
    "refit cells": lambda x, y, c: columns(placed(x, c).knn(2, **BOTH)),
    "nearest": lambda x, y, c: finite(sheaf.nearest(x, 5, y, 0.6, cell=c)[0]),
    "distance": lambda x, y, c: sum(map(summaries, sheaf.distance(x, y)), ()),
    "distances": lambda x, y, c: summaries(
        sheaf.distance(x, y, offsets=[0, 3, 7], b_offsets=[0, 1, 4])[0]
    ),
    "tree": lambda x, y, c: columns(sheaf.Tree(x, cell=c).radius(0.7, y, **BOTH)),
    "tree's own": lambda x, y, c: columns(sheaf.Tree(x).on_threads(1).knn(3, **BOTH)),
    "refit": lambda x, y, c: (refitted(x, y).nearest(2, y)[0], refitted(x, y).distance(y).rms),
    "neighbor_list": lambda x, y, c: sheaf.neighbor_list("dD", x, 0.7, cells(c), batch=batch_of(x)),
    "one atom": lambda x, y, c: sheaf.neighbor_list("d", x[0], 1.2, c),
    "only d": lambda x, y, c: sheaf.neighbor_list("d", x, 0.7, c, self_interaction=True),
    "padded": lambda x, y, c: sheaf.torch.padded_neighbor_list(
        x, 0.7, 60, cells(c), batch=batch_of(x)
    )[2:4],
    "padded box": lambda x, y, c: sheaf.torch.padded_neighbor_list(x, 0.7, 99, c.diagonal())[2:4],
    "knn_points": lambda x, y, c: sheaf.torch.knn_points(x[None], y[None], K=5).dists,
    "ball_query": lambda x, y, c: sheaf.torch.ball_query(x[None], y[None], K=3, radius=0.7)[::2],
    "chamfer": lambda x, y, c: sheaf.torch.chamfer_distance(x[None], y[None])[0],
}
ON_THE_CPU = {
    "chunks": lambda x, y, c: joined(sheaf.radius_chunks(x, 0.7, y, cell=c, **BOTH)),
    "knn_chunks": lambda x, y, c: joined(sheaf.Tree(x).knn_chunks(3, **BOTH)),
    "fixed boxsize": lambda x, y, c: sheaf.Tree(grid(y) % 1, boxsize=1).nearest(2, y)[0],
    "one boxsize": lambda x, y, c: sheaf.nearest(x, 3, y, boxsize=c[0, 0])[0],
    "open vector": lambda x, y, c: sheaf.neighbor_list(
        "d", x, 0.7, torch.cat([c[:2], c[2:] + np.nan]), "xy"
    ),
    "structured": lambda x, y, c: sheaf.nearest(np.zeros(3, [(n, "f8") for n in "xyz"]), 2, y)[0],
    "3-norm": lambda x, y, c: columns(sheaf.knn(x, 3, y, p=3, distances=True)),
    "boxsize": lambda x, y, c: columns(sheaf.knn(x, 3, y, boxsize=c.diagonal(), distances=True)),
}


@pytest.fixture
def inputs(tensor, rng):
    given = 3 * rng.random((7, 3)) ** 4, rng.random((4, 3)), np.eye(3) + 0.1 * rng.random((3, 3))
    return tuple(tensor(x, requires_grad=True) for x in given)


@pytest.mark.parametrize("name", CALLS | ON_THE_CPU)
def test_derivatives_match_finite_differences(inputs, name):
    if name in ON_THE_CPU:
        inputs = tuple(x.detach().cpu().requires_grad_() for x in inputs)
    call = (CALLS | ON_THE_CPU)[name]
    found = call(*inputs)
    for x in found if isinstance(found, tuple) else [found]:
        assert x.requires_grad and x.any()
    assert gradcheck(call, inputs, check_forward_ad=True, nondet_tol=1e-12, fast_mode=True)
    assert gradgradcheck(call, inputs, nondet_tol=1e-12, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_gradient_changes_no_value_and_no_other_column(inputs, dtype):
    x, y, c = (each.to(dtype) for each in inputs)
    options = {"distances": True, "sort": "distance", "dtype": dtype}
    found = sheaf.radius(x + 99, 0.9, y, cell=c, **options)
    wanted = sheaf.radius(x.detach() + 99, 0.9, y.detach(), cell=c.detach(), **options)
    assert found.distances.requires_grad and found.distances.dtype == dtype
    assert torch.equal(found.distances, wanted.distances)
    assert found.vectors is found.shifts is found.edges is None
    assert found.totals.needed == wanted.totals.needed


@pytest.mark.parametrize("alone", range(3))
def test_each_input_alone_may_want_a_gradient(inputs, alone):
    def energy(x, y, c):
        return sheaf.radius(x, 0.9, y, cell=c, distances=True).distances.sum()

    def as_given(place, x):
        return x if place == alone else x.detach() if x.is_cuda else x.detach().numpy()

    wanted = torch.autograd.grad(energy(*inputs), inputs[alone])
    found = torch.autograd.grad(energy(*map(as_given, range(3), inputs)), inputs[alone])
    torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize("compiled", [False, True])
def test_chunks_have_the_gradient_of_the_whole(tensor, rng, compiled):
    def sums(x):
        chunks = sheaf.radius_chunks(x, 0.5, distances=True, budget=1 << 20)
        return [rows.distances.sum() for rows in chunks]

    x = tensor(rng.random((600, 3)), requires_grad=True)
    found = (torch.compile(sums, backend="eager") if compiled else sums)(x)
    wanted = sheaf.radius(x, 0.5, distances=True).distances.sum()
    assert len(found) > 2
    torch.testing.assert_close(torch.autograd.grad(found, x), torch.autograd.grad(wanted, x))


class Work(TorchDispatchMode):
    numbers = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not func.is_view:
            self.numbers += result.numel()
        return result


def test_a_chunk_does_not_go_over_all_the_points(rng):
    x = torch.tensor(rng.random((50_000, 3)), requires_grad=True)
    chunks = sheaf.radius_chunks(x, 0.001, distances=True, budget=1 << 16)
    next(chunks).distances.sum().backward()
    with Work() as work:
        rows = next(chunks)
    assert len(rows.indices) < work.numbers < 40 * len(rows.indices) < x.numel()
    rows.distances.sum().backward()


def test_a_tree_gives_the_gradient_of_its_points_as_they_were(inputs):
    x, y = wide(inputs[0]).detach(), wide(inputs[1])
    tree = sheaf.Tree(x + 1)
    other = tree.on_threads(1)
    tree.refit(x)
    wanted = torch.autograd.grad(sheaf.nearest(x, 2, y)[0].sum(), y)
    x.zero_()
    torch.testing.assert_close(torch.autograd.grad(other.nearest(2, y)[0].sum(), y), wanted)


def test_a_refit_with_no_gradient_keeps_that_of_the_cells(inputs):
    x, _, c = inputs
    tree = sheaf.Tree(x, cell=cells(c), **BATCH)
    with torch.no_grad():
        tree.refit(2 * x)
    fresh = sheaf.knn(2 * x.detach(), 4, cell=cells(c), distances=True, **BATCH)
    found, wanted = (
        torch.autograd.grad(rows.distances.sum(), c)
        for rows in (tree.knn(4, distances=True), fresh)
    )
    torch.testing.assert_close(found, wanted)


def test_a_built_tree_keeps_its_cell_and_gradient_under_compile(inputs):
    x, y, _ = inputs
    tree = sheaf.Tree(x.detach(), cell=1.0)
    tree.refit(x)
    loss = torch.compile(lambda y: tree.nearest(2, y)[0].sum(), backend="eager")
    wanted = torch.autograd.grad(sheaf.nearest(x, 2, y, cell=1.0)[0].sum(), (x, y))
    torch.testing.assert_close(torch.autograd.grad(loss(y), (x, y)), wanted)


def test_a_gradient_that_a_tree_cannot_give_is_refused(inputs):
    x, y, c = inputs
    tree = sheaf.Tree(x.detach(), **BATCH)
    tree.refit(x, cell=cells(c))
    with pytest.raises(ValueError, match="cells of a batch"):
        tree.knn(2, distances=True)
    with pytest.raises(ValueError, match="over 3 dimensions"):
        sheaf.Tree(np.eye(5)).nearest(2, wide(y).cpu())


def test_points_at_one_place_or_at_none_have_finite_gradients(tensor):
    x = tensor([[0.0, 0], [0, 0], [3, 4], [np.nan, 0]], requires_grad=True)
    distances = sheaf.radius(x, 9, distances=True).distances
    (first,) = torch.autograd.grad(distances.sum(), x, create_graph=True)
    (second,) = torch.autograd.grad(first.square().sum(), x)
    torch.testing.assert_close(first, tensor([[-1.2, -1.6], [-1.2, -1.6], [2.4, 3.2], [0, 0]]))
    assert second.isfinite().all()


def energy(x, c):
    return sheaf.neighbor_list("d", x, 0.9, c).cos().sum()


def test_function_transforms(inputs):
    x, _, c = inputs
    wanted = torch.autograd.grad(energy(x, c), (x, c))
    x, c = x.detach(), c.detach()
    for transform in torch.func.grad, torch.func.jacrev, torch.func.jacfwd:
        torch.testing.assert_close(transform(energy, (0, 1))(x, c), wanted)
    hessian = torch.autograd.functional.hessian(lambda x: energy(x, c), x)
    torch.testing.assert_close(torch.func.hessian(energy)(x, c), hessian)


def test_a_gradient_passes_through_an_inner_transform(inputs):
    x, _, c = inputs

    def inner(x):
        return torch.func.grad(lambda scale: scale * energy(x + 0, c.detach()))(x.new_ones(()))

    wanted = torch.autograd.grad(energy(x, c), x)[0]
    torch.testing.assert_close(torch.autograd.grad(inner(x), x)[0], wanted)
    torch.testing.assert_close(torch.func.grad(inner)(x), wanted)


def test_function_transforms_of_a_tree_that_is_built(inputs):
    x, y, _ = (each.detach() for each in inputs)
    tree = sheaf.Tree(x)
    wanted = torch.func.hessian(lambda y: sheaf.nearest(x, 2, y)[0].sum())(y)
    torch.testing.assert_close(torch.func.hessian(lambda y: tree.nearest(2, y)[0].sum())(y), wanted)
    with pytest.raises(RuntimeError, match="cannot map sheaf.Tree.radius_counts"):
        torch.vmap(lambda y: tree.radius_counts(1, y))(y)


@pytest.mark.parametrize("name", ["padded", "chamfer", "5 dimensions"])
def test_vmap_gives_the_results_and_gradients_of_a_loop(inputs, name):
    x, y, c = inputs

    def loss(x):
        found = CALLS[name](x, y.detach(), c.detach())
        return (found[-1] if isinstance(found, tuple) else found).sum()

    stack = torch.stack([x, 2 * x, x.flip(0)], 1)
    found, wanted = torch.vmap(loss, 1)(stack), torch.stack([loss(x) for x in stack.unbind(1)])
    torch.testing.assert_close(found, wanted)
    slopes = torch.autograd.grad(wanted.sum(), stack)[0]
    torch.testing.assert_close(torch.autograd.grad(found.sum(), stack)[0], slopes)
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss), 1, 1)(stack), slopes)


def test_vmap_refuses_lists_of_different_lengths(inputs):
    x, _, c = inputs
    with pytest.raises(RuntimeError, match="neighbor_list that differ in length"):
        torch.vmap(energy, (0, None))(torch.stack([x, 0 * x]), c)


def test_a_backward_pass_through_a_list_that_was_handed_back_is_refused(inputs):
    x, *_ = inputs
    i, j = sheaf.neighbor_list("ij", x, 0.9, out=x.new_zeros(99))
    total = (x[i] * x[j]).sum()
    sheaf.neighbor_list("ij", x.flip(0), 0.9, out=(i, j))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


class Energy(torch.nn.Module):
    def forward(self, x, c):
        return energy(x, c)


@pytest.mark.parametrize("tracer", ["make_fx", "export", "strict export", "compile"])
def test_a_trace_of_plain_tensors_can_be_differentiated_later(inputs, tracer):
    x, _, c = inputs
    examples = x.detach() / 2, c.detach()
    with torch.no_grad():
        if tracer == "make_fx":
            traced = make_fx(energy)(*examples)
        elif tracer == "compile":
            traced = torch.compile(energy, backend="aot_eager", fullgraph=True)
        else:
            traced = torch.export.export(Energy(), examples, strict=tracer != "export").module()
        traced(*examples)
    found = torch.autograd.grad(traced(x, c), (x, c))
    torch.testing.assert_close(found, torch.autograd.grad(energy(x, c), (x, c)))
