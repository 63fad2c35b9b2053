"""An array's home is its library and its device. This is all that differs between libraries."""

import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy, PyTorch or CuPy array. As input, also anything that NumPy can make an array of."""

HOST, DEVICE = 1, 2  # sheaf_memory


@dataclass(frozen=True)
class Home:
    """NumPy's, which also stands for lists and for any library that is not known."""

    gpu: int | None = None

    @property
    def memory(self) -> int:
        return HOST if self.gpu is None else DEVICE

    def on_host(self) -> "Home":
        return NUMPY

    def stream(self) -> tuple[int, object]:
        """The current CUDA stream, and what keeps it alive."""
        return 0, None

    def adopt(self, x: Any) -> Array:
        """As an array that DLPack can describe, which is a copy only if need be."""
        if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
            raise ValueError("the array has masked values: fill them, with NaN for a point")
        x = np.asarray(x)
        if x.dtype.kind == "O":
            x = np.array(x.tolist())
        if x.dtype.kind not in "biuf":
            raise TypeError(f"the array must hold real numbers, not {x.dtype}")
        if not (x.dtype.isnative and x.flags.aligned):
            x = x.astype(x.dtype.newbyteorder("="))
        return x

    def export(self, x: Array) -> object:
        return x

    def wrap(self, lent: Any) -> Array:
        """An array of the library's, with no copy."""
        return np.asarray(lent)

    def to_numpy(self, x: Array) -> Array:
        return x

    def type_of(self, x: Array) -> str:
        return str(x.dtype.name)

    def strides_of(self, x: Array) -> tuple[int, ...]:
        return tuple(x.strides)

    def packed(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype, order="C", copy=False)

    def view(self, x: Array, dtype: str) -> Array:
        return x.view(dtype)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)


@dataclass(frozen=True)
class CupyHome(Home):
    def stream(self) -> tuple[int, object]:
        cuda = sys.modules["cupy"].cuda
        stream = cuda.get_current_stream(self.gpu)
        # A context moves between threads. Stream 0 is in order with each thread's own.
        return (0 if stream.ptr == cuda.Stream.ptds.ptr else stream.ptr), stream

    def adopt(self, x: Any) -> Array:
        return x

    def export(self, x: Array) -> object:
        with x.device:
            return x.__dlpack__(stream=-1)  # The work goes on its own stream.

    def wrap(self, lent: Any) -> Array:
        return sys.modules["cupy"].from_dlpack(lent)

    def to_numpy(self, x: Array) -> Array:
        return x.get()

    def packed(self, x: Array, dtype: str) -> Array:
        with x.device:
            return super().packed(x, dtype)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        cupy = sys.modules["cupy"]
        with cupy.cuda.Device(self.gpu):
            return cupy.empty(shape, dtype)


@dataclass(frozen=True)
class TorchHome(Home):
    def on_host(self) -> Home:
        return TorchHome()

    def stream(self) -> tuple[int, object]:
        if self.gpu is None:
            return 0, None
        stream = sys.modules["torch"].cuda.current_stream(self.gpu)
        return stream.cuda_stream, stream

    def adopt(self, x: Any) -> Array:
        if x.is_complex():
            raise TypeError(f"the array must hold real numbers, not {x.dtype}")
        return x.detach().resolve_neg()

    def export(self, x: Array) -> object:
        return sys.modules["torch"].to_dlpack(x)

    def wrap(self, lent: Any) -> Array:
        # With a capsule PyTorch asks nothing about streams, and the result is on the current one.
        return sys.modules["torch"].from_dlpack(lent.__dlpack__())

    def to_numpy(self, x: Array) -> Array:
        return x.cpu().numpy()

    def type_of(self, x: Array) -> str:
        return str(x.dtype).removeprefix("torch.")

    def strides_of(self, x: Array) -> tuple[int, ...]:
        return tuple(x.stride())

    def packed(self, x: Array, dtype: str) -> Array:
        return x.to(getattr(sys.modules["torch"], dtype)).contiguous()

    def view(self, x: Array, dtype: str) -> Array:
        return x.view(getattr(sys.modules["torch"], dtype))

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        torch = sys.modules["torch"]
        device = "cpu" if self.gpu is None else torch.device("cuda", self.gpu)
        return torch.empty(shape, dtype=getattr(torch, dtype), device=device)


NUMPY = Home()


def home_of(x: object) -> Home:
    if type(x) is np.ndarray:
        return NUMPY
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(x, torch.Tensor):
        if not (x.is_cpu or x.is_cuda):
            raise TypeError(f"a tensor must be on the CPU or a CUDA device, not on {x.device}")
        return TorchHome(x.device.index if x.is_cuda else None)
    if cupy and isinstance(x, cupy.ndarray):
        return CupyHome(x.device.id)
    return NUMPY
