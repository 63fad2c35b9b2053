"""The neighbour searches of torch_cluster 1.6, with its arguments and its layout of edges.

Here a point at exactly `r` is a neighbour, a row that is too long keeps its nearest, and
`max_num_neighbors=None` keeps all. Ties go to the lower index.
"""

from typing import Any

import torch
from torch import Tensor

from . import _search
from ._inputs import EdgeOrder, choose

__all__ = ["knn", "knn_graph", "radius", "radius_graph"]


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int | None = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The points of `x` within `r` of each of `y`: a line of indices into `y`, then into `x`."""
    options = _options(x, batch_x, y, batch_y, num_workers, batch_size)
    return _search.radius(
        x, r, _columns(y), cap=max_num_neighbors, edges=True, **options
    ).edge_index()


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
    options = _options(x, batch, None, None, num_workers, batch_size)
    options["edges"] = _edge_order(flow)
    return _search.radius(
        x, r, exclude_self=not loop, cap=max_num_neighbors, **options
    ).edge_index()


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
    options = _options(x, batch_x, y, batch_y, num_workers, batch_size)
    return _search.knn(
        _columns(x, cosine), k, _columns(y, cosine), edges=True, **options
    ).edge_index()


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
    options = _options(x, batch, None, None, num_workers, batch_size)
    options["edges"] = _edge_order(flow)
    return _search.knn(_columns(x, cosine), k, exclude_self=not loop, **options).edge_index()


def _columns(x: Tensor, unit: bool = False) -> Tensor:
    """Among unit vectors, the nearest are those at the least angle."""
    x = x.detach().unsqueeze(1) if x.dim() == 1 else x.detach()
    return x / torch.linalg.vector_norm(x.double(), dim=1, keepdim=True) if unit else x


def _edge_order(flow: str) -> EdgeOrder:
    from_source = choose("flow", flow, ("target_to_source", "source_to_target"))
    return EdgeOrder.POINT_FIRST if from_source else EdgeOrder.QUERY_FIRST


def _options(
    x: Tensor,
    batch_x: Tensor | None,
    y: Tensor | None,
    batch_y: Tensor | None,
    num_workers: int,
    batch_size: int | None,
) -> dict[str, Any]:
    # PyTorch's own count is 1 in the workers of a DataLoader.
    options: dict[str, Any] = {"threads": max(num_workers, torch.get_num_threads())}
    options["dims"] = x.shape[1] if x.dim() == 2 else None
    if batch_x is None and batch_y is None:
        return options
    sizes = {"offsets": _sizes(batch_x, len(x))}
    if y is not None:
        sizes["query_offsets"] = _sizes(batch_y, len(y))
    clouds = max(1, *map(len, sizes.values()))
    if batch_size is not None and clouds > batch_size:
        raise ValueError(f"batch_size is {batch_size}, but a batch vector holds {clouds - 1}")
    for name, counts in sizes.items():
        options[name] = torch.nn.functional.pad(counts, (1, clouds - len(counts))).cumsum(0)
    return options


def _sizes(batch: Tensor | None, points: int) -> Tensor:
    """The points of each cloud, on the host."""
    if batch is None:
        return torch.tensor([points], device="cpu")
    if batch.shape != (points,):
        raise ValueError(f"a batch vector has the shape {tuple(batch.shape)}, for {points} points")
    if points and bool((batch[1:] < batch[:-1]).any() | (batch[0] < 0)):
        raise ValueError("a batch vector must be sorted, and not negative")
    return torch.bincount(batch).cpu()
