"""Searches in one call: each takes the options of a Tree too, which lasts as long as the call."""

from collections.abc import Generator, Mapping
from typing import Any, Unpack

from . import _core
from ._backends import Array
from ._chunks import in_chunks
from ._options import (
    BoxOptions,
    ClusterOptions,
    CountOptions,
    DenseOptions,
    NearestOptions,
    NeighbourOptions,
    PairCountOptions,
    QueryOptions,
    RadiusOptions,
    TreeOptions,
)
from ._results import Clusters, Distances, Features, Moments, Rows
from ._reuse import rows_of
from ._tracing import traceable


class Radius(TreeOptions, RadiusOptions, total=False):
    pass


class RadiusCounts(TreeOptions, CountOptions, total=False):
    pass


class Nearest(TreeOptions, NearestOptions, total=False):
    pass


class Dense(TreeOptions, DenseOptions, total=False):
    pass


class Box(TreeOptions, BoxOptions, total=False):
    pass


class BoxCounts(TreeOptions, QueryOptions, total=False):
    pass


class Cluster(TreeOptions, ClusterOptions, total=False):
    pass


class Neighbours(TreeOptions, NeighbourOptions, total=False):
    pass


class Pairs(TreeOptions, PairCountOptions, total=False):
    pass


@traceable
def radius(
    points: Array,
    r: Array,
    queries: Array | None = None,
    *,
    out: Rows | None = None,
    **options: Unpack[Radius],
) -> Rows:
    """Every point within `r` of each query, or of each point. See `Tree.radius`."""
    return rows_of(_core.radius, points, r, queries, options, out)


@traceable
def radius_counts(
    points: Array, r: Array, queries: Array | None = None, **options: Unpack[RadiusCounts]
) -> Array:
    """The lengths of the rows of `radius`, without making them."""
    return _core.radius_counts(points, r, queries, options)


@traceable
def radius_chunks(
    points: Array,
    r: Array,
    queries: Array | None = None,
    *,
    budget: int = 1 << 28,
    **options: Unpack[Radius],
) -> Generator[Rows, None, None]:
    """The rows of `radius`, a chunk at a time. See `Tree.radius_chunks`."""
    return in_chunks(_core.radius_chunks(points, r, queries, options, budget))


@traceable
def knn(
    points: Array,
    k: int,
    queries: Array | None = None,
    *,
    out: Rows | None = None,
    **options: Unpack[Nearest],
) -> Rows:
    """The `k` nearest points to each query, or to each point. See `Tree.knn`."""
    return rows_of(_core.knn, points, k, queries, options, out)


@traceable
def nearest(
    points: Array,
    k: int,
    queries: Array | None = None,
    max_distance: float | None = None,
    **options: Unpack[Dense],
) -> tuple[Array, Array]:
    """The distances and indices of the `k` nearest, as two matrices. See `Tree.nearest`."""
    return _core.nearest(points, k, queries, max_distance, options)


@traceable
def box(
    points: Array, lower: Array, upper: Array, *, out: Rows | None = None, **options: Unpack[Box]
) -> Rows:
    """The points in each box, its bounds included."""
    return rows_of(_core.box, points, lower, upper, options, out)


@traceable
def box_counts(points: Array, lower: Array, upper: Array, **options: Unpack[BoxCounts]) -> Array:
    """The lengths of the rows of `box`, without making them."""
    return _core.box_counts(points, lower, upper, options)


@traceable
def cluster(points: Array, r: float, min_points: int = 1, **options: Unpack[Cluster]) -> Array:
    """A label for each point, or -1: connected components, or DBSCAN with `min_points`."""
    return _core.cluster(points, r, min_points, options)


@traceable
def clusters(points: Array, r: float, min_points: int = 1, **options: Unpack[Cluster]) -> Clusters:
    """The labels of `cluster`, which points are core, and each cluster's size and centre."""
    return _core.clusters(points, r, min_points, options)


@traceable
def moments(
    points: Array,
    r: float | None = None,
    queries: Array | None = None,
    *,
    k: int | None = None,
    viewpoint: Array | None = None,
    **options: Unpack[Neighbours],
) -> Moments:
    """The count, centroid, covariance, eigenvalues and normal of each neighbourhood."""
    return _core.moments(points, r, queries, k, viewpoint, options)


@traceable
def normals(
    points: Array,
    r: float | None = None,
    queries: Array | None = None,
    *,
    k: int | None = None,
    viewpoint: Array | None = None,
    **options: Unpack[Neighbours],
) -> Array:
    """The unit normal of each neighbourhood. See `Tree.normals`."""
    return _core.normals(points, r, queries, k, viewpoint, options)


@traceable
def features(
    points: Array,
    r: float | None = None,
    queries: Array | None = None,
    *,
    k: int | None = None,
    **options: Unpack[Neighbours],
) -> Features:
    """The linearity, planarity, scattering and verticality of each neighbourhood."""
    return Features(*_core.features(points, r, queries, k, options).T)


@traceable
def outliers(
    points: Array,
    k: int | None = None,
    std: float | None = None,
    *,
    r: float | None = None,
    min_points: int | None = None,
    **options: Unpack[TreeOptions],
) -> Array:
    """True for each point that lies apart from the rest. See `Tree.outliers`."""
    return _core.outliers(points, k, std, r, min_points, options)


@traceable
def distance(
    a: Array, b: Array, *, b_offsets: Array | None = None, **options: Unpack[TreeOptions]
) -> tuple[Distances, Distances]:
    """The distances from `a` to `b`, and from `b` to `a`. In a batch, `offsets` are those of `a`."""
    forth, back = both_ways(b_offsets, options)
    return _core.distance(b, a, forth), _core.distance(a, b, back)


def both_ways(b_offsets: Array | None, options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The options of the two searches of `distance`."""
    if options.get("batch") is not None:
        raise TypeError("a batch needs offsets and b_offsets here, and not a batch vector")
    a_offsets = options.get("offsets")
    if (a_offsets is None) != (b_offsets is None):
        raise TypeError("offsets and b_offsets go together")
    forth = {**options, "offsets": b_offsets, "query_offsets": a_offsets}
    return [forth, {**options, "query_offsets": b_offsets}]


@traceable
def pair_counts(
    points: Array, edges: Array, queries: Array | None = None, **options: Unpack[Pairs]
) -> Array:
    """The pairs in bins of distance. See `Tree.pair_counts`."""
    return _core.pair_counts(points, edges, queries, options)
