"""The keyword arguments of trees and searches. docs/python.md says what each means."""

from typing import Any, Literal, TypedDict

from ._backends import Array


class TreeOptions(TypedDict, total=False):
    device: object
    threads: int | None
    builder: Literal["auto", "kd", "curve"]
    cell: Array | None
    periodic: str | bool | Array | None
    offsets: Array | None
    batch: Array | None
    clouds: int | None
    boxsize: Array | None
    dims: int | None


class QueryOptions(TypedDict, total=False):
    query_offsets: Array | None


class NeighbourOptions(QueryOptions, total=False):
    exclude_self: bool
    nearest_image: bool


class PairOptions(NeighbourOptions, total=False):
    half: bool
    strict: bool
    p: float


class CountOptions(PairOptions, total=False):
    query_batch: Array | None
    symmetric: bool
    sum_radii: bool
    types: Array | None


class EntryOptions(TypedDict, total=False):
    distances: bool
    shifts: bool
    vectors: bool
    sort: Literal["index", "distance"] | None


class StorageOptions(TypedDict, total=False):
    dtype: Any
    edges: bool


class HitOptions(CountOptions, EntryOptions, total=False):
    cap: int | None
    strategy: str


class RadiusOptions(HitOptions, StorageOptions, total=False):
    pass


class NearestOptions(NeighbourOptions, EntryOptions, StorageOptions, total=False):
    query_batch: Array | None
    max_distance: float | None
    p: float


class DenseOptions(NeighbourOptions, total=False):
    query_batch: Array | None
    p: float
    dtype: Any


class BoxOptions(QueryOptions, total=False):
    sort: Literal["index"] | None
    edges: bool
    strategy: str


class ClusterOptions(TypedDict, total=False):
    p: float
    weights: Array | None
    min_size: int | None
    max_size: int | None


class PairCountOptions(PairOptions, total=False):
    weights: Array | None
    query_weights: Array | None
