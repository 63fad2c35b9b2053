"""Takes the steps in a second process, so that a crash or a hang costs only its own step."""

import multiprocessing
import statistics
import sys
from argparse import Namespace
from collections.abc import Generator
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from .atoms import check_neighbor_list
from .checks import PEER_SLACK, SHEAF_SLACK, Wrong, check
from .clouds import make_cloud
from .interfaces import INTERFACES
from .job import Cloud, Declined, Job, Skipped
from .plan import Step, Task, plan

MOST_RUNS = 300
# What a build raises when it lacks a function or an option.
UNAVAILABLE = TypeError, AttributeError, NotImplementedError


class Result(NamedTuple):
    status: str
    """ok, declined, skipped, unavailable, wrong or failed."""
    why: str = ""
    ms: float = 0
    total: int | None = None
    working_bytes: float | None = None


def measure(step: Step, job: Job, seconds: float) -> Result:
    """The checked run is the warm-up. Five runs may take `seconds`, and more a tenth of that."""
    with step.contender.open(job) as run:
        first = run()
        judge = check_neighbor_list if job.call == "neighbor_list" else check
        total = judge(
            job, first.answer, SHEAF_SLACK if step.contender.name in INTERFACES else PEER_SLACK
        )
        working_bytes = first.working_bytes
        del first
        times = [run().ms]
        while len(times) < MOST_RUNS and sum(times) < seconds * (1e3 if len(times) < 5 else 1e2):
            times.append(run().ms)
    return Result("ok", "", statistics.median(times), total, working_bytes)


def release_memory() -> None:
    """So that what one contender has cached does not crowd out the next."""
    if sheaf := sys.modules.get("sheaf"):
        sheaf.release_memory()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def ends_worker(step: Step, result: Result) -> bool:
    """After a failure, CUDA may be unusable."""
    return result.status == "failed" or (step.contender.lingers and result.status != "declined")


def work(flags: Namespace, first: int, scratch: Path, results: Connection) -> None:
    sys.path.insert(0, str(flags.build / "python"))
    steps = plan(flags)[first:]
    lines = {step.task: step.line for step in steps}

    @lru_cache(1)
    def cloud_of(name: str, count: int) -> Cloud:
        return make_cloud(flags, name, count, scratch)

    @lru_cache(1)
    def job_of(task: Task) -> Job:
        line, cloud = lines[task], cloud_of(task.cloud, task.points)
        return Job(line.call, line.arguments_for(cloud), cloud, task.device, flags.build)

    for step in steps:
        try:
            result = measure(step, job_of(step.task), flags.seconds)
        except Exception as error:  # noqa: BLE001 Whatever it is, it belongs to this step alone.
            kinds = {Declined: "declined", Skipped: "skipped", Wrong: "wrong"}
            status = kinds.get(
                type(error), "unavailable" if isinstance(error, UNAVAILABLE) else "failed"
            )
            why = str(error).partition("\n")[0]
            result = Result(status, f"{type(error).__name__}: {why}" if status == "failed" else why)
        results.send(result)
        if ends_worker(step, result):
            return
        if result.status != "declined":
            release_memory()


def take_steps(flags: Namespace, steps: list[Step], scratch: Path) -> Generator[Result, None, None]:
    """Gives the result of each step of the plan, with a new worker whenever one ends."""
    spawner, done = multiprocessing.get_context("spawn"), 0
    while done < len(steps):
        results, sender = spawner.Pipe(duplex=False)
        worker = spawner.Process(target=work, args=(flags, done, scratch, sender))
        worker.start()
        sender.close()
        try:
            for step in steps[done:]:
                try:
                    late = not results.poll(flags.timeout)
                    result = Result("failed", "it ran past --timeout") if late else results.recv()
                except EOFError:
                    worker.join()
                    result = Result("failed", f"the process ended with status {worker.exitcode}")
                done += 1
                yield result
                if ends_worker(step, result):
                    break
        finally:
            worker.kill()
            worker.join()
