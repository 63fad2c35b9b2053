"""Turns the flags into a list of steps, each of which is one contender on one job."""

import math
import random
import re
from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

from .clouds import KITTI_POINTS
from .interfaces import INTERFACES
from .job import Contender
from .lines import LINES, PLAIN, Line
from .peers import PEERS
from .published import ENTRIES

MOST_POINTS = {"cpu": 1e6, "gpu": 1e7}
COPY_FROM_HOST = "numpy", "command"


class Task(NamedTuple):
    """A line at one size, on one device."""

    device: str
    cloud: str
    points: int
    name: str


class Step(NamedTuple):
    task: Task
    line: Line
    contender: Contender
    listed: bool = True
    """False if it is only timed for others to be compared with."""


def count_for(flags: Namespace, cloud: str, size: float) -> int:
    """A batch has whole clouds. Otherwise the seed adds up to 1%, and at least one point."""
    if cloud == "kitti":
        return min(int(size), KITTI_POINTS)
    sized = re.fullmatch(r"(?:batch|systems)-(\d+)", cloud)
    unit = int(sized[1]) if sized else 1
    units = math.ceil(size / unit)
    if not flags.round:
        units += 1 + int(units * random.Random(flags.seed).random() / 100)
    return units * unit


def interfaces_for(flags: Namespace, line: Line, device: str) -> Iterator[Contender]:
    for name, interface in INTERFACES.items():
        usual = device == "cpu" or line.from_host or name not in COPY_FROM_HOST
        wanted = name in flags.interface if flags.interface else usual
        if wanted and device in interface.devices and not {name, device} & {*line.without.split()}:
            yield interface


def baseline_of(task: Task, line: Line) -> Task | None:
    """Plain rows on the same cloud, and for plain rows, on the uniform cloud."""
    plain = task._replace(
        name=PLAIN.name, cloud="uniform" if line.name == PLAIN.name else task.cloud
    )
    if task.cloud == "coincident":  # Its rows would not fit in memory.
        plain = plain._replace(cloud="uniform")
    has_rows = line.arguments["points"] is not None and line.call != "neighbor_list"
    return plain if has_rows and plain != task else None


def is_wanted(flags: Namespace, line: Line) -> bool:
    return not flags.filter or any(re.search(f, f"{line.name}/{line.cloud}") for f in flags.filter)


def published_steps(flags: Namespace, device: str) -> Iterator[Step]:
    lines = {f"{line.name}/{line.cloud}": line for line in LINES}
    for entry in ENTRIES:
        line = lines[entry.line]
        if device in entry.devices.split() and is_wanted(flags, line):
            task = Task(device, line.cloud, int(entry.points), line.name)
            yield Step(task, line, INTERFACES[entry.interface(device)])


def own_steps(flags: Namespace, device: str) -> Iterator[Step]:
    for line in LINES:
        if not is_wanted(flags, line):
            continue
        for interface in interfaces_for(flags, line, device):
            most = flags.most or min(MOST_POINTS[device], interface.most)
            for size in [flags.points] if flags.points else {min(s, most) for s in line.sizes}:
                count = count_for(flags, line.cloud, size)
                yield Step(Task(device, line.cloud, count, line.name), line, interface)


def plan(flags: Namespace) -> list[Step]:
    """Steps on one cloud are together, and small clouds come first."""
    steps_on = published_steps if flags.published else own_steps
    own = [step for device in flags.device for step in steps_on(flags, device)]
    steps = {(step.task, step.contender.name): step for step in own}
    for task, line, interface, _ in own:
        if not flags.published and (plain := baseline_of(task, line)):
            steps.setdefault((plain, interface.name), Step(plain, PLAIN, interface, listed=False))
        if other := line.by_entry_of:
            beside = task._replace(name=other.name)
            steps.setdefault((beside, interface.name), Step(beside, other, interface, listed=False))
        for peer in () if flags.no_peers else PEERS:
            if task.device in peer.devices and peer.rivals(interface.name, task.points):
                steps[task, peer.name] = Step(task, line, peer, listed=False)
    return sorted(steps.values(), key=lambda s: (s.task.device, s.task.points, s.task))
