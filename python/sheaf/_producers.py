"""The user's C, with its types declared from NumPy's, compiled for a context's device."""

import ctypes
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _core
from ._backends import NUMPY, Array, backend_of, name_of
from ._inputs import as_numbers
from ._libraries import load_nvrtc

NAME = "sheaf_python_producer"
PLAIN = f"SHEAF_PRODUCER({NAME}, produce, Data, Emitter);"
SIZED = f"SHEAF_SIZED_PRODUCER({NAME}, count, make, Data, Record);"
VISITOR = f"SHEAF_VISITOR({NAME}, on_hit, Data, Record);"

# A walk needs more registers than a producer usually gets.
FOR_TREES = """#include <sheaf/query.h>
#undef SHEAF_PRODUCER_BLOCKS
#define SHEAF_PRODUCER_BLOCKS 3
"""

C_TYPES = {"bool": "bool", "float32": "float", "float64": "double"} | {
    f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def get_include() -> str:
    """The folder of sheaf's C headers, such as `sheaf/kernel.h` for a CuPy kernel."""
    return os.path.join(os.path.dirname(__file__), "include")


def field_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f"{name!r} cannot be the name of a field in C")
    return name


@functools.lru_cache(1024)  # NumPy takes microseconds to name a type.
def declare(name: str, dtype: np.dtype[Any], pointer: bool = False) -> str:
    name = field_name(name)
    if dtype.base.name not in C_TYPES:
        raise TypeError(f"{name} is of type {dtype}, but must be one of {list(C_TYPES)}")
    c_type = C_TYPES[dtype.base.name]
    extents = "".join(f"[{extent}]" for extent in dtype.shape)
    return f"const {c_type} *{name};" if pointer else f"{c_type} {name}{extents};"


@functools.lru_cache(256)
def declare_record(layout: np.dtype[Any]) -> str:
    if not layout.itemsize:
        raise ValueError(f"a record of type {layout} has no bytes")
    if layout.names:
        members = " ".join(declare(name, layout[name]) for name in layout.names)
    elif layout.shape:  # C cannot assign an array.
        members = declare("values", layout)
    else:
        return "typedef " + declare("Record", layout)
    return f"typedef struct Record {{ {members} }} Record;"


def as_field(value: Any) -> Array:
    """Booleans count as bytes."""
    array = as_numbers(value)
    return backend_of(array).view(array, "uint8") if name_of(array.dtype) == "bool" else array


class Data:
    """A producer's struct: each tree's view, a pointer to each array in C order, and each number."""

    def __init__(self, data: Mapping[str, Any] | None) -> None:
        data = data or {}
        inner = {name: getattr(value, "_tree", None) for name, value in data.items()}
        self.trees = {name: each for name, each in inner.items() if isinstance(each, _core.Tree)}
        given = {name: as_field(value) for name, value in data.items() if name not in self.trees}
        self.arrays = {name: each for name, each in given.items() if each.ndim}
        numbers = {
            name: backend_of(each).to_numpy(each) for name, each in given.items() if not each.ndim
        }
        layout = np.dtype([(name, value.dtype) for name, value in numbers.items()], align=True)
        self.numbers = np.array(tuple(numbers.values()), layout).tobytes()
        backends = [NUMPY, *map(backend_of, self.arrays.values())]
        backends += [tree.backend for tree in self.trees.values()]
        self.backend = max(backends, key=lambda each: (each.gpu is not None, each != NUMPY))
        members = [f"sheaf_view {field_name(name)};" for name in self.trees]
        members += [
            declare(name, np.dtype(name_of(each.dtype)), True) for name, each in self.arrays.items()
        ]
        members += [declare(name, value.dtype) for name, value in numbers.items()]
        self.declaration = f"typedef struct Data {{ {' '.join(members) or 'char none_;'} }} Data;"

    def device_for(self, asked: object) -> object:
        """A view is of use only on its tree's device."""
        if self.trees and asked in (None, "auto"):
            return next(iter(self.trees.values())).device
        return asked

    def program(self, source: str, layout: np.dtype[Any], form: str) -> str:
        return (
            f"{FOR_TREES if self.trees else ''}{self.declaration}\n{declare_record(layout)}\n"
            f'typedef SHEAF_EMITTER(Record) Emitter;\n#line 1 "source"\n{source}\n{form}\n'
        )

    def arguments(
        self, context: _core.Context, source: str, layout: np.dtype[Any], form: str
    ) -> tuple[object, list[object], bytes, list[_core.Tree]]:
        """The producer and its data, as the binding takes them."""
        text = self.program(source, layout, form)
        if context.on_gpu:
            load_nvrtc()
        producer = (
            _core.compile_producer(context, text, NAME) if context.on_gpu else compile_for_cpu(text)
        )
        return producer, list(self.arrays.values()), self.numbers, list(self.trees.values())

    def for_context(self, source: str, layout: np.dtype[Any], form: str) -> Callable[..., object]:
        """The binding calls it once it knows the device."""
        return functools.partial(self.arguments, source=source, layout=layout, form=form)


@functools.cache
def compile_for_cpu(text: str) -> object:
    """Multiply-adds are not fused, here or on a GPU, so both give the same records."""
    import shlex
    import subprocess
    import tempfile

    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = ["-std=gnu11", "-O3", "-ffp-contract=off", "-fno-math-errno", "-shared", "-fPIC"]
    flags += [
        "-Werror=implicit-function-declaration",
        "-Werror=incompatible-pointer-types",
        "-Werror=return-type",
    ]
    flags += ["-I", get_include(), "-include", "sheaf/visitor.h", "-x", "c", "-", "-lm"]
    with tempfile.TemporaryDirectory(prefix="sheaf-") as folder:
        library = os.path.join(folder, "producer.so")
        try:
            run = subprocess.run(
                [*compiler, *flags, "-o", library],
                input=text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except OSError as error:
            raise RuntimeError(
                f"a producer for the CPU needs a C compiler, named by CC: {error}"
            ) from error
        if run.returncode:
            raise ValueError(f"the source does not compile:\n{run.stderr}")
        return _core.producer_at(ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(library), NAME)))
