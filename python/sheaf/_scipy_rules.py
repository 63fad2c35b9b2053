"""SciPy's rules for the arguments of a KDTree, where they are not sheaf's own."""

import math
import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core

Floats: TypeAlias = NDArray[np.float64]

MOST_THREADS = 1024  # SHEAF_MAX_THREADS
MOST_EASING = 2.0**-40


def as_floats(x: ArrayLike, copy: bool = False) -> Floats:
    x = np.asarray(x)
    if x.dtype.kind == "c":
        raise TypeError("KDTree does not work with complex data")
    return x.astype(np.float64, order="C", copy=copy)


def magnitude(x: Floats, name: str) -> float:
    """The greatest of any coordinate. They must all be finite."""
    greatest = _core.magnitude(x)
    if not math.isfinite(greatest):
        raise ValueError(f"{name} must be finite, check for nan or inf values")
    return greatest


def spread(values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    filled = np.empty(shape)
    filled[...] = np.asarray(values, np.float64)
    return filled


def check_inside(data: Floats, boxsize: Floats) -> None:
    periodic = boxsize > 0
    if ((data >= boxsize) & periodic).any():
        raise ValueError("Some input data are greater than the size of the periodic box.")
    if ((data < 0) & periodic).any():
        raise ValueError("Negative input data are outside of the periodic box.")


def threads_for(workers: int | None) -> int | None:
    """None is sheaf's default."""
    workers = 1 if workers is None else operator.index(workers)
    if workers == -1:
        return None
    if workers < 1:
        raise ValueError(f"Invalid number of workers {workers}, must be -1 or > 0")
    return min(workers, MOST_THREADS)


def ranks_for(k: Any) -> tuple[NDArray[np.intp] | None, int]:
    """Which of the nearest are wanted, counting from 1, or None for all up to the highest; and it."""
    if k is None:
        raise ValueError("k must be an integer or a sequence of integers")
    if type(k) is int and k > 0:
        return None, k
    ranks = np.asarray(k if np.ndim(k) else np.arange(1, k + 1)).astype(np.intp)
    if ranks.ndim != 1 or not len(ranks) or ranks.min() < 1:
        raise ValueError(f"k is {k}, but must be 1 or more, or a sequence of such integers")
    return ranks if np.ndim(k) else None, int(ranks.max())


def signless(r: Any, p: float) -> Any:
    """SciPy compares with the p-th power of a radius, so an even p forgets its sign."""
    if p == 2:
        return abs(r)
    return np.where(np.isinf(r), r, abs(r))[()] if p % 2 == 0 else r


def reach(bound: float, p: float) -> float | None:
    """An inclusive limit for an exclusive bound. If p is 2, it still takes in the bound itself."""
    if not 0 < bound < math.inf:
        return None if bound > 0 else 0
    return bound if p == 2 else math.nextafter(bound, 0)


def squares(queries: Floats, points: Floats, boxsize: Floats | None) -> Floats:
    """The squared distance of each query from its point, rounded as in a search."""
    gaps = abs(queries - points)
    if boxsize is not None:
        wraps = boxsize > 0
        inside = abs(queries[:, wraps] % boxsize[wraps] - points[:, wraps])
        gaps[:, wraps] = np.minimum(inside, boxsize[wraps] - inside)
    return (gaps * gaps).cumsum(axis=1)[:, -1]


def check_overflow(gaps: Floats, p: float) -> None:
    """`gaps` has rows of the greatest that a search can meet along each axis."""
    with np.errstate(over="ignore"):
        sizes = gaps if p == math.inf else (gaps**p).sum(axis=-1)
    if np.isinf(sizes).any():
        raise ValueError(
            "Encountering floating point overflow. The value of p too large for this dataset; "
            "For such large p, consider using the special case p=np.inf ."
        )


def may_overflow(gap: float, dims: int, p: float) -> bool:
    return gap > 1 and math.log2(gap) * (1 if p == math.inf else p) + math.log2(dims) > 1020


def eased(r: Any, eps: float) -> Any:
    """SciPy may go up to r * (1 + eps), and callers count on that for a pair at r but for rounding."""
    if not eps > 0:
        return r
    with np.errstate(over="ignore"):
        return np.asarray(r, np.float64) * (1 + min(eps, MOST_EASING))


def weights_for(
    weights: Any, count: int, other_count: int, same_tree: bool
) -> tuple[Floats | None, Floats | None]:
    """Those of each tree. They are one object if they were given as one."""

    def checked(given: Any, count: int) -> Floats | None:
        if given is not None and np.shape(given) != (count,):
            raise ValueError("Number of weights differ from the number of data points")
        return None if given is None else np.ascontiguousarray(given, np.float64)

    if isinstance(weights, tuple):
        own, others = weights
        return checked(own, count), checked(others, other_count)
    if weights is not None and not same_tree:
        raise ValueError("Two different trees are used. Specify weights for both in a tuple.")
    both = checked(weights, count)
    return both, both
