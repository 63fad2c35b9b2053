"""A tree, and every search of it."""

import copy
import math
import operator
from collections.abc import Callable, Generator, Mapping
from typing import Any, Literal, NamedTuple, TypeVar, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._backends import NUMPY, Array, Backend
from ._chunks import chunks_or_cpu, copied, in_chunks
from ._contexts import CPU, choose_device
from ._inputs import (
    BUILDERS,
    FLOATS,
    SORTS,
    STRATEGIES,
    EdgeOrder,
    as_points,
    as_vector,
    batch_fields,
    cell_fields,
    check_dims,
    check_norm,
    check_size,
    choose,
    on_host,
    positive,
    real_type,
    table_fields,
)
from ._options import (
    SEARCH_OPTIONS,
    BoxOptions,
    ClusterOptions,
    CountOptions,
    DenseOptions,
    HitOptions,
    NearestOptions,
    NeighbourOptions,
    PairOptions,
    QueryOptions,
    RadiusOptions,
)
from ._placement import Built, Placement
from ._producers import VISITOR, Data
from ._records import Totals, as_records, c_layout
from ._results import Clusters, Distances, Features, Moments, Rows

T = TypeVar("T")


class Request(NamedTuple):
    backend: Backend  # Of the answer.
    rows: int
    fields: dict[str, Any]


def as_limit(distance: float | None) -> float | None:
    """Zero is the C API's word for no limit. The square of the least float is zero too."""
    return math.ulp(0) if distance == 0 else distance


