"""Where a tree is, and its move to the CPU when "auto" took a GPU that cannot do a call."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _core
from ._backends import NUMPY, Backend
from ._contexts import AUTO, CPU, GPU, Device, Lease, check_reach, needs_cpu, or_cpu
from ._inputs import Input

T = TypeVar("T")


class Built(NamedTuple):
    """It is replaced whole, so that no thread pairs one tree with another's device."""

    tree: _core.Tree
    device: Device
    stream: int
    backend: Backend
    """Of the points."""
    points: Input | None
    """On the host, while the tree may still move."""

    def lease(self, backend: Backend, threads: int | None) -> Lease:
        device = self.device
        if threads != device.threads:
            device = Device(device.kind, device.gpu, threads)
        check_reach(device, backend)
        return Lease(device, backend)

    def may_move(self, backend: Backend) -> bool:
        """For a call with arrays of this backend."""
        return self.points is not None and backend.gpu is None


def copy_of(points: Input) -> Input:
    return Input(NUMPY, np.array(points.backend.to_numpy(points.array)))


def suits_cpu(points: Input, clouds: int) -> bool:
    """Past three dimensions a GPU tests every pair, which a CPU's tree beats on a large cloud."""
    count, dims = points.array.shape
    return bool(dims > 3 and count > clouds << (dims + 11))


class Placement:
    """The C tree behind a Tree, which those from `on_threads` share.

    If the points are `steady`, they do not change while it lives, and so need no copy.
    """

    def __init__(self, points: Input, device: Device, fields: dict[str, Any], steady: bool) -> None:
        self.fields = fields
        if device.kind == AUTO and suits_cpu(points, fields.get("clouds", 1)):
            device = device._replace(kind=CPU)
        self.built = or_cpu(lambda on: self.build(points, on, points.backend), device)
        if device.kind == AUTO and self.built.device.kind == GPU:
            self.fields = fields if steady else copy.deepcopy(fields)
            self.built = self.built._replace(points=points if steady else copy_of(points))

    def build(self, points: Input, device: Device, backend: Backend) -> Built:
        lease = Lease(device, backend)
        with lease as context:
            tree = _core.Tree(context, points.export(backend), **self.fields)
            if device.kind == AUTO:
                device = device._replace(kind=GPU if context.on_gpu else CPU)
        return Built(tree, device, lease.stream, backend, None)

    def move_to_cpu(self, threads: int | None) -> Built:
        built = self.built
        if built.points:  # Or another thread has moved it.
            self.built = self.build(built.points, Device(CPU, 0, threads), built.backend)
        return self.built

    def run(self, work: Callable[[Built], T], backend: Backend, threads: int | None) -> T:
        built = self.built
        try:
            return work(built)
        except (MemoryError, ValueError) as error:
            if not (built.may_move(backend) and needs_cpu(error)):
                raise
        return work(self.move_to_cpu(threads))

    def refit(self, points: Input, threads: int | None) -> None:
        def work(built: Built) -> None:
            backend = points.backend
            kept = copy_of(points) if built.may_move(backend) else None
            lease = built.lease(backend, threads)
            with lease as context:
                _core.refit(context, built.tree, points.export(backend))
            self.built = built._replace(stream=lease.stream, backend=backend, points=kept)

        self.run(work, points.backend, threads)
