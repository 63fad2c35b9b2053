"""sheaf.torch gives torch_cluster's edges."""

import numpy as np
import pytest
from brute import listed, squares, within

torch = pytest.importorskip("torch")

import sheaf.torch

pytestmark = pytest.mark.torch

SQUARE = [[-1.0, -1], [-1, 1], [1, -1], [1, 1]]


def edges(found):
    assert str(found.dtype) == "torch.int64" and found.is_contiguous()
    return sorted(zip(*found.tolist()))


def test_bfloat16(tensor):
    assert edges(sheaf.torch.radius_graph(tensor([0.0, 0.5, 4]).bfloat16(), 3)) == [(0, 1), (1, 0)]


def test_few_points_in_many_dimensions_are_not_taken_for_transposed():
    x = torch.tensor([[0.0] * 20, [0.5] * 20, [4.0] * 20])
    assert edges(sheaf.torch.radius_graph(x, 3)) == [(0, 1), (1, 0)]


def test_the_layout_of_edges(tensor):
    x, y = tensor(SQUARE), tensor([[10.0, 0], [1, 0]])
    assert edges(sheaf.torch.radius(x, y, 1.5)) == [(1, 2), (1, 3)]
    assert sheaf.torch.knn(x, y, 1).tolist() == [[0, 1], [2, 2]]
    line = tensor([0.0, 1, 5])
    assert sheaf.torch.knn_graph(line, 1).tolist() == [[1, 0, 1], [0, 1, 2]]
    assert sheaf.torch.knn_graph(line, 1, flow="target_to_source").tolist() == [
        [0, 1, 2],
        [1, 0, 1],
    ]
    assert sheaf.torch.knn_graph(line, 1, loop=True).tolist() == [[0, 1, 2]] * 2
    assert sheaf.torch.radius(x[:0], y, 1).shape == sheaf.torch.knn(x, y[:0], 1).shape == (2, 0)


@pytest.mark.parametrize("most", [None, 3])
def test_messages_flow_from_the_neighbour_unless_asked(tensor, rng, most):
    x = rng.random((80, 3))
    d2 = squares(x)
    rows = [[j for j in np.argsort(row)[1:] if row[j] <= 0.09][:most] for row in d2]
    wanted = [(i, j) for i, row in enumerate(rows) for j in row]
    found = sheaf.torch.radius_graph(tensor(x), 0.3, max_num_neighbors=most)
    assert edges(found) == sorted((j, i) for i, j in wanted)
    found = sheaf.torch.radius_graph(tensor(x), 0.3, None, False, most, "target_to_source")
    assert edges(found) == sorted(wanted)


def test_the_boundary_counts_and_a_cap_keeps_the_nearest(tensor):
    assert len(edges(sheaf.torch.radius_graph(tensor(SQUARE), 2))) == 8
    line = tensor(np.arange(50.0))
    assert sheaf.torch.radius(line, line[-1:], 99).tolist() == [[0] * 32, list(range(49, 17, -1))]
    assert sheaf.torch.radius_graph(line, 99).shape == (2, 50 * 32)
    assert sheaf.torch.radius_graph(line, 99, loop=True, max_num_neighbors=None).shape == (2, 2500)


def test_batches(tensor, rng):
    x, y = rng.random((80, 3)), rng.random((30, 3))
    in_x, in_y = np.repeat([0, 2], [50, 30]), np.repeat([0, 1, 2, 3], [10, 5, 10, 5])
    near = (squares(x, y) <= 0.09) & (in_y[:, None] == in_x)
    found = sheaf.torch.radius(tensor(x), tensor(y), 0.3, tensor(in_x), tensor(in_y), batch_size=9)
    assert edges(found) == sorted(zip(*np.nonzero(near)))
    d2 = np.where(in_x[:, None] == in_x, squares(x), np.inf)
    found = sheaf.torch.knn_graph(tensor(x), 4, tensor(in_x))
    assert found[0].tolist() == np.argsort(d2)[:, 1:5].ravel().tolist()
    with pytest.raises(ValueError, match="sorted"):
        sheaf.torch.knn_graph(tensor(x), 4, tensor(in_x[::-1].copy()))
    with pytest.raises(ValueError, match="from 0 to 1"):
        sheaf.torch.knn_graph(tensor(x), 4, tensor(in_x), batch_size=2)


@pytest.mark.parametrize("most", [None, 1, 4])
def test_ignore_same_index_still_fills_a_row(tensor, rng, most):
    x, y = rng.random((60, 2)), rng.random((70, 2))
    y[:30] = x[:30] + 0.01
    rows = [
        [j for j in np.argsort(row) if row[j] <= 0.04 and j != i][:most]
        for i, row in enumerate(squares(x, y))
    ]
    found = sheaf.torch.radius(tensor(x), tensor(y), 0.2, None, None, most, ignore_same_index=True)
    assert edges(found) == sorted((i, j) for i, row in enumerate(rows) for j in row)


