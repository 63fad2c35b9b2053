"""What each search returns, as far as its arguments tell: all that a tracer needs to know."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor, float64, int32, int64

from .._atoms import check_letters
from .._inputs import from_table
from .._results import Clusters, Features, Moments, Rows, Voxels

Arguments: TypeAlias = dict[str, Any]
"""Those of one call, all by name."""
Columns: TypeAlias = dict[str, tuple[Any, ...]]
"""The type and then the shape of each tensor of a result."""

UNKNOWN = None
"""In a shape, the one size that depends on the data."""

POINTS = "points", "positions"
QUERIES = "queries", "lower"


def first_of(a: Arguments, names: tuple[str, ...]) -> Any:
    for name in names:
        if a.get(name) is not None:
            return a[name]
    return None


def device_of(a: Arguments) -> torch.device:
    return first_of(a, (*QUERIES, *POINTS, "indices")).device


def with_tensors(a: Arguments) -> Arguments:
    """Points and queries of another kind become tensors, beside those that are."""
    given = {name: x for name, x in a.items() if name in POINTS + QUERIES and x is not None}
    tensors = {name: x for name, x in given.items() if isinstance(x, Tensor)}
    device = device_of(tensors) if tensors else "cpu"
    others = {name: x for name, x in given.items() if name not in tensors}
    if not torch.compiler.is_dynamo_compiling():  # Dynamo has no arrays with fields.
        others = {name: from_table(x, name) for name, x in others.items()}
    return {
        **a,
        **{name: torch.as_tensor(np.array(x), device=device) for name, x in others.items()},
    }


def dims_of(a: Arguments) -> int:
    if "positions" in a:
        return 3
    dims: int = a.get("dims") or (a["points"].shape[1] if a["points"].dim() > 1 else 1)
    return dims


def length_of(points: Tensor, dims: int) -> int:
    """With one axis they are points on a line, or one point of more dimensions."""
    length: int = points.shape[0] // (dims if points.dim() == 1 else 1)
    return length


def points_in(a: Arguments) -> int:
    return length_of(first_of(a, POINTS), dims_of(a))


def rows_in(a: Arguments) -> int:
    return length_of(first_of(a, QUERIES + POINTS), dims_of(a))


def real_of(a: Arguments) -> torch.dtype:
    return torch.float32 if a.get("dtype") == "float32" else float64


def float_of(points: Tensor) -> torch.dtype:
    return torch.float32 if points.dtype == torch.float32 else float64


def as_matrix(offsets: Tensor, entries: Tensor, width: int, fill: float) -> Tensor:
    """The first `width` entries of each row, and then `fill`."""
    places = offsets[:-1, None] + torch.arange(width, device=offsets.device)
    places = torch.where(places < offsets[1:, None], places + 1, 0)
    return torch.cat([entries.new_full((1,), fill), entries])[places]


def rows_columns(a: Arguments) -> Columns:
    optional = {
        "distances": (real_of(a), UNKNOWN),
        "shifts": (int32, UNKNOWN, dims_of(a)),
        "vectors": (real_of(a), UNKNOWN, dims_of(a)),
        "edges": (int64, 2, UNKNOWN),
    }
    columns: Columns = {"offsets": (int64, rows_in(a) + 1), "indices": (int32, UNKNOWN)}
    if a.get("cap") is not None:
        columns["counts"] = int64, rows_in(a)
    return {**columns, **{name: column for name, column in optional.items() if a.get(name)}}


def join_rows(tensors: dict[str, Tensor], a: Arguments) -> Rows:
    absent: dict[str, Any] = dict.fromkeys(("distances", "shifts", "vectors", "counts", "totals"))
    return Rows(**({**absent, **tensors}), points=points_in(a))


def letter_columns(a: Arguments) -> Columns:
    real = float_of(a["positions"])
    known = {
        "i": (int64, UNKNOWN),
        "j": (int64, UNKNOWN),
        "S": (int32, UNKNOWN, dims_of(a)),
        "D": (real, UNKNOWN, dims_of(a)),
        "d": (real, UNKNOWN),
    }
    check_letters(a["quantities"])
    return {letter: known[letter] for letter in a["quantities"]}


def split_tuple(result: Any, _: list[str]) -> list[Tensor]:
    return list(result) if isinstance(result, tuple) else [result]


def join_tuple(tensors: dict[str, Tensor], _: Arguments) -> Any:
    items = tuple(tensors.values())
    return items if len(items) > 1 else items[0]


def split_fields(result: object, names: list[str]) -> list[Tensor]:
    return [getattr(result, name) for name in names]


class Layout(NamedTuple):
    columns: Callable[[Arguments], Columns]
    split: Callable[[Any, list[str]], list[Tensor]] = split_tuple
    """From a result to the tensors of those columns."""
    join: Callable[[dict[str, Tensor], Arguments], Any] = join_tuple
    """And back."""
    waits: bool = True
    """Whether it may wait for the GPU."""


def of_class(kind: type, columns: Callable[[Arguments], Columns]) -> Layout:
    return Layout(columns, split_fields, lambda tensors, _: kind(**tensors))


def moments_columns(a: Arguments) -> Columns:
    vector = float64, rows_in(a), dims_of(a)
    return {
        "counts": (int64, rows_in(a)),
        "centroids": vector,
        "covariances": (*vector, dims_of(a)),
        "eigenvalues": vector,
        "normals": vector,
    }


def pairs_column(a: Arguments) -> Columns:
    weighted = first_of(a, ("weights", "query_weights")) is not None
    return {"bins": (float64 if weighted else int64, len(a["edges"]))}


def dense_column(a: Arguments) -> Columns:
    return {"indices": (int64, *a["queries"].shape[:2], a["k"])}


def padded_columns(a: Arguments) -> Columns:
    capacity, real = a["capacity"], float_of(a["points"])
    return {
        "edges": (int64, 2, capacity),
        "shifts": (int32, capacity, dims_of(a)),
        "vectors": (real, capacity, dims_of(a)),
        "distances": (real, capacity),
        "mask": (torch.bool, capacity),
        "counts": (int64, points_in(a)),
        "overflow": (torch.bool,),
    }


ROWS = Layout(rows_columns, split_fields, join_rows)
COUNTS = Layout(lambda a: {"counts": (int64, rows_in(a))})
EDGES = Layout(lambda a: {"edges": (int64, 2, UNKNOWN)})
FEATURES = "linearity", "planarity", "scattering", "verticality"

LAYOUTS = {
    "radius": ROWS,
    "knn": ROWS,
    "box": ROWS,
    "rows_edges": Layout(lambda a: {"edges": (int64, 2, a["indices"].shape[0])}),
    "rows_pad": Layout(lambda a: {"indices": (int32, a["offsets"].shape[0] - 1, a["width"])}),
    "radius_counts": COUNTS,
    "box_counts": COUNTS,
    "nearest": Layout(
        lambda a: {
            "distances": (real_of(a), rows_in(a), a["k"]),
            "indices": (int32, rows_in(a), a["k"]),
        }
    ),
    "neighbor_list": Layout(letter_columns),
    "cluster": Layout(lambda a: {"labels": (int32, rows_in(a))}),
    "clusters": of_class(
        Clusters,
        lambda a: {
            "labels": (int32, rows_in(a)),
            "core": (torch.bool, rows_in(a)),
            "sizes": (int64, UNKNOWN),
            "centres": (float64, UNKNOWN, dims_of(a)),
        },
    ),
    "moments": of_class(Moments, moments_columns),
    "normals": Layout(lambda a: {"normals": (float64, rows_in(a), dims_of(a))}),
    "features": of_class(Features, lambda a: dict.fromkeys(FEATURES, (float64, rows_in(a)))),
    "outliers": Layout(lambda a: {"outliers": (torch.bool, rows_in(a))}),
    "pair_counts": Layout(pairs_column),
    "thin": Layout(lambda a: {"indices": (int32, UNKNOWN)}),
    "voxels": of_class(
        Voxels,
        lambda a: {
            "indices": (int32, UNKNOWN),
            "counts": (int64, UNKNOWN),
            "centroids": (float64, UNKNOWN, dims_of(a)),
            "cells": (int32, rows_in(a)),
        },
    ),
    # Those that only sheaf.torch has.
    "radius_edges": EDGES,
    "knn_edges": EDGES,
    "nearest_indices": Layout(lambda a: {"indices": (int64, rows_in(a))}),
    "farthest_indices": Layout(lambda a: {"indices": (int64, UNKNOWN)}),
    "dense_nearest": Layout(dense_column),
    "dense_within": Layout(dense_column),
    "padded_pairs": Layout(padded_columns, waits=False),
}
