"""Compares the results, and lays them out as a Markdown table with the worst ratio first."""

import math
import os
import re
import subprocess
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .checks import PEER_SLACK
from .interfaces import INTERFACES
from .peers import PEERS
from .plan import Step, Task, baseline_of
from .worker import Result

HEADINGS = (
    "line",
    "device",
    "through",
    "against",
    "points",
    "ms",
    "its ms",
    "ratio",
    "× plain",
    "total",
    "B/point",
)
TEXT_COLUMNS = 4
HAVE_GOALS = "c", "numpy", "torch"  # The others mostly time lists and files.


def figure(number: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{number:,.{max(0, 2 - math.floor(math.log10(number)))}f}"


def describe(step: Step) -> str:
    task = step.task
    return f"{task.name}/{task.cloud}, {task.points:,} points, {task.device}, {step.contender.name}"


def output_of(*words: str) -> str:
    try:
        done = subprocess.run(words, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout.partition("\n")[0]


def gpu_name() -> str:
    return output_of("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")


def machine(flags: Namespace) -> dict[str, str]:
    processor = re.search("model name\\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "gpu": gpu_name() if "gpu" in flags.device else "",
        "threads": f"{len(os.sched_getaffinity(0))} threads",
        "processor": processor[1] if processor else "",
    }


def heading(flags: Namespace) -> str:
    parts = (
        output_of(str(flags.build / "sheaf"), "--version"),
        output_of("git", "describe", "--always", "--dirty"),
        f"seed {flags.seed}",
        *machine(flags).values(),
    )
    return "; ".join(filter(None, parts)) + "."


class Board:
    def __init__(self) -> None:
        self.steps: list[tuple[Step, Result]] = []
        self.right: dict[Task, dict[str, Result]] = defaultdict(dict)

    def add(self, step: Step, result: Result) -> Result:
        """An answer is also wrong if its total is not that of the task's first right answer."""
        earlier = self.right[step.task]
        name, first = next(iter(earlier.items()), ("", result))
        if result.total is not None and first.total is not None:
            slack = 0 if step.contender.name in INTERFACES else PEER_SLACK
            if abs(result.total - first.total) > slack * first.total:
                result = Result(
                    "wrong", f"its total is {result.total}, and {name} has {first.total}"
                )
        if result.status == "ok":
            earlier[step.contender.name] = result
        self.steps.append((step, result))
        return result

    def records(self) -> list[dict[str, object]]:
        return [
            {**step.task._asdict(), "contender": step.contender.name, **result._asdict()}
            for step, result in self.steps
            if result.status != "declined"
        ]

    def own_statuses(self) -> set[str]:
        return {result.status for step, result in self.steps if step.contender.name in INTERFACES}

    def row(self, step: Step, result: Result) -> tuple[float, list[str]]:
        """The ratio is to the fastest peer or the line's goal, or with neither, to plain rows."""
        task, line, interface = step.task, step.line, step.contender.name
        right, baseline = self.right[task], baseline_of(task, line)
        plain = self.right[baseline].get(interface) if baseline else None
        rivals = [p.name for p in PEERS if p.name in right and p.rivals(interface, task.points)]
        marks = [(right[name].ms, name) for name in rivals]
        goal = line.goal[task.device == "gpu"] if line.goal and interface in HAVE_GOALS else 0
        if goal and line.by_entry_of:
            name = line.by_entry_of.name
            other = self.right[task._replace(name=name)].get(interface)
            if other and other.total and result.total:
                allowed = goal * other.ms * result.total / other.total
                marks.append((allowed, f"{goal:g} × {name}, by entry"))
        elif goal and plain:
            marks.append((goal * plain.ms, f"{goal:g} × plain"))
        elif plain and baseline and not marks:
            marks.append((plain.ms, "plain" if baseline.cloud == task.cloud else "plain, uniform"))
        ms, against = min(marks, default=(0, ""))
        ratio = result.ms / ms if ms else 0
        return ratio, [
            f"{task.name}/{task.cloud}",
            task.device,
            interface,
            against,
            f"{task.points:,}",
            figure(result.ms),
            figure(ms) if ms else "",
            f"{ratio:.2f}" if ms else "",
            f"{result.ms / plain.ms:.2f}" if plain else "",
            "" if result.total is None else f"{result.total:,}",
            "" if result.working_bytes is None else f"{result.working_bytes / task.points:,.0f}",
        ]

    def table(self) -> Iterator[str]:
        rows = [
            self.row(*taken) for taken in self.steps if taken[0].listed and taken[1].status == "ok"
        ]
        cells = [[*HEADINGS], *(row for _, row in sorted(rows, reverse=True))]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(
            1, [("-" if k < TEXT_COLUMNS else ":").rjust(w, "-") for k, w in enumerate(widths)]
        )
        for row in cells:
            padded = (
                f"{c:{'<' if k < TEXT_COLUMNS else '>'}{widths[k]}}" for k, c in enumerate(row)
            )
            yield f"| {' | '.join(padded)} |"

    def notes(self) -> Iterator[str]:
        """What has no time, with steps that share a cause on one line."""
        causes: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
        for step, result in self.steps:
            if result.status not in ("ok", "declined"):
                cause = result.status, step.contender.name, result.why
                causes[cause][f"{step.task.name}/{step.task.cloud}"] = None
        for (status, contender, why), names in sorted(causes.items()):
            which = ", ".join(names) if len(names) <= 4 else f"{len(names)} lines"
            yield f"- {contender}, {status} on {which}: `{why.replace('`', '')}`"
