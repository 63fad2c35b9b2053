"""Distances and vectors that can be differentiated, any number of times and in either mode.

A vector is linear in its point, its query and the cell. So to the exact value from the search we
add the same formula of `x - x.detach()` for each of those, which is zero but carries the gradient.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Generator
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._atoms import check_letters
from .._results import Distances, Rows
from .._search import both_ways
from ._layouts import POINTS, Arguments, as_matrix, dims_of, first_of, with_tensors
from ._state import is_traced, is_tracked, is_transformed, wants_gradient

Search: TypeAlias = Callable[[str, Arguments], Any]
# Those of the points and the queries, made at first need. The chunks of a search share them. They
# save no tensor for the backward pass, so each chunk can have its own.
Nudges: TypeAlias = dict[str, Tensor]


def without_out(a: Arguments) -> Arguments:
    """For a call that PyTorch records, since it may still need the earlier result."""
    return {name: x for name, x in a.items() if name != "out"}


def nudge(x: Tensor, like: Tensor) -> Tensor:
    return (x - x.detach()).to(like)


def clouds_of(a: Arguments, points: Tensor) -> Tensor:
    """The cloud of each of some indices into the points."""
    if a.get("batch") is not None:
        return torch.as_tensor(a["batch"], device=points.device)[points].long()
    if a.get("offsets") is None:
        raise ValueError(
            "a gradient in the cells of a batch needs a Tree that was made with a cell"
        )
    offsets = torch.as_tensor(a["offsets"], device=points.device)
    return torch.searchsorted(offsets.long().contiguous(), points, right=True) - 1


def cell_moves(a: Arguments, cell: Tensor, shifts: Tensor, points: Tensor) -> Tensor:
    """With no matrix product, which autocast and TF32 would round."""
    if cell.dim() < 2:
        return shifts * cell
    if cell.dim() == 3 and cell.shape[0] != 1:
        cell = cell.index_select(0, clouds_of(a, points))
    return (shifts[:, :, None] * cell).sum(1)


def moving_vectors(
    a: Arguments, vectors: Tensor, i: Tensor, j: Tensor, shifts: Tensor | None, nudges: Nudges
) -> Tensor:
    """The vectors from queries `i` to points `j`, with their gradient."""

    def rows_of(name: str, x: Tensor, indices: Tensor) -> Tensor:
        if name not in nudges:
            nudges[name] = nudge(x, vectors).reshape(-1, vectors.shape[1])
        return nudges[name].index_select(0, indices)

    points = first_of(a, POINTS)
    owner, queries = ("points", points) if a.get("queries") is None else ("queries", a["queries"])
    if is_tracked(points):
        vectors = vectors + rows_of("points", points, j)
    if is_tracked(queries):
        vectors = vectors - rows_of(owner, queries, i)
    cell = first_of(a, ("cell", "boxsize"))
    if is_tracked(cell):
        # A vector that does not repeat need not be finite.
        vectors = vectors + cell_moves(a, nudge(cell.nan_to_num(), vectors), shifts, j)
    return vectors


def moving_distances(distances: Tensor, vectors: Tensor, p: float = 2) -> Tensor:
    """A distance of zero, as from a point to itself, has no gradient rather than NaN."""
    apart = torch.where(distances[:, None] > 0, vectors, 1)
    return distances + nudge(torch.linalg.vector_norm(apart, p, dim=1), distances)


def gives_vectors(a: Arguments) -> bool:
    return dims_of(a) <= 3 and a.get("boxsize") is None


def gathered_vectors(a: Arguments, i: Tensor, j: Tensor) -> tuple[Tensor, Tensor | None]:
    """The vectors and shifts that a search does not give."""

    def rows(x: Tensor, indices: Tensor) -> Tensor:
        return x.detach().to(indices.device).reshape(-1, dims_of(a))[indices].double()

    vectors = rows(a["points"], j) - rows(first_of(a, ("queries", "points")), i)
    if a.get("boxsize") is None:
        return vectors, None
    lengths = torch.as_tensor(a["boxsize"], dtype=torch.float64, device=i.device).detach()
    shifts = torch.where(lengths > 0, -(vectors / lengths).round(), 0)
    return vectors + shifts * lengths, shifts


def rows_want_gradient(a: Arguments) -> bool:
    return bool(a.get("distances") or a.get("vectors")) and wants_gradient(a)


def with_columns_for_gradient(a: Arguments) -> Arguments:
    if gives_vectors(a):
        shifts = bool(a.get("shifts")) or is_tracked(a.get("cell"))
        return {**a, "edges": True, "vectors": True, "shifts": shifts}
    if "points" not in a:
        raise ValueError(
            "with a boxsize or in over 3 dimensions, a gradient needs a Tree that was made from a "
            "tensor: give it one, or detach the arguments"
        )
    return {**a, "edges": True}


def moving_rows(a: Arguments, rows: Rows, nudges: Nudges) -> Rows:
    """From the rows of `with_columns_for_gradient(a)`, those that `a` asks for."""
    assert rows.edges is not None
    i, j = rows.edges[0], rows.edges[1]
    vectors, shifts = (rows.vectors, rows.shifts) if gives_vectors(a) else gathered_vectors(a, i, j)
    vectors, distances = moving_vectors(a, vectors, i, j, shifts, nudges), rows.distances
    if distances is not None:
        distances = moving_distances(distances, vectors, a.get("p") or 2)
    return dataclasses.replace(
        rows,
        distances=distances,
        vectors=vectors if a.get("vectors") else None,
        shifts=rows.shifts if a.get("shifts") else None,
        edges=rows.edges if a.get("edges") else None,
    )


def rows_with_gradients(search: Search, name: str, a: Arguments) -> Any:
    if not rows_want_gradient(a):
        return search(name, a)
    a = with_tensors(without_out(a))
    return moving_rows(a, search(name, with_columns_for_gradient(a)), {})


def chunks_with_gradients(search: Search, name: str, a: Arguments) -> Any:
    if not rows_want_gradient(a):
        return search(name, a)
    a = with_tensors(a)
    chunks = search(name, with_columns_for_gradient(a))
    # Chunks are on the host, and the caller may change its tensors between them.
    copies = {key: x.to("cpu", copy=True) if isinstance(x, Tensor) else x for key, x in a.items()}
    return moving_chunks(copies, chunks)


def moving_chunks(a: Arguments, chunks: Generator[Rows, None, None]) -> Generator[Rows, None, None]:
    nudges: Nudges = {}
    with contextlib.closing(chunks):
        for rows in chunks:
            yield moving_rows(a, rows, nudges)


def nearest_with_gradients(search: Search, name: str, a: Arguments) -> Any:
    if not wants_gradient(a):
        return search(name, a)
    rows = rows_with_gradients(search, "knn", {**a, "distances": True})
    return (
        as_matrix(rows.offsets, rows.distances, a["k"], torch.inf),
        as_matrix(rows.offsets, rows.indices, a["k"], -1),
    )


def letters_with_gradients(search: Search, name: str, a: Arguments) -> Any:
    asked = a["quantities"]
    check_letters(asked)
    letters = "".join(dict.fromkeys(asked))
    moves = ("D" in asked or "d" in asked) and wants_gradient(a)
    if moves:
        a = with_tensors(without_out(a))
        letters = "".join(dict.fromkeys(asked + "ijD" + "S" * is_tracked(a.get("cell"))))
    result = search(name, {**a, "quantities": letters})
    found = dict(zip(letters, result if len(letters) > 1 else [result]))
    if moves:
        found["D"] = moving_vectors(a, found["D"], found["i"], found["j"], found.get("S"), {})
    if moves and "d" in asked:
        found["d"] = moving_distances(found["d"], found["D"])
    return tuple(found[letter] for letter in asked) if len(asked) > 1 else found[asked]


def distances_with_gradients(search: Search, name: str, a: Arguments) -> Any:
    if "queries" in a:  # A Tree's, in one direction.
        return distances_to(search, a)
    options = {key: x for key, x in a.items() if key not in ("a", "b", "b_offsets")}
    forth, back = both_ways(a.get("b_offsets"), options)
    forth = {**forth, "points": a["b"], "queries": a["a"]}
    back = {**back, "points": a["a"], "queries": a["b"]}
    if not (is_traced(a) or is_transformed() or wants_gradient(forth)):
        return search(name, a)
    return distances_to(search, forth), distances_to(search, back)


def distances_to(search: Search, a: Arguments) -> Distances:
    """With the mean, RMS and greatest as tensors, so that they have gradients too."""
    distances, nearest = nearest_with_gradients(search, "nearest", {**a, "k": 1})
    distances, nearest = distances[:, 0], nearest[:, 0]
    found = nearest >= 0
    known = torch.where(found, distances, 0)
    owners, clouds = torch.zeros_like(nearest, dtype=torch.int64), 1
    offsets, batch = a.get("query_offsets"), a.get("query_batch")
    batched = offsets is not None or batch is not None
    if batched:
        places = torch.arange(nearest.shape[0], device=nearest.device)
        owners = clouds_of({"offsets": offsets, "batch": batch}, places)
        clouds = len(offsets) - 1 if offsets is not None else a.get("clouds") or int(owners[-1]) + 1
    zeros = known.new_zeros(clouds)
    counts = zeros.index_add(0, owners, found.to(known))
    summaries = torch.stack(
        [
            zeros.index_add(0, owners, known) / counts.clamp(min=1),
            root(zeros.index_add(0, owners, known * known) / counts.clamp(min=1)),
            zeros.scatter_reduce(0, owners, known, "amax"),
        ]
    )
    summaries = torch.where(counts > 0, summaries, torch.nan)
    mean, rms, greatest = (summaries if batched else summaries[:, 0]).unbind()
    return Distances(torch.where(found, distances, torch.nan), nearest, mean, rms, greatest)


def root(x: Tensor) -> Tensor:
    return torch.where(x > 0, torch.where(x > 0, x, 1).sqrt(), 0)


WITH_GRADIENTS: dict[str, Callable[[Search, str, Arguments], Any]] = {
    "radius": rows_with_gradients,
    "knn": rows_with_gradients,
    "radius_chunks": chunks_with_gradients,
    "knn_chunks": chunks_with_gradients,
    "nearest": nearest_with_gradients,
    "distance": distances_with_gradients,
    "neighbor_list": letters_with_gradients,
}
