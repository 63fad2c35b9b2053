"""The hook through which PyTorch's tracers and its autograd see a call.

They cannot see into C: a trace would keep one call's results as constants, and distances would have
no gradient. So a call that PyTorch is watching goes to sheaf.torch, and any other straight on.
"""

import functools
from collections.abc import Callable
from sys import modules
from typing import Any, TypeVar, cast

import numpy as np

from ._backends import NUMPY

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""Each function that has the hook, without it."""

NOT_TENSORS = frozenset((np.ndarray, float, int, bool, str, type(None)))


def is_watched(torch: Any, values: tuple[Any, ...], any_tensor: bool = False) -> bool:
    """A quick test, which may say yes when nothing watches. A tree's tensors are not `values`."""
    for value in values:
        kind = type(value)
        if kind in NOT_TENSORS:
            continue
        if kind is torch.Tensor and not value.requires_grad:
            any_tensor = True
        elif kind is dict:  # A producer's data.
            if is_watched(torch, tuple(value.values())):
                return True
        elif issubclass(kind, torch.Tensor):
            return True
    if not any_tensor:
        return False
    state = torch._C
    return bool(
        state._len_torch_dispatch_stack()
        or state._is_torch_function_mode_enabled()
        or state._are_functorch_transforms_active()
        or state._is_tracing()
        or torch.autograd.forward_ad._current_level >= 0
    )


def traceable(function: F) -> F:
    """Adds the hook. torch/_layouts.py says what the function of this name returns."""
    name, code = function.__qualname__, function.__code__
    names = code.co_varnames[: code.co_argcount]
    of_tree = name.startswith("Tree.") and name != "Tree.__init__"
    required = names[: len(names) - len(function.__defaults__ or ())]
    FUNCTIONS[name] = function

    def call(*args: Any, **options: Any) -> Any:
        torch = modules.get("torch")
        if torch is None or not (
            torch.compiler.is_dynamo_compiling()
            or (of_tree and args[0]._source)
            or is_watched(
                torch,
                args + tuple(options.values()) if options else args,
                of_tree and args[0]._tree.backend is not NUMPY,
            )
        ):
            return function(*args, **options) if options else function(*args)
        from .torch._watched import call_watched

        arguments = {**dict(zip(names, args)), **options}
        if len(arguments) != len(args) + len(options) or any(n not in arguments for n in required):
            return function(*args, **options)  # It raises Python's own TypeError.
        return call_watched(name, arguments)

    # torch.compile keeps only a few forms of each code object, so functions must not share one.
    call.__code__ = call.__code__.replace(co_name=function.__name__)
    return cast(F, functools.wraps(function)(call))
