"""NearestNeighbors, and the two transformers that give its graphs."""

import numbers
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config, neighbors
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._backends import Array
from .._results import Rows
from .._tree import Tree
from ._base import Estimator, Metric, effective_metric, metric_of


class Fitted(Estimator):
    """The samples of `fit` in a tree. A pickle leaves the tree out, and a search builds it again."""

    _tree: Tree | None = None
    _tree_device: object = None
    _fit_method = "brute"  # One of scikit-learn's that is fitted to this then takes the samples.

    def fit(self, X: Array, y: object = None) -> Self:
        """Builds the tree."""
        self._validate_params()
        name, params = effective_metric(self.metric, self.p, self.metric_params)
        X = self._samples(X, reset=True)
        self._build(X, metric_of(name, params))
        self.effective_metric_, self.effective_metric_params_ = name, params
        self._fit_X = X
        self.n_samples_fit_ = self._n_features_out = len(X)
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_tree", None)
        return state

    def _build(self, X: Array, metric: Metric) -> Tree:
        points = metric.points(X)
        self._tree = Tree(points, dims=points.shape[1], device=self.device, threads=self._threads())
        self._tree_device = self.device
        return self._tree

    def _open(self, X: Array | None) -> tuple[Tree, Metric, Array | None]:
        """What a search needs: the tree, its metric, and X in the tree's coordinates."""
        check_is_fitted(self, "n_samples_fit_")
        metric, tree = metric_of(self.effective_metric_, self.effective_metric_params_), self._tree
        if tree is None or self._tree_device != self.device:
            tree = self._build(self._fit_X, metric)
        queries = None if X is None else metric.points(self._samples(X, reset=False))
        return tree.on_threads(self._threads()), metric, queries

    def _graph(self, distances: Array | None, indices: Array, offsets: Array) -> Any:
        as_array = get_config().get("sparse_interface") == "sparray"
        if len(indices) < 2**31:  # Much of scikit-learn takes only 32-bit indices.
            offsets = offsets.astype(np.int32)
        values = np.ones(len(indices)) if distances is None else distances
        shape = len(offsets) - 1, self.n_samples_fit_
        if as_array:
            return sparse.csr_array((values, indices, offsets), shape)
        return sparse.csr_matrix((values, indices, offsets), shape)


def wants_distances(mode: str) -> bool:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f"Unsupported mode {mode!r}: it must be 'connectivity' or 'distance'")
    return mode == "distance"


class ByCount(Fitted):
    def kneighbors(
        self, X: Array | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Array | tuple[Array, Array]:
        """The distances and indices of the nearest. With no X, each sample's nearest others."""
        distances, indices = self._nearest(X, n_neighbors, X is None, return_distance)
        indices = indices.astype(np.intp)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Array | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The same as a CSR matrix, of ones or of distances, with each row's nearest first."""
        return self._nearest_graph(X, n_neighbors, X is None, mode)

    def _nearest_graph(self, X: Array | None, k: int | None, exclude_self: bool, mode: str) -> Any:
        distances, indices = self._nearest(X, k, exclude_self, wants_distances(mode))
        offsets = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(
            None if distances is None else distances.ravel(), indices.ravel(), offsets
        )

    def _nearest(
        self, X: Array | None, k: int | None, exclude_self: bool, distances: bool
    ) -> tuple[Array | None, Array]:
        tree, metric, queries = self._open(X)
        k = self.n_neighbors if k is None else k
        if not isinstance(k, numbers.Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        k = int(k)
        if k < 1:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}")
        if k + exclude_self > len(tree):
            raise ValueError(
                f"Expected n_neighbors {'<' if exclude_self else '<='} n_samples_fit, "
                f"but n_neighbors = {k}, n_samples_fit = {len(tree)}"
            )
        rows = tree.knn(k, queries, p=metric.p, exclude_self=exclude_self, distances=distances)
        if len(rows.indices) < k * len(rows):  # Under scikit-learn's assume_finite.
            raise ValueError("X contains NaN or infinity")
        found = None if rows.distances is None else metric.distances(rows.distances).reshape(-1, k)
        return found, rows.indices.reshape(-1, k)


class ByRadius(Fitted):
    def radius_neighbors(
        self,
        X: Array | None = None,
        radius: Array | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Array | tuple[Array, Array]:
        """The distances and indices within the radius, as arrays that hold an array a query."""
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        distances, rows = self._within(X, radius, X is None, return_distance, sort_results)

        def split(entries: Array) -> Array:
            return np.fromiter(_core.row_arrays(rows.offsets, entries), object, len(rows))

        indices = split(rows.indices.astype(np.intp))
        return (split(distances), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Array | None = None,
        radius: Array | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """The same as a CSR matrix, of ones or of distances."""
        return self._radius_graph(X, radius, X is None, mode, sort_results)

    def _radius_graph(
        self, X: Array | None, radius: Array | None, exclude_self: bool, mode: str, sort: bool
    ) -> Any:
        distances, rows = self._within(X, radius, exclude_self, wants_distances(mode), sort)
        return self._graph(distances, rows.indices, rows.offsets)

    def _within(
        self, X: Array | None, radius: Array | None, exclude_self: bool, distances: bool, sort: bool
    ) -> tuple[Array | None, Rows]:
        tree, metric, queries = self._open(X)
        rows = tree.radius(
            metric.radius(self.radius if radius is None else radius),
            queries,
            p=metric.p,
            exclude_self=exclude_self,
            distances=distances,
            sort="distance" if sort and distances else None,
        )
        return None if rows.distances is None else metric.distances(rows.distances), rows


class NearestNeighbors(ByCount, ByRadius, neighbors.NearestNeighbors):  # type: ignore[misc]
    """`sklearn.neighbors.NearestNeighbors`, with ties by index.

    `device` is "cpu", "gpu", "gpu:N" or "auto". `algorithm` and `leaf_size` have no effect.
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            n_neighbors=n_neighbors,
            radius=radius,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device


class KNeighborsTransformer(ByCount, neighbors.KNeighborsTransformer):  # type: ignore[misc]
    """`sklearn.neighbors.KNeighborsTransformer`, with the `device` of `NearestNeighbors`."""

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            mode=mode,
            n_neighbors=n_neighbors,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def fit_transform(self, X: Array, y: object = None) -> Any:
        """The graph of the samples themselves, in which each is its own neighbour."""
        self.fit(X)
        k = self.n_neighbors + wants_distances(self.mode)
        return self._nearest_graph(None, k, False, self.mode)


class RadiusNeighborsTransformer(ByRadius, neighbors.RadiusNeighborsTransformer):  # type: ignore[misc]
    """`sklearn.neighbors.RadiusNeighborsTransformer`, with the `device` of `NearestNeighbors`."""

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            mode=mode,
            radius=radius,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def fit_transform(self, X: Array, y: object = None) -> Any:
        """The graph of the samples themselves, in which each is its own neighbour."""
        return self.fit(X)._radius_graph(None, None, False, self.mode, True)
