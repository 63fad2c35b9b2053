"""knn_points, ball_query and chamfer_distance give PyTorch3D's results, worked out cloud by cloud."""

import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from sheaf.torch import ball_query, chamfer_distance, knn_points

pytestmark = pytest.mark.torch

LENGTHS = [9, 0, 4, 12], [2, 5, 0, 15]


def sizes(a, b, norm=2):
    return (abs(a[:, None] - b) ** norm).sum(2)


@pytest.fixture(params=["whole", "padded"])
def clouds(request, tensor, rng):
    """Two batches as lists of clouds, and as the arguments of a call. The padding is NaN."""
    lengths = LENGTHS if request.param == "padded" else ([12] * 4, [15] * 4)
    lists = [[rng.random((n, 3)) for n in each] for each in lengths]
    arrays = [
        np.stack([np.pad(a, ((0, max(n) - len(a)), (0, 0)), constant_values=np.nan) for a in each])
        for each, n in zip(lists, lengths)
    ]
    given = [tensor(n) if request.param == "padded" else None for n in lengths]
    return *lists, (*(tensor(a, requires_grad=True) for a in arrays), *given)


def assert_close(found, wanted):
    np.testing.assert_allclose(found.detach().cpu().numpy(), wanted, atol=1e-14, strict=True)


def assert_rows(found, xs, ys, choose, k, fill, norm=2):
    idx, dists = np.full((4, 12, k), fill), np.zeros((4, 12, k))
    for n, (x, y) in enumerate(zip(xs, ys)):
        for i, row in enumerate(sizes(x, y, norm)):
            chosen = choose(row)[:k]
            idx[n, i, : len(chosen)], dists[n, i, : len(chosen)] = chosen, row[chosen]
            assert_close(found.knn[n, i], np.pad(y[chosen], ((0, k - len(chosen)), (0, 0))))
    assert_close(found.idx, idx)
    assert_close(found.dists, dists)


@pytest.mark.parametrize(("k", "norm"), [(1, 2), (4, 2), (4, 1), (17, 2)])
def test_knn_points(clouds, k, norm):
    xs, ys, given = clouds
    found = knn_points(*given, norm, k, return_nn=True)
    assert_rows(found, xs, ys, np.argsort, k, 0, norm)
    assert all(g.isfinite().all() for g in torch.autograd.grad(found.dists.sum(), given[:2]))
    assert knn_points(*given).knn is None


@pytest.mark.parametrize("k", [2, 20])
def test_ball_query_keeps_the_first_by_index(clouds, k):
    xs, ys, given = clouds
    found = ball_query(*given, k, 0.6)
    assert_rows(found, xs, ys, lambda row: np.flatnonzero(row < 0.36), k, -1)
    assert all(g.isfinite().all() for g in torch.autograd.grad(found.dists.sum(), given[:2]))


def test_ball_query_leaves_out_the_boundary(tensor):
    line = tensor([[[0.0], [1], [2]]])
    assert ball_query(line, line, K=2, radius=1).idx.tolist() == [[[0, -1], [1, -1], [2, -1]]]


def terms(x, y, norm, normals):
    """Each point's term of one direction. The normal of a point is the point less 0.5."""
    if not len(y):
        return np.full(len(x), 0.0 if normals is None else 1.0)
    if normals is None:
        return sizes(x, y, norm).min(1)
    a, b = x - 0.5, y[sizes(x, y, norm).argmin(1)] - 0.5
    return 1 - normals((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))


@pytest.mark.parametrize("point", ["mean", "sum", "max"])
@pytest.mark.parametrize("batch", ["mean", "sum", None])
def test_chamfer_distance(clouds, tensor, point, batch):
    xs, ys, given = clouds
    reduce = {"mean": lambda t: t.sum() / max(len(t), 1), "sum": sum, "max": max}[point]
    for norm, single, weights in itertools.product((1, 2), (False, True), (None, [1, 2, 0.5, 3])):
        found = chamfer_distance(
            *given,
            *((None, None) if point == "max" else (given[0] - 0.5, given[1] - 0.5)),
            weights and tensor(weights),
            batch,
            point,
            norm,
            single,
            abs_cosine=single,
        )
        shares = np.array(weights or [1] * 4)
        for loss, normals in zip(found, (None, abs if single else np.positive)):
            if normals and point == "max":
                assert loss is None
                continue
            sides = [
                [reduce(t) if len(t := terms(x, y, norm, normals)) else 0.0 for x, y in zip(a, b)]
                for a, b in [(xs, ys), (ys, xs)][: 2 - single]
            ]
            wanted = (np.max if point == "max" else np.sum)(sides, 0) * shares
            assert_close(
                loss, wanted.sum() / shares.sum() ** (batch == "mean") if batch else wanted
            )
            assert all(g.isfinite().all() for g in torch.autograd.grad(loss.sum(), given[:2]))


def test_chamfer_distance_of_each_point(clouds):
    xs, ys, given = clouds
    (forth, back), normals = chamfer_distance(*given, batch_reduction=None, point_reduction=None)
    assert normals is None and back.shape == (4, 15)
    for found, x, y in zip(forth, xs, ys):
        assert_close(found, np.pad(terms(x, y, 2, None), (0, 12 - len(x))))


def test_batches_of_one_shape_give_the_sum_of_both_directions(clouds):
    *_, (x, y, x_lengths, y_lengths) = clouds
    y, y_lengths = y[:, :12], None if y_lengths is None else y_lengths.clamp(max=12)
    forth, back = (x, y, x_lengths, y_lengths, x - 1, y), (y, x, y_lengths, x_lengths, y, x - 1)
    parts = [chamfer_distance(*given, single_directional=True) for given in (forth, back)]
    torch.testing.assert_close(chamfer_distance(*forth), tuple(map(sum, zip(*parts))))


def test_pointclouds_and_zero_weights(clouds, tensor):
    *_, (x, y, x_lengths, y_lengths) = clouds

    class Pointclouds:
        points_padded, normals_padded = lambda _: x, lambda _: None
        num_points_per_cloud = lambda _: x_lengths

    wanted = chamfer_distance(x, y, x_lengths, y_lengths)[0]
    assert chamfer_distance(Pointclouds(), y, y_lengths=y_lengths)[0] == wanted
    assert chamfer_distance(x, y, x_lengths, y_lengths, weights=tensor([0.0] * 4))[0] == 0


def test_a_point_that_is_not_finite_spoils_the_loss(tensor):
    x = tensor([[[0.0, 0], [np.nan, 1]]])
    assert chamfer_distance(x, x[:, :1])[0].isnan() and chamfer_distance(x[:, :1], x)[0].isnan()


def test_empty_batches_and_refusals(tensor):
    x = tensor(np.ones((2, 3, 3)))
    assert knn_points(x, x[:, :0], K=2).dists.tolist() == [[[0, 0]] * 3] * 2
    assert ball_query(x[:0], x[:0], K=2).idx.shape == (0, 3, 2)
    for cause, call in {
        "shapes": lambda: knn_points(x, x[:1]),
        "one for each cloud": lambda: knn_points(x, x, tensor([1])),
        "outside 0 to 3": lambda: knn_points(x, x, None, tensor([1, 4])),
        "norm is 3": lambda: chamfer_distance(x, x, norm=3),
        "negative": lambda: chamfer_distance(x, x, weights=tensor([1, -1])),
        "K is 0": lambda: ball_query(x, x, K=0),
        "must be None": lambda: chamfer_distance(x, x, point_reduction=None),
        "'median'": lambda: chamfer_distance(x, x, batch_reduction="median"),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()
