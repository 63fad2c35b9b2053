"""A traced search gives what an eager one does, also for inputs that the tracer never saw."""

import dataclasses
import io

import numpy as np
import pytest
from brute import run_python

torch = pytest.importorskip("torch")

from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

import sheaf.torch
from sheaf.torch._layouts import LAYOUTS

pytestmark = pytest.mark.torch


def halves(x):
    return (torch.arange(x.shape[0], device=x.device) >= 20).long()


def dense(x):
    return x[:30].reshape(2, 15, 3)


def rows_of(rows):
    return rows, rows.edge_index(), rows.padded(99)


CELL = [[1.0, 0, 0], [0.2, 1, 0], [0, 0, 1]]
POINTS, K, LENGTHS = np.eye(3), np.int64(2), np.array([1.5, 2, 3])
CALLS = {
    "radius": lambda x: rows_of(sheaf.radius(x, 0.3, distances=True, sort="index", cell=CELL)),
    "radii": lambda x: sheaf.radius(x, x[:, 0], x + 0.1, cap=3, vectors=True, dtype=torch.float32),
    "knn": lambda x: rows_of(sheaf.knn(x, 3, shifts=True, edges=True, cell=1.0, periodic="xy")),
    "one query": lambda x: sheaf.knn(x, 2, x[0] + 0.1, distances=True, dtype="float32"),
    "from NumPy": lambda x: sheaf.nearest(x, K, POINTS, cell=LENGTHS, dtype="f4"),
    "box": lambda x: sheaf.box(x, x - 0.2, x + 0.2, sort="index"),
    "handed back": lambda x: sheaf.box(x, x - 0.2, x, sort="index", out=sheaf.radius(x, 0.3)),
    "counts": lambda x: (sheaf.radius_counts(x[:, 0], 0.1), sheaf.box_counts(x, x[:5], x[:5] + 1)),
    "nearest": lambda x: sheaf.nearest(x, 4, x[:9], 0.3),
    "distance": lambda x: [(d.distances, d.nearest) for d in sheaf.distance(x[:9], x[9:])],
    "neighbor_list": lambda x: sheaf.neighbor_list(
        "dijSDi", x, 0.3, x[:3] + 2 * torch.eye(3).to(x)
    ),
    "one atom": lambda x: sheaf.neighbor_list("SD", x[0], 1.2, CELL),
    "one letter": lambda x: sheaf.neighbor_list("j", x.float(), 0.3, batch=halves(x)),
    "clusters": lambda x: (sheaf.cluster(x, 0.2), sheaf.clusters(x, 0.2, 2)),
    "moments": lambda x: (sheaf.moments(x, k=5), sheaf.normals(x, k=5), sheaf.features(x, k=5)),
    "outliers": lambda x: sheaf.outliers(x, 4, 1.0),
    "pair_counts": lambda x: sheaf.pair_counts(x, [0.1, 0.4]),
    "weighted pairs": lambda x: sheaf.pair_counts(x, [0.1, 0.4], weights=x[:, 0]),
    "thin": lambda x: (sheaf.thin(x, voxel=0.3), sheaf.voxels(x, 0.3)),
    "tree": lambda x: sheaf.Tree(x, cell=1.0).radius(0.3, distances=True, sort="index"),
    "radius_graph": lambda x: sheaf.torch.radius_graph(x, 0.3, halves(x)),
    "bipartite": lambda x: sheaf.torch.radius(x, x[:25], 0.3, halves(x), ignore_same_index=True),
    "knn_graph": lambda x: sheaf.torch.knn_graph(x, 3, halves(x), cosine=True),
    "torch nearest": lambda x: sheaf.torch.nearest(x[:9], x[9:]),
    "fps": lambda x: sheaf.torch.fps(x, halves(x), random_start=False),
    "grid_cluster": lambda x: sheaf.torch.grid_cluster(x, x.new_full((3,), 0.3)),
    "knn_points": lambda x: sheaf.torch.knn_points(dense(x), dense(x), K=2, return_nn=True),
    "ball_query": lambda x: sheaf.torch.ball_query(dense(x), dense(x), K=4, radius=0.4),
    "chamfer": lambda x: sheaf.torch.chamfer_distance(dense(x), dense(x[5:]), halves(x)[19:21] + 9),
    "padded": lambda x: sheaf.torch.padded_neighbor_list(x, 0.3, 500, torch.eye(3).to(x)),
}


FIELDS = {
    kind: [field.name for field in dataclasses.fields(kind)]
    for kind in (sheaf.Rows, sheaf.Clusters, sheaf.Moments, sheaf.Features, sheaf.Voxels)
}


def tensors_in(result):
    if isinstance(result, torch.Tensor):
        return [result]
    if type(result) in FIELDS:
        result = [getattr(result, name) for name in FIELDS[type(result)]]
    if isinstance(result, (list, tuple)):
        return [x for item in result for x in tensors_in(item)]
    return []


class Model(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, x):
        return tuple(tensors_in(self.call(x)))


def everything(x):
    return [call(x) for call in CALLS.values()]


def exported(model, x):
    sizes = [{0: torch.export.Dim("points", min=36, max=1000)}]
    stored = io.BytesIO()
    torch.export.save(torch.export.export(model, (x,), dynamic_shapes=sizes), stored)
    stored.seek(0)
    return torch.export.load(stored).module()


