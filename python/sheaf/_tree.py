"""A tree, and every search of it."""

import copy
import math
from collections.abc import Callable, Generator, Mapping
from typing import Any, Literal, NamedTuple, TypeVar, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._chunks import copied, in_chunks
from ._contexts import CPU, GPU, Lease, check_reach, choose_device
from ._homes import NUMPY, Array, Home
from ._inputs import (
    BUILDERS,
    SORTS,
    STRATEGIES,
    as_points,
    as_vector,
    cell_fields,
    check_norm,
    choose,
    on_host,
    positive,
)
from ._options import (
    SEARCH_OPTIONS,
    BoxOptions,
    CountOptions,
    NearestOptions,
    NeighbourOptions,
    PairOptions,
    QueryOptions,
    RadiusOptions,
)
from ._producers import VISITOR, Data
from ._records import as_records, c_layout
from ._results import Moments, Rows, rows_of

T = TypeVar("T")


class Question(NamedTuple):
    home: Home  # Of the answer.
    rows: int
    fields: dict[str, Any]


class Tree:
    """A copy of the points in a spatial order, for any number of searches from any threads.

    With no `queries`, a search asks about each of the tree's own points. Results are arrays like
    the queries if those are PyTorch's or CuPy's, and otherwise like the points.
    """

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
    ) -> None:
        given = as_points(points, "points")
        self._home = given.home
        self._size: int = len(given.array)
        self._dims: int = given.array.shape[1]
        self._clouds = 0
        fields = cell_fields(cell, periodic, self._dims)
        if offsets is not None:
            offsets = on_host(offsets, "offsets", "int64")
            if len(offsets) < 2:
                raise ValueError("offsets must have the start of each cloud, and then the end")
            self._clouds = len(offsets) - 1
            fields |= {"offsets": offsets, "clouds": self._clouds}
        if boxsize is not None:
            lengths = boxsize if np.ndim(boxsize) else [float(boxsize)] * self._dims
            fields["boxsize"] = on_host(lengths, "boxsize", "float64", self._dims)
        chosen = choose_device(device, threads, given.home)
        lease = Lease(chosen, given.home)
        with lease as context:
            self._tree = _core.Tree(
                context,
                given.export(given.home),
                builder=choose("builder", builder, BUILDERS),
                **fields,
            )
            self._device = chosen._replace(kind=GPU if context.on_gpu else CPU)
        self._stream = lease.stream

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<sheaf.Tree of {len(self)} points in {self.dims} dimensions on {self.device}>"

    @property
    def dims(self) -> int:
        return self._dims

    @property
    def device(self) -> str:
        return "cpu" if self._device.kind == CPU else f"gpu:{self._device.gpu}"

    def on_threads(self, threads: int | None) -> "Tree":
        """The same tree, not a copy, for calls on this many threads."""
        other = copy.copy(self)
        other._device = self._device._replace(threads=positive("threads", threads))
        return other

    def refit(self, points: Array) -> None:
        """Moves the points and keeps their order, which is quicker than a new tree."""
        given = as_points(points, "points", self.dims)
        lease = self._lease(given.home)
        with lease as context:
            _core.refit(context, self._tree, given.export(given.home))
        self._home, self._stream = given.home, lease.stream

    def order(self) -> Array:
        """The index of every point in the tree's order, in which near points are near."""
        return self._fill(_core.order, self._ask(None, {}), order=("int32",))["order"]

    def radius(
        self, r: Array, queries: Array | None = None, **options: Unpack[RadiusOptions]
    ) -> Rows:
        """Every point within `r` of each query, the boundary included.

        `r` is a number, or an array with one for each query.
        """
        return self._rows(_core.radius, self._ask_radius(r, queries, options))

    def radius_counts(
        self, r: Array, queries: Array | None = None, **options: Unpack[CountOptions]
    ) -> Array:
        """The lengths of the rows of `radius`, without making them."""
        return self._counts(_core.radius, self._ask_radius(r, queries, options))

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
        return self._chunks(_core.radius_chunks, self._ask_radius(r, queries, options), budget)

    def knn(self, k: int, queries: Array | None = None, **options: Unpack[NearestOptions]) -> Rows:
        """The `k` nearest points to each query, nearest first, with ties by index."""
        return self._rows(_core.nearest, self._ask_nearest(k, queries, options))

    def knn_chunks(
        self,
        k: int,
        queries: Array | None = None,
        *,
        budget: int = 1 << 28,
        **options: Unpack[NearestOptions],
    ) -> Generator[Rows, None, None]:
        """The rows of `knn`, as `radius_chunks` gives them."""
        return self._chunks(_core.nearest_chunks, self._ask_nearest(k, queries, options), budget)

    def box(self, lower: Array, upper: Array, **options: Unpack[BoxOptions]) -> Rows:
        """The points in each box, its bounds included."""
        return self._rows(_core.box, self._ask_box(lower, upper, options))

    def box_counts(self, lower: Array, upper: Array, **options: Unpack[QueryOptions]) -> Array:
        """The lengths of the rows of `box`, without making them."""
        return self._counts(_core.box, self._ask_box(lower, upper, options))

    def box_chunks(
        self, lower: Array, upper: Array, *, budget: int = 1 << 28, **options: Unpack[BoxOptions]
    ) -> Generator[Rows, None, None]:
        """The rows of `box`, as `radius_chunks` gives them."""
        return self._chunks(_core.box_chunks, self._ask_box(lower, upper, options), budget)

    def cluster(self, r: float, min_points: int = 1) -> Array:
        """An int32 label for each point, or -1: connected components, or DBSCAN with `min_points`."""
        question = self._ask(None, {}, radius=float(r), min_points=min_points)
        return self._fill(_core.clusters, question, labels=("int32",))["labels"]

    def moments(
        self,
        r: float,
        queries: Array | None = None,
        *,
        viewpoint: Array | None = None,
        **options: Unpack[NeighbourOptions],
    ) -> Moments:
        """The count, centroid, covariance, eigenvalues and normal of each query's neighbours."""
        vector, matrix = ("float64", self.dims), ("float64", self.dims, self.dims)
        question = self._ask_moments(r, queries, viewpoint, options)
        return Moments(
            **self._fill(
                _core.moments,
                question,
                counts=("int64",),
                centroids=vector,
                covariances=matrix,
                eigenvalues=vector,
                normals=vector,
            )
        )

    def normals(
        self,
        r: float,
        queries: Array | None = None,
        *,
        viewpoint: Array | None = None,
        **options: Unpack[NeighbourOptions],
    ) -> Array:
        """The unit normal of each query's neighbours, facing `viewpoint`. NaN if they are too few."""
        question = self._ask_moments(r, queries, viewpoint, options)
        return self._fill(_core.moments, question, normals=("float64", self.dims))["normals"]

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
        question = self._ask(queries, options, edges=edges, bins=len(edges))
        name, dtype = "counts", "int64"
        for field, values in ("weights", weights), ("query_weights", query_weights):
            if values is not None:
                question.fields[field] = as_vector(values, field).export(question.home)
                name, dtype = "sums", "float64"
        return self._fill(_core.pairs, question._replace(rows=len(edges)), **{name: (dtype,)})[name]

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
        **options: Unpack[RadiusOptions],
    ) -> Array:
        """Folds the hits of each query into a record that begins as `start`, and makes no list.

        `source` sees the types that it would in `sheaf.collect`, and defines

            SHEAF_PURE void on_hit(const sheaf_hit *hit, const Data *in, Record *sum)
        """
        home, rows, fields = self._ask_radius(r, queries, options)
        given, layout = Data(data, home), c_layout(dtype)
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
            call, Question(given.home, rows, fields), accumulators=("uint8", layout.itemsize)
        )
        return as_records(given.home, made["accumulators"], layout)

    def _ask(
        self,
        queries: Array | None,
        options: Mapping[str, Any],
        name: str = "queries",
        **own: object,
    ) -> Question:
        # The binding refuses an option of another search, but would take any field of its own.
        if unknown := options.keys() - SEARCH_OPTIONS:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        home, rows, fields = self._home, len(self), {**options, **own}
        if queries is not None:
            given = as_points(queries, name, self.dims)
            home, rows = home if given.home == NUMPY else given.home, len(given.array)
            fields[name] = given.export(home)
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
        positive("cap", fields.get("cap"))
        return Question(home, rows, fields)

    def _ask_radius(self, r: Array, queries: Array | None, options: Mapping[str, Any]) -> Question:
        question = self._ask(queries, options)
        if isinstance(r, float | int) or not np.ndim(r):
            question.fields["radius"] = float(r)
        else:
            question.fields["radii"] = as_vector(r, "r").export(question.home)
        return question

    def _ask_nearest(self, k: int, queries: Array | None, options: Mapping[str, Any]) -> Question:
        question = self._ask(queries, options, k=k)
        # Zero is the C API's word for no limit. The square of the least float is zero too.
        if options.get("max_distance") == 0:
            question.fields["max_distance"] = math.ulp(0)
        return question

    def _ask_box(self, lower: Array, upper: Array, options: Mapping[str, Any]) -> Question:
        question = self._ask(lower, options, "lower")
        question.fields["upper"] = as_points(upper, "upper", self.dims).export(question.home)
        return question

    def _ask_moments(
        self, r: float, queries: Array | None, viewpoint: Array | None, options: Mapping[str, Any]
    ) -> Question:
        if viewpoint is not None:
            viewpoint = on_host(viewpoint, "viewpoint", "float64", self.dims)
        return self._ask(queries, options, radius=float(r), viewpoint=viewpoint)

    def _lease(self, home: Home) -> Lease:
        check_reach(self._device, home)
        return Lease(self._device, home)

    def _call(self, search: Callable[..., T], question: Question, **fields: object) -> T:
        lease = self._lease(question.home)
        with lease as context:
            answer = search(
                context, self._tree, memory=question.home.memory, **question.fields, **fields
            )
            # The tree's memory is freed in the order of its own stream alone.
            if lease.stream != self._stream:
                context.wait()
        return answer

    def _rows(self, search: Callable[..., tuple[Any, Any]], question: Question) -> Rows:
        return rows_of(*self._call(search, question), question.home, len(self))

    def _counts(self, search: Callable[..., tuple[Any, Any]], question: Question) -> Array:
        columns, _ = self._call(search, question, count_only=True)
        return question.home.wrap(columns["counts"])

    def _fill(
        self, search: Callable[..., None], question: Question, **items: tuple[Any, ...]
    ) -> dict[str, Array]:
        """Has a search fill new arrays, given by the type and shape of an item."""
        home = question.home
        arrays = {
            name: home.empty((question.rows, *shape), dtype)
            for name, (dtype, *shape) in items.items()
        }
        self._call(search, question, **{name: home.export(array) for name, array in arrays.items()})
        return arrays

    def _chunks(
        self, search: Callable[..., None], question: Question, budget: int
    ) -> Generator[Rows, None, None]:
        def call(context: _core.Context, consume: Callable[..., bool]) -> None:
            search(
                context, self._tree, consume, budget=positive("budget", budget), **question.fields
            )

        def keep(columns: dict[str, Any], totals: dict[str, Any], first_row: int) -> Rows:
            copies = {name: copied(lent) for name, lent in columns.items()}
            return rows_of(copies, totals, question.home.on_host(), len(self), first_row)

        return in_chunks(self._lease(question.home), call, keep)
