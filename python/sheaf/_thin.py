"""Keeping fewer points. It takes no Tree, since voxels need none."""

from typing import Any, TypedDict, Unpack

from . import _core
from ._backends import Array
from ._contexts import Device, Lease, choose_device, or_cpu
from ._inputs import as_points, batch_fields, check_size, positive
from ._results import Voxels


class ThinOptions(TypedDict, total=False):
    offsets: Array | None
    device: object
    threads: int | None


def choose_points(
    points: Array,
    rule: dict[str, Any],
    describe: bool,
    offsets: Array | None = None,
    device: object = None,
    threads: int | None = None,
) -> dict[str, Array]:
    """The indices that are kept and, to `describe` voxels, their other arrays."""
    given, fields = as_points(points, "points"), rule | batch_fields(offsets)
    backend, (size, dims) = given.backend, given.array.shape
    room = min(size, rule["count"] * fields.get("clouds", 1)) if "count" in rule else size
    arrays = {"indices": backend.empty((room,), "int32")}
    if describe:
        arrays["counts"] = backend.empty((size,), "int64")
        arrays["centroids"] = backend.empty((size, dims), "float64")
        arrays["cells"] = backend.empty((size,), "int32")

    def work(on: Device) -> int:
        lent = {name: backend.export(array) for name, array in arrays.items()}
        with Lease(on, backend) as context:
            return _core.thin(
                context, given.export(backend), memory=backend.memory, **fields, **lent
            )

    kept = or_cpu(work, choose_device(device, threads, backend))
    # A slice would keep the room for every point.
    return {
        name: array if name == "cells" or kept == room else backend.copy(array[:kept])
        for name, array in arrays.items()
    }


def thin(
    points: Array,
    *,
    voxel: float | None = None,
    spacing: float | None = None,
    count: int | None = None,
    start: int = 0,
    **options: Unpack[ThinOptions],
) -> Array:
    """The int32 indices of the finite points that one of three rules keeps, in each cloud.

    `voxel` keeps the lowest index in each cell `floor(p / voxel)`. `spacing` keeps each point
    unless an earlier kept one is nearer than that. Both give rising indices. `count` keeps so many
    in the order chosen: point `start`, and then each time the farthest from those before.
    """
    rule: dict[str, Any] = {
        name: check_size(name, size)
        for name, size in (("voxel", voxel), ("spacing", spacing))
        if size is not None
    }
    if count is not None:
        rule["count"] = positive("count", count)
    if len(rule) != 1:
        raise TypeError("thin takes exactly one of voxel, spacing and count")
    return choose_points(points, rule | {"start": start}, False, **options)["indices"]


def voxels(points: Array, voxel: float, **options: Unpack[ThinOptions]) -> Voxels:
    """The cells `floor(p / voxel)` that hold a point, with their counts and centroids."""
    return Voxels(**choose_points(points, {"voxel": check_size("voxel", voxel)}, True, **options))
