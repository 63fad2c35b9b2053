"""An operator, `torch.ops.sheaf.NAME`, for each function that has a layout.

All have one schema, so a search gains an option with no change here. The tensors and numbers of a
call travel in three lists, where a tracer can make them symbolic, and its keywords as JSON:

    sheaf.knn(x, 8, sort="index")
    torch.ops.sheaf.knn([x], [8], [], '{"points": "$tensor", "k": "$int", "sort": "index"}')

No gradient flows through an operator. _gradients.py adds it to the results.
"""

import functools
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backends import name_of
from .._tracing import FUNCTIONS
from ._layouts import LAYOUTS, UNKNOWN, Arguments, device_of
from ._state import run_uncompiled

SCHEMA = "(Tensor[] tensors, SymInt[] integers, float[] reals, str keywords) -> Tensor[]"
LIBRARY = torch.library.Library("sheaf", "DEF")
# torch.compile must keep what waits for the GPU out of its CUDA graphs. The tag came in 2.8.
WAITS = (torch.Tag.cudagraph_unsafe,) if hasattr(torch.Tag, "cudagraph_unsafe") else ()


class Operands(NamedTuple):
    tensors: list[Tensor]
    integers: list[int]
    reals: list[float]


def encode(value: Any, operands: Operands) -> str:
    """As JSON, in a way that Dynamo can follow."""
    if isinstance(value, Tensor):
        operands.tensors.append(value.detach())
        return '"$tensor"'
    if value is None or isinstance(value, bool):
        return "null" if value is None else "true" if value else "false"
    if isinstance(value, (int, torch.SymInt)):
        operands.integers.append(value)
        return '"$int"'
    if isinstance(value, (float, torch.SymFloat)):
        operands.reals.append(value)
        return '"$real"'
    if isinstance(value, (str, torch.device, torch.dtype)):
        return '"' + str(value).removeprefix("torch.") + '"'
    if isinstance(value, (type, np.dtype)):
        return '"' + np.dtype(value).name + '"'
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join([encode(item, operands) for item in value]) + "]"
    if isinstance(value, np.generic):
        return encode(value.item(), operands)
    return encode(torch.from_numpy(np.array(value)), operands)


def operands_of(arguments: Arguments) -> tuple[list[Tensor], list[int], list[float], str]:
    operands = Operands([], [], [])
    items = [f'"{name}": {encode(value, operands)}' for name, value in arguments.items()]
    return *operands, "{" + ", ".join(items) + "}"


def decode(value: Any, queues: Mapping[str, Iterator[Any]]) -> Any:
    if isinstance(value, list):
        return [decode(item, queues) for item in value]
    return next(queues[value]) if value in queues else value


parse = functools.lru_cache(256)(json.loads)


def arguments_of(
    tensors: list[Tensor], integers: list[int], reals: list[float], keywords: str
) -> Arguments:
    queues = {"$tensor": iter(tensors), "$int": iter(integers), "$real": iter(reals)}
    arguments = {name: decode(value, queues) for name, value in parse(keywords).items()}
    if arguments.get("dtype") is not None:
        arguments["dtype"] = name_of(arguments["dtype"])
    return arguments


def own_memory(x: Tensor) -> Tensor:
    """The results of an operator may not be views of each other."""
    whole = x.is_contiguous() and not x.storage_offset()
    return x if whole else x.clone(memory_format=torch.contiguous_format)


def register(name: str) -> None:
    layout = LAYOUTS[name]

    def kernel(*operands: Any) -> list[Tensor]:
        arguments = arguments_of(*operands)
        names = list(layout.columns(arguments))
        return [own_memory(x) for x in layout.split(FUNCTIONS[name](**arguments), names)]

    def fake(*operands: Any) -> list[Tensor]:
        arguments = arguments_of(*operands)
        device, unknown = device_of(arguments), functools.cache(new_size)
        return [
            torch.empty(
                [unknown() if n is UNKNOWN else n for n in shape], dtype=dtype, device=device
            )
            for dtype, *shape in layout.columns(arguments).values()
        ]

    LIBRARY.define(name + SCHEMA, tags=(torch.Tag.pt2_compliant_tag, *WAITS * layout.waits))
    LIBRARY.impl(name, run_uncompiled(kernel), "CompositeExplicitAutograd")
    torch.library.register_fake(f"sheaf::{name}", fake, lib=LIBRARY)
    if hasattr(torch.library, "register_vmap"):  # It came in 2.5.
        torch.library.register_vmap(
            f"sheaf::{name}", functools.partial(map_over, name), lib=LIBRARY
        )


def map_over(name: str, info: Any, axes: Any, tensors: list[Tensor], *rest: Any) -> Any:
    """The rule of torch.vmap: a search for each item."""
    operator, results = getattr(torch.ops.sheaf, name).default, []
    for item in range(info.batch_size):
        own = [x if axis is None else x.select(axis, item) for x, axis in zip(tensors, axes[0])]
        results.append(operator(own, *rest))
    columns = list(zip(*results))
    if any(x.shape != column[0].shape for column in columns for x in column):
        raise RuntimeError(
            f"torch.vmap cannot stack results of sheaf.{name} that differ in length: "
            "search a batch, or use sheaf.torch.padded_neighbor_list"
        )
    return [torch.stack(column) for column in columns], [0] * len(columns)


def new_size() -> Any:
    return torch.library.get_ctx().new_dynamic_size()


def call_operator(name: str, arguments: Arguments) -> Any:
    """What the function of that name returns."""
    layout = LAYOUTS[name]
    tensors = getattr(torch.ops.sheaf, name).default(*operands_of(arguments))
    return layout.join(dict(zip(layout.columns(arguments), tensors)), arguments)


for each in LAYOUTS:
    register(each)
