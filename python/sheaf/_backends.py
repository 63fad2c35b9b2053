"""An array backend is a library and a device. This is all that differs between libraries."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy, PyTorch or CuPy array. As input, also anything that NumPy can make an array of."""


class Backend:
    """NumPy's, which also stands for lists and for any library that is not known.

    There is one object for each library and device.
    """

    def __init__(self, gpu: int | None = None) -> None:
        self.gpu = gpu

    def on_host(self) -> "Backend":
        return NUMPY

    def stream(self) -> tuple[int, object]:
        """The current CUDA stream, and what keeps it alive."""
        return 0, None

    def stream_setter(self) -> Callable[[], object]:
        """A function that makes this thread's current stream current in a new thread."""
        return lambda: None

    def allocate(self, size: int) -> tuple[object, int] | None:
        """GPU memory for the current stream: its owner and its address. None if there is none."""
        return None

    def asarray(self, x: Any) -> Array:
        """As an array of the library's with a plain type, which is a copy only if need be."""
        if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
            raise ValueError("the array has masked values: fill them, with NaN for a point")
        x = np.asarray(x)
        if x.dtype.kind == "O":
            x = from_objects(x)
        if x.dtype.kind not in "biuf" and np.can_cast(x.dtype, np.float32):  # Such as bfloat16.
            x = x.astype(np.float32)
        if x.dtype.kind not in "biuf":
            raise TypeError(f"the array must hold real numbers, not {x.dtype}")
        if not (x.dtype.isnative and x.flags.aligned):
            x = x.astype(x.dtype.newbyteorder("="))
        return x

    def export(self, x: Array) -> object:
        """A DLPack capsule, or None if `asarray` must come first. NumPy's arrays are buffers."""
        return None

    def wrap(self, shape: tuple[int, ...], dtype: str, memory: Any) -> Array:
        """An array over what `allocate` gave, with no copy."""
        raise NotImplementedError

    def from_numpy(self, x: Array) -> Array:
        """On the host, with no copy."""
        return x

    def to_numpy(self, x: Array) -> Array:
        return x

    def type_of(self, x: Array) -> str:
        return name_of(x.dtype)

    def strides_of(self, x: Array) -> tuple[int, ...]:
        return tuple(x.strides)

    def packed(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype, order="C", copy=False)

    def view(self, x: Array, dtype: str) -> Array:
        return x.view(dtype)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def unstack(self, x: Array) -> tuple[Array, Array]:
        """A view of each of two rows."""
        return x[0], x[1]

    def first_rows(self, x: Array, count: int) -> Array:
        """Unlike a slice, they do not keep the memory of the rest."""
        return x if count == len(x) else self.copy(x[:count])

    def copy(self, x: Array) -> Array:
        return x.copy()

    def take_over(self, x: Array) -> bool:
        """Whether it may hold a new result. A backward pass that needs the old one then fails."""
        return True


@functools.cache
def name_of(dtype: Any) -> str:
    """As NumPy spells a type of its own or of PyTorch's. NumPy takes microseconds to say."""
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        return str(dtype).removeprefix("torch.")


def from_objects(x: Array) -> Array:
    """pandas' missing value becomes NaN."""
    missing = getattr(sys.modules.get("pandas"), "NA", math.nan)
    items = [math.nan if item is missing else item for item in x.flat]
    numbers = np.array(items)
    return numbers.reshape(x.shape + numbers.shape[1:])


class CupyBackend(Backend):
    def __init__(self, gpu: int) -> None:
        super().__init__(gpu)
        self.cupy = sys.modules["cupy"]

    def current_stream(self) -> Any:
        cuda = self.cupy.cuda
        stream = cuda.get_current_stream(self.gpu)
        # A context moves between threads. Stream 0 is in order with each thread's own.
        return cuda.Stream.null if stream.ptr == cuda.Stream.ptds.ptr else stream

    def stream(self) -> tuple[int, object]:
        stream = self.current_stream()
        return stream.ptr, stream

    def stream_setter(self) -> Callable[[], object]:
        stream = self.current_stream()
        return lambda: (self.cupy.cuda.Device(self.gpu).use(), stream.use())

    def allocate(self, size: int) -> tuple[object, int] | None:
        try:
            memory = self.cupy.cuda.alloc(size)  # The call has made the GPU current.
        except MemoryError:
            return None
        return memory, memory.ptr

    def asarray(self, x: Any) -> Array:
        return x

    def export(self, x: Array) -> object:
        with x.device:
            return x.__dlpack__(stream=-1)  # The work goes on its own stream.

    def wrap(self, shape: tuple[int, ...], dtype: str, memory: Any) -> Array:
        return self.cupy.ndarray(shape, dtype, memory)

    def to_numpy(self, x: Array) -> Array:
        return x.get()

    def packed(self, x: Array, dtype: str) -> Array:
        with x.device:
            return super().packed(x, dtype)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        with self.cupy.cuda.Device(self.gpu):
            return self.cupy.empty(shape, dtype)


