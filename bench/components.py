"""Times `sheaf cluster` beside SciPy's pairs plus connected_components, on one cloud."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

Points = NDArray[np.float32]
Labels = NDArray[np.int32]


def plummer_spheres(count: int) -> Points:
    """Drawn as the `clustered` cloud of clouds.c is."""
    random = np.random.default_rng(1)
    centres = random.random((100, 3))[random.integers(100, size=count)]
    root = np.cbrt(0.99 * random.random((count, 1)))
    directions = random.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = centres + 0.004 * root / np.sqrt(1 - root**2) * directions
    return np.asarray(points, dtype=np.float32)


def with_scipy(points: Points, radius: float) -> tuple[float, Labels]:
    start = time.perf_counter()
    tree = KDTree(points, balanced_tree=False)
    pairs = tree.query_pairs(radius, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(points),) * 2)
    _, labels = connected_components(graph, directed=False)
    return time.perf_counter() - start, labels


def with_sheaf(command: list[str], folder: Path) -> tuple[float, Labels]:
    """The time is that of the build and the search, without the files."""
    run = subprocess.run([*command, "--json", "-o", folder], stdout=subprocess.PIPE, check=False)
    if run.returncode:
        sys.exit(run.returncode)
    return json.loads(run.stdout)["seconds"], np.load(folder / "labels.npy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheaf", help="the sheaf program")
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--threads", help="sheaf's; SciPy has one. Default: all")
    flags = parser.parse_args()
    if flags.points < 1 or flags.runs < 1:
        parser.error("--points and --runs must be at least 1")
    points = plummer_spheres(flags.points)
    radius = 0.0005 * (1e7 / flags.points) ** (1 / 3)

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as name:
        cloud = Path(name) / "cloud.npy"
        np.save(cloud, points)
        command = [flags.sheaf, "cluster", str(cloud), "-r", str(radius)]
        command += ["--device", "cpu"]
        command += ["--threads", flags.threads] if flags.threads else []
        for _ in range(flags.runs):
            seconds, labels = with_sheaf(command, Path(name) / "out")
            ours.append(seconds)
            seconds, expected = with_scipy(points, radius)
            theirs.append(seconds)
            # Both number the components by their lowest index.
            if not np.array_equal(labels, expected):
                sys.exit("WRONG: the labels differ")

    our_time, their_time = statistics.median(ours), statistics.median(theirs)
    print(f"{flags.points} points, r = {radius:.3g}: {labels.max() + 1} components")
    print(f"sheaf {1e3 * our_time:.0f} ms, SciPy {1e3 * their_time:.0f} ms", end="")
    print(f": {their_time / our_time:.1f}x")


if __name__ == "__main__":
    main()
