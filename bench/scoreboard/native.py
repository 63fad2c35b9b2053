"""The compiled half of the scoreboard, in c/, through ctypes."""

import ctypes as c
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .job import Array, Declined, Job, Run

TYPES = {"float32": 1, "float64": 2, "uint8": 4, "int32": 7, "int64": 9}  # Of sheaf/type.h.
ERROR_BYTES = 1024
UNAVAILABLE = 5


class Value(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("data", c.c_void_p),
        ("count", c.c_int64),
        ("width", c.c_int64),
        ("type", c.c_int),
    )


@cache
def library(build: Path) -> c.CDLL:
    loaded = c.CDLL(f"{build}/libscoreboard_c.so")
    pointer, text = c.c_void_p, c.c_char_p
    signatures: dict[str, Any] = {
        "cloud": (c.c_double, text, c.c_int64, c.c_uint64, pointer, c.c_int64, pointer),
        "has": (c.c_bool, text),
        "open": (pointer, c.c_bool, pointer, c.c_int, text),
        "time": (c.c_int, pointer, text, pointer, text),
        "output": (c.POINTER(Value), pointer, c.c_int),
        "copy": (c.c_int, pointer, pointer, pointer, c.c_size_t),
        "peak": (c.c_size_t, pointer),
        "close": (None, pointer),
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(loaded, f"scoreboard_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


def generate(
    build: Path, kind: str, count: int, seed: int, tile: Array = ()
) -> tuple[Array, float]:
    """One of the clouds of bench/common/clouds.c, and its radius."""
    points, tile = np.empty((count, 3), "f4"), np.ascontiguousarray(tile, "f4")
    r = library(build).scoreboard_cloud(
        kind.encode(), count, seed, tile.ctypes.data, len(tile), points.ctypes.data
    )
    return points, r


class Output:
    """An array in the memory of a run's device. Only the slices that are asked for are copied."""

    def __init__(self, fetch: Callable[[int, int, int], int], value: Value) -> None:
        self.fetch, self.address, self.count = fetch, value.data, int(value.count)
        name = next(name for name, number in TYPES.items() if number == value.type)
        self.item = np.dtype((name, (value.width,) if value.width > 1 else ()))

    def __len__(self) -> int:
        return self.count

    def halves(self) -> tuple["Output", "Output"]:
        first, second = copy(self), copy(self)
        first.count = second.count = self.count // 2
        second.address += first.count * self.item.itemsize
        return first, second

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(self.count)
        to = np.empty(stop - start, self.item)
        if self.fetch(to.ctypes.data, self.address + start * self.item.itemsize, to.nbytes):
            raise RuntimeError("an output could not be copied to the host")
        return to


def as_array(given: Any) -> Array:
    if isinstance(given, str | Path):
        return np.frombuffer(f"{given}\0".encode(), "u1")
    return np.ascontiguousarray(given if isinstance(given, np.ndarray) else float(given))


@contextmanager
def in_c(job: Job, prefix: str = "") -> Iterator[Callable[[], Run]]:
    """Opens the call of c/calls.c that has the job's name, after `prefix`."""
    lib, call = library(job.build), (prefix + job.call).encode()
    if not lib.scoreboard_has(call):
        raise Declined
    arrays = {name.encode(): as_array(given) for name, given in job.arguments.items()}
    values = (Value * len(arrays))()
    for at, (name, a) in enumerate(arrays.items()):
        values[at] = Value(name, a.ctypes.data, len(a), a[0].size, TYPES[a.dtype.name])
    error = c.create_string_buffer(ERROR_BYTES)
    handle = lib.scoreboard_open(job.device == "gpu", values, len(values), error)
    if not handle:
        raise RuntimeError(error.value.decode())

    def fetch(to: int, source: int, size: int) -> int:
        return int(lib.scoreboard_copy(handle, to, source, size))

    def run() -> Run:
        ms = c.c_double()
        if status := lib.scoreboard_time(handle, call, c.byref(ms), error):
            kind = NotImplementedError if status == UNAVAILABLE else RuntimeError
            raise kind(error.value.decode())
        outputs: dict[str, Output] = {}
        while found := lib.scoreboard_output(handle, len(outputs)):
            outputs[found[0].name.decode()] = Output(fetch, found[0])
        answer: Any = (
            SimpleNamespace(**outputs) if "offsets" in outputs else next(iter(outputs.values()))
        )
        if "edges" in outputs:
            answer.queries, answer.indices = outputs["edges"].halves()
        elif "padded" in outputs:
            answer = outputs["padded"][:]
        elif call == b"nearest":
            answer = outputs["indices"][:]
        if prefix or job.call in ("graph", "radius_chunks", "read"):  # Not all in the context.
            return Run(ms.value, answer)
        given = sum(a.nbytes for a in arrays.values())
        made = sum(len(output) * output.item.itemsize for output in outputs.values())
        return Run(ms.value, answer, lib.scoreboard_peak(handle) - given - made)

    try:
        yield run
    finally:
        lib.scoreboard_close(handle)
