"""What is timed. A line names a call and its arguments, as the Python interface spells them.

An argument that is a function is made from the cloud. Each interface that has the call runs the
line, and so does each peer whose function takes those arguments.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from .atoms import cells
from .clouds import (
    KITTI_POINTS,
    LONE_STAR_POINTS,
    corner,
    moved,
    radii,
    saved_as,
    scattered,
    smooth_wide_radii,
    times_r,
    whole_numbers,
    wide_radii,
)
from .job import Cloud


@dataclass(frozen=True)
class Line:
    name: str
    call: str
    arguments: Mapping[str, Any]
    cloud: str = "uniform"
    sizes: Sequence[float] = (1e7,)
    goal: tuple[float, float] | None = None
    """The most that it should take on a CPU and on a GPU, as a multiple of plain rows."""
    without: str = ""
    """The devices and interfaces that do not have it."""
    from_host: bool = False
    """On a GPU, it also runs through the interfaces that copy from and to the host."""
    by_entry_of: "Line | None" = None
    """Its goal is then a multiple of that line's time for as many entries."""

    def on(self, cloud: str, *sizes: float, **changes: Any) -> "Line":
        return replace(self, cloud=cloud, sizes=sizes or self.sizes, **changes)

    def arguments_for(self, cloud: Cloud) -> dict[str, Any]:
        given = {**self.arguments, "offsets": cloud.offsets}.items()
        return {name: a(cloud) if callable(a) else a for name, a in given if a is not None}


def line(
    name: str, call: str, goal: tuple[float, float] | None = None, without: str = "", **given: Any
) -> Line:
    """On the cloud's points, unless `points` is something else or None."""
    return Line(name, call, {"points": attrgetter("points"), **given}, goal=goal, without=without)


def rows(name: str, goal: tuple[float, float] | None = None, **given: Any) -> Line:
    return line(name, "radius", goal, **{"r": R, **given})


R, SIDE = attrgetter("r"), attrgetter("side")
EVERY_SIZE = 10, 1e3, 1e5, 1e6, 1e7
HARD_CLOUDS = "outlier", "plane", "line", "duplicates", "graded"
STRATEGIES = "append", "reserve", "two-pass", "speculative", "single-pass"

PLAIN = rows("rows")
EVEN_RADII = rows("radii", (1.4, 1.48), r=None, radii=radii())
SHAPES = [
    PLAIN.on("uniform", *EVERY_SIZE, from_host=True),
    rows("rows-reused", without="c command", reuse=True).on("uniform", 1e3, 1e6, 1e7),
    *(PLAIN.on(cloud, 1e5, 1e7) for cloud in ("skewed", "clustered", "scan")),
    *(PLAIN.on(cloud, 1e6) for cloud in HARD_CLOUDS),
    PLAIN.on("kitti", KITTI_POINTS, from_host=True),
    PLAIN.on("batch-8192", 4e6),
    rows("float64", points=lambda c: c.points * np.float64(1 - 1e-9)),
    rows("rows-of-1", r=times_r(0.1)).on("uniform", 1e6),
    rows("rows-of-1000", r=times_r(3.15)).on("uniform", 1e5),
    rows("queries", queries=moved).on("uniform", 1e6),
    rows("100-queries", queries=scattered(100)).on("uniform", 1e6),
    rows("100-points", points=scattered(100), queries=moved, r=0.14).on("uniform", 1e6),
    EVEN_RADII,
    *(
        replace(rows(name, (2, 2), r=None, radii=given), by_entry_of=EVEN_RADII)
        for name, given in (("wide-radii", wide_radii), ("smooth-wide-radii", smooth_wide_radii))
    ),
    rows("symmetric", (1.8, 1.93), r=None, radii=radii(), symmetric=True),
    rows("sum-radii", (1.8, 1.93), r=None, radii=radii(0.5), sum_radii=True),
    rows(
        "table",
        (1.8, 1.93),
        r=None,
        table=times_r(np.array([[0.8, 0.9, 1.0], [0.9, 1.0, 1.1], [1.0, 1.1, 1.2]])),
        types=whole_numbers(0, 2, "i4"),
    ),
    line("box", "box", (1.4, 1.48), lower=corner(-1), upper=corner(1)),
    rows("half", (1.1, 1.05), half=True),
    rows("strict", (1.05, 1.05), strict=True),
    rows("periodic", (1.1, 1.18), cell=SIDE),
    rows("shifts", (2.0, 1.7), cell=SIDE, shifts=True),
    rows(
        "unwrapped",
        (2.2, 1.93),
        points=lambda c: c.points + np.array([0.5, 0, 0], "f4"),
        cell=SIDE,
        shifts=True,
    ),
    rows("nearest-image", cell=SIDE, nearest_image=True, vectors=True).on("uniform", 1e6),
    rows("atoms", cell=SIDE, shifts=True, exclude_self=True).on("atoms", 10, 1e3, 1e4, 1e5, 1e6),
    rows("boxsize", without="gpu command", boxsize=np.ones(3)).on("uniform", 1e5),
    rows("1-norm", without="gpu command", p=1).on("uniform", 1e5),
    PLAIN.on("dims-2", 1e6),
    PLAIN.on("dims-5", 1e5, without="command"),
]

