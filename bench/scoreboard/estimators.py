"""scikit-learn's estimators, its own or sheaf's, with the glue that a user would write."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from .job import Array, Work, load

Calls = dict[str, Callable[..., Work]]


def as_rows(graph: Any) -> SimpleNamespace:
    return SimpleNamespace(offsets=graph.indptr, indices=graph.indices, distances=graph.data)


def with_estimators(clusters: str, neighbors: str) -> Calls:
    """Calls through the classes of two modules. Each fits, on all threads."""

    def dbscan(points: Array, r: float, min_points: int) -> Work:
        model = load(clusters).DBSCAN(r, min_samples=min_points, n_jobs=-1)
        return lambda: model.fit_predict(points)

    def kneighbors(points: Array, k: int) -> Work:
        model = load(neighbors).NearestNeighbors(n_neighbors=k, n_jobs=-1)
        return lambda: model.fit(points).kneighbors(points)[1]

    def radius_neighbors(points: Array, r: float) -> Work:
        model = load(neighbors).NearestNeighbors(radius=r, n_jobs=-1)
        return lambda: model.fit(points).radius_neighbors(points)[1]

    def kneighbors_transform(points: Array, k: int, distances: bool) -> Work:
        model = load(neighbors).KNeighborsTransformer(n_neighbors=k - 1, n_jobs=-1)
        return lambda: as_rows(model.fit_transform(points))

    def radius_transform(points: Array, r: float, sort: str) -> Work:
        model = load(neighbors).RadiusNeighborsTransformer(radius=r, n_jobs=-1)
        return lambda: as_rows(model.fit_transform(points))

    glued = dbscan, kneighbors, radius_neighbors, kneighbors_transform, radius_transform
    return {glue.__name__: glue for glue in glued}
