"""Puts sheaf behind the operators `torch.ops.pyg.*`, through which PyG 2.8 reaches pyg-lib."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _graphs
from ._graphs import columns
from ._kernels import knn_edges, nearest_indices, radius_edges
from ._operators import WAITS
from ._state import run_uncompiled


def batches(x: Tensor, ptr_x: Tensor | None, y: Tensor, ptr_y: Tensor | None) -> dict[str, Any]:
    """PyG ends each list at its own last cloud, so one may be the shorter."""
    if ptr_x is None and ptr_y is None:
        return {}
    length = 2
    for ptr in ptr_x, ptr_y:
        length = length if ptr is None else torch.sym_max(length, ptr.shape[0])

    def whole(points: Tensor, ptr: Tensor | None) -> Tensor:
        ptr = points.new_zeros(1, dtype=torch.int64) if ptr is None else ptr
        return torch.nn.functional.pad(ptr, (0, length - ptr.shape[0]), value=points.shape[0])

    return {"offsets": whole(x, ptr_x), "query_offsets": whole(y, ptr_y)}


def operands(
    x: Tensor, ptr_x: Tensor | None, y: Tensor, ptr_y: Tensor | None, unit: bool = False
) -> dict[str, Any]:
    """A graph passes its points twice, and is quicker to search as one cloud."""
    if x is y and ptr_x is ptr_y:
        offsets = None if x.shape[0] == 0 else ptr_x
        return {"points": columns(x, unit), "queries": None, "offsets": offsets}
    return {"points": columns(x, unit), "queries": columns(y, unit), **batches(x, ptr_x, y, ptr_y)}


def radius(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    r: float = 1.0,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    return radius_edges(
        r=r,
        workers=num_workers,
        cap=max_num_neighbors,
        exclude_self=ignore_same_index,
        strict=True,
        **operands(x, ptr_x, y, ptr_y),
    )


def knn(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    k: int = 1,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    return knn_edges(k=k, workers=num_workers, **operands(x, ptr_x, y, ptr_y, cosine))


def nearest(
    x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> Tensor:
    return nearest_indices(columns(y), columns(x), **batches(y, ptr_y, x, ptr_x))


def fps(src: Tensor, ptr: Tensor, ratio: float = 0.5, random_start: bool = True) -> Tensor:
    return _graphs.fps(src, None, ratio, random_start, None, ptr)


CLOUDS = "Tensor x, Tensor y, Tensor? ptr_x=None, Tensor? ptr_y=None"
OPERATORS: dict[str, tuple[Callable[..., Tensor], str]] = {
    "radius": (
        radius,
        CLOUDS + ", float r=1.0, int max_num_neighbors=32, int num_workers=1, "
        "bool ignore_same_index=False",
    ),
    "knn": (knn, f"{CLOUDS}, int k=1, bool cosine=False, int num_workers=1"),
    "nearest": (nearest, CLOUDS),
    "fps": (fps, "Tensor src, Tensor ptr, float ratio=0.5, bool random_start=True"),
    "grid_cluster": (
        _graphs.grid_cluster,
        "Tensor pos, Tensor size, Tensor? start=None, Tensor? end=None",
    ),
}


def uncompiled(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return run_uncompiled(lambda *operands: kernel(*operands))


def schema_of(name: str) -> str:
    return f"pyg::{name}({OPERATORS[name][1]}) -> Tensor"


@functools.cache
def register() -> torch.library.Library:
    """The kernels last as long as the result does. Each also serves as its own fake kernel."""
    loaded = [name for name in OPERATORS if hasattr(torch.ops.pyg, name)]
    for name in loaded:
        theirs = getattr(torch.ops.pyg, name).default._schema
        if theirs != torch._C.parse_schema(schema_of(name)):
            raise RuntimeError(
                f"sheaf cannot take over from this pyg-lib, which defines {theirs} and not "
                f"{schema_of(name)}. Uninstall pyg-lib, or call sheaf.torch's own functions"
            )
    library = torch.library.Library("pyg", "FRAGMENT")
    for name, (kernel, _) in OPERATORS.items():
        if name not in loaded:
            random = (torch.Tag.nondeterministic_seeded,) if name == "fps" else ()
            library.define(
                schema_of(name).removeprefix("pyg::"),
                tags=(torch.Tag.pt2_compliant_tag, *WAITS, *random),
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for key in "CPU", "CUDA":
                library.impl(name, uncompiled(kernel), key)
        torch.library.register_fake(f"pyg::{name}", kernel, lib=library)
    return library


def install_pyg() -> None:
    """Makes PyG's `radius`, `knn`, `fps`, `nearest` and `voxel_grid` run on sheaf from now on.

    That includes the layers and models that use them. If pyg-lib is installed, sheaf takes over
    these five and leaves it the rest. Call this before making a model.
    """
    import torch_geometric.typing as flags  # It loads pyg-lib, if there is one.

    if not hasattr(flags, "WITH_RADIUS"):
        raise RuntimeError("install_pyg needs PyG 2.8 or later: older ones call torch_cluster")
    register()
    for name in OPERATORS:
        setattr(flags, f"WITH_{name.upper()}", True)
