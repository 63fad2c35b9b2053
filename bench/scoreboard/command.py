"""Whole processes, from an NPY file to NPY files."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .job import Declined, Edges, Job, Run

# The words for each call, and the files of which the first that exists is its answer.
COMMANDS = {
    "radius": ("radius", ()),
    "radius_counts": ("radius --count", ("counts",)),
    "edge_index": ("radius", ()),
    "padded": ("radius", ("padded",)),
    "knn": ("knn", ()),
    "box": ("box", ()),
    "cluster": ("cluster", ("labels",)),
    "normals": ("normals", ("normals",)),
    "thin": ("thin", ("kept",)),
    "pair_counts": ("paircount", ("sums", "counts")),
}
# Any other argument has the flag of its own name. The command always writes a cell's shifts.
FLAGS = {
    "r": "-r",
    "k": "-k",
    "p": "--norm",
    "exclude_self": "--no-self",
    "builder": "--tree",
    "offsets": "--batches",
    "width": "--padded",
}
MISUSE = 2

SCIPY_SCRIPT = """
import sys, numpy as np, scipy.spatial
points = np.load("points.npy")
i, j = scipy.spatial.cKDTree(points).query_pairs(float(sys.argv[1]), output_type="ndarray").T
own = np.arange(len(points))
np.save("edges.npy", np.array([np.concatenate(e) for e in ((i, j, own), (j, i, own))], "i4"))
"""


def flags_for(job: Job, folder: Path) -> Iterator[str]:
    given = {name: a for name, a in job.arguments.items() if name not in ("points", "shifts")}
    if "lower" in given:
        given["boxes"] = np.hstack([given.pop("lower"), given.pop("upper")])
    if "cell" in given:
        given["cell"] = ",".join([str(given["cell"])] * 3)
    if "table" in given:
        given["table"] = np.array([(*pair, r) for pair, r in np.ndenumerate(given["table"])])
    if job.call == "edge_index":
        given["edges"] = True
    if job.call == "pair_counts":
        given["edges"] = ",".join(map(str, given["edges"].tolist()))
    for name, argument in given.items():
        yield FLAGS.get(name, "--" + name.replace("_", "-"))
        if isinstance(argument, np.ndarray):
            np.save(folder / name, argument)
            yield f"{name}.npy"
        elif argument is not True:
            yield str(argument)


@contextmanager
def with_points(job: Job) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=job.cloud.scratch) as folder:
        np.save(Path(folder, "points"), job.arguments["points"])
        yield Path(folder)


def timed(words: list[Any], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        kind = NotImplementedError if done.returncode == MISUSE else RuntimeError
        raise kind(done.stderr.strip() or f"exit status {done.returncode}")
    return 1e3 * (time.perf_counter() - start)


@contextmanager
def sheaf(job: Job) -> Iterator[Callable[[], Run]]:
    if job.call not in COMMANDS or job.cloud.points.shape[1] > 3:
        raise Declined
    command, answers = COMMANDS[job.call]
    with with_points(job) as folder:
        words = [job.build / "sheaf", *command.split(), "points.npy", *flags_for(job, folder)]

        def run() -> Run:
            with tempfile.TemporaryDirectory(dir=folder) as out:
                ms = timed([*words, "--device", job.device, "-o", out], folder)
                files = {path.stem: np.load(path, "r") for path in Path(out).glob("*.npy")}
            if "edge_index" in files:
                queries, indices = files["edge_index"]
                return Run(ms, Edges(queries, indices, files.get("shifts")))
            found = (files[name] for name in answers if name in files)
            return Run(ms, next(found, SimpleNamespace(**files)))

        yield run


@contextmanager
def scipy_script(job: Job) -> Iterator[Callable[[], Run]]:
    if job.call != "radius" or job.arguments.keys() != {"points", "r"}:
        raise Declined
    with with_points(job) as folder:
        words = [sys.executable, "-c", SCIPY_SCRIPT, str(job.arguments["r"])]
        yield lambda: Run(timed(words, folder), Edges(*np.load(folder / "edges.npy")))
