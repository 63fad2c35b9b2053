"""Keeping fewer points. It takes no Tree, since voxels need none."""

from typing import TypedDict, Unpack

from . import _core
from ._backends import Array
from ._results import Voxels
from ._tracing import traceable


class ThinOptions(TypedDict, total=False):
    offsets: Array | None
    device: object
    threads: int | None


@traceable
def thin(
    points: Array,
    *,
    voxel: float | None = None,
    spacing: float | None = None,
    count: int | Array | None = None,
    start: int | Array = 0,
    **options: Unpack[ThinOptions],
) -> Array:
    """The int32 indices of the finite points that one of three rules keeps, in each cloud.

    `voxel` keeps the lowest index in each cell `floor(p / voxel)`. `spacing` keeps each point
    unless an earlier kept one is nearer than that. Both give rising indices. `count` keeps so many
    in the order chosen: point `start`, and then each time the farthest from those before. In a
    batch, either may also be an array with one for each cloud.
    """
    return _core.thin(points, voxel, spacing, count, start, options)


@traceable
def voxels(points: Array, voxel: float, **options: Unpack[ThinOptions]) -> Voxels:
    """The cells `floor(p / voxel)` that hold a point, with their counts and centroids."""
    return _core.voxels(points, voxel, options)
