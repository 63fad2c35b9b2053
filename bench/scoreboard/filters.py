"""The steps of a scan: their glue and their peers."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .command import timed
from .job import THREADS, Array, Declined, Job, Run, Skipped, Work, load


def distance(points: Array, queries: Array, **options: Any) -> Work:
    tree = load("sheaf").Tree
    return lambda: tree(points, **options).distance(queries).distances


def features(**given: Any) -> Work:
    describe = load("sheaf").features
    return lambda: describe(**given).scattering


def small_gicp_thin(points: Array, voxel: float) -> Work:
    sample, wide = load("small_gicp").voxelgrid_sampling, points.astype("f8")
    return lambda: sample(wide, voxel, num_threads=THREADS)


def fpsample_thin(points: Array, count: int) -> Work:
    """The height of its tree is what its manual advises for the size."""
    sample = load("fpsample").bucket_fps_kdline_sampling
    return lambda: sample(
        points, count, h=5 if len(points) < 3e4 else 7 if len(points) < 3e5 else 9
    )


def pykdtree_outliers(points: Array, k: int, std: float) -> Work:
    tree = load("pykdtree.kdtree").KDTree

    def work() -> Array:
        means = tree(points).query(points, k + 1)[0][:, 1:].mean(1, "f8")
        return means > means.mean() + std * means.std(ddof=1)

    return work


def pykdtree_distance(points: Array, queries: Array) -> Work:
    tree = load("pykdtree.kdtree").KDTree
    return lambda: tree(points).query(queries)[0]


# For whole commands from LAZ to LAZ: sheaf's words, and those of pdal translate.
STEPS = {
    "spacing": ("thin --spacing 0.05", "sample --filters.sample.radius=0.05"),
    "outliers": ("outliers", "outlier range --filters.range.limits=Classification![7:7]"),
}


@contextmanager
def laz_to_laz(job: Job, by_pdal: bool = False) -> Iterator[Callable[[], Run]]:
    if job.call != "laz":
        raise Declined
    if by_pdal and not shutil.which("pdal"):
        raise Skipped("needs pdal")
    source, output = job.arguments["path"], job.cloud.scratch / "kept.laz"
    ours, theirs = (words.split() for words in STEPS[job.arguments["step"]])
    words = [job.build / "sheaf", *ours, source, "--device", job.device, "-o", output]
    if by_pdal:
        words = ["pdal", "translate", source, output, *theirs, "--writers.las.forward=all"]
    yield lambda: Run(timed(words, job.cloud.scratch), load("laspy").read(output).xyz)
