"""What PyTorch is doing around a call."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._layouts import POINTS, Arguments

CAN_COMPILE = torch.__version__ >= "2.7"  # Gradients and the rest need only 2.4.


def is_recorded() -> bool:
    """Whether a graph is being made that, unlike torch.compile's, serves any later input."""
    if torch.compiler.is_dynamo_compiling():
        return CAN_COMPILE and bool(torch.compiler.is_exporting())
    proxy = torch._C._TorchDispatchModeKey.PROXY
    return bool(
        torch._C._is_tracing()
        or torch._C._get_dispatch_mode(proxy)
        or torch._ops._get_dispatch_mode_pre_dispatch(proxy)
    )


def is_traced(a: Arguments) -> bool:
    """Whether the call must be visible, or its tensors may be fake."""
    if torch.compiler.is_dynamo_compiling() or is_recorded():
        return True
    return any(
        isinstance(x, Tensor) and torch._C._dispatch_keys(x).has(torch.DispatchKey.Python)
        for x in a.values()
    )


def is_transformed() -> bool:
    """Whether the call is inside a function of torch.func, whose tensors are wrappers."""
    return bool(torch._C._are_functorch_transforms_active())


def is_tracked(x: object) -> bool:
    """Whether a derivative in it may be taken."""
    if not (isinstance(x, Tensor) and x.is_floating_point()):
        return False
    if torch.autograd.forward_ad._current_level >= 0 or is_recorded():
        return True
    # A wrapper's `requires_grad` speaks only for the innermost transform.
    return torch.is_grad_enabled() and (x.requires_grad or is_transformed())


def wants_gradient(a: Arguments) -> bool:
    return any(is_tracked(a.get(name)) for name in (*POINTS, "queries", "cell", "boxsize"))


def run_uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Between graphs, torch.compile would try each frame under this function, down to the
    binding's callbacks. This stops that at no cost, and still lets a graph inline it."""
    frames = torch._C._dynamo.eval_frame
    if CAN_COMPILE:
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function
