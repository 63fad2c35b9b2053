"""The saved runs of the scoreboard, as a time of sheaf's beside its best peer's."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..scoreboard.interfaces import INTERFACES
from ..scoreboard.peers import PEERS
from ..scoreboard.plan import Task
from ..scoreboard.published import Entry

DEVICES = {"gpu": "GPU", "cpu": "CPU"}


class Match(NamedTuple):
    ms: float
    peer: str = ""
    peer_ms: float = 0

    @property
    def speedup(self) -> float:
        return self.peer_ms / self.ms


def task_of(entry: Entry, device: str) -> Task:
    name, cloud = entry.line.split("/")
    return Task(device, cloud, int(entry.points), name)


class Runs:
    """Where two runs have timed a task through one interface, the later one counts."""

    def __init__(self, paths: list[Path]) -> None:
        self.hardware: dict[str, dict[str, None]] = {device: {} for device in DEVICES}
        self.matches: dict[tuple[Task, str], Match] = {}
        self.faults: list[str] = []
        for path in paths:
            self.add(path)

    def add(self, path: Path) -> None:
        """A peer counts only beside a time from the same run."""
        run = json.loads(path.read_text("utf-8"))
        processor = re.sub(r"\((R|TM)\)| Processor", "", run["processor"])
        names = {"gpu": run["gpu"], "cpu": f"{run['threads']} of {processor}"}
        times: dict[Task, dict[str, float]] = defaultdict(dict)
        for step in run["steps"]:
            task = Task(*(step[field] for field in Task._fields))
            self.hardware[task.device][names[task.device]] = None
            if step["status"] == "ok":
                times[task][step["contender"]] = step["ms"]
            else:
                self.faults.append(f"{task}: {step['contender']}, {step['status']}: {step['why']}")
        for task, ms in times.items():
            for interface in INTERFACES.keys() & ms.keys():
                rivals = [
                    p.name for p in PEERS if p.name in ms and p.rivals(interface, task.points)
                ]
                best = min(rivals, key=ms.__getitem__, default="")
                self.matches[task, interface] = Match(ms[interface], best, ms.get(best, 0))

    def machine(self) -> str:
        used = {DEVICES[device]: names for device, names in self.hardware.items() if names}
        return " ".join(f"{device}: {' or '.join(names)}." for device, names in used.items())

    def of(self, entry: Entry, device: str) -> Match | None:
        if device not in entry.devices.split():
            return None
        return self.matches.get((task_of(entry, device), entry.interface(device)))

    def missing(self, entries: list[Entry]) -> Iterator[str]:
        for entry in entries:
            for device in entry.devices.split():
                if not self.of(entry, device):
                    yield f"{entry.line}, {entry.points:,.0f} points, {device}"
