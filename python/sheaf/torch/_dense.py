"""The searches of PyTorch3D 0.7, on batches of shape (clouds, points, dimensions) with lengths."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._kernels import dense_nearest, dense_within
from ._state import is_traced


class KNN(NamedTuple):
    """Each is of shape (clouds, queries, K), and `knn` has a last axis of coordinates."""

    dists: Tensor
    """Squared, or with `norm=1` the sum of the gaps. Zero for padding."""
    idx: Tensor
    knn: Tensor | None


def knn_points(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    norm: int = 2,
    K: int = 1,
    version: int = -1,
    return_nn: bool = False,
    return_sorted: bool = True,
) -> KNN:
    """The `K` points of `p2` nearest each of `p1`, always nearest first. Padding has index 0."""
    check_clouds(p1, p2, lengths1, lengths2)
    if norm not in (1, 2):
        raise ValueError(f"norm is {norm}, but must be 1 or 2")
    found = dense_nearest(p2, p1, lengths2, lengths1, K, norm)
    idx = found.clamp(min=0)
    near = gather(p2, idx)
    gaps = near - p1[:, :, None]
    # Padding is told by the lengths, so that a point that is not finite shows in its distances.
    has_place = is_within(K, lengths2, p2)
    has_query = is_within(p1.shape[1], lengths1, p1)
    if has_place is not None:
        gaps = torch.where(has_place[:, None, :, None], gaps, 0)
        near = torch.where(has_place[:, None, :, None], near, 0)
    if has_query is not None:
        gaps = torch.where(has_query[:, :, None, None], gaps, 0)
    return KNN((gaps * gaps if norm == 2 else gaps.abs()).sum(3), idx, near if return_nn else None)


def ball_query(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    K: int = 500,
    radius: float = 0.2,
    return_nn: bool = True,
    skip_points_outside_cube: bool = False,
) -> KNN:
    """The first `K` points of `p2` nearer than `radius` to each of `p1`. Padding has index -1."""
    check_clouds(p1, p2, lengths1, lengths2)
    if K < 1:
        raise ValueError(f"K is {K}, but must be at least 1")
    idx = dense_within(p2, p1, lengths2, lengths1, K, radius)
    found = (idx >= 0)[..., None]
    near = torch.where(found, gather(p2, idx.clamp(min=0)), 0)
    gaps = torch.where(found, near - p1[:, :, None], 0)
    return KNN((gaps * gaps).sum(3), idx, near if return_nn else None)


def chamfer_distance(
    x: Any,
    y: Any,
    x_lengths: Tensor | None = None,
    y_lengths: Tensor | None = None,
    x_normals: Tensor | None = None,
    y_normals: Tensor | None = None,
    weights: Tensor | None = None,
    batch_reduction: str | None = "mean",
    point_reduction: str | None = "mean",
    norm: int = 2,
    single_directional: bool = False,
    abs_cosine: bool = True,
) -> tuple[Any, Any]:
    """The loss of the points, and that of the normals or None. `x` and `y` may be `Pointclouds`.

    With no `point_reduction`, each loss is a pair: from `x`, and from `y`.
    """
    a, b = side_of(x, x_lengths, x_normals), side_of(y, y_lengths, y_normals)
    has_normals = a.normals is not None and b.normals is not None
    check_clouds(a.points, b.points, a.lengths, b.lengths)
    check_reductions(batch_reduction, point_reduction, has_normals)
    if weights is not None:
        check_weights(weights, a.points)

    directions = [(a, b)] if single_directional else [(a, b), (b, a)]
    losses: tuple[list[Tensor], list[Tensor]] = [], []
    for (source, target), found in zip(directions, nearest_in(directions, norm)):
        terms = [found.dists[:, :, 0]]
        if has_normals:
            terms.append(normal_terms(source, target, found.idx, abs_cosine))
        for parts, term in zip(losses, terms):
            weighted = term if weights is None else term * weights[:, None]
            parts.append(over_points(weighted, source.lengths, point_reduction))
    loss = over_clouds(losses[0], weights, point_reduction, batch_reduction)
    if not has_normals:
        return loss, None
    return loss, over_clouds(losses[1], weights, point_reduction, batch_reduction)


class Side(NamedTuple):
    points: Tensor
    lengths: Tensor | None
    normals: Tensor | None


def side_of(given: Any, lengths: Tensor | None, normals: Tensor | None) -> Side:
    if not isinstance(given, Tensor):
        if not hasattr(given, "points_padded"):
            raise TypeError(f"clouds must be a tensor or Pointclouds, not {type(given).__name__}")
        return Side(given.points_padded(), given.num_points_per_cloud(), given.normals_padded())
    if normals is not None and (normals.dim() != 3 or normals.shape[:2] != given.shape[:2]):
        raise ValueError(f"normals of shape {tuple(normals.shape)} do not go with their points")
    return Side(given, lengths, normals)


def nearest_in(directions: list[tuple[Side, Side]], norm: int) -> list[KNN]:
    """On a GPU, one search of twice the clouds takes little longer than either direction."""
    a, b = directions[0]
    alike = a.points.shape == b.points.shape and (a.lengths is None) == (b.lengths is None)
    if len(directions) == 1 or not alike:
        return [knn_points(s.points, t.points, s.lengths, t.lengths, norm) for s, t in directions]
    points = torch.cat([a.points, b.points]), torch.cat([b.points, a.points])
    lengths = None, None
    if a.lengths is not None:
        lengths = torch.cat([a.lengths, b.lengths]), torch.cat([b.lengths, a.lengths])
    dists, idx, _ = knn_points(*points, *lengths, norm)
    half = a.points.shape[0]
    return [KNN(dists[:half], idx[:half], None), KNN(dists[half:], idx[half:], None)]


def check_clouds(p1: Tensor, p2: Tensor, lengths1: Tensor | None, lengths2: Tensor | None) -> None:
    if p1.dim() != 3 or p2.dim() != 3 or p1.shape[0] != p2.shape[0] or p1.shape[2] != p2.shape[2]:
        raise ValueError(
            f"the shapes are {tuple(p1.shape)} and {tuple(p2.shape)}, but must be "
            "(clouds, points, dimensions) and differ only in the points"
        )
    for lengths in lengths1, lengths2:
        if lengths is not None and lengths.shape != p1.shape[:1]:
            raise ValueError(
                f"lengths has the shape {tuple(lengths.shape)}, not one for each cloud"
            )


def check_weights(weights: Tensor, clouds: Tensor) -> None:
    if weights.shape != clouds.shape[:1]:
        raise ValueError(f"weights has the shape {tuple(weights.shape)}, not one for each cloud")
    sound = (weights >= 0).all()
    if is_traced({"weights": weights}):
        torch._assert_async(sound, "a weight is negative")  # On a GPU, failing ends all its work.
    elif not sound:
        raise ValueError("a weight is negative")


def check_reductions(batch: str | None, point: str | None, has_normals: bool) -> None:
    if batch not in ("mean", "sum", None):
        raise ValueError(f"batch_reduction is {batch!r}, but must be 'mean', 'sum' or None")
    if point not in ("mean", "sum", "max", None):
        raise ValueError(f"point_reduction is {point!r}, but must be 'mean', 'sum', 'max' or None")
    if point is None and batch is not None:
        raise ValueError("batch_reduction must be None if point_reduction is")
    if point == "max" and has_normals:
        raise ValueError("normals do not go with a point_reduction of 'max'")


def is_within(count: int, lengths: Tensor | None, clouds: Tensor) -> Tensor | None:
    """Which of 0 to `count` - 1 are less than each cloud's length, or None if all surely are."""
    if lengths is None and count <= clouds.shape[1]:
        return None
    limits = clouds.shape[1] if lengths is None else lengths[:, None]
    return torch.arange(count, device=clouds.device)[None] < limits


