"""Verifies `sheaf.KDTree` against SciPy's, and times both on the same threads."""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import scipy.spatial

import sheaf


class Case(NamedTuple):
    name: str
    ask: Callable[[Any, Any], Any]
    """Of a tree of the points, and one of the queries."""
    digest: Callable[[Any], Any]
    """What must agree."""
    two_trees: bool = False


def radius_for(row: float, points: int, dims: int, p: float) -> float:
    """Of the ball that holds so many points, away from the faces of the unit cube."""
    unit_ball = (2 * math.gamma(1 + 1 / p)) ** dims / math.gamma(1 + dims / p)
    return float((row / points / unit_ball) ** (1 / dims))


def of_lists(lists: Any) -> Any:
    return [(len(row), sum(row), row[0] if row else 0) for row in lists]


def of_pairs(pairs: Any) -> Any:
    pairs = np.array(list(pairs) if isinstance(pairs, set) else pairs).reshape(-1, 2)
    return np.sort(pairs[:, 0] << 32 | pairs[:, 1])


def of_matrix(matrix: Any) -> Any:
    matrix = matrix.tocsr()
    return np.concatenate([matrix.indptr, matrix.indices, matrix.data])


def cases_for(flags: argparse.Namespace, x: Any, p: float) -> Iterator[Case]:
    """Pairs are those within the tree of the queries, so that their number follows the queries'."""
    workers, dims = flags.threads, x.shape[1]

    def query(k: int) -> Case:
        return Case(f"query k={k}", lambda t, _: t.query(x, k, p=p, workers=workers), np.array)

    def by_radius(row: int) -> Iterator[Case]:
        r, own_r = (radius_for(row, n, dims, p) for n in (flags.points, len(x)))
        edges = np.linspace(r / 10, r, 10)

        def ball(tree: Any, _: Any, length: bool = False) -> Any:
            return tree.query_ball_point(x, r, p, workers=workers, return_length=length)

        def pairs(_: Any, own: Any, kind: str) -> Any:
            return own.query_pairs(own_r, p, output_type=kind)

        def matrix(tree: Any, own: Any, kind: str) -> Any:
            return own.sparse_distance_matrix(tree, r, p, output_type=kind)

        yield Case(f"ball_point {row}", ball, of_lists)
        yield Case(f"ball_length {row}", partial(ball, length=True), np.array)
        yield Case(f"ball_tree {row}", lambda t, q: q.query_ball_tree(t, r, p), of_lists, True)
        yield Case(f"pairs_set {row}", partial(pairs, kind="set"), of_pairs, True)
        yield Case(f"pairs_array {row}", partial(pairs, kind="ndarray"), of_pairs, True)
        yield Case(f"count {row}", lambda t, q: q.count_neighbors(t, r, p), np.array, True)
        yield Case(f"count_10 {row}", lambda t, q: q.count_neighbors(t, edges, p), np.array, True)
        yield Case(f"matrix_coo {row}", partial(matrix, kind="coo_matrix"), of_matrix, True)
        yield Case(f"matrix_dok {row}", partial(matrix, kind="dok_matrix"), of_matrix, True)

    yield from map(query, flags.k)
    for row in flags.rows:
        yield from by_radius(row)


def timed(flags: argparse.Namespace, work: Callable[[], Any]) -> tuple[float, Any]:
    """The least of the runs, in ms: of CPU time on one thread, and otherwise of wall time."""
    clock = time.process_time if flags.threads == 1 else time.perf_counter
    least = math.inf
    for _ in range(flags.runs):
        result = None
        start = clock()
        result = work()
        least = min(least, clock() - start)
    return 1e3 * least, result


def verify(name: str, ours: Any, theirs: Any) -> None:
    if np.shape(ours) != np.shape(theirs) or not np.allclose(ours, theirs, rtol=1e-13, atol=0):
        sys.exit(f"WRONG: {name} differs from SciPy's")


def report(name: str, searches: tuple[float, ...], builds: tuple[float, ...]) -> None:
    ours, theirs = searches
    with_builds = (theirs + builds[1]) / (ours + builds[0])
    print(f"{name:40}{ours:9.1f}{theirs:9.1f}{theirs / ours:8.1f}{with_builds:12.1f}", flush=True)


def run_space(flags: argparse.Namespace, dims: int, boxsize: float | None) -> None:
    random = np.random.default_rng(dims)
    points, x = random.random((flags.points, dims)), random.random((flags.queries, dims))
    kinds = sheaf.KDTree, scipy.spatial.KDTree
    builds, trees = zip(*(timed(flags, partial(kind, points, boxsize=boxsize)) for kind in kinds))
    more, owns = zip(*(timed(flags, partial(kind, x, boxsize=boxsize)) for kind in kinds))
    space = f"{dims}-D{' box' if boxsize else ''}"
    report(f"{space} build", builds, (0, 0))
    for p in flags.norms:
        for case in cases_for(flags, x, p):
            if flags.only and case.name.split()[0] not in flags.only:
                continue
            runs = (timed(flags, partial(case.ask, *pair)) for pair in zip(trees, owns))
            searches, digests = zip(*((ms, case.digest(result)) for ms, result in runs))
            verify(case.name, *digests)
            needed = (
                more if "pairs" in case.name else np.add(builds, np.multiply(more, case.two_trees))
            )
            report(f"{space} p={p:g} {case.name}", searches, tuple(needed))
    if flags.only and "rows" in flags.only and not boxsize:
        run_rows(flags, points, x, trees[1], builds[1])


def run_rows(flags: argparse.Namespace, points: Any, x: Any, tree: Any, build: float) -> None:
    """`sheaf.radius`, which builds its own tree, beside unsorted lists."""
    for row in flags.rows:
        r = radius_for(row, len(points), points.shape[1], 2)
        ours, rows = timed(flags, partial(sheaf.radius, points, r, x, threads=flags.threads))
        theirs, lists = timed(
            flags, partial(tree.query_ball_point, x, r, workers=flags.threads, return_sorted=False)
        )
        sums = np.diff(np.append(0, rows.indices.cumsum())[rows.offsets])
        verify("rows", [np.diff(rows.offsets), sums], np.transpose(of_lists(lists))[:2])
        report(f"{points.shape[1]}-D rows {row}, with both builds", (ours, theirs + build), (0, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--dims", type=int, nargs="+", default=[1, 2, 3, 5, 8])
    parser.add_argument("--norms", type=float, nargs="+", default=[1, 2, 3, math.inf])
    parser.add_argument("--boxes", type=float, nargs="+", default=[0, 1], help="0 is open space")
    parser.add_argument("--k", type=int, nargs="*", default=[1, 16])
    parser.add_argument("--rows", type=int, nargs="*", default=[2, 100], help="points in a ball")
    parser.add_argument("--only", nargs="+", help="names of lines; 'rows' adds sheaf.radius")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    flags = parser.parse_args()
    if min(flags.points, flags.queries, flags.runs, flags.threads) < 1:
        parser.error("--points, --queries, --runs and --threads must be at least 1")
    print(f"{flags.points} points and {flags.queries} queries, uniform in the unit cube")
    print(f"{'':40}{'sheaf ms':>9}{'SciPy ms':>9}{'ratio':>8}{'with builds':>12}")
    for dims, boxsize in product(flags.dims, flags.boxes):
        run_space(flags, dims, boxsize or None)


if __name__ == "__main__":
    main()