TRACERS = {
    "make_fx": lambda model, x: make_fx(model)(x),
    "make_fx before dispatch": lambda model, x: make_fx(model, pre_dispatch=True)(x),
    "make_fx with symbols": lambda model, x: make_fx(model, tracing_mode="symbolic")(x),
    "export": exported,
    "compile": lambda model, x: torch.compile(model, backend="aot_eager"),
    "fullgraph": lambda model, x: torch.compile(model, backend="aot_eager", fullgraph=True),
}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def assert_same(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=1e-14, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_trace_follows_its_input(tensor, rng, tracer, name):
    model = Model(CALLS[name])
    traced = TRACERS[tracer](model, tensor(rng.random((40, 3))))
    for size in 40, 40, 40 if tracer in ("make_fx", "make_fx before dispatch") else 57:
        x = tensor(rng.random((size, 3)))
        assert_same(traced(x), model(x))


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "sheaf":
            self.calls.append((operator, args))
        return operator(*args, **kwargs or {})


def test_opcheck(tensor, rng):
    x = tensor(rng.random((40, 3)))
    # With gradients, the operator of `knn` serves `nearest`. Integers have none.
    graph = make_fx(Model(lambda x: [everything(x), sheaf.nearest(x.long(), 2)]))(x)
    with Recorder() as recorder:
        graph(x)
    assert {operator.name() for operator, _ in recorder.calls} == {f"sheaf::{n}" for n in LAYOUTS}
    for operator, args in recorder.calls:
        torch.library.opcheck(operator, args)


def test_an_eager_call_takes_no_operator_and_adds_no_gradient(tensor, rng):
    x = tensor(rng.random((40, 3)))
    with Recorder() as recorder:
        assert not any(found.requires_grad for found in Model(everything)(x))
        with torch.no_grad():
            rows = sheaf.radius(x.requires_grad_(), 0.3, distances=True)
    assert not recorder.calls and rows.totals.needed == len(rows.indices)


def test_a_changing_radius_and_count(tensor, rng):
    def model(x, r, k):
        return sheaf.torch.radius_graph(x, r), sheaf.nearest(x, k)

    compiled, x = torch.compile(model, backend="eager", fullgraph=True), tensor(rng.random((40, 3)))
    for r, k in (0.2, 2), (0.3, 3), (0.4, 5):
        assert_same(compiled(x, r, k), model(x, r, k))


def test_a_radius_in_a_tensor_is_compiled_once(tensor, rng):
    def model(x, r):
        return sheaf.torch.radius_graph(x, r), sheaf.torch.padded_neighbor_list(x, r, 900)

    graphs, x = [], tensor(rng.random((40, 3)))
    compiled = torch.compile(model, backend=lambda g, _: graphs.append(g) or g, fullgraph=True)
    for r in torch.tensor([0.2, 0.3, 0.4]).unbind():
        assert_same(compiled(x, r.clone()), model(x, r))
    assert len(graphs) == 1


def test_a_random_start_is_drawn_at_each_call(tensor, rng):
    x = tensor(rng.random((400, 3)))
    traced = make_fx(lambda x: sheaf.torch.fps(x, ratio=0.01))(x)
    assert len({traced(x)[0].item() for _ in range(9)}) > 1


UNTRACEABLE = {
    "select": lambda tree, x: sheaf.select(x, ">", 0.5),
    "Tree.knn": lambda tree, x: tree.knn(2, x).indices,
    "Tree.nearest": lambda tree, x: x[tree.nearest(2)[1]],
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_what_cannot_be_traced_is_refused_or_runs_between_graphs(tensor, rng, name):
    tree, call = sheaf.Tree(tensor(rng.random((40, 3)))), UNTRACEABLE[name]
    x = tensor(rng.random((40, 3)))
    with pytest.raises(RuntimeError, match=f"{name} cannot be traced"):
        make_fx(lambda x: call(tree, x))(x)
    with FlopCounterMode(display=False):
        assert_same(call(tree, x), call(tree, x.clone()))
    compiled = torch.compile(lambda x: call(tree, x * 1) + 1, backend="eager")
    for size in 40, 40, 57:
        x = tensor(rng.random((size, 3)))
        assert_same(compiled(x), call(tree, x) + 1)


def test_bad_arguments_are_still_refused(tensor):
    x = tensor(np.eye(3), requires_grad=True)
    for call in sheaf.radius, torch.compile(sheaf.radius, backend="eager"):
        with pytest.raises(TypeError, match="radios"):
            call(x, 1.0, radios=2)
        with pytest.raises(TypeError):
            call(x, 1.0, r=2)
        with pytest.raises(TypeError, match="missing 1"):
            call(r=1.0, queries=x, distances=True)
        with pytest.raises(ValueError, match="-1"):
            call(x, -1.0)
    with pytest.raises(ValueError, match="shape"):
        sheaf.radius(x[0, 0], 1.0, distances=True)


def test_plain_sheaf_needs_no_import_to_be_compiled():
    code = """
        import sys
        assert "torch" not in sys.modules and "sklearn" not in sys.modules
        import torch
        count = torch.compile(lambda x: sheaf.radius(x, 1).indices + 1, backend="eager", fullgraph=True)
        print(len(count(torch.zeros(4, 3))), len(count(torch.eye(3))))
    """
    assert run_python(code) == "16 3\n"
