"""A neighbour list of fixed shapes, for CUDA graphs and for compilers that want static shapes."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import _core
from .._tracing import traceable
from ._gradients import moving_distances, moving_vectors
from ._kernels import with_defaults
from ._layouts import padded_columns
from ._state import is_tracked, wants_gradient


class PaddedList(NamedTuple):
    """The first five have `capacity` entries, sorted by i, of which the last are padding.

    Padding joins atom 0 to itself at a distance of the cutoff, and has no gradient.
    """

    edge_index: Tensor
    """A line of i above a line of j."""
    shifts: Tensor
    vectors: Tensor
    """From i to j."""
    distances: Tensor
    mask: Tensor
    """False for padding."""
    counts: Tensor
    """Each atom's true number of pairs, whether or not they fit."""
    overflow: Tensor
    """Whether pairs are missing: they did not fit, or a position, cell or batch number is bad."""


def padded_neighbor_list(
    positions: Tensor,
    cutoff: float,
    capacity: int,
    cell: Tensor | None = None,
    pbc: Any = None,
    batch: Tensor | None = None,
    clouds: int | None = None,
    half: bool = False,
) -> PaddedList:
    """The pairs of `sheaf.neighbor_list`, with no wait for the GPU. Check `overflow` afterwards.

    With `batch`, the number of systems is `clouds`, or that of the cells if each has its own.
    """
    if positions.dim() != 2 or positions.shape[1] != 3:
        raise ValueError(f"positions have the shape {tuple(positions.shape)}, and not (atoms, 3)")
    if isinstance(cell, Tensor) and cell.dim() < 2:  # Lengths would be read on the host.
        cell = torch.diag(cell.expand(3))
    if isinstance(cutoff, (list, tuple, np.ndarray)) or (
        isinstance(cutoff, Tensor) and cutoff.dim()
    ):
        raise TypeError("the cutoff of a padded list must be one number")
    if capacity < 0:
        raise ValueError(f"capacity is negative ({capacity})")
    if batch is not None and clouds is None:
        if not isinstance(cell, Tensor) or cell.dim() != 3:
            raise TypeError("batch needs clouds, or a cell for each: counting them would wait")
        clouds = cell.shape[0]
    options = {"cell": cell, "periodic": pbc, "batch": batch, "clouds": clouds, "half": half}
    edges, shifts, vectors, distances, mask, counts, overflow = padded_pairs(
        positions, cutoff, capacity, **options
    )
    arguments = {"points": positions, **options}
    if wants_gradient(arguments) and positions.shape[0] > 0:
        if batch is not None and clouds is not None and is_tracked(cell):
            # A bad number must raise the flag, and not an assertion on the GPU.
            arguments["batch"] = torch.as_tensor(batch, device=edges.device).clamp(0, clouds - 1)
        moving = moving_vectors(arguments, vectors, edges[0], edges[1], shifts, {})
        vectors = torch.where(mask[:, None], moving, vectors)
        distances = moving_distances(distances, vectors)
    return PaddedList(edges, shifts, vectors, distances, mask, counts, overflow)


@traceable
def padded_pairs(points: Tensor, r: float, capacity: int, **options: Any) -> tuple[Tensor, ...]:
    device, columns = points.device, padded_columns({"points": points, "capacity": capacity})
    # The search writes nothing after the rows that fit, so the padding goes in first.
    edges, shifts, vectors, distances = (
        torch.full(shape, r if name == "distances" else 0, dtype=dtype, device=device)
        for name, (dtype, *shape) in list(columns.items())[:4]
    )
    vectors[:, 0].fill_(r)
    offsets = torch.empty(len(points) + 1, dtype=torch.int64, device=device)
    arrays: dict[str, Any] = {
        "edges": edges,
        "shifts": shifts,
        "vectors": vectors,
        "distances": distances,
    }
    options |= dict.fromkeys(arrays, True)
    options |= {"strict": True, "exclude_self": True, "dtype": distances.dtype}
    arrays |= {"capacity": capacity, "offsets": offsets, "indices": shifts.new_empty(capacity)}
    with_defaults(points, options)
    if points.is_cuda:
        arrays["device_totals"] = words = offsets.new_empty(_core.TOTALS_WORDS)
        _core.radius_into(points, r, None, options, arrays)
        stored, needed, nonfinite, fault = (words[place] for place in _core.TOTALS_PLACES)
        overflow = (needed - stored | nonfinite | fault) != 0
    else:
        totals = _core.radius_into(points, r, None, options, arrays)
        stored = offsets[offsets <= capacity][-1]
        overflow = (stored < totals.needed) | (totals.nonfinite_points > 0)
    mask = torch.arange(capacity, device=device) < stored
    return edges, shifts, vectors, distances, mask, offsets.diff(), overflow
