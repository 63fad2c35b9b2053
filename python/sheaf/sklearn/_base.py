"""What the estimators share: their metrics, and how they read samples and `n_jobs`."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._backends import Array

# The first name of each norm is the one that scikit-learn reports.
NORMS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": math.inf,
    "infinity": math.inf,
}
MINKOWSKI = "minkowski", "p"
METRICS = (*MINKOWSKI, *NORMS, "haversine")


class Metric(NamedTuple):
    """A metric as a p-norm of other coordinates. Haversine orders pairs as their chords do."""

    p: float = 2.0
    weights: Array | None = None
    on_sphere: bool = False

    def points(self, samples: Array) -> Array:
        columns = samples.shape[1]
        if self.on_sphere:
            if columns != 2:
                raise ValueError(
                    f"haversine needs 2 columns, latitude and longitude in radians, not {columns}"
                )
            latitude, longitude = samples.T.astype(np.float64)
            ring = np.cos(latitude)
            axes = ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)
            return np.stack(axes, axis=1)
        if self.weights is None:
            return samples
        weights = np.asarray(self.weights, np.float64)
        if weights.shape != (columns,) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"w must be {columns} finite weights, none of them negative")
        return samples * np.where(weights > 0, weights ** (1 / self.p), 0)

    def radius(self, radius: Array) -> Array:
        if not self.on_sphere:
            return radius
        if (np.asarray(radius) < 0).any():
            raise ValueError("the radius is negative")
        # Rounding may put two opposite places more than a diameter apart.
        chord = 2 * np.sin(np.minimum(radius, math.pi) / 2)
        return np.where(np.greater_equal(radius, math.pi), math.inf, chord)

    def distances(self, norms: Array) -> Array:
        return 2 * np.arcsin(np.minimum(norms / 2, 1)) if self.on_sphere else norms


def effective_metric(
    metric: object, p: float | None, params: Mapping[str, Any] | None
) -> tuple[str, dict[str, Any]]:
    """The values of `effective_metric_` and `effective_metric_params_`."""
    if not isinstance(metric, str) or metric not in METRICS:
        raise ValueError(f"the metric {metric!r} is not one that sheaf has: {', '.join(METRICS)}")
    params = dict(params or {})
    if unknown := params.keys() - ({"p", "w"} if metric in MINKOWSKI else set()):
        raise ValueError(f"the metric {metric!r} has no parameter {min(unknown)!r}")
    if metric not in MINKOWSKI:
        return metric, {}
    # Under the name "p", scikit-learn looks only in metric_params.
    p, weights = params.get("p", p if metric == "minkowski" else None), params.get("w")
    p = 2 if p is None else p
    if not p >= 1:
        raise ValueError(f"the metric {metric!r} needs a p of at least 1, not {p}")
    names = [name for name, norm in NORMS.items() if norm == p and weights is None]
    return (names[0], {}) if names else ("minkowski", {"p": p, "w": weights})


def metric_of(name: str, params: Mapping[str, Any]) -> Metric:
    """From the results of `effective_metric`."""
    if name == "haversine":
        return Metric(on_sphere=True)
    return Metric(NORMS[name]) if name in NORMS else Metric(float(params["p"]), params["w"])


class Estimator(BaseEstimator):  # type: ignore[misc]
    def _samples(self, X: Array, *, reset: bool) -> Array:
        return validate_data(self, X, reset=reset)

    def _threads(self) -> int | None:
        """By default all that are allowed, as in scikit-learn's own OpenMP code."""
        return None if self.n_jobs in (None, -1) else int(effective_n_jobs(self.n_jobs))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
