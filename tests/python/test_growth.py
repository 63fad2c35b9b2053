"""One odd type or cell must not set the cost, or the limits, of all the others."""

import numpy as np
import pytest

import sheaf

RARE = np.array([[0.03, 0.9, 5], [0.9, 0.01, 5], [5, 5, 5]])  # No point is of the last type.


@pytest.mark.parametrize("options", [{}, {"strict": True}, {"p": 1}, {"p": 3}, {"cell": 2.0}])
def test_a_rare_type_does_not_make_every_point_search_far(rng, options):
    points, types = rng.random((20_000, 3)), np.zeros(20_000, int)
    types[:3] = 1
    tree = sheaf.Tree(points, cell=options.get("cell"))
    options = {key: value for key, value in options.items() if key != "cell"}
    rows = tree.radius(RARE, types=types, sort="distance", **options)
    assert rows.totals.tests < 500 * len(points)
    capped = tree.radius(RARE, types=types, cap=4, sort="distance", **options)
    for i in range(60):
        distances = np.linalg.norm(points - points[i], options.get("p", 2), axis=1)
        within = np.flatnonzero(distances <= RARE[types[i], types])
        nearest_first = within[np.argsort(distances[within])].tolist()
        assert rows[i].tolist() == nearest_first
        assert capped[i].tolist() == nearest_first[:4]


def test_the_limit_on_the_nearest_goes_by_each_clouds_own_cell(library, rng):
    """A hundred heights of the first cell, which is sheared, are less than one of the others'."""
    thin = [[0.05, 0, 0], [0, 0.05, 0], [0.01, 0.01, 0.001]]
    cells, offsets = np.stack([thin, 3 * np.eye(3), 9 * np.eye(3)]), [0, 2, 5, 9]
    points = rng.random((9, 3))
    options = {"distances": True, **library.options}
    rows = sheaf.knn(library.put(points), 8, cell=cells, offsets=offsets, **options)
    alone = [
        library.get(sheaf.knn(library.put(points[first:end]), 8, cell=cell, **options).distances)
        for cell, first, end in zip(cells, offsets, offsets[1:])
    ]
    assert library.get(rows.distances).tolist() == np.concatenate(alone).tolist()
    cells[0] = np.diag([9, 9, 0.001])
    with pytest.raises(ValueError, match="100 heights"):
        sheaf.knn(library.put(points), 450, cell=cells, offsets=offsets, **options)


def test_the_limit_on_a_row_goes_by_each_clouds_own_cell(library):
    """The first cloud's point has 200^2 images to try, and the second has 60,000 points."""
    points = np.concatenate([[[0, 0, 0]], 2 * np.indices((40, 30, 50)).reshape(3, -1).T])
    cells = np.stack([np.diag([1.0, 1, 1000]), 20_000 * np.eye(3)]) / 100
    tree = sheaf.Tree(
        library.put(points), cell=cells, offsets=[0, 1, len(points)], **library.options
    )
    radius = 0.99995
    steps = np.arange(-100, 101) ** 2
    images = int((steps[:, None] + steps <= (100 * radius) ** 2).sum())
    assert tree.radius_counts(radius).tolist() == [images] + [1] * 60_000
    assert len(tree.radius(radius).indices) == images + 60_000
    with pytest.raises(ValueError, match="the batch's points, times the images"):
        tree.radius(radius, shifts=True)
    with pytest.raises(ValueError, match="a row could have"):
        sheaf.radius_counts(
            library.put(points),
            radius,
            cell=cells[0],
            offsets=[0, 1, len(points)],
            **library.options,
        )
