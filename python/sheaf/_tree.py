"""A tree, and every search of it."""

import copy
import functools
import sys
from collections.abc import Generator, Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._backends import Array, TorchBackend
from ._chunks import in_chunks
from ._inputs import copy_of
from ._options import (
    BoxOptions,
    ClusterOptions,
    CountOptions,
    DenseOptions,
    HitOptions,
    NearestOptions,
    NeighbourOptions,
    PairCountOptions,
    QueryOptions,
    RadiusOptions,
    TreeOptions,
)
from ._producers import VISITOR, Data
from ._records import as_records, c_layout
from ._results import Clusters, Distances, Features, Moments, Rows
from ._reuse import rows_of
from ._tracing import traceable


def constants_of(tree: _core.Tree, points: Array, options: Mapping[str, Any]) -> dict[str, Any]:
    """Copies of what a search does not give, but its gradient needs if PyTorch later asks for one."""
    if "torch" not in sys.modules:
        return {}
    needed = {"boxsize": options.get("boxsize")}
    if options.get("cell") is not None:  # They say whose cell a pair crosses.
        needed |= {"offsets": options.get("offsets"), "batch": options.get("batch")}
    gives_vectors = tree.dims <= 3 and needed["boxsize"] is None
    if not gives_vectors and isinstance(tree.backend, TorchBackend):
        needed["points"] = points
    return {name: copy_of(x) for name, x in needed.items() if x is not None}


