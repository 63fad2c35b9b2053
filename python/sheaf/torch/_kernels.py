"""The searches behind sheaf.torch. Each is one operator, so its body always has real tensors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _core
from .._inputs import EdgeOrder
from .._tracing import FUNCTIONS, traceable
from ._layouts import as_matrix


def with_defaults(points: Tensor, options: dict[str, Any], workers: int = 1) -> dict[str, Any]:
    """PyTorch's own count of threads is 1 in the workers of a DataLoader."""
    options["threads"] = max(workers, torch.get_num_threads())
    if points.dim() == 2:
        options["dims"] = points.shape[1]
    return options


def edge_order(from_source: bool) -> EdgeOrder:
    return EdgeOrder.POINT_FIRST if from_source else EdgeOrder.QUERY_FIRST


@traceable
def radius_edges(
    points: Tensor,
    r: float,
    queries: Tensor | None,
    workers: int,
    from_source: bool = False,
    **options: Any,
) -> Tensor:
    """Here `exclude_self` may go with separate queries."""
    options["edges"] = edge_order(from_source)
    with_defaults(points, options, workers)
    if queries is None or not options.pop("exclude_self"):
        return _core.radius(points, r, queries, options, ("edges",))[0]
    cap = options["cap"]
    options["cap"] = None if cap is None else cap + 1
    edges, offsets = _core.radius(points, r, queries, options, ("edges", "offsets"))
    kept = edges[0] != edges[1]
    if cap is not None:  # A full row that lacks its own index drops its farthest instead.
        too_long = offsets.diff() > cap
        too_long[edges[0, ~kept]] = False
        kept[offsets[1:][too_long] - 1] = False
    return edges[:, kept]


@traceable
def knn_edges(
    points: Tensor,
    k: int,
    queries: Tensor | None,
    workers: int,
    from_source: bool = False,
    **options: Any,
) -> Tensor:
    options["edges"] = edge_order(from_source)
    return _core.knn(points, k, queries, with_defaults(points, options, workers), ("edges",))[0]


@traceable
def nearest_indices(points: Tensor, queries: Tensor, **options: Any) -> Tensor:
    indices = _core.knn(points, 1, queries, with_defaults(points, options), ("indices",))[0]
    if len(indices) < len(queries):
        raise ValueError(
            "a point of x has no nearest: it is not finite, or its cloud in y is empty"
        )
    return indices.long()


@traceable
def farthest_indices(
    points: Tensor,
    ratio: float | Tensor,
    seed: Tensor | None,
    batch: Tensor | None = None,
    offsets: Tensor | list[int] | None = None,
    clouds: int | None = None,
) -> Tensor:
    """With a seed, each cloud starts at random."""
    if offsets is None and batch is not None:
        offsets = offsets_of(batch, len(points), clouds)
    ends = np.array([0, len(points)]) if offsets is None else torch.as_tensor(offsets).cpu().numpy()
    sizes = np.diff(ends)
    shares = np.float32(ratio.tolist() if isinstance(ratio, Tensor) else ratio)
    if not ((shares > 0) & (shares <= 1)).all():
        raise ValueError(f"ratio is {ratio}, but must be above 0 and at most 1")
    if shares.size != 1 and shares.shape != sizes.shape:
        raise ValueError(f"ratio has {shares.size} numbers, for {len(sizes)} clouds")
    if not len(points):
        return torch.empty(0, dtype=torch.int64, device=points.device)
    # In float32, as pyg-lib rounds it.
    counts = np.minimum(np.ceil(sizes.astype(np.float32) * shares).astype(np.int64), sizes)
    start = 0 if seed is None else np.random.default_rng(int(seed)).integers(np.maximum(sizes, 1))
    options = {"offsets": ends, "threads": torch.get_num_threads()}
    return FUNCTIONS["thin"](points, count=counts, start=start, **options).long()


def offsets_of(batch: Tensor, points: int, clouds: int | None) -> Tensor:
    if batch.shape != (points,):
        raise ValueError(f"batch has the shape {tuple(batch.shape)}, for {points} points")
    if points and bool((batch[1:] < batch[:-1]).any() | (batch[0] < 0)):
        raise ValueError("batch must be sorted, and not negative")
    sizes = torch.bincount(batch, minlength=clouds or 0).cpu()
    if clouds is not None and len(sizes) > clouds:
        raise ValueError(f"batch_size is {clouds}, but batch holds {len(sizes) - 1}")
    return torch.nn.functional.pad(sizes, (1, 0)).cumsum(0)


def flattened(clouds: Tensor, lengths: Tensor | None) -> tuple[Tensor, Any]:
    """A dense batch as points and offsets. The padding becomes NaN, which matches nothing."""
    count, size, dims = clouds.shape
    if lengths is not None:
        if bool(((lengths < 0) | (lengths > size)).any()):
            raise ValueError(f"a length is outside 0 to {size}, the points of a cloud")
        padding = torch.arange(size, device=clouds.device) >= lengths[:, None]
        clouds = torch.where(padding[:, :, None], torch.nan, clouds)
    return clouds.reshape(count * size, dims), np.arange(count + 1) * size


def within_clouds(indices: Tensor, points: Tensor, queries: Tensor) -> Tensor:
    """From indices into the whole batch, with -1 for none."""
    count, size = points.shape[:2]
    firsts = torch.arange(count, device=indices.device)[:, None, None] * size
    return (indices.view(count, queries.shape[1], -1) - firsts).clamp_(min=-1)


def no_indices(queries: Tensor, k: int) -> Tensor:
    return torch.full((*queries.shape[:2], k), -1, device=queries.device)


@traceable
def dense_nearest(
    points: Tensor,
    queries: Tensor,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    k: int,
    p: int,
) -> Tensor:
    if not (points.numel() and queries.numel()):
        return no_indices(queries, k)
    (x, offsets), (y, query_offsets) = flattened(points, lengths), flattened(queries, query_lengths)
    if p != 2:  # A GPU has only the 2-norm.
        x, y = x.cpu(), y.cpu()
    options = with_defaults(x, {"offsets": offsets, "query_offsets": query_offsets, "p": p})
    _, indices = FUNCTIONS["nearest"](x, k, y, dtype="float32", **options)
    return within_clouds(indices.to(queries.device), points, queries)


@traceable
def dense_within(
    points: Tensor,
    queries: Tensor,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    k: int,
    r: float,
) -> Tensor:
    """The first `k` by index that are nearer than `r`."""
    if not (points.numel() and queries.numel()):
        return no_indices(queries, k)
    (x, offsets), (y, query_offsets) = flattened(points, lengths), flattened(queries, query_lengths)
    options = {"offsets": offsets, "query_offsets": query_offsets, "strict": True, "sort": "index"}
    ends, indices = _core.radius(x, r, y, with_defaults(x, options), ("offsets", "indices"))
    return within_clouds(as_matrix(ends, indices, k, -1), points, queries)
