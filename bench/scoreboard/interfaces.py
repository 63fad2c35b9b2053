"""Each call through sheaf's Python interface, with the glue that a user would write."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import atoms, command, filters, models, native, peers
from .checks import IN_NUMPY
from .estimators import with_estimators
from .job import Array, Contender, Edges, Work, handing_back, in_python, load

DENSITY = """
SHEAF_PURE void on_hit(const sheaf_hit *hit, const Data *in, Record *sum) {
    double left = 1 - hit->distance * in->per_radius;
    *sum += in->masses[hit->point] * left * left;
}
"""
ABOVE = """
SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out) {
    sheaf_emit_if(out, in->values[i] > in->than, i);
}
"""


def as_it_is(name: str, /, **given: Any) -> Work:
    return partial(getattr(load("sheaf"), name), **given)


def radius(points: Array, earlier: Array = None, reuse: bool = False, **given: Any) -> Work:
    sheaf = load("sheaf")
    given["r"] = next(given.pop(name) for name in ("r", "radii", "table") if name in given)
    if earlier is None:
        search = partial(sheaf.radius, points, given.pop("r"), **given)
        return handing_back(search) if reuse else search
    tree = sheaf.Tree(earlier, device=given.pop("device", None))

    def work() -> Any:
        tree.refit(points)
        return tree.radius(**given)

    return work


def nearest(points: Array, built: bool = False, device: str | None = None, **given: Any) -> Work:
    if built:
        search = partial(load("sheaf").Tree(points, device=device).nearest, **given)
    else:
        search = partial(load("sheaf").nearest, points, device=device, **given)
    return lambda: search()[1]


def edge_index(**given: Any) -> Work:
    search = radius(**given)

    def work() -> Edges:
        rows = search()
        edges = rows.edge_index()
        return Edges(edges[0], edges[1], rows.shifts)

    return work


def padded(width: int, **given: Any) -> Work:
    search = radius(**given)
    return lambda: search().padded(width, fill=-1)


def radius_chunks(**given: Any) -> Work:
    chunks = as_it_is("radius_chunks", **given)

    def work() -> Array:
        counts = np.zeros(len(given["points"]), int)
        for chunk in chunks():
            counts[chunk.first_row :][: len(chunk)] += np.diff(np.asarray(chunk.offsets))
        return counts

    return work


def visit(points: Array, r: float, masses: Array, **options: Any) -> Work:
    tree, data = load("sheaf").Tree, {"masses": masses, "per_radius": 1 / r}
    return lambda: tree(points, **options).visit(DENSITY, r, "f8", data)


def order(points: Array, **options: Any) -> Work:
    tree = load("sheaf").Tree
    return lambda: tree(points, **options).order()


def collect(values: Array, than: float, **options: Any) -> Work:
    run, data = load("sheaf").collect, {"values": values, "than": than}
    return lambda: run(ABOVE, len(values), "i8", data, **options).records


def graph(
    name: str, points: Array, size: float, offsets: Array, loop: bool, **options: Any
) -> Work:
    torch, search, batch = load("torch"), getattr(load("sheaf.torch"), name), None
    if offsets is not None:
        batch = torch.repeat_interleave(torch.as_tensor(np.diff(offsets))).to(points.device)

    def work() -> Edges:
        edges = search(points, size, batch, loop=loop, **options)
        return Edges(edges[1], edges[0])

    return work


def radius_graph(
    points: Array, r: float, exclude_self: bool, cap: int | None = None, offsets: Array = None
) -> Work:
    return graph("radius_graph", points, r, offsets, not exclude_self, max_num_neighbors=cap)


def knn_graph(points: Array, k: int, exclude_self: bool, offsets: Array = None) -> Work:
    return graph("knn_graph", points, k, offsets, not exclude_self)


DIRECT = "radius_counts", "knn", "box", "cluster", "normals", "pair_counts", "read", *IN_NUMPY
GLUED = radius, nearest, edge_index, padded, radius_chunks, visit, order, collect
CALLS: dict[str, Callable[..., Work]] = {name: partial(as_it_is, name) for name in DIRECT}
CALLS |= {name: partial(as_it_is, name) for name in ("thin", "outliers")}
CALLS |= {"distance": filters.distance, "features": filters.features}
CALLS["neighbor_list"] = atoms.by_sheaf
CALLS |= {glue.__name__: glue for glue in GLUED}
GRAPHS: dict[str, Callable[..., Work]] = {"radius_graph": radius_graph, "knn_graph": knn_graph}
GRAPHS |= {"chamfer": models.chamfer}

INTERFACES = {
    interface.name: interface
    for interface in (
        Contender("c", native.in_c),
        Contender("numpy", in_python(CALLS)),
        Contender("torch", in_python(CALLS | GRAPHS, tensors=True)),
        Contender("KDTree", in_python(peers.with_kdtree("sheaf")), "cpu", most=1e5),
        Contender("sklearn", in_python(with_estimators("sheaf.sklearn", "sheaf.sklearn")), "cpu"),
        Contender("command", command.sheaf, most=1e6),
        Contender("LAZ-command", filters.laz_to_laz, "cpu"),
    )
}
