"""More than three dimensions, on every device."""

import importlib

import numpy as np
import pytest
from brute import listed, nearest, squares, within

import sheaf


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rows_are_those_of_brute_force(library, rng, dtype):
    points, queries = (1000 + rng.normal(size=(n, 40)).astype(dtype) for n in (200, 30))
    tree = sheaf.Tree(library.put(points), **library.options)
    rows = tree.knn(7, library.put(queries), distances=True)
    assert listed(rows, library.get) == nearest(points, 7, queries)
    least = np.sort(squares(points, queries))[:, :7]
    assert library.get(rows.distances).tolist() == np.sqrt(least).ravel().tolist()
    assert listed(tree.radius(7.5, sort="index"), library.get) == within(points, 7.5)


@pytest.mark.torch
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_graph_of_features(rng, device):
    torch, graphs = map(importlib.import_module, ("torch", "sheaf.torch"))
    x, batch = rng.normal(size=(300, 64)).astype("f4"), np.repeat([0, 1, 2], [90, 110, 100])
    found = graphs.knn_graph(torch.tensor(x, device=device), 20, torch.tensor(batch, device=device))
    d2 = np.where(batch[:, None] == batch, squares(x), np.inf)
    assert found[0].tolist() == np.argsort(d2)[:, 1:21].ravel().tolist()


@pytest.mark.gpu
def test_auto_leaves_to_the_cpu_what_suits_it(rng):
    points = rng.random((100, 5))
    tree = sheaf.Tree(points, device="auto")
    assert (listed(tree.knn(3)), tree.device) == (nearest(points, 3), "gpu:0")
    assert (tree.cluster(9).tolist(), tree.device) == ([0] * 100, "cpu")
    assert sheaf.Tree(points, device="auto", boxsize=1).device == "cpu"
    assert sheaf.Tree(rng.random((40_000, 4)), device="auto").device == "cpu"
    with pytest.raises(ValueError, match="5 dimensions.*clusters"):
        sheaf.Tree(points, device="gpu").cluster(9)


@pytest.mark.parametrize("dims", [9, 64])
@pytest.mark.parametrize("blur", [0, 1e-9, 1e-6, 1e-4, 0.1])
def test_the_nearest_are_exact_where_float32_cannot_tell_them_apart(rng, dims, blur):
    corners = rng.integers(2, size=(400, dims))  # Many pairs of them are equally far apart.
    points = 1000 + corners + blur * rng.random((400, dims))
    d2 = squares(points)
    order = np.argsort(np.sqrt(d2), kind="stable")
    d2 = np.take_along_axis(d2, order, 1)
    for k, most in (1, np.inf), (20, np.inf), (150, np.inf), (9, np.median(d2[:, 5]) ** 0.5):
        wanted = np.where(d2 <= most * most, order, -1)[:, :k]
        assert np.array_equal(sheaf.nearest(points, k, max_distance=most)[1], wanted)
