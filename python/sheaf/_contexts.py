"""A call borrows a context, which serves one thread at a time and keeps its memory for reuse."""

import re
from typing import NamedTuple, TypeAlias

from . import _core
from ._homes import Home
from ._inputs import positive

AUTO, CPU, GPU = 0, 1, 2  # sheaf_device

# Dropping a large result should free it, and small ones are quicker in memory that is reused.
HOST_SPARE = 256 << 20
MOST_IDLE = 16


class Device(NamedTuple):
    kind: int
    gpu: int
    threads: int | None


def choose_device(device: object, threads: int | None, home: Home) -> Device:
    positive("threads", threads)
    if device is None:
        return Device(CPU if home.gpu is None else GPU, home.gpu or 0, threads)
    named = re.fullmatch(r"cpu|auto|(?:gpu|cuda)(?::([0-9]+))?", str(device).lower())
    if not named:
        raise ValueError(f"device is {device!r}, but must be 'cpu', 'gpu', 'gpu:N' or 'auto'")
    chosen = Device(
        {"cpu": CPU, "auto": AUTO}.get(named[0], GPU), int(named[1] or home.gpu or 0), threads
    )
    check_reach(chosen, home)
    return chosen


def check_reach(device: Device, home: Home) -> None:
    if home.gpu is not None and (device.kind == CPU or device.gpu != home.gpu):
        where = "the CPU" if device.kind == CPU else f"GPU {device.gpu}"
        raise ValueError(f"the array is on GPU {home.gpu}, but the work is on {where}")


class Lease:
    """A context on the current stream of an array's home, for a `with` block."""

    def __init__(self, device: Device, home: Home) -> None:
        self.stream, owner = home.stream()
        self.key = (device, self.stream)
        self.context = take_idle(self.key) or _core.Context(
            owner,
            device=device.kind,
            gpu=device.gpu,
            threads=device.threads,
            stream=self.stream,
            host_spare=HOST_SPARE,
        )

    def __enter__(self) -> _core.Context:
        return self.context

    def __exit__(self, *_: object) -> None:
        if not self.context.cancelled:
            idle[self.context] = self.key
        for context in list(idle)[:-MOST_IDLE]:
            idle.pop(context, None)


Key: TypeAlias = tuple[Device, int]

# The latest is last. Whoever pops a context has it, so there is no lock for a fork to copy.
idle: dict[_core.Context, Key] = {}


def take_idle(key: Key) -> _core.Context | None:
    for context, serves in reversed(idle.copy().items()):
        if serves == key and idle.pop(context, None) is not None:
            return context
    return None


def release_memory() -> None:
    """Gives back the memory that is kept for later calls, on the host and on every GPU."""
    idle.clear()


def count_gpus() -> int:
    """The GPUs that CUDA lists. Asking for `device="gpu"` says why, if there is none."""
    return _core.count_gpus()
