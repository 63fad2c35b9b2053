"""What searches return."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ._arrays import expand
from ._homes import Array, Home, home_of
from ._records import Totals


@dataclass(frozen=True, eq=False)
class Rows:
    """A row of neighbours for each query: row i is the entries `offsets[i]:offsets[i + 1]`.

    Arrays that were not asked for are None. In a chunk, the rows are those from `first_row` on.
    """

    offsets: Array
    """int64, one more than there are rows."""
    indices: Array
    """int32, into the points."""
    distances: Array | None
    shifts: Array | None
    """int32, a cell count for each entry and dimension."""
    vectors: Array | None
    """From the query to the point."""
    counts: Array | None
    """With a cap, the length of each row before it."""
    points: int
    """How many points were searched."""
    totals: Totals
    first_row: int = 0

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Array:
        """The indices of one row."""
        row = range(len(self))[row]
        return self.indices[int(self.offsets[row]) : int(self.offsets[row + 1])]

    def __iter__(self) -> Iterator[Array]:
        ends = self.offsets.tolist()
        return (self.indices[begin:end] for begin, end in pairwise(ends))

    def edge_index(self) -> Array:
        """An int64 array of two lines: the query of each entry, and its point."""
        edges = home_of(self.indices).empty((2, len(self.indices)), "int64")
        edges[0] = expand(self.offsets[1:] - self.offsets[:-1])
        edges[1] = self.indices
        if self.first_row:
            edges[0] += self.first_row
        return edges

    def to_scipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_array`, of the distances if there are any, or of True."""
        from scipy.sparse import csr_array

        get = home_of(self.indices).to_numpy
        indices = get(self.indices)
        values = np.ones(len(indices), bool) if self.distances is None else get(self.distances)
        # SciPy sorts in place, which would part the shared arrays from those that it converts.
        return csr_array((values, indices, get(self.offsets)), (len(self), self.points), copy=True)


def rows_of(
    columns: dict[str, Any], totals: dict[str, Any], home: Home, points: int, first_row: int = 0
) -> Rows:
    arrays = {name: None if lent is None else home.wrap(lent) for name, lent in columns.items()}
    return Rows(**arrays, points=points, totals=Totals(**totals), first_row=first_row)


@dataclass(frozen=True, eq=False)
class Moments:
    """The neighbours of each query, in float64 but for the counts. With too few, items are NaN."""

    counts: Array
    centroids: Array
    """The neighbours' mean, minus the query."""
    covariances: Array
    eigenvalues: Array
    """Least first."""
    normals: Array
