"""Searches in one call: each builds a Tree, with the options that are a tree's, and asks it."""

from collections.abc import Generator, Mapping
from typing import Any, Unpack

from ._backends import Array
from ._options import (
    BoxOptions,
    ClusterOptions,
    CountOptions,
    DenseOptions,
    NearestOptions,
    NeighbourOptions,
    PairOptions,
    QueryOptions,
    RadiusOptions,
    TreeOptions,
)
from ._results import Clusters, Distances, Features, Moments, Rows
from ._tree import Tree


class Radius(TreeOptions, RadiusOptions, total=False):
    pass


class RadiusChunks(Radius, total=False):
    budget: int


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
    k: int | None


class Normals(Neighbours, total=False):
    viewpoint: Array | None


class Pairs(TreeOptions, PairOptions, total=False):
    weights: Array | None
    query_weights: Array | None


class OneCallTree(Tree):
    """It ends with the call, so the caller's points cannot change while it lives."""

    _steady_points = True
    _for_nearest = False


class NearestTree(OneCallTree):
    _for_nearest = True


def build(
    points: Array, options: Mapping[str, Any], kind: type[Tree] = OneCallTree
) -> tuple[Tree, dict[str, Any]]:
    rest = dict(options)
    if rest.get("k"):
        kind = NearestTree
    own = {name: rest.pop(name) for name in TreeOptions.__optional_keys__.intersection(rest)}
    return kind(points, **own), rest


def radius(
    points: Array, r: Array, queries: Array | None = None, **options: Unpack[Radius]
) -> Rows:
    """Every point within `r` of each query, or of each point. See `Tree.radius`."""
    tree, rest = build(points, options)
    return tree.radius(r, queries, **rest)


def radius_counts(
    points: Array, r: Array, queries: Array | None = None, **options: Unpack[RadiusCounts]
) -> Array:
    """The lengths of the rows of `radius`, without making them."""
    tree, rest = build(points, options)
    return tree.radius_counts(r, queries, **rest)


def radius_chunks(
    points: Array, r: Array, queries: Array | None = None, **options: Unpack[RadiusChunks]
) -> Generator[Rows, None, None]:
    """The rows of `radius`, a chunk at a time. See `Tree.radius_chunks`."""
    tree, rest = build(points, options, Tree)
    return tree.radius_chunks(r, queries, **rest)


def knn(points: Array, k: int, queries: Array | None = None, **options: Unpack[Nearest]) -> Rows:
    """The `k` nearest points to each query, or to each point. See `Tree.knn`."""
    tree, rest = build(points, options, NearestTree)
    return tree.knn(k, queries, **rest)


def nearest(
    points: Array,
    k: int,
    queries: Array | None = None,
    max_distance: float | None = None,
    **options: Unpack[Dense],
) -> tuple[Array, Array]:
    """The distances and indices of the `k` nearest, as two matrices. See `Tree.nearest`."""
    tree, rest = build(points, options, NearestTree)
    return tree.nearest(k, queries, max_distance, **rest)


def box(points: Array, lower: Array, upper: Array, **options: Unpack[Box]) -> Rows:
    """The points in each box, its bounds included."""
    tree, rest = build(points, options)
    return tree.box(lower, upper, **rest)


def box_counts(points: Array, lower: Array, upper: Array, **options: Unpack[BoxCounts]) -> Array:
    """The lengths of the rows of `box`, without making them."""
    tree, rest = build(points, options)
    return tree.box_counts(lower, upper, **rest)


def cluster(points: Array, r: float, min_points: int = 1, **options: Unpack[Cluster]) -> Array:
    """A label for each point, or -1: connected components, or DBSCAN with `min_points`."""
    tree, rest = build(points, options)
    return tree.cluster(r, min_points, **rest)


def clusters(points: Array, r: float, min_points: int = 1, **options: Unpack[Cluster]) -> Clusters:
    """The labels of `cluster`, which points are core, and each cluster's size and centre."""
    tree, rest = build(points, options)
    return tree.clusters(r, min_points, **rest)


def moments(
    points: Array, r: float | None = None, queries: Array | None = None, **options: Unpack[Normals]
) -> Moments:
    """The count, centroid, covariance, eigenvalues and normal of each neighbourhood."""
    tree, rest = build(points, options)
    return tree.moments(r, queries, **rest)


def normals(
    points: Array, r: float | None = None, queries: Array | None = None, **options: Unpack[Normals]
) -> Array:
    """The unit normal of each neighbourhood. See `Tree.normals`."""
    tree, rest = build(points, options)
    return tree.normals(r, queries, **rest)


def features(
    points: Array,
    r: float | None = None,
    queries: Array | None = None,
    **options: Unpack[Neighbours],
) -> Features:
    """The linearity, planarity, scattering and verticality of each neighbourhood."""
    tree, rest = build(points, options)
    return tree.features(r, queries, **rest)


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
    kind = NearestTree if r is None else OneCallTree
    return kind(points, **options).outliers(k, std, r=r, min_points=min_points)


def distance(
    a: Array, b: Array, *, b_offsets: Array | None = None, **options: Unpack[TreeOptions]
) -> tuple[Distances, Distances]:
    """The distances from `a` to `b`, and from `b` to `a`. In a batch, `offsets` are those of `a`."""
    a_offsets = options.get("offsets")
    if (a_offsets is None) != (b_offsets is None):
        raise TypeError("offsets and b_offsets go together")
    for_b: TreeOptions = {**options, "offsets": b_offsets}
    forward = NearestTree(b, **for_b).distance(a, query_offsets=a_offsets)
    return forward, NearestTree(a, **options).distance(b, query_offsets=b_offsets)


def pair_counts(
    points: Array, edges: Array, queries: Array | None = None, **options: Unpack[Pairs]
) -> Array:
    """The pairs in bins of distance. See `Tree.pair_counts`."""
    tree, rest = build(points, options)
    return tree.pair_counts(edges, queries, **rest)