def test_nearest(tensor, rng):
    x, y = rng.random((50, 3)), rng.random((20, 3))
    in_x, in_y = np.repeat([0, 2], [20, 30]), np.repeat([0, 1, 2], [5, 5, 10])
    assert sheaf.torch.nearest(tensor(x), tensor(y)).tolist() == squares(y, x).argmin(1).tolist()
    found = sheaf.torch.nearest(tensor(x), tensor(y), tensor(in_x), tensor(in_y))
    assert found.dtype == torch.int64
    assert found.tolist() == np.where(in_x[:, None] == in_y, squares(y, x), 9).argmin(1).tolist()
    with pytest.raises(ValueError, match="cloud in y is empty"):
        sheaf.torch.nearest(tensor(y), tensor(x), tensor(in_y), tensor(in_x))


def farthest(points, count, start):
    chosen, d2 = [start], squares(points)
    while len(chosen) < count:
        chosen.append(int(d2[chosen].min(0).argmax()))
    return chosen


@pytest.mark.parametrize("dims", [1, 3, 6])
@pytest.mark.parametrize("random_start", [False, True])
def test_fps(tensor, rng, dims, random_start):
    x, batch = rng.random((61, dims)), np.repeat([0, 2, 3], [40, 1, 20])
    torch.manual_seed(1)
    found = sheaf.torch.fps(tensor(x), tensor(batch), 0.31, random_start)
    assert found.dtype == torch.int64 and found.shape == (13 + 1 + 7,)
    a, b = found[0].item(), found[14].item() - 41
    assert (a, b) != (0, 0) if random_start else (a, b) == (0, 0)
    assert found.tolist() == [*farthest(x[:40], 13, a), 40, *np.add(farthest(x[41:], 7, b), 41)]
    torch.manual_seed(1)
    again = sheaf.torch.fps(tensor(x), None, tensor(0.31), random_start, ptr=[0, 40, 40, 41, 61])
    assert torch.equal(found, again)


def test_the_ratios_of_fps(tensor, rng):
    x, batch = tensor(rng.random((30, 3))), tensor(np.repeat([0, 1], [10, 20]))
    assert len(sheaf.torch.fps(x)) == 15 and len(sheaf.torch.fps(x[:0])) == 0
    assert batch[sheaf.torch.fps(x, batch, tensor([1, 0.1]))].bincount().tolist() == [10, 2]
    for ratio in 0, 1.5, tensor([0.5] * 3):
        with pytest.raises(ValueError, match="ratio"):
            sheaf.torch.fps(x, batch, ratio)
    with pytest.raises(ValueError, match="sorted"):
        sheaf.torch.fps(x, batch.flip(0))


def test_grid_cluster(tensor):
    pos, size = tensor([[0.0, 0], [11, 9], [2, 8], [2, 2], [8, 3]]), tensor([5.0, 5])
    assert sheaf.torch.grid_cluster(pos, size).tolist() == [0, 5, 3, 0, 1]
    start, end = tensor([-1.0, -1]), tensor([19.0, 19])
    assert sheaf.torch.grid_cluster(pos, size, start, end).tolist() == [0, 12, 5, 0, 1]
    assert sheaf.torch.grid_cluster(pos[:, 0], size[:1]).tolist() == [0, 2, 0, 0, 1]
    assert sheaf.torch.grid_cluster(pos[:0], size).shape == (0,)
    with pytest.raises(ValueError, match="size has 1 numbers"):
        sheaf.torch.grid_cluster(pos, size[:1])


def test_cosine(tensor, rng):
    x, y = rng.normal(size=(60, 3)), rng.normal(size=(9, 3))
    angles = -(y @ x.T) / np.linalg.norm(x, axis=1)
    found = sheaf.torch.knn(tensor(x), tensor(y), 3, cosine=True)
    assert found[1].tolist() == np.argsort(angles)[:, :3].ravel().tolist()


def test_tensors_as_a_network_has_them(tensor, rng):
    x = tensor(rng.random((60, 3)))
    for given in (
        x.clone().requires_grad_(),
        x.bfloat16(),
        x.half(),
        x.T.contiguous().T,
        x[:1].expand(60, 3),
        (x * 9).int(),
    ):
        rows = sheaf.radius(given, torch.tensor(0.5), sort="index")
        assert listed(rows, lambda t: t.cpu().numpy()) == within(given.tolist(), 0.5)


def test_results_follow_the_queries_if_only_they_are_tensors():
    assert isinstance(sheaf.knn(SQUARE, 1, torch.tensor(SQUARE)).indices, torch.Tensor)
    assert isinstance(sheaf.knn(torch.tensor(SQUARE), 1, SQUARE).indices, torch.Tensor)
    with pytest.raises(TypeError, match="meta"):
        sheaf.Tree(torch.zeros(3, 3, device="meta"))


@pytest.mark.gpu
def test_a_tree_serves_another_stream_and_refuses_the_cpu(rng):
    points = rng.random((500, 3))
    given = torch.tensor(points, device="cuda")
    tree = sheaf.Tree(given)
    with torch.cuda.stream(torch.cuda.Stream()):
        rows = tree.radius(0.2, sort="index")
        del tree
        assert listed(rows, lambda t: t.cpu().numpy()) == within(points, 0.2)
    with pytest.raises(ValueError, match="on GPU 0, but the work is on the CPU"):
        sheaf.Tree(given, device="cpu")