COUNTS = line("counts", "radius_counts", r=R)
OUTPUTS = [
    COUNTS,
    replace(
        line("own-warp-counts", "own_counts", (1.5, 1.5), "cpu", r=R, warp=True), by_entry_of=COUNTS
    ),
    line("own-thread-counts", "own_counts", (4.6, 4.6), "cpu", r=R),
    line("counts", "radius_counts", r=R).on("coincident", 1e6, without="KDTree"),
    rows("distances", distances=True),
    rows("float32-distances", (1.6, 1.43), distances=True, dtype="float32"),
    rows("by-index", sort="index"),
    rows("by-distance", sort="distance", distances=True),
    *(rows(f"cap-{cap}", (2.5, 2.0), cap=cap) for cap in (32, 64, 128)),
    line("edges", "edge_index", (2.0, 1.43), r=R, edges=True),
    line("edges-later", "edge_index", r=R),
    line("atom-edges", "edge_index", r=R, edges=True, cell=SIDE, shifts=True, exclude_self=True).on(
        "atoms", 10, 1e3, 1e4, 1e5, 1e6
    ),
    line("padded", "padded", r=R, width=96).on("uniform", 1e6),
    line("chunks", "radius_chunks", r=R).on("uniform", 1e6),
    line("radius_graph", "radius_graph", (2.5, 2.05), r=R, exclude_self=True, cap=32),
    *(
        graph.on(*batch)
        for graph in (
            line("uncapped-graph", "radius_graph", r=R, exclude_self=True),
            line("knn_graph", "knn_graph", k=8, exclude_self=True),
        )
        for batch in (("batch-20", 2560), ("batch-1024", 32768))
    ),
]

PAIRS = line("neighbor_list", "neighbor_list", r=R, cell=cells)
ATOMS = [
    PAIRS.on("atoms", 10, 100, 1e3, 1e4, 1e5, 1e6),
    *(
        reusing.on("atoms", 10, 1e3, 1e4, 1e5, 1e6)
        for reusing in (
            line("list-reused", "neighbor_list", r=R, cell=cells, reuse=True),
            line("list-against-skin", "neighbor_list", r=R, cell=cells, reuse=True, skin=True),
        )
    ),
    PAIRS.on("systems-32", 64 * 32),
    PAIRS.on("systems-64", 1024 * 64),
    PAIRS.on("systems-2048", 64 * 2048),
    PAIRS.on("systems-small", 11e3),
    line("knn_graph-of-20", "knn_graph", k=20, exclude_self=True).on("batch-1024", 32768),
]

NEAREST = [
    line("16-nearest", "knn", k=16).on("uniform", 1e3, 1e6, from_host=True),
    line("16-nearest", "knn", k=16).on("scan", LONE_STAR_POINTS),
    line("16-nearest", "knn", k=16).on("dims-5", 1e5, without="command"),
    line("knn_graph", "knn_graph", k=20, exclude_self=True).on("features-1024", 32768),
    line("chamfer", "chamfer", queries=lambda c: c.random.random(c.points.shape, "f4")).on(
        "batch-16384", 8 * 16384
    ),
    line("32-nearest", "knn", k=32),
    *(line(f"{k}-nearest", "knn", k=k).on("uniform", 1e6) for k in (33, 64, 128)),
    line("4096-nearest", "knn", k=4096, queries=scattered(256)).on("uniform", 1e6),
    line("periodic-nearest", "knn", k=16, cell=SIDE).on("uniform", 1e6),
    line("nearest-distances", "knn", k=16, distances=True).on("uniform", 1e6),
    line("nearest-in-other", "knn", k=1, queries=moved).on("uniform", 1e6),
    *(
        dense.on(*scan)
        for dense in (
            line("dense-16", "nearest", k=16),
            line("dense-in-other", "nearest", k=1, queries=moved),
        )
        for scan in (("kitti", KITTI_POINTS), ("scan", LONE_STAR_POINTS))
    ),
    *(
        line(f"{n}-in-built-tree", "nearest", k=8, queries=scattered(n), built=True).on(
            "uniform", 1e5
        )
        for n in (1, 16, 256)
    ),
]

