"""Makes a call that PyTorch may be watching: by an operator if it is traced, and with gradients."""

import functools
from typing import Any

import torch
from torch import Tensor

from .._tracing import FUNCTIONS
from ._gradients import WITH_GRADIENTS, distances_to
from ._layouts import LAYOUTS, Arguments, with_tensors
from ._operators import call_operator
from ._state import is_traced, run_uncompiled, wants_gradient


@run_uncompiled
def call_watched(name: str, a: Arguments) -> Any:
    if name.startswith("Tree."):
        return call_on_tree(name.removeprefix("Tree."), a)
    if not has_tensor(a):
        return call_untraced(name, a)
    if name in WITH_GRADIENTS:
        return WITH_GRADIENTS[name](search, name, a)
    return search(name, a) if name in LAYOUTS else call_untraced(name, a)


def has_tensor(a: Arguments) -> bool:
    return any(isinstance(x, Tensor) or (type(x) is dict and has_tensor(x)) for x in a.values())


def search(name: str, a: Arguments) -> Any:
    return call_operator(name, with_tensors(a)) if is_traced(a) else FUNCTIONS[name](**a)


def call_untraced(name: str, a: Arguments) -> Any:
    if torch.compiler.is_dynamo_compiling():
        return between_graphs(name, a)
    sources = a["self"]._source if "self" in a else None
    if has_tensor({**a, **(sources or {})}) and is_traced(a):
        raise RuntimeError(
            f"sheaf.{name} cannot be traced: the trace would give this call's result for every "
            "input. Searches in one call, such as sheaf.radius, can be"
        )
    return FUNCTIONS[name](**a)


between_graphs = torch._disable_dynamo(call_watched)


def call_on_tree(method: str, a: Arguments) -> Any:
    """A tree keeps a copy of its arguments in `_source` if they are traced or want a gradient.

    A traced one is not built: each search of it is the function of the same name.
    """
    tree, own = a["self"], {name: x for name, x in a.items() if name != "self"}
    if method in ("__init__", "refit"):
        return place_tree(tree, method, own)
    source, traced = tree._source, is_traced(a)
    if traced and is_deferred(tree) and method in LAYOUTS:
        return call_watched(method, {**source, **own})
    if traced and is_deferred(tree) and method == "distance":
        return distances_to(search, {**source, **own})
    if traced or method not in WITH_GRADIENTS or not wants_gradient({**(source or {}), **own}):
        return call_untraced(f"Tree.{method}", a)
    # The search gives the vectors, so with no source only the points' dimensions are needed.
    source = source or {"points": torch.empty(0, tree.dims)}
    in_tree = functools.partial(search_tree, tree, source)
    if method == "distance":
        return distances_to(in_tree, {**source, **own})
    return WITH_GRADIENTS[method](in_tree, method, {**source, **own})


def is_deferred(tree: Any) -> bool:
    return "_tree" not in tree.__dict__


def search_tree(tree: Any, source: Arguments, method: str, a: Arguments) -> Any:
    if not tree._made_watched and tree.dims > 3 and a.get("distances"):
        raise ValueError(
            "in over 3 dimensions, a gradient needs a Tree that was made with one: "
            f"call sheaf.{method} with the points, or detach the arguments"
        )
    own = {name: x for name, x in a.items() if name not in source}
    return FUNCTIONS[f"Tree.{method}"](tree, **own)


def place_tree(tree: Any, method: str, own: Arguments) -> None:
    """Makes or refits it."""
    traced = has_tensor(own) and is_traced(own) and is_deferred(tree)
    if not (traced or tree._source or wants_gradient(own)):
        call_untraced(f"Tree.{method}", {"self": tree, **own})
        return
    own = with_tensors(own)
    if not traced:
        call_untraced(f"Tree.{method}", {"self": tree, **own})
    tree._made_watched = tree._made_watched or method == "__init__"
    if tree._source is None:
        tree._source = {}
    for name, x in own.items():
        if x is not None:  # In place, since the trees from on_threads share it.
            tree._source[name] = x.clone() if isinstance(x, Tensor) else x
