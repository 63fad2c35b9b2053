"""Makes a call that PyTorch may be watching: by an operator if it is traced, and with gradients.

A Tree keeps a copy of its arguments in `_source` if they are traced or want a gradient. One that is
made under a tracer is not built there: each search of it is the function of the same name.
"""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._backends import TorchBackend
from .._tracing import FUNCTIONS
from ._gradients import WITH_GRADIENTS, Search, without_out
from ._layouts import LAYOUTS, Arguments, with_tensors
from ._operators import call_operator
from ._state import CAN_COMPILE, is_traced, is_transformed, run_uncompiled, wants_gradient

TAKE_POINTS = "__init__", "refit"


@run_uncompiled
def call_watched(name: str, arguments: Arguments) -> Any:
    tree, method = arguments.get("self"), name.removeprefix("Tree.")
    own = {key: x for key, x in arguments.items() if key != "self"}
    a = own if tree is None else {**(tree._source or {}), **own}
    traced = is_traced(a)
    if (traced or (tree is None and is_transformed())) and can_trace(tree, method, a):
        if method in TAKE_POINTS:
            return keep_source(tree, own)
        return with_gradients(search_by_operator, method, a)
    if torch.compiler.is_dynamo_compiling():
        return between_graphs(name, arguments)
    if traced and (has_tensor(a) or holds_tensors(tree)):
        raise RuntimeError(
            f"sheaf.{name} cannot be traced: the trace would give this call's result for every "
            "input. Searches in one call, such as sheaf.radius, can be"
        )
    if tree is None:
        return with_gradients(search_directly, name, a)
    if method in WITH_GRADIENTS and wants_gradient(a):
        fixed = {**tree._constants, **(tree._source or {}), "dims": tree.dims}
        search = functools.partial(search_tree, tree, fixed.keys() - own.keys())
        return with_gradients(search, method, {**fixed, **own})
    result = search_directly(name, arguments)
    if method in TAKE_POINTS and (tree._source or wants_gradient(own)):
        keep_source(tree, own)
    return result


between_graphs = torch._disable_dynamo(call_watched)


def can_trace(tree: Any, method: str, a: Arguments) -> bool:
    if torch.compiler.is_dynamo_compiling() and not CAN_COMPILE:
        return False
    has_operator = method in LAYOUTS or method in ("distance", *TAKE_POINTS)
    return has_operator and has_tensor(a) and not is_built(tree)


def has_tensor(a: Arguments) -> bool:
    return any(isinstance(x, Tensor) or (type(x) is dict and has_tensor(x)) for x in a.values())


def is_built(tree: Any) -> bool:
    return tree is not None and "_tree" in tree.__dict__


def holds_tensors(tree: Any) -> bool:
    return is_built(tree) and isinstance(tree._tree.backend, TorchBackend)


def keep_source(tree: Any, own: Arguments) -> None:
    if tree._source is None:
        tree._source = {}
    for name, x in with_tensors(own).items():
        if x is not None:  # In place, since the trees from on_threads share it.
            tree._source[name] = x.clone() if isinstance(x, Tensor) else x


def with_gradients(search: Search, name: str, a: Arguments) -> Any:
    return WITH_GRADIENTS[name](search, name, a) if name in WITH_GRADIENTS else search(name, a)


def search_by_operator(name: str, a: Arguments) -> Any:
    return call_operator(name, with_tensors(without_out(a)))


def search_directly(name: str, a: Arguments) -> Any:
    if is_transformed():
        return BelowTransforms.apply(FUNCTIONS[name], without_out(a))
    return FUNCTIONS[name](**a)


def search_tree(tree: Any, its_own: set[str], method: str, a: Arguments) -> Any:
    rest = {name: x for name, x in a.items() if name not in its_own}
    return search_directly(f"Tree.{method}", {"self": tree, **rest})


class BelowTransforms(torch.autograd.Function):  # type: ignore[misc]
    """Calls a function with the plain tensors that are inside those of torch.func."""

    @staticmethod
    def forward(function: Callable[..., Any], a: Arguments) -> Any:
        return function(**a)

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass

    @staticmethod
    def vmap(_info: Any, _axes: Any, function: Callable[..., Any], _a: Arguments) -> NoReturn:
        raise RuntimeError(
            f"torch.vmap cannot map sheaf.{function.__qualname__}. "
            "It can map searches in one call, such as sheaf.nearest"
        )