def gather(values: Tensor, idx: Tensor) -> Tensor:
    clouds, queries, k = idx.shape
    width = values.shape[2]
    if values.shape[1] == 0:
        values = torch.nn.functional.pad(values, (0, 0, 0, 1))
    places = idx.reshape(clouds, queries * k, 1).expand(-1, -1, width)
    return values.gather(1, places).view(clouds, queries, k, width)


def normal_terms(source: Side, target: Side, idx: Tensor, abs_cosine: bool) -> Tensor:
    assert source.normals is not None
    own, near = source.normals, gather(target.normals, idx)[:, :, 0]
    has_place = is_within(1, target.lengths, target.points)
    has_query = is_within(own.shape[1], source.lengths, source.points)
    if has_place is not None:
        near = torch.where(has_place[:, :, None], near, 0)
    if has_query is not None:
        own = torch.where(has_query[:, :, None], own, 0)
    cosines = torch.nn.functional.cosine_similarity(own, near, dim=2, eps=1e-6)
    terms = 1 - (cosines.abs() if abs_cosine else cosines)
    return terms if has_query is None else torch.where(has_query, terms, 0)


def over_points(terms: Tensor, lengths: Tensor | None, reduction: str | None) -> Tensor:
    if reduction is None:
        return terms
    if reduction == "max":
        return terms.max(1).values
    if reduction == "sum":
        return terms.sum(1)
    return terms.sum(1) / (max(terms.shape[1], 1) if lengths is None else lengths.clamp(min=1))


def over_clouds(
    parts: list[Tensor], weights: Tensor | None, point: str | None, batch: str | None
) -> Any:
    """Joins the directions, and then the clouds."""
    if point is None:
        return tuple(parts) if len(parts) > 1 else parts[0]
    loss = parts[0]
    if len(parts) > 1:
        loss = torch.maximum(loss, parts[1]) if point == "max" else loss + parts[1]
    if batch is None:
        return loss
    if batch == "sum":
        return loss.sum()
    if weights is None:
        return loss.sum() / max(loss.shape[0], 1)
    return loss.sum() / torch.where(weights.any(), weights.sum(), 1)
