"""The searches of torch_cluster and PyTorch3D, and a way to put PyG on them: see docs/pytorch.md.

Importing it also registers sheaf's operators, which a program from `torch.export` needs.
"""

from .._tracing import FUNCTIONS
from . import _state, _watched  # noqa: F401
from ._dense import KNN, ball_query, chamfer_distance, knn_points
from ._graphs import fps, grid_cluster, knn, knn_graph, nearest, radius, radius_graph
from ._padded import PaddedList, padded_neighbor_list
from ._pyg import install_pyg

for _function in FUNCTIONS.values():
    _state.run_uncompiled(_function)

__all__ = [
    "KNN",
    "PaddedList",
    "ball_query",
    "chamfer_distance",
    "fps",
    "grid_cluster",
    "install_pyg",
    "knn",
    "knn_graph",
    "knn_points",
    "nearest",
    "padded_neighbor_list",
    "radius",
    "radius_graph",
]
