"""DBSCAN, with no list of neighbours."""

from typing import Any, Self

import numpy as np
from sklearn import cluster
from sklearn.utils import check_array

from .._backends import Array
from .._search import clusters
from ._base import Estimator, effective_metric, metric_of


class DBSCAN(Estimator, cluster.DBSCAN):  # type: ignore[misc]
    """`sklearn.cluster.DBSCAN` with the same labels, in memory that does not grow with `eps`.

    `device` is "cpu", "gpu", "gpu:N" or "auto". `algorithm` and `leaf_size` have no effect.
    """

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            eps,
            min_samples=min_samples,
            metric=metric,
            metric_params=metric_params,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            n_jobs=n_jobs,
        )
        self.device = device

    def fit(self, X: Array, y: object = None, sample_weight: Array | None = None) -> Self:
        """Finds the clusters. A sample counts as `sample_weight` samples towards `min_samples`."""
        self._validate_params()
        metric = metric_of(*effective_metric(self.metric, self.p, self.metric_params))
        X = self._samples(X, reset=True)
        points = metric.points(X)
        found = clusters(
            points,
            float(metric.radius(self.eps)),
            int(self.min_samples),
            p=metric.p,
            weights=None if sample_weight is None else as_weights(sample_weight, len(X)),
            dims=points.shape[1],
            device=self.device,
            threads=self._threads(),
        )
        self.labels_ = found.labels.astype(np.intp)
        self.core_sample_indices_ = np.flatnonzero(found.core)
        self.components_ = X.take(self.core_sample_indices_, axis=0)
        return self


def as_weights(given: Array, samples: int) -> Array:
    weights = check_array(
        np.full(samples, given) if np.isscalar(given) else given,
        ensure_2d=False,
        dtype=np.float64,
        input_name="sample_weight",
    )
    if weights.shape != (samples,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, for {samples} samples")
    if (weights < 0).any():
        raise ValueError("a sample_weight is negative, which sheaf's DBSCAN does not take")
    if not weights.any():
        raise ValueError("every sample_weight is zero")
    return weights
