"""The counting behind `KDTree.count_neighbors`, for any number of radii in any order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._scipy_rules import Floats
from ._tree import Tree

MOST_BINS = 4096  # SHEAF_MAX_PAIR_BINS
SAMPLE = 64
# A walk costs a query about as much as finding the bins of this many pairs.
PAIRS_A_WALK = 32


@dataclass(frozen=True)
class Pairs:
    tree: Tree
    places: Floats
    """Where the queries are, even if they are the tree's own points."""
    queries: Floats | None
    p: float
    weights: Floats | None
    query_weights: Floats | None

    @property
    def weighted(self) -> bool:
        return self.weights is not None or self.query_weights is not None

    def count(self, radii: Floats, cumulative: bool) -> NDArray[Any]:
        """A radius that is negative or NaN holds nothing, and has bin 0."""
        edges = np.unique(radii[radii >= 0])
        bins = np.where(radii >= 0, np.searchsorted(edges, radii) + 1, 0)
        counts = np.zeros(len(edges) + 1, np.float64 if self.weighted else np.intp)
        if len(edges):
            counts[1:] = self._by_walks(edges) if self._walks_pay(edges) else self._by_bins(edges)
        if cumulative:
            return counts.cumsum()[bins]
        bins[1:] *= bins[1:] != bins[:-1]
        return counts[bins]

    def _walks_pay(self, edges: Floats) -> bool:
        """A walk that only counts needs no pair's distance, but serves only one edge."""
        if self.weighted or len(edges) == 1:
            return not self.weighted
        sample = self.places[:: len(self.places) // SAMPLE + 1]
        pairs = self.tree.radius_counts(edges[-1], sample, p=self.p).sum()
        return bool(pairs > len(sample) * len(edges) * PAIRS_A_WALK)

    def _by_walks(self, edges: Floats) -> NDArray[Any]:
        within = [self.tree.radius_counts(r, self.queries, p=self.p).sum() for r in edges]
        return np.diff(within, prepend=0)

    def _by_bins(self, edges: Floats) -> NDArray[Any]:
        """Each call but the first starts at the last edge of the one before, and drops that bin."""
        parts = []
        for first in range(0, len(edges), MOST_BINS - 1):
            again = int(first > 0)
            counts = self.tree.pair_counts(
                edges[first - again : first + MOST_BINS - 1],
                self.queries,
                p=self.p,
                weights=self.weights,
                query_weights=self.query_weights,
            )
            parts.append(counts[again:])
        return np.concatenate(parts)
