"""A job, and what a contender must offer to do one."""

import importlib
import inspect
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Array = Any
Work = Callable[[], Any]
THREADS = len(os.sched_getaffinity(0))


class Declined(Exception):
    """The contender does not do this kind of job, so it is not listed for it."""


class Skipped(Exception):
    """The job needs a file or a package that is not here."""


@dataclass(frozen=True)
class Cloud:
    name: str
    points: Array
    r: float
    """The radius of plain rows."""
    seed: int
    scratch: Path
    offsets: Array | None = None
    """Of a batch."""
    side: Array = 1.0
    """Of the cube that it fills, for periodic jobs, or of each system's."""

    @property
    def random(self) -> np.random.Generator:
        """A new generator, so that a line's input does not depend on the lines before it."""
        return np.random.default_rng([self.seed, len(self.points)])

    @cached_property
    def extremes(self) -> list[int]:
        """The points at each end of each axis."""
        return [int(pick(axis)) for axis in self.points.T for pick in (np.argmin, np.argmax)]


@dataclass(frozen=True)
class Job:
    call: str
    arguments: Mapping[str, Any]
    cloud: Cloud
    device: str
    build: Path


class Edges(NamedTuple):
    """Rows as a list of entries in any order."""

    queries: Array
    indices: Array
    shifts: Array | None = None


class Run(NamedTuple):
    ms: float
    answer: Any
    working_bytes: float | None = None


Opener = Callable[[Job], AbstractContextManager[Callable[[], Run]]]


@dataclass(frozen=True)
class Contender:
    name: str
    open: Opener
    """Gets a job ready, and gives a function that does it once."""
    devices: str = "cpu gpu"
    most: float = np.inf
    """A slow one takes no more points than this."""
    beside: str = "numpy torch c"
    """For a peer, the interfaces that it is compared with."""
    compiled: bool = False
    """A peer that is called from C. On small clouds it is compared only with sheaf's C."""
    lingers: bool = False
    """Its threads stay busy after a call, and would slow every later step in the process."""

    def rivals(self, interface: str, points: int) -> bool:
        unfair = self.compiled and interface != "c" and points < 1e5
        return interface in self.beside.split() and points <= self.most and not unfair


def load(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise Skipped(f"needs {error.name}") from error


def handing_back(search: Callable[..., Any]) -> Work:
    """A step of a loop that passes each result as `out` to the next search."""
    last = search()

    def work() -> Any:
        nonlocal last
        last = search(out=last)
        return last

    return work


def accept(function: Callable[..., Any] | None, job: Job) -> Callable[..., Any]:
    """A contender takes the jobs whose arguments fit its function's signature."""
    if function is None:
        raise Declined
    try:
        inspect.signature(function).bind(**job.arguments)
    except TypeError:
        raise Declined from None
    return function


ON_HOST = "offsets", "boxsize", "edges", "table"


def in_python(calls: Mapping[str, Callable[..., Work]], *, tensors: bool = False) -> Opener:
    """Each of `calls` takes a job's arguments, and returns the work to be timed."""

    @contextmanager
    def open_job(job: Job) -> Iterator[Callable[[], Run]]:
        call, arguments = accept(calls.get(job.call), job), dict(job.arguments)
        cuda = tensors and job.device == "gpu"
        if tensors:
            torch = load("torch")
            if cuda and not torch.cuda.is_available():
                raise Skipped("needs a PyTorch with CUDA")
            for name, given in arguments.items():
                if isinstance(given, np.ndarray) and name not in ON_HOST:
                    arguments[name] = torch.as_tensor(given, device="cuda" if cuda else "cpu")
        elif job.device == "gpu":
            arguments["device"] = "gpu"
        work = call(**arguments)

        def run() -> Run:
            start = time.perf_counter()
            answer = work()
            if cuda:
                torch.cuda.synchronize()
            return Run(1e3 * (time.perf_counter() - start), answer)

        yield run

    return open_job
