"""The searches inside a network on dense batches: their glue and their peers."""

import numpy as np

from .job import Array, Declined, Work, load


def as_batches(points: Array, queries: Array, offsets: Array) -> tuple[Array, Array]:
    if (np.diff(offsets) != offsets[1]).any():
        raise Declined
    shape = -1, int(offsets[1]), points.shape[1]
    return points.view(shape), queries.view(shape)


def chamfer(points: Array, queries: Array, offsets: Array) -> Work:
    x, y = as_batches(points, queries, offsets)
    loss = load("sheaf.torch").chamfer_distance
    return lambda: loss(x, y, batch_reduction=None)[0]


def cdist_chamfer(points: Array, queries: Array, offsets: Array) -> Work:
    """A cloud at a time, since a matrix of 16,384 squared takes 1 GiB."""
    torch, batches = load("torch"), as_batches(points, queries, offsets)

    def loss(x: Array, y: Array) -> Array:
        matrix = torch.cdist(x, y)
        return matrix.amin(0).square().mean() + matrix.amin(1).square().mean()

    return lambda: torch.stack([loss(x, y) for x, y in zip(*batches, strict=True)])
