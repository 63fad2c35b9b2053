"""Times each feature on one CPU thread and on all, from 10 points to 100,000.

    PYTHONPATH=build/python python3 bench/threads.py [PATTERN]

A cell has the microseconds on one thread, and then the time on all threads over that on one: for
calls in a row, and for calls after a pause in which the threads fall asleep. Above 1, the threads
cost more than they gave.
"""

import math
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import sheaf

SIZES = 10, 100, 300, 1000, 3000, 10_000, 30_000, 100_000
PAUSE, TURN_TIME, CELL_TIME = 0.0003, 0.001, 0.025  # Seconds.
ABOVE = """
SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out) {
    sheaf_emit_if(out, in->values[i] > 0.5f, i);
}
"""


def features(n: int) -> dict[str, Callable[..., Any]]:
    """Each takes `threads`. A radius holds about 16 points."""
    random = np.random.default_rng(n)
    points, values = random.random((n, 3), "f4"), random.random(n, "f4")
    counts, r = random.integers(0, 4, n), min((4 / n) ** (1 / 3), 0.4)
    clouds = np.append(np.arange(0, n, 20), n)
    trees: dict[int, sheaf.Tree] = {}

    def in_built_tree(threads: int) -> object:
        if threads not in trees:
            trees[threads] = sheaf.Tree(random.random((20_000, 3), "f4"), threads=threads)
        return trees[threads].nearest(1, points)

    return {
        "build": partial(sheaf.Tree, points),
        "kd build": partial(sheaf.Tree, points, builder="kd"),
        "rows": partial(sheaf.radius, points, r),
        "counts": partial(sheaf.radius_counts, points, r),
        "shifts": partial(sheaf.radius, points, r, cell=1.0, shifts=True),
        "batch": partial(sheaf.radius, points, 0.3, offsets=clouds),
        "boxes": partial(sheaf.box, points, points - r / 2, points + r / 2),
        "4 nearest": partial(sheaf.knn, points, 4),
        "nearest in a built tree": in_built_tree,
        "clusters": partial(sheaf.cluster, points, r / 2),
        "normals": partial(sheaf.normals, points, r),
        "pair counts": partial(sheaf.pair_counts, points, [r / 2, r]),
        "outliers": partial(sheaf.outliers, points, 4, 2),
        "voxels": partial(sheaf.thin, points, voxel=r),
        "spacing": partial(sheaf.thin, points, spacing=0.3, offsets=clouds),
        "farthest": partial(sheaf.thin, points, count=4, offsets=clouds),
        "collect": partial(sheaf.collect, ABOVE, n, "i8", {"values": values}),
        "select": partial(sheaf.select, values, ">", 0.5),
        "expand": partial(sheaf.expand, counts),
        "scan": partial(sheaf.scan, values),
        "sum": partial(sheaf.reduce, values),
        "histogram": partial(sheaf.histogram, values, 256, 0, 1),
    }


def median_time(work: Callable[[], object], pause: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + TURN_TIME + 4 * pause
    while not times or time.perf_counter() < end:
        start = time.perf_counter() + pause
        while time.perf_counter() < start:  # Sleeping would cool this core too.
            pass
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cell(call: Callable[..., Any], threads: int) -> str:
    """The two counts take turns, and each keeps its best median, since noise only adds."""
    best = {(count, pause): math.inf for count in (threads, 1) for pause in (0, PAUSE)}
    call(threads=threads)
    end = time.perf_counter() + CELL_TIME
    while time.perf_counter() < end:
        for (count, pause), least in best.items():
            best[count, pause] = min(least, median_time(partial(call, threads=count), pause))
    in_a_row, apart = (best[threads, pause] / best[1, pause] for pause in (0, PAUSE))
    return f"{best[1, 0] * 1e6:.0f}: {in_a_row:.2f}, {apart:.2f} |"


def main(pattern: str = "") -> None:
    threads = len(os.sched_getaffinity(0))
    calls = [features(n) for n in SIZES]
    print(f"| {threads} threads over 1 |", *(f"{n:,} |" for n in SIZES))
    print("|---|" + "--:|" * len(SIZES))
    for name in filter(re.compile(pattern).search, calls[0]):
        print(f"| {name} |", *(cell(of_size[name], threads) for of_size in calls), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
