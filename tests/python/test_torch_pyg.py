"""After install_pyg, PyG's own functions, layers and models run on sheaf."""

import numpy as np
import pytest
from brute import run_python, squares

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric", "2.8")

from torch_geometric import nn, transforms
from torch_geometric.data import Data

import sheaf.torch

pytestmark = pytest.mark.torch


@pytest.fixture(autouse=True)
def installed():
    sheaf.torch.install_pyg()


def pairs(edges):
    return sorted(zip(*edges.tolist()))


def test_radius_leaves_out_the_boundary(tensor):
    x = tensor([[0.0], [1], [2], [2.5]])
    assert pairs(nn.radius_graph(x, 1.0)) == [(2, 3), (3, 2)]
    assert pairs(nn.radius_graph(x, 1.0, loop=True, max_num_neighbors=1)) == [
        (i, i) for i in range(4)
    ]
    assert pairs(nn.radius(x, x[1:2], 1.5)) == [(0, 0), (0, 1), (0, 2)]
    assert nn.radius_graph(x[:0], 1.0, tensor([], dtype=torch.int64)).shape == (2, 0)


def test_batches_that_end_at_different_clouds(tensor, rng):
    x, y = rng.random((80, 3)), rng.random((30, 3))
    in_x, in_y = np.repeat([0, 1, 3], [40, 30, 10]), np.repeat([0, 1], [10, 20])
    d2 = np.where(in_y[:, None] == in_x, squares(x, y), np.inf)
    x, y, in_x, in_y = map(tensor, (x, y, in_x, in_y))
    assert pairs(nn.radius(x, y, 0.3, in_x, in_y)) == sorted(zip(*np.nonzero(d2 < 0.09)))
    assert pairs(nn.radius(y, x, 0.3, in_y, in_x)) == sorted(zip(*np.nonzero(d2.T < 0.09)))
    assert nn.knn(x, y, 3, in_x, in_y)[1].tolist() == np.argsort(d2)[:, :3].ravel().tolist()
    assert nn.nearest(y, x, in_y, in_x).tolist() == d2.argmin(1).tolist()
    assert pairs(nn.knn_graph(x, 4, in_x)) == pairs(sheaf.torch.knn_graph(x, 4, in_x))
    assert torch.equal(nn.fps(x, in_x, 0.3, False), sheaf.torch.fps(x, in_x, 0.3, False))


def test_voxels_and_transforms(tensor):
    pos = tensor([[0.0, 0], [11, 9], [2, 8], [2, 2], [8, 3]])
    assert nn.voxel_grid(pos, 5, tensor([0, 0, 0, 1, 1])).tolist() == [0, 5, 3, 6, 7]
    assert transforms.GridSampling(5)(Data(pos=pos)).num_nodes == 4
    assert transforms.KNNGraph(2)(Data(pos=pos)).num_edges == 10


@pytest.mark.parametrize("fullgraph", [False, True])
def test_compiled(tensor, rng, fullgraph):
    def graphs(x, batch):
        centres = x[nn.fps(x, batch, 0.5, False, 2)]
        return nn.radius_graph(x, 0.3, batch, batch_size=2), nn.knn(x, centres, 2)

    torch.compiler.reset()
    compiled = torch.compile(graphs, backend="aot_eager", fullgraph=fullgraph)
    for size in 20, 20, 31:
        x, batch = tensor(rng.random((2 * size, 3))), tensor(np.repeat([0, 1], size))
        torch.testing.assert_close(compiled(x, batch), graphs(x, batch))


class PointNet2(torch.nn.Module):
    """Two levels of set abstraction, and features interpolated back, from PyG's parts."""

    def __init__(self):
        super().__init__()
        self.levels = torch.nn.ModuleList(
            nn.PointNetConv(nn.MLP([width + 3, 16, 16]), add_self_loops=False) for width in (0, 16)
        )
        self.head = torch.nn.Linear(16, 1)

    def forward(self, _, pos, batch):
        x, at, owners = None, pos, batch
        for conv, r in zip(self.levels, (1.0, 2.0)):
            kept = nn.fps(at, owners, ratio=0.5)
            centre, near = nn.radius(at, at[kept], r, owners, owners[kept], max_num_neighbors=16)
            sources = x, None if x is None else x[kept]
            x = conv(sources, (at, at[kept]), torch.stack([near, centre]))
            at, owners = at[kept], owners[kept]
        x = nn.knn_interpolate(x, at, pos, owners, batch)
        return self.head(nn.global_mean_pool(x, batch))


class DGCNN(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.DynamicEdgeConv(nn.MLP([6, 64]), k=8)
        self.second = nn.DynamicEdgeConv(nn.MLP([128, 16]), k=8)
        self.head = torch.nn.Linear(16, 1)

    def forward(self, _, pos, batch):
        return self.head(nn.global_max_pool(self.second(self.first(pos, batch), batch), batch))


MODELS = {
    "SchNet": lambda: nn.SchNet(16, 16, 2, 10, cutoff=1.5),
    "PointNet++": PointNet2,
    "DGCNN": DGCNN,
}


@pytest.mark.filterwarnings("ignore:.*torch-scatter")
@pytest.mark.parametrize("name", MODELS)
def test_a_training_step_lowers_the_loss(tensor, rng, name):
    batch = tensor(np.repeat([0, 1, 2], [50, 70, 40]))
    pos, kinds = tensor(3 * rng.random((160, 3), "f4")), tensor(rng.integers(1, 9, 160))
    torch.manual_seed(0)
    model = MODELS[name]().to(pos.device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)

    def loss():
        torch.manual_seed(1)
        return (model(kinds, pos, batch)[:, 0] - tensor([1.0, -2, 3])).square().mean()

    before = loss()
    before.backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())
    optimizer.step()
    assert loss() < before


@pytest.mark.parametrize("extra", ["", ", int later=0"])
def test_a_loaded_pyg_lib_is_taken_over_or_named(extra):
    """This stands in for pyg-lib, and registers its kernel past Python's records, as C++ does."""
    code = f"""
        import torch, sheaf.torch
        theirs = torch._C._dispatch_library("FRAGMENT", "pyg", "")
        theirs.define("nearest(Tensor x, Tensor y, Tensor? ptr_x=None, Tensor? ptr_y=None{extra}) -> Tensor")
        theirs.impl("nearest", "CPU", lambda x, y: torch.tensor([-5]))
        x = torch.eye(3)
        assert torch.ops.pyg.nearest(x, x).tolist() == [-5]
        try:
            sheaf.torch.install_pyg()
            print(torch.ops.pyg.nearest(x, x).tolist())
        except RuntimeError as error:
            print(error)
    """
    assert ("cannot take over from this pyg-lib" if extra else "[0, 1, 2]") in run_python(code)
