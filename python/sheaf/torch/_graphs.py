"""The functions of torch_cluster 1.6, with its arguments and its layout of edges.

Here a point at exactly `r` is a neighbour, a row that is too long keeps its nearest, and
`max_num_neighbors=None` keeps all. Ties go to the lower index.
"""

from typing import Any

import torch
from torch import Tensor

from ._kernels import farthest_indices, knn_edges, nearest_indices, radius_edges


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int | None = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Tensor:
    """The points of `x` within `r` of each of `y`: a line of indices into `y`, then into `x`."""
    options = batches(x, batch_x, y, batch_y, batch_size)
    return radius_edges(
        x,
        r,
        columns(y),
        num_workers,
        cap=max_num_neighbors,
        exclude_self=ignore_same_index,
        **options,
    )


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int | None = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The edges to each point from those within `r` of it, or the other way round by `flow`."""
    return radius_edges(
        x,
        r,
        None,
        num_workers,
        is_from_source(flow),
        cap=max_num_neighbors,
        exclude_self=not loop,
        batch=batch,
        clouds=None if batch is None else batch_size,
    )


def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The `k` points of `x` nearest each of `y`: a line of indices into `y`, then into `x`."""
    options = batches(x, batch_x, y, batch_y, batch_size)
    return knn_edges(columns(x, cosine), k, columns(y, cosine), num_workers, **options)


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The edges to each point from its `k` nearest, or the other way round by `flow`."""
    return knn_edges(
        columns(x, cosine),
        k,
        None,
        num_workers,
        is_from_source(flow),
        exclude_self=not loop,
        batch=batch,
        clouds=None if batch is None else batch_size,
    )


def nearest(
    x: Tensor, y: Tensor, batch_x: Tensor | None = None, batch_y: Tensor | None = None
) -> Tensor:
    """For each point of `x`, the index of the nearest in `y`."""
    return nearest_indices(columns(y), columns(x), **batches(y, batch_y, x, batch_x, None))


def fps(
    src: Tensor,
    batch: Tensor | None = None,
    ratio: float | Tensor | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Tensor | list[int] | None = None,
) -> Tensor:
    """The indices of a `ratio` (0.5) of each cloud, each the farthest from those before it.

    A random start follows `torch.manual_seed`.
    """
    seed = torch.randint(1 << 62, (), device="cpu") if random_start else None
    ratio = 0.5 if ratio is None else ratio
    return farthest_indices(columns(src), ratio, seed, batch, ptr, batch_size)


def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    """The number of each point's voxel in a grid from `start` to `end`, the first axis fastest."""
    pos = columns(pos).detach()
    for name, given in ("size", size), ("start", start), ("end", end):
        if given is not None and given.numel() != pos.shape[1]:
            raise ValueError(f"{name} has {given.numel()} numbers, for {pos.shape[1]} dimensions")
    if pos.shape[0] == 0:
        return torch.empty(0, dtype=torch.int64, device=pos.device)
    start = pos.amin(0) if start is None else start.flatten()
    end = pos.amax(0) if end is None else end.flatten()
    size = size.flatten()
    voxels = ((end - start) / size).long() + 1
    strides = torch.cat([voxels.new_ones(1), voxels[:-1]]).cumprod(0)
    return (((pos - start) / size).long() * strides).sum(1)


def columns(x: Tensor, unit: bool = False) -> Tensor:
    """A row for each point. Among unit vectors, the nearest are those at the least angle."""
    if x.dim() != 2:
        x = x.unsqueeze(1) if x.dim() == 1 else x.flatten(1)
    if not unit:
        return x
    x = x.detach()
    return x / torch.linalg.vector_norm(x.double(), dim=1, keepdim=True)


def is_from_source(flow: str) -> bool:
    if flow not in ("source_to_target", "target_to_source"):
        raise ValueError(f"flow is {flow!r}, but must be 'source_to_target' or 'target_to_source'")
    return flow == "source_to_target"


def batches(
    x: Tensor, batch_x: Tensor | None, y: Tensor, batch_y: Tensor | None, clouds: int | None
) -> dict[str, Any]:
    """Points with no batch vector are all of cloud 0."""
    if batch_x is None and batch_y is None:
        return {}
    batch_x = x.new_zeros(x.shape[0], dtype=torch.int64) if batch_x is None else batch_x
    batch_y = y.new_zeros(y.shape[0], dtype=torch.int64) if batch_y is None else batch_y
    return {"batch": batch_x, "query_batch": batch_y, "clouds": clouds}