class Tree:
    """A copy of the points in a spatial order, for any number of searches from any threads.

    With no `queries`, a search asks about each of the tree's own points. Results are arrays like
    the queries if those are PyTorch's or CuPy's, and otherwise like the points.
    """

    _source: dict[str, Any] | None = None  # See torch/_watched.py.

    @traceable
    def __init__(self, points: Array, **options: Unpack[TreeOptions]) -> None:
        self._tree = _core.Tree(points, options)
        self._constants = constants_of(self._tree, points, options)

    @functools.cached_property
    def _tree(self) -> _core.Tree:
        """A tree that was made under a tracer is built when it is first used outside."""
        options = dict(self._source or {})
        return _core.Tree(options.pop("points"), options)

    @functools.cached_property
    def _constants(self) -> dict[str, Any]:
        """A tree that was made under a tracer has them all in `_source`."""
        return {}

    def __len__(self) -> int:
        return len(self._tree)

    def __repr__(self) -> str:
        return f"<sheaf.Tree of {len(self)} points in {self.dims} dimensions on {self.device}>"

    @property
    def dims(self) -> int:
        return self._tree.dims

    @property
    def device(self) -> str:
        return self._tree.device

    @traceable
    def on_threads(self, threads: int | None) -> "Tree":
        """The same tree, not a copy, for calls on this many threads."""
        self._source = {} if self._source is None else self._source  # A refit changes both.
        other = copy.copy(self)
        other._tree = self._tree.on_threads(threads)
        return other

    @traceable
    def refit(self, points: Array, *, cell: Array | None = None, periodic: Any = None) -> None:
        """Moves the points and keeps their order, which is quicker than a new tree.

        A new `cell` repeats along the same vectors as before, unless `periodic` is given too.
        """
        self._tree.refit(points, cell, periodic)
        if "points" in self._constants:
            self._constants["points"] = copy_of(points)

    @traceable
    def order(self) -> Array:
        """The index of every point in the tree's order, in which near points are near."""
        return self._tree.order()

    @traceable
    def view(self) -> Array:
        """A `sheaf_view` of sheaf/query.h, as a NumPy record that a CuPy kernel takes by value.

        It is of use only on the tree's device, and only until the tree is refitted or freed.
        """
        words = self._tree.view()
        return np.frombuffer(words, [("words", "u8", len(words) // 8)]).copy()

    @traceable
    def radius(
        self,
        r: Array,
        queries: Array | None = None,
        *,
        out: Rows | None = None,
        **options: Unpack[RadiusOptions],
    ) -> Rows:
        """Every point within `r` of each query, the boundary included unless `strict`.

        `r` is a number, an array with one for each query, or a square table by the points' `types`.
        `out` is an earlier result that is no longer needed, whose memory this one may then take.
        """
        return rows_of(_core.radius, self._tree, r, queries, options, out)

    @traceable
    def radius_counts(
        self, r: Array, queries: Array | None = None, **options: Unpack[CountOptions]
    ) -> Array:
        """The lengths of the rows of `radius`, without making them."""
        return _core.radius_counts(self._tree, r, queries, options)

    @traceable
    def radius_chunks(
        self,
        r: Array,
        queries: Array | None = None,
        *,
        budget: int = 1 << 28,
        **options: Unpack[RadiusOptions],
    ) -> Generator[Rows, None, None]:
        """The rows of `radius` in order, on the host, at most `budget` bytes at a time.

        A row that is cut is the last of one chunk and the first of the next.
        """
        return in_chunks(_core.radius_chunks(self._tree, r, queries, options, budget))

    @traceable
    def knn(
        self,
        k: int,
        queries: Array | None = None,
        *,
        out: Rows | None = None,
        **options: Unpack[NearestOptions],
    ) -> Rows:
        """The `k` nearest points to each query, nearest first, with ties by index."""
        return rows_of(_core.knn, self._tree, k, queries, options, out)

    @traceable
    def knn_chunks(
        self,
        k: int,
        queries: Array | None = None,
        *,
        budget: int = 1 << 28,
        **options: Unpack[NearestOptions],
    ) -> Generator[Rows, None, None]:
        """The rows of `knn`, as `radius_chunks` gives them."""
        return in_chunks(_core.knn_chunks(self._tree, k, queries, options, budget))

    @traceable
    def nearest(
        self,
        k: int,
        queries: Array | None = None,
        max_distance: float | None = None,
        **options: Unpack[DenseOptions],
    ) -> tuple[Array, Array]:
        """The distances and indices of `knn` as two matrices, with `k` columns and a row a query.

        A row with fewer ends in distances of infinity and indices of -1.
        """
        return _core.nearest(self._tree, k, queries, max_distance, options)

    @traceable
    def box(
        self, lower: Array, upper: Array, *, out: Rows | None = None, **options: Unpack[BoxOptions]
    ) -> Rows:
        """The points in each box, its bounds included."""
        return rows_of(_core.box, self._tree, lower, upper, options, out)

    @traceable
    def box_counts(self, lower: Array, upper: Array, **options: Unpack[QueryOptions]) -> Array:
        """The lengths of the rows of `box`, without making them."""
        return _core.box_counts(self._tree, lower, upper, options)

    @traceable
    def box_chunks(
        self, lower: Array, upper: Array, *, budget: int = 1 << 28, **options: Unpack[BoxOptions]
    ) -> Generator[Rows, None, None]:
        """The rows of `box`, as `radius_chunks` gives them."""
        return in_chunks(_core.box_chunks(self._tree, lower, upper, options, budget))

    @traceable
    def cluster(self, r: float, min_points: int = 1, **options: Unpack[ClusterOptions]) -> Array:
        """An int32 label for each point, or -1: connected components, or DBSCAN with `min_points`."""
        return _core.cluster(self._tree, r, min_points, options)

    @traceable
    def clusters(
        self, r: float, min_points: int = 1, **options: Unpack[ClusterOptions]
    ) -> Clusters:
        """The labels of `cluster`, which points are core, and each cluster's size and centre."""
        return _core.clusters(self._tree, r, min_points, options)

    @traceable
    def moments(
        self,
        r: float | None = None,
        queries: Array | None = None,
        *,
        k: int | None = None,
        viewpoint: Array | None = None,
        **options: Unpack[NeighbourOptions],
    ) -> Moments:
        """The count, centroid, covariance, eigenvalues and normal of each query's neighbours.

        They are those within `r`, or the `k` nearest, or with both the `k` nearest within `r`.
        """
        return _core.moments(self._tree, r, queries, k, viewpoint, options)

    @traceable
    def normals(
        self,
        r: float | None = None,
        queries: Array | None = None,
        *,
        k: int | None = None,
        viewpoint: Array | None = None,
        **options: Unpack[NeighbourOptions],
    ) -> Array:
        """The unit normals of `moments` alone, facing `viewpoint`. NaN with too few neighbours."""
        return _core.normals(self._tree, r, queries, k, viewpoint, options)

    @traceable
    def features(
        self,
        r: float | None = None,
        queries: Array | None = None,
        *,
        k: int | None = None,
        **options: Unpack[NeighbourOptions],
    ) -> Features:
        """How much each query's neighbours are like a line, a plane or a ball, and how upright."""
        return Features(*_core.features(self._tree, r, queries, k, options).T)

    @traceable
    def outliers(
        self,
        k: int | None = None,
        std: float | None = None,
        *,
        r: float | None = None,
        min_points: int | None = None,
    ) -> Array:
        """True for each point that lies apart from the rest of its cloud, or is not finite.

        Its mean distance to the `k` (8) nearest others is more than `std` (2) sample deviations
        above the mean. With `r`, it has fewer than `min_points` within `r`, itself included.
        """
        return _core.outliers(self._tree, k, std, r, min_points, {})

    @traceable
    def distance(self, queries: Array, **options: Unpack[QueryOptions]) -> Distances:
        """Each query's distance to the nearest point, with their mean, RMS and greatest."""
        return _core.distance(self._tree, queries, options)

    @traceable
    def pair_counts(
        self, edges: Array, queries: Array | None = None, **options: Unpack[PairCountOptions]
    ) -> Array:
        """For each edge, the pairs that are within it and within no earlier one.

        They are counted in int64, or with weights their products are summed in float64.
        """
        return _core.pair_counts(self._tree, edges, queries, options)

    @traceable
    def visit(
        self,
        source: str,
        r: Array,
        dtype: DTypeLike,
        data: Mapping[str, Any] | None = None,
        queries: Array | None = None,
        *,
        start: Any = 0,
        budget: int | None = None,
        **options: Unpack[HitOptions],
    ) -> Array:
        """Folds the hits of each query into a record that begins as `start`, and makes no list.

        `source` sees the types that it would in `sheaf.collect`, and defines

            SHEAF_PURE void on_hit(const sheaf_hit *hit, const Data *in, Record *sum)
        """
        given, layout = Data(data), c_layout(dtype)
        first = np.zeros(1, layout)
        first[0] = start
        visitor = given.for_context(source, layout, VISITOR)
        backend, records = _core.visit(
            self._tree, r, queries, options, visitor, given.backend, first.tobytes(), budget
        )
        return as_records(backend, records, layout)