class TorchBackend(Backend):
    def __init__(self, gpu: int | None) -> None:
        super().__init__(gpu)
        self.torch = sys.modules["torch"]
        self.device = self.torch.device("cpu" if gpu is None else f"cuda:{gpu}")

    def on_host(self) -> Backend:
        return the_backend(TorchBackend, None)

    def stream(self) -> tuple[int, object]:
        # As Triton asks: making a Stream takes microseconds. PyTorch never destroys a stream.
        return 0 if self.gpu is None else self.torch._C._cuda_getCurrentRawStream(self.gpu), None

    def stream_setter(self) -> Callable[[], object]:
        if self.gpu is None:
            return super().stream_setter()
        cuda = self.torch.cuda
        return functools.partial(cuda.set_stream, cuda.current_stream(self.gpu))

    def allocate(self, size: int) -> tuple[object, int] | None:
        torch = self.torch
        # Words as wide as the size allows can be viewed as any type that fills it.
        size = max(size, 8)
        count, word = (size // 8, torch.int64) if size % 8 == 0 else (-(-size // 4), torch.int32)
        try:
            words = torch.empty(count, dtype=word, device=self.device)
        except torch.cuda.OutOfMemoryError:
            return None
        return words, words.data_ptr()

    def asarray(self, x: Any) -> Array:
        if x.is_complex():
            raise TypeError(f"the array must hold real numbers, not {x.dtype}")
        return x.detach().resolve_neg() if x.requires_grad or x.is_neg() else x

    def export(self, x: Array) -> object:
        return None if x.is_neg() else self.torch.to_dlpack(x)

    def wrap(self, shape: tuple[int, ...], dtype: str, memory: Any) -> Array:
        x = self.view(memory, dtype)
        return x if x.shape == shape else x.resize_(*shape)

    def from_numpy(self, x: Array) -> Array:
        return self.torch.from_numpy(x)

    def to_numpy(self, x: Array) -> Array:
        return x.detach().cpu().numpy()

    def strides_of(self, x: Array) -> tuple[int, ...]:
        return tuple(x.stride())

    def packed(self, x: Array, dtype: str) -> Array:
        return x.to(getattr(self.torch, dtype)).contiguous()

    def view(self, x: Array, dtype: str) -> Array:
        wanted = getattr(self.torch, dtype)
        return x if x.dtype is wanted else x.view(wanted)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        if self.gpu is None and math.prod(shape) >= 1 << 20:  # NumPy asks for huge pages.
            return self.from_numpy(np.empty(shape, dtype))
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=self.device)

    def unstack(self, x: Array) -> Any:
        return x.unbind()

    def copy(self, x: Array) -> Array:
        # On the host PyTorch would copy with its own threads, whatever the call's limit.
        return self.torch.from_numpy(x.numpy().copy()) if self.gpu is None else x.clone()

    def take_over(self, x: Array) -> bool:
        if x.is_inference():
            return bool(self.torch.is_inference_mode_enabled())
        self.torch.autograd.graph.increment_version(x)
        return True


NUMPY = Backend()
backends: dict[tuple[type[Backend], int | None], Backend] = {}


def the_backend(kind: type[Backend], gpu: int | None) -> Backend:
    return backends.get((kind, gpu)) or backends.setdefault((kind, gpu), kind(gpu))


def backend_of(x: object) -> Backend:
    if type(x) is np.ndarray:
        return NUMPY
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(x, torch.Tensor):
        if not (x.is_cuda or x.is_cpu):
            raise TypeError(f"a tensor must be on the CPU or a CUDA device, not on {x.device}")
        return the_backend(TorchBackend, x.get_device() if x.is_cuda else None)
    if cupy and isinstance(x, cupy.ndarray):
        return the_backend(CupyBackend, x.device.id)
    return NUMPY
