"""A replacement for `scipy.spatial.KDTree`. docs/kdtree.md lists the differences."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from . import _scipy_rules as rules
from ._inputs import check_norm
from ._pair_sums import Pairs
from ._results import Rows
from ._scipy_rules import Floats
from ._tree import Tree

__all__ = ["KDTree"]

PICKLE_VERSION = 1
WIDTH = 16  # The points in a leaf, and the children of any other node.
BATCH = 1 << 17  # The neighbours that `query` may hold at once, however small its result.
ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)

MatrixType: TypeAlias = Literal[
    "dok_array", "coo_array", "dok_matrix", "coo_matrix", "dict", "ndarray"
]


class KDTree:
    """An index of `data`, of shape (n, m), with the methods of `scipy.spatial.KDTree`.

    With a `boxsize`, a length or one for each axis, the axes whose length is not zero wrap around,
    and the data must lie in [0, length). `leafsize`, `compact_nodes` and `balanced_tree` have no
    effect. No search is approximate: a positive `eps` only lets a radius forgive rounding.
    """

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        self.__data = rules.as_floats(data, bool(copy_data))
        if self.__data.ndim != 2:
            raise ValueError(
                "data must be of shape (n, m), where there are n points of dimension m"
            )
        self.__magnitude = rules.magnitude(self.__data, "data")
        self.__leafsize = int(leafsize)
        if self.__leafsize < 1:
            raise ValueError("leafsize must be at least 1")
        self.__boxsize = None if boxsize is None else rules.spread(boxsize, (self.m,))
        if self.__boxsize is not None:
            rules.check_inside(self.__data, self.__boxsize)
        self.__tree = self.__index(self.__data)

    @property
    def data(self) -> Floats:
        """The caller's own array if it is packed float64, unless `copy_data` was set."""
        return self.__data

    @property
    def n(self) -> int:
        return len(self.__data)

    @property
    def m(self) -> int:
        return int(self.__data.shape[1])

    @property
    def leafsize(self) -> int:
        return self.__leafsize

    @property
    def boxsize(self) -> Floats | None:
        return self.__boxsize

    @cached_property
    def mins(self) -> Floats:
        return self.__data.min(axis=0) if self.n else np.zeros(self.m)

    @cached_property
    def maxes(self) -> Floats:
        return self.__data.max(axis=0) if self.n else np.zeros(self.m)

    @cached_property
    def indices(self) -> NDArray[np.intp]:
        """The index of every point, in the tree's order."""
        return np.asarray(self.__tree.order(), np.intp)

    @property
    def size(self) -> int:
        """The number of nodes."""
        nodes, level = 1, self.n
        while level > WIDTH:
            level = -(-level // WIDTH)
            nodes += level
        return nodes

    def query(
        self,
        x: ArrayLike,
        k: int | Sequence[int] = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = math.inf,
        workers: int | None = 1,
    ) -> tuple[Any, Any]:
        """The distances and indices of the `k` nearest points to each of `x`, or of those ranks.

        Only points nearer than `distance_upper_bound` count. A missing one has an infinite distance
        and the index `n`. With `k=1` the results lose their last axis.
        """
        (ranks, highest), p = rules.ranks_for(k), check_norm(p)
        queries, shape, _ = self.__queries(x)
        bound, tree = rules.signless(float(distance_upper_bound), p), self.__on(workers)
        if ranks is None:
            distances, indices = self.__nearest(tree, highest, queries, bound, p)
        else:
            distances, indices = self.__ranked(tree, ranks, queries, bound, p)
        if ranks is not None or k != 1:
            shape += (distances.shape[1],)
        if not shape:
            return distances.item(), indices[0, 0]
        return distances.reshape(shape), indices.reshape(shape)

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int | None = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """A list of the points within `r` of `x`, or for many an object array of such lists.

        `r` may differ from query to query. By default, only the lists of many are sorted.
        """
        queries, shape, magnitude = self.__queries(x)
        p, tree = check_norm(p), self.__on(workers)
        points = self.__data if queries is None else queries
        if rules.may_overflow(magnitude + self.__magnitude, points.shape[1], p):
            self.__check_overflow(points, points, p)
        radius, queries = self.__radii(rules.eased(r, eps), shape, p, queries)
        if return_length:
            return tree.radius_counts(radius, queries, p=p).view(np.intp).reshape(shape)[()]
        ordered = bool(shape) if return_sorted is None else return_sorted
        options = {"p": p, "sort": "index" if ordered else None}
        if not shape:
            return _core.radius(tree._tree, radius, queries, options, ("indices",))[0].tolist()
        offsets, indices = _core.radius(
            tree._tree, radius, queries, options, ("offsets", "indices")
        )
        lists = _core.row_lists(offsets, indices, self.n)
        return np.fromiter(lists, object, len(lists)).reshape(shape)

    def query_ball_tree(
        self, other: "KDTree", r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """For each point of this tree, a sorted list of the points of `other` within `r`."""
        rows = self.__rows(other, "query_ball_tree", rules.eased(r, eps), p, sort="index")
        return _core.row_lists(rows.offsets, rows.indices, other.n)

    def query_pairs(
        self,
        r: float,
        p: float = 2.0,
        eps: float = 0.0,
        output_type: Literal["set", "ndarray"] = "set",
    ) -> Any:
        """The pairs (i, j) with i < j that are within `r`, as a set or an array of two columns."""
        if output_type not in ("set", "ndarray"):
            raise ValueError("Invalid output type")
        rows = self.__rows(
            self, "query_pairs", rules.eased(r, eps), p, half=True, exclude_self=True
        )
        if output_type == "set":
            return _core.pair_set(rows.offsets, rows.indices, self.n)
        pairs = np.empty((len(rows.indices), 2), np.intp)
        pairs[:, 0], pairs[:, 1] = queries_of(rows), rows.indices
        return pairs

    def count_neighbors(
        self,
        other: "KDTree",
        r: ArrayLike,
        p: float = 2.0,
        weights: Any = None,
        cumulative: bool = True,
    ) -> Any:
        """How many pairs of a point of this tree and one of `other` are within `r`, or each `r`.

        Unless `cumulative`, each counts only those that are not within the one before. `weights`
        is a pair of arrays, either of which may be None, or one array if `other` is this tree.
        """
        p = check_norm(p)
        self.__check_other(other, "count_neighbors", p)
        given = np.asarray(r, np.float64)
        if given.ndim > 1:
            raise ValueError("r must be either a single value or a one-dimensional array of values")
        radii = given.ravel()
        if cumulative:
            radii = np.where(np.isinf(radii), radii, rules.signless(radii, p))
        elif (radii[1:] < radii[:-1]).any():
            raise ValueError("r must be non-decreasing for non-cumulative counting.")
        own, others = rules.weights_for(weights, self.n, other.n, other is self)

        # The sum is the same either way round, and fewer queries are quicker.
        if other is self and own is others:
            pairs = Pairs(self.__tree, self.__data, None, p, own, None)
        elif other.n <= self.n:
            pairs = Pairs(self.__tree, other.__data, other.__data, p, own, others)
        else:
            pairs = Pairs(self.__tree_of(other), self.__data, self.__data, p, others, own)
        counts = pairs.count(radii, cumulative)
        if given.ndim:
            return counts
        return counts[0] if pairs.weighted else int(counts[0])

    def sparse_distance_matrix(
        self,
        other: "KDTree",
        max_distance: float,
        p: float = 2.0,
        output_type: MatrixType = "dok_matrix",
    ) -> Any:
        """The distances from the points of this tree to those of `other` within `max_distance`.

        The sparse types need SciPy. An "ndarray" has the fields "i", "j" and "v".
        """
        if output_type not in get_args(MatrixType):
            raise ValueError("Invalid output type")
        sort = "index" if output_type.startswith("dok") else None
        rows = self.__rows(
            other, "sparse_distance_matrix", max_distance, p, distances=True, sort=sort
        )
        if output_type == "dict":
            return _core.pair_dict(rows.offsets, rows.indices, other.n, rows.distances)
        if output_type == "ndarray":
            entries = np.empty(len(rows.indices), ENTRY)
            entries["i"], entries["j"] = queries_of(rows), rows.indices
            entries["v"] = rows.distances
            return entries

        from scipy.sparse import coo_array, coo_matrix

        matrix = (coo_array if output_type.endswith("array") else coo_matrix)(
            (np.asarray(rows.distances), (queries_of(rows), rows.indices)), (self.n, other.n)
        )
        if output_type.startswith("coo"):
            return matrix
        matrix.has_canonical_format = True  # Spares SciPy a sort.
        return matrix.todok()

    def __getstate__(self) -> dict[str, Any]:
        """Plain types, so that opening it depends on no release of NumPy or layout of the tree."""
        return {
            "version": PICKLE_VERSION,
            "shape": self.__data.shape,
            "data": self.__data.astype("<f8", copy=False).tobytes(),
            "leafsize": self.__leafsize,
            "boxsize": None if self.__boxsize is None else self.__boxsize.tolist(),
            "attributes": {name: value for name, value in vars(self).items() if name not in OWN},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > PICKLE_VERSION:
            raise ValueError(
                f"the pickle of this KDTree has version {state['version']}, but sheaf "
                f"{_core.VERSION} opens only up to {PICKLE_VERSION}: upgrade libsheaf"
            )
        data = np.frombuffer(state["data"], "<f8").reshape(state["shape"])
        KDTree.__init__(self, data, state["leafsize"], copy_data=True, boxsize=state["boxsize"])
        vars(self).update(state["attributes"])

    def __index(self, data: Floats) -> Tree:
        return Tree(
            data, device="cpu", threads=1, builder="kd", boxsize=self.__boxsize, dims=self.m or None
        )

    def __on(self, workers: int | None) -> Tree:
        threads = rules.threads_for(workers)
        return self.__tree if threads == 1 else self.__tree.on_threads(threads)

    def __queries(self, x: ArrayLike) -> tuple[Floats | None, tuple[int, ...], float]:
        """Them as rows, or None for the tree's own points; their shape; and their magnitude."""
        if x is self.__data:
            return None, (self.n,), self.__magnitude
        x, dims = rules.as_floats(x), self.__data.shape[1]
        shape = x.shape or (1,)
        if shape[-1] != dims:
            raise ValueError(f"x must consist of vectors of length {dims} but has shape {shape}")
        return x.reshape(-1, dims), shape[:-1], rules.magnitude(x, "'x'")

    def __nearest(
        self, tree: Tree, k: int, queries: Floats | None, bound: float, p: float
    ) -> tuple[Floats, NDArray[np.intp]]:
        """Two matrices with a column for each rank up to `k`."""
        distances, indices = _core.nearest(tree._tree, k, queries, rules.reach(bound, p), {"p": p})
        indices = indices.astype(np.intp)
        if not _core.magnitude(distances) < bound:
            self.__drop_far(
                distances, indices, self.__data if queries is None else queries, bound, p
            )
        return distances, indices

    def __ranked(
        self, tree: Tree, ranks: NDArray[np.intp], queries: Floats | None, bound: float, p: float
    ) -> tuple[Floats, NDArray[np.intp]]:
        """A high rank needs all those before it, which may be far more than the result holds."""
        most = min(int(ranks.max()), self.n + 1)
        points, columns = self.__data if queries is None else queries, np.minimum(ranks, most) - 1
        step = max(BATCH, most, 4 * len(points) * len(ranks)) // most
        batches = [points[first : first + step] for first in range(0, len(points), step)]
        parts = [
            [matrix[:, columns] for matrix in self.__nearest(tree, most, batch, bound, p)]
            for batch in (batches if len(batches) > 1 else [queries])
        ]
        distances, indices = map(np.concatenate, zip(*parts))
        return distances, indices

    def __drop_far(
        self, distances: Floats, indices: NDArray[np.intp], queries: Floats, bound: float, p: float
    ) -> None:
        """SciPy compares squares, of which several have `bound` as their rounded root."""
        far = ~(distances < bound)
        if p == 2 and bound < math.inf:
            tied = np.nonzero(distances == bound)
            squares = rules.squares(queries[tied[0]], self.__data[indices[tied]], self.__boxsize)
            far[tied] = squares >= bound * bound
        distances[far], indices[far] = math.inf, self.n

    def __radii(
        self, r: ArrayLike, shape: tuple[int, ...], p: float, queries: Floats | None
    ) -> tuple[Any, Floats | None]:
        """A radius or radii that sheaf takes. A query that is to find nothing becomes NaN."""
        if isinstance(r, float | int) and r >= 0:
            return r, queries
        radii = np.asarray(r, np.float64)
        radii = rules.signless(rules.spread(radii, shape).ravel() if radii.ndim else radii, p)
        valid = radii >= 0
        if valid.all():
            return radii, queries
        points = self.__data if queries is None else queries
        return np.where(valid, radii, 0), np.where(valid[..., None], points, math.nan)

    def __check_overflow(self, mins: Floats, maxes: Floats, p: float) -> None:
        with np.errstate(over="ignore"):
            gaps = np.maximum(maxes - self.mins, self.maxes - mins)
        if self.__boxsize is not None:
            gaps = np.minimum(gaps, np.where(self.__boxsize > 0, self.__boxsize / 2, math.inf))
        rules.check_overflow(gaps, p)

    def __check_other(self, other: "KDTree", method: str, p: float) -> None:
        if not isinstance(other, KDTree):
            raise TypeError(f"other must be a sheaf.KDTree, not {type(other).__name__}")
        if other.m != self.m:
            raise ValueError(f"Trees passed to {method} have different dimensionality")
        if rules.may_overflow(self.__magnitude + other.__magnitude, self.m, p):
            self.__check_overflow(other.mins, other.maxes, p)

    def __tree_of(self, other: "KDTree") -> Tree:
        """Its points in this tree's box."""
        same_box = np.array_equal(np.asarray(self.__boxsize), np.asarray(other.__boxsize))
        return other.__tree if same_box else self.__index(other.__data)

    def __rows(self, other: "KDTree", method: str, r: float, p: float, **options: Any) -> Rows:
        p = check_norm(p)
        self.__check_other(other, method, p)
        tree, queries = (
            (self.__tree, None) if other is self else (self.__tree_of(other), self.__data)
        )
        radius = rules.signless(float(r), p)
        if radius >= 0:
            return tree.radius(radius, queries, p=p, **options)
        return tree.radius(0, np.full_like(self.__data, math.nan), distances=True)


# Private names are mangled because a subclass of SciPy's class, or its pickle, may use any name.
OWN = {f"_KDTree__{name}" for name in ("data", "magnitude", "leafsize", "boxsize", "tree")}
OWN |= {"mins", "maxes", "indices"}


def queries_of(rows: Rows) -> NDArray[np.int32]:
    return np.repeat(np.arange(len(rows), dtype=np.int32), np.diff(rows.offsets))
