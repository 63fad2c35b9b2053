"""A call borrows a context, which serves one thread at a time and keeps its memory for reuse."""

import re
import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

from . import _core
from ._backends import Backend
from ._inputs import positive

T = TypeVar("T")

AUTO, CPU, GPU = 0, 1, 2  # sheaf_device

# Dropping a large result should free it, and small ones are quicker in memory that is reused.
HOST_SPARE = 256 << 20
MOST_IDLE = 16
# For host arrays on a GPU, where there is no allocator of the caller's to leave the memory with.
DEVICE_SPARE = 192 << 20
MOST_IDLE_WITH_SPARE = 2


class Device(NamedTuple):
    kind: int
    gpu: int
    threads: int | None


def choose_device(device: object, threads: int | None, backend: Backend) -> Device:
    positive("threads", threads)
    if device is None:
        return Device(CPU if backend.gpu is None else GPU, backend.gpu or 0, threads)
    named = re.fullmatch(r"cpu|auto|(?:gpu|cuda)(?::([0-9]+))?", str(device).lower())
    if not named:
        raise ValueError(f"device is {device!r}, but must be 'cpu', 'gpu', 'gpu:N' or 'auto'")
    kind = {"cpu": CPU, "auto": AUTO if backend.gpu is None else GPU}.get(named[0], GPU)
    chosen = Device(kind, int(named[1] or backend.gpu or 0), threads)
    check_reach(chosen, backend)
    return chosen


def check_reach(device: Device, backend: Backend) -> None:
    if backend.gpu is not None and (device.kind == CPU or device.gpu != backend.gpu):
        where = "the CPU" if device.kind == CPU else f"GPU {device.gpu}"
        raise ValueError(f"the array is on GPU {backend.gpu}, but the work is on {where}")


def needs_cpu(error: BaseException) -> bool:
    """Whether a GPU is too full for the work, or cannot do that kind."""
    if isinstance(error, MemoryError):
        return str(error).startswith("out of device memory")
    return ": use the CPU" in str(error)


def or_cpu(work: Callable[[Device], T], device: Device) -> T:
    """Does the work on the device, and again on the CPU if "auto" took a GPU that cannot."""
    try:
        return work(device)
    except (MemoryError, ValueError) as error:
        if device.kind != AUTO or not needs_cpu(error):
            raise
    return work(device._replace(kind=CPU))


# The calls that a context can serve: a device, a stream and the backend that allocates.
Key: TypeAlias = tuple[Device, int, Backend | None]


class Lease:
    """A context on a backend's current stream, with its allocator on a GPU, for a `with` block."""

    def __init__(self, device: Device, backend: Backend) -> None:
        self.stream, owner = backend.stream()
        allocator = None if backend.gpu is None else backend
        self.key: Key = (device, self.stream, allocator)
        # A context for which "auto" chose the GPU is like any other there.
        on_gpu = (device._replace(kind=GPU), *self.key[1:]) if device.kind == AUTO else None
        self.context = (
            (on_gpu and take_idle(on_gpu))
            or take_idle(self.key)
            or _core.Context(
                owner,
                allocator.allocate if allocator else None,
                device=device.kind,
                gpu=device.gpu,
                threads=device.threads,
                stream=self.stream,
                host_spare=HOST_SPARE,
                device_spare=DEVICE_SPARE,
            )
        )
        if on_gpu and self.context.on_gpu:
            self.key = on_gpu
        elif on_gpu and self.context.no_gpu:
            warnings.warn(f'device="auto" takes the CPU: {self.context.no_gpu}', RuntimeWarning, 1)

    def __enter__(self) -> _core.Context:
        return self.context

    def __exit__(self, *error: object) -> None:
        if not self.context.cancelled:
            idle[self.context] = self.key
        if len(idle) > MOST_IDLE:
            drop_idle(list(idle)[:-MOST_IDLE])
        device, _, allocator = self.key
        if device.kind == GPU and not allocator and len(idle) > MOST_IDLE_WITH_SPARE:
            drop_idle(idle_with_spare(device.gpu)[:-MOST_IDLE_WITH_SPARE])


# The latest is last. Whoever pops a context has it, so there is no lock for a fork to copy.
idle: dict[_core.Context, Key] = {}


def take_idle(key: Key) -> _core.Context | None:
    for context, serves in reversed(idle.copy().items()):
        if serves == key and idle.pop(context, None) is not None:
            return context
    return None


def idle_with_spare(gpu: int) -> list[_core.Context]:
    return [
        context
        for context, (device, _, allocator) in idle.copy().items()
        if device.kind == GPU and device.gpu == gpu and not allocator
    ]


def drop_idle(contexts: list[_core.Context]) -> None:
    for context in contexts:
        idle.pop(context, None)


def release_memory() -> None:
    """Gives back the memory that is kept for later calls, outside PyTorch's and CuPy's caches."""
    idle.clear()


def count_gpus() -> int:
    """The GPUs that CUDA lists. Asking for `device="gpu"` says why, if there is none."""
    return _core.count_gpus()