class Tree:
    """A copy of the points in a spatial order, for any number of searches from any threads.

    With no `queries`, a search asks about each of the tree's own points. Results are arrays like
    the queries if those are PyTorch's or CuPy's, and otherwise like the points.
    """

    _steady_points = False
    _for_nearest = True  # It may be, and many searches of any kind repay the same builder.

    def __init__(
        self,
        points: Array,
        *,
        device: object = None,
        threads: int | None = None,
        builder: Literal["auto", "kd", "curve"] = "auto",
        cell: Array | None = None,
        periodic: Any = None,
        offsets: Array | None = None,
        boxsize: Array | None = None,
        dims: int | None = None,
    ) -> None:
        given = as_points(points, "points", positive("dims", dims))
        shape = given.array.shape
        check_dims(shape, dims)
        self._size: int = shape[0]
        self._dims: int = shape[1]
        fields: dict[str, Any] = cell_fields(cell, periodic, self._dims) | batch_fields(offsets)
        self._clouds: int = fields.get("clouds", 0)
        self._has_images = bool(fields.get("periodic"))
        if boxsize is not None:
            lengths = boxsize if np.ndim(boxsize) else [float(boxsize)] * self._dims
            fields["boxsize"] = on_host(lengths, "boxsize", "float64", self._dims)
        fields["builder"] = choose("builder", builder, BUILDERS)
        fields["for_nearest"] = self._for_nearest
        chosen = choose_device(device, threads, given.backend)
        self._threads = threads
        self._placement = Placement(given, chosen, fields, self._steady_points)

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<sheaf.Tree of {len(self)} points in {self.dims} dimensions on {self.device}>"

    @property
    def dims(self) -> int:
        return self._dims

    @property
    def device(self) -> str:
        device = self._placement.built.device
        return "cpu" if device.kind == CPU else f"gpu:{device.gpu}"

    def on_threads(self, threads: int | None) -> "Tree":
        """The same tree, not a copy, for calls on this many threads."""
        other = copy.copy(self)
        other._threads = positive("threads", threads)
        return other

    def refit(self, points: Array) -> None:
        """Moves the points and keeps their order, which is quicker than a new tree."""
        self._placement.refit(as_points(points, "points", self.dims), self._threads)

    def order(self) -> Array:
        """The index of every point in the tree's order, in which near points are near."""
        return self._fill(_core.order, self._request(None, {}), order=("int32",))["order"]

    def radius(
        self, r: Array, queries: Array | None = None, **options: Unpack[RadiusOptions]
    ) -> Rows:
        """Every point within `r` of each query, the boundary included unless `strict`.

        `r` is a number, an array with one for each query, or a square table by the points' `types`.
        """
        return self._rows(_core.radius, self._radius_request(r, queries, options))

    def radius_counts(
        self, r: Array, queries: Array | None = None, **options: Unpack[CountOptions]
    ) -> Array:
        """The lengths of the rows of `radius`, without making them."""
        return self._counts(_core.radius, self._radius_request(r, queries, options))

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
        return self._chunks(_core.radius_chunks, self._radius_request(r, queries, options), budget)

    def knn(self, k: int, queries: Array | None = None, **options: Unpack[NearestOptions]) -> Rows:
        """The `k` nearest points to each query, nearest first, with ties by index."""
        return self._rows(_core.nearest, self._nearest_request(k, queries, options))

    def knn_chunks(
        self,
        k: int,
        queries: Array | None = None,
        *,
        budget: int = 1 << 28,
        **options: Unpack[NearestOptions],
    ) -> Generator[Rows, None, None]:
        """The rows of `knn`, as `radius_chunks` gives them."""
        return self._chunks(
            _core.nearest_chunks, self._nearest_request(k, queries, options), budget
        )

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
        if unknown := options.keys() - DenseOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        request = self._nearest_request(k, queries, {**options, "max_distance": max_distance})
        real, width = FLOATS[request.fields.get("dtype", 2) - 1], max(operator.index(k), 0)
        request.fields["capacity"] = request.rows * width
        made = self._fill(
            _core.nearest_dense, request, distances=(real, width), indices=("int32", width)
        )
        return made["distances"], made["indices"]

    def box(self, lower: Array, upper: Array, **options: Unpack[BoxOptions]) -> Rows:
        """The points in each box, its bounds included."""
        return self._rows(_core.box, self._box_request(lower, upper, options))

    def box_counts(self, lower: Array, upper: Array, **options: Unpack[QueryOptions]) -> Array:
        """The lengths of the rows of `box`, without making them."""
        return self._counts(_core.box, self._box_request(lower, upper, options))

    def box_chunks(
        self, lower: Array, upper: Array, *, budget: int = 1 << 28, **options: Unpack[BoxOptions]
    ) -> Generator[Rows, None, None]:
        """The rows of `box`, as `radius_chunks` gives them."""
        return self._chunks(_core.box_chunks, self._box_request(lower, upper, options), budget)

    def cluster(self, r: float, min_points: int = 1, **options: Unpack[ClusterOptions]) -> Array:
        """An int32 label for each point, or -1: connected components, or DBSCAN with `min_points`."""
        request = self._cluster_request(r, min_points, options)
        return self._fill(_core.clusters, request, labels=("int32",))["labels"]

    def clusters(
        self, r: float, min_points: int = 1, **options: Unpack[ClusterOptions]
    ) -> Clusters:
        """The labels of `cluster`, which points are core, and each cluster's size and centre."""
        request = self._cluster_request(r, min_points, options)
        backend = request.backend
        labels, core = (backend.empty((len(self),), dtype) for dtype in ("int32", "bool"))
        count = self._call(
            _core.clusters, request, labels=backend.export(labels), core=backend.export(core)
        )
        measures = self._fill(
            _core.measure_clusters,
            Request(backend, count, {"labels": backend.export(labels), "clusters": count}),
            sizes=("int64",),
            centres=("float64", self.dims),
        )
        return Clusters(labels, core, **measures)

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
        vector, matrix = ("float64", self.dims), ("float64", self.dims, self.dims)
        request = self._moments_request(r, k, queries, viewpoint, options)
        return Moments(
            **self._fill(
                _core.moments,
                request,
                counts=("int64",),
                centroids=vector,
                covariances=matrix,
                eigenvalues=vector,
                normals=vector,
            )
        )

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
        request = self._moments_request(r, k, queries, viewpoint, options)
        return self._fill(_core.moments, request, normals=("float64", self.dims))["normals"]

    def features(
        self,
        r: float | None = None,
        queries: Array | None = None,
        *,
        k: int | None = None,
        **options: Unpack[NeighbourOptions],
    ) -> Features:
        """How much each query's neighbours are like a line, a plane or a ball, and how upright."""
        request = self._moments_request(r, k, queries, None, options)
        return Features(*self._fill(_core.features, request, features=("float64", 4))["features"].T)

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
        if (r is None) != (min_points is None):
            raise TypeError("r and min_points go together")
        request = self._request(
            None,
            {},
            k=positive("k", k),
            std=None if std is None else check_size("std", std),
            radius=None if r is None else check_size("r", r),
            min_points=positive("min_points", min_points),
        )
        return self._fill(_core.outliers, request, outliers=("bool",))["outliers"]

    def distance(self, queries: Array, **options: Unpack[QueryOptions]) -> Distances:
        """Each query's distance to the nearest point, with their mean, RMS and greatest."""
        summaries = np.empty((max(self._clouds, 1), 4))
        request = self._request(queries, options, summaries=summaries)
        made = self._fill(_core.distance, request, distances=("float64",), nearest=("int32",))
        mean, rms, greatest = summaries[:, 1:].T if self._clouds else summaries[0, 1:].tolist()
        return Distances(**made, mean=mean, rms=rms, greatest=greatest)

    def pair_counts(
        self,
        edges: Array,
        queries: Array | None = None,
        *,
        weights: Array | None = None,
        query_weights: Array | None = None,
        **options: Unpack[PairOptions],
    ) -> Array:
        """For each edge, the pairs that are within it and within no earlier one.

        They are counted in int64, or with weights their products are summed in float64.
        """
        edges = on_host(edges, "edges", "float64")
        request = self._request(queries, options, edges=edges, bins=len(edges))
        name, dtype = "counts", "int64"
        for field, values in ("weights", weights), ("query_weights", query_weights):
            if values is not None:
                request.fields[field] = as_vector(values, field).export(request.backend)
                name, dtype = "sums", "float64"
        return self._fill(_core.pairs, request._replace(rows=len(edges)), **{name: (dtype,)})[name]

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
        backend, rows, fields = self._radius_request(r, queries, options)
        given, layout = Data(data, backend), c_layout(dtype)
        first = np.zeros(1, layout)
        first[0] = start

        def call(context: _core.Context, tree: _core.Tree, **named: object) -> None:
            _core.visit(
                context,
                tree,
                *given.arguments(context, source, layout, VISITOR),
                start=first.view("uint8"),
                budget=positive("budget", budget),
                **named,
            )

        made = self._fill(
            call, Request(given.backend, rows, fields), accumulators=("uint8", layout.itemsize)
        )
        return as_records(given.backend, made["accumulators"], layout)

    def _request(
        self,
        queries: Array | None,
        options: Mapping[str, Any],
        name: str = "queries",
        **own: object,
    ) -> Request:
        # The binding refuses an option of another search, but would take any field of its own.
        if unknown := options.keys() - SEARCH_OPTIONS:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        backend, rows, fields = self._placement.built.backend, self._size, {**options, **own}
        if queries is not None:
            given = as_points(queries, name, self.dims)
            backend, rows = (
                backend if given.backend == NUMPY else given.backend,
                given.array.shape[0],
            )
            fields[name] = given.export(backend)
        if fields.get("query_offsets") is not None:
            length = self._clouds + 1 if self._clouds else None
            fields["query_offsets"] = on_host(
                fields["query_offsets"], "query_offsets", "int64", length
            )
        for field, words in ("sort", SORTS), ("strategy", STRATEGIES):
            if field in fields:
                fields[field] = choose(field, fields[field], words)
        if "p" in fields:
            fields["norm"] = check_norm(fields.pop("p"))
        if "dtype" in options:
            fields["dtype"] = real_type(options["dtype"])
        if "edges" in options and not isinstance(options["edges"], EdgeOrder):
            fields["edges"] = EdgeOrder(bool(options["edges"]))
        positive("cap", fields.get("cap"))
        return Request(backend, rows, fields)

    def _radius_request(
        self, r: Array, queries: Array | None, options: Mapping[str, Any]
    ) -> Request:
        request = self._request(queries, options)
        axes, types = 0 if isinstance(r, float | int) else np.ndim(r), options.get("types")
        if axes == 2 or types is not None:
            request.fields.update(table_fields(r, types, request.backend))
        elif not axes:
            request.fields["radius"] = float(r)
        else:
            request.fields["radii"] = as_vector(r, "r").export(request.backend)
        return request

    def _nearest_request(
        self, k: int, queries: Array | None, options: Mapping[str, Any]
    ) -> Request:
        limit = as_limit(options.get("max_distance"))
        return self._request(queries, options, k=k, max_distance=limit)

    def _box_request(self, lower: Array, upper: Array, options: Mapping[str, Any]) -> Request:
        request = self._request(lower, options, "lower")
        request.fields["upper"] = as_points(upper, "upper", self.dims).export(request.backend)
        return request

    def _cluster_request(self, r: float, min_points: int, options: Mapping[str, Any]) -> Request:
        request = self._request(None, options, radius=float(r), min_points=min_points)
        positive("max_size", options.get("max_size"))
        if (weights := options.get("weights")) is not None:
            request.fields["weights"] = as_vector(weights, "weights").export(request.backend)
        return request

    def _moments_request(
        self,
        r: float | None,
        k: int | None,
        queries: Array | None,
        viewpoint: Array | None,
        options: Mapping[str, Any],
    ) -> Request:
        if r is None and k is None:
            raise TypeError("the neighbours need a radius r, a number k, or both")
        if viewpoint is not None:
            viewpoint = on_host(viewpoint, "viewpoint", "float64", self.dims)
        radius = None if r is None else float(r)
        if positive("k", k):
            radius = as_limit(radius)
        return self._request(queries, options, radius=radius, k=k, viewpoint=viewpoint)

    def _call(self, search: Callable[..., T], request: Request, **fields: object) -> T:
        backend = request.backend

        def work(built: Built) -> T:
            lease = built.lease(backend, self._threads)
            with lease as context:
                try:
                    return search(
                        context, built.tree, memory=backend.memory, **request.fields, **fields
                    )
                finally:
                    # The tree's memory is freed in the order of its own stream alone.
                    if lease.stream != built.stream:
                        context.wait()

        return self._placement.run(work, backend, self._threads)

    def _wrap(
        self, columns: dict[str, Any], totals: dict[str, Any], backend: Backend, first_row: int = 0
    ) -> Rows:
        return Rows(
            **{name: None if x is None else backend.wrap(x) for name, x in columns.items()},
            points=self._size,
            totals=Totals(**totals),
            first_row=first_row,
            _threads=self._threads,
            _may_repeat=self._has_images,
        )

    def _rows(self, search: Callable[..., tuple[Any, Any]], request: Request) -> Rows:
        return self._wrap(*self._call(search, request), request.backend)

    def _counts(self, search: Callable[..., tuple[Any, Any]], request: Request) -> Array:
        columns, _ = self._call(search, request, count_only=True)
        return request.backend.wrap(columns["counts"])

    def _fill(
        self, search: Callable[..., object], request: Request, **items: tuple[Any, ...]
    ) -> dict[str, Array]:
        """Has a search fill new arrays, given by the type and shape of an item."""
        backend = request.backend
        arrays = {
            name: backend.empty((request.rows, *shape), dtype)
            for name, (dtype, *shape) in items.items()
        }
        self._call(
            search, request, **{name: backend.export(array) for name, array in arrays.items()}
        )
        return arrays

    def _chunks(
        self, search: Callable[..., None], request: Request, budget: int
    ) -> Generator[Rows, None, None]:
        backend, placement = request.backend, self._placement

        def keep(columns: dict[str, Any], totals: dict[str, Any], first_row: int) -> Rows:
            copies = {name: copied(lent) for name, lent in columns.items()}
            return self._wrap(copies, totals, backend.on_host(), first_row)

        def start(built: Built) -> Generator[Rows, None, None]:
            def call(context: _core.Context, consume: Callable[..., bool]) -> None:
                search(
                    context,
                    built.tree,
                    consume,
                    budget=positive("budget", budget),
                    **request.fields,
                )

            return in_chunks(built.lease(backend, self._threads), backend, call, keep)

        built = placement.built
        if not built.may_move(backend):
            return start(built)
        return chunks_or_cpu(start(built), lambda: start(placement.move_to_cpu(self._threads)))