BINS = times_r(np.arange(1, 9) / 8)
ANSWERS = [
    line("components", "cluster", r=R).on("clustered", 1e5, 1e7, from_host=True),
    line("dbscan", "cluster", r=R, min_points=10).on("clustered"),
    line("dbscan", "cluster", r=R, min_points=10).on("scan", LONE_STAR_POINTS),
    *(
        line(f"dbscan-at-{r}", "cluster", r=r, min_points=10).on("scan", LONE_STAR_POINTS)
        for r in (0.5, 1.5, 4.0)
    ),
    line("periodic-components", "cluster", r=times_r(1.86), cell=SIDE).on("clustered"),
    line("weighted-dbscan", "cluster", r=R, min_points=20, weights=whole_numbers(0, 4, "f4")).on(
        "clustered", 1e6
    ),
    line("1-norm-components", "cluster", without="gpu", r=R, p=1).on("clustered", 1e5),
    line("large-components", "cluster", r=R, min_size=5).on("clustered", 1e6),
    line("normals", "normals", r=R).on("scan"),
    line("nearest-normals", "normals", k=20).on("scan", LONE_STAR_POINTS),
    line("pair-counts", "pair_counts", edges=BINS).on("uniform", 1e5, 1e7),
    line(
        "periodic-pairs", "pair_counts", edges=times_r(np.geomspace(0.028, 2.8, 20)), cell=SIDE
    ).on("uniform", 1e6),
    line("weighted-pairs", "pair_counts", edges=BINS, weights=whole_numbers(1, 2, "f4")).on(
        "uniform", 1e6
    ),
    line("visitor", "visit", (1.3, 1.57), r=R, masses=whole_numbers(1, 4, "f4")),
]

ESTIMATORS = [
    estimator.on(f"dims-{dims}", 1e5, without="c numpy torch KDTree command LAZ-command")
    for estimator in (
        line("DBSCAN", "dbscan", r=R, min_points=10),
        line("kneighbors", "kneighbors", k=16),
        line("radius_neighbors", "radius_neighbors", r=R),
        line("KNeighborsTransformer", "kneighbors_transform", k=16, distances=True),
        line("RadiusNeighborsTransformer", "radius_transform", r=R, sort="distance"),
    )
    for dims in (2, 3, 8, 16)
]

SCANS = 15e3, LONE_STAR_POINTS, 2e6
FILTERS = [
    line("voxels", "thin", voxel=0.1).on("scan", *SCANS),
    line("voxels", "thin", voxel=0.25).on("kitti", KITTI_POINTS),
    line("spacing", "thin", without="gpu", spacing=0.1).on("scan", LONE_STAR_POINTS),
    line("farthest", "thin", count=lambda c: 2 + len(c.points) // 100).on("scan", 15e3, 1e6),
    line("farthest", "thin", count=1024).on("batch-4096", 32 * 4096),
    line("outliers", "outliers", k=8, std=2).on("scan", *SCANS),
    line("distance", "distance", queries=moved).on("scan", LONE_STAR_POINTS),
    line("features", "features", r=R).on("scan", LONE_STAR_POINTS),
    *(
        line(f"laz-{step}", "laz", points=None, path=saved_as("laz"), step=step).on("scan", 3e5)
        for step in ("spacing", "outliers")
    ),
]

TREES = [
    line("order", "order"),
    rows("refit", without="command", earlier=moved),
    rows("kd-builder", builder="kd"),
    *(rows(name, strategy=name).on("uniform", 1e6) for name in STRATEGIES),
    rows("avx2", without="gpu numpy torch command", simd="avx2"),
    line("cuda-graph", "graph", without="cpu", r=R).on("uniform", 1e3),
]

VALUES: dict[str, Any] = {"points": None, "values": lambda c: c.points[:, 0].copy()}
ARRAY_SIZES = 1e4, 1e5, 1e6, 1e7
ARRAYS = [
    line("select", "select", **VALUES, keep=">", than=0.5).on("uniform", 1e3, *ARRAY_SIZES),
    line("count", "count", **VALUES, keep=">", than=0.5),
    line("collect", "collect", **VALUES, than=0.5),
    line("argmax", "reduce", **VALUES, by="argmax"),
    line("histogram", "histogram", **VALUES, bins=256, low=0, high=2).on("uniform", *ARRAY_SIZES),
    line("scan", "scan", points=None, values=whole_numbers(0, 3, "i4"), inclusive=True).on(
        "uniform", *ARRAY_SIZES
    ),
    line("expand", "expand", points=None, counts=whole_numbers(0, 3, "i4")),
]

FILES = [
    line(f"read-{kind}", "read", without="gpu torch", points=None, path=saved_as(kind)).on(
        "scan", 3e5
    )
    for kind in ("npy", "bin", "ply", "pcd", "las", "laz", "csv")
]

LINES = SHAPES + OUTPUTS + ATOMS + NEAREST + ANSWERS + ESTIMATORS + FILTERS + TREES + ARRAYS + FILES
