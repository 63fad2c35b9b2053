"""What searches return."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from . import _core
from ._backends import Array, backend_of
from ._records import Totals
from ._tracing import traceable


@traceable
def rows_edges(offsets: Array, indices: Array, threads: int | None, first_row: int) -> Array:
    return _core.rows_edges(offsets, indices, threads, first_row)


@traceable
def rows_pad(offsets: Array, indices: Array, threads: int | None, width: int, fill: int) -> Array:
    return _core.rows_pad(offsets, indices, threads, width, fill)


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
    edges: Array | None = None
    """What `edge_index` gives, if the search wrote it."""
    _threads: int | None = field(default=None, repr=False)
    _may_repeat: bool = field(default=True, repr=False)
    """Whether a row may hold two images of one point."""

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
        """An int64 array of two lines: the query of each entry, and its point.

        After a search with `edges=True` it is `edges` itself, and not a copy.
        """
        if self.edges is not None:
            return self.edges
        return rows_edges(self.offsets, self.indices, self._threads, self.first_row)

    def padded(self, width: int, fill: int = -1) -> Array:
        """An int32 matrix with each row's indices and then `fill`. A longer row is a ValueError."""
        return rows_pad(self.offsets, self.indices, self._threads, width, fill)

    def to_scipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_array`, of the distances if there are any, or of True.

        It refuses a row that holds two periodic images of one point, which SciPy would sum.
        """
        from scipy.sparse import csr_array

        get = backend_of(self.indices).to_numpy
        indices, offsets, shape = get(self.indices), get(self.offsets), (len(self), self.points)
        if len(indices) < 2**31:  # scikit-learn takes only 32-bit indices.
            offsets = offsets.astype(np.int32)
        if self._may_repeat:
            pattern = csr_array((np.ones(len(indices), bool), indices, offsets), shape, copy=True)
            pattern.sum_duplicates()
            if pattern.nnz < len(indices):
                row = self.first_row + np.argmax(pattern.indptr[1:] != offsets[1:])
                raise ValueError(
                    f"row {row} holds two periodic images of one point, which "
                    "a sparse matrix would sum: search with nearest_image=True, or use edge_index()"
                )
        values = np.ones(len(indices), bool) if self.distances is None else get(self.distances)
        # SciPy sorts in place, which would part the shared arrays from those that it converts.
        return csr_array((values, indices, offsets), shape, copy=True)


@dataclass(frozen=True, eq=False)
class Clusters:
    """The first two arrays have an item for each point, and the others one for each cluster."""

    labels: Array
    """int32, or -1 for none."""
    core: Array
    """Whether the point is core, even if its cluster was left out for its size."""
    sizes: Array
    """int64."""
    centres: Array
    """The mean of its points in float64, taken across periodic faces and then wrapped."""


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


@dataclass(frozen=True, eq=False)
class Features:
    """From the square roots a >= b >= c of each neighbourhood's eigenvalues, or NaN."""

    linearity: Array
    """(a - b) / a"""
    planarity: Array
    """(b - c) / a"""
    scattering: Array
    """c / a"""
    verticality: Array


@dataclass(frozen=True, eq=False)
class Distances:
    """From each point of one cloud to the nearest of another, or NaN and -1 if there is none.

    The last three leave those out. They are floats, or for a batch NumPy arrays, by cloud.
    """

    distances: Array
    nearest: Array
    mean: Any
    rms: Any
    greatest: Any


@dataclass(frozen=True, eq=False)
class Voxels:
    """The cells that hold a point, in the order of their lowest indices."""

    indices: Array
    """Those indices, as `thin` gives them."""
    counts: Array
    centroids: Array
    cells: Array
    """For each point, its cell, or -1 if it is not finite."""
