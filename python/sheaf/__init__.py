"""Exact neighbour search, and other parallel work with an unknown number of results.

Every function takes NumPy, PyTorch or CuPy arrays, and returns the same kind on the same device.
"""

from ._arrays import count, expand, histogram, reduce, scan, select
from ._atoms import neighbor_list
from ._collect import collect, collect_chunks
from ._core import VERSION as __version__
from ._core import count_gpus, release_memory
from ._files import read, write
from ._producers import get_include
from ._progress import progress
from ._records import Records, Totals
from ._results import Clusters, Distances, Features, Moments, Rows, Voxels
from ._search import (
    box,
    box_counts,
    cluster,
    clusters,
    distance,
    features,
    knn,
    moments,
    nearest,
    normals,
    outliers,
    pair_counts,
    radius,
    radius_chunks,
    radius_counts,
)
from ._thin import thin, voxels
from ._tree import Tree
from .kdtree import KDTree

# Pickles name a class's module, and the private ones may change. A new field needs a default.
Moments.__module__ = Records.__module__ = Rows.__module__ = Totals.__module__ = __name__
Clusters.__module__ = Distances.__module__ = Features.__module__ = Voxels.__module__ = __name__

__all__ = [
    "Clusters",
    "Distances",
    "Features",
    "KDTree",
    "Moments",
    "Records",
    "Rows",
    "Totals",
    "Tree",
    "Voxels",
    "__version__",
    "box",
    "box_counts",
    "cluster",
    "clusters",
    "collect",
    "collect_chunks",
    "count",
    "count_gpus",
    "distance",
    "expand",
    "features",
    "get_include",
    "histogram",
    "knn",
    "moments",
    "nearest",
    "neighbor_list",
    "normals",
    "outliers",
    "pair_counts",
    "progress",
    "radius",
    "radius_chunks",
    "radius_counts",
    "read",
    "reduce",
    "release_memory",
    "scan",
    "select",
    "thin",
    "voxels",
    "write",
]
