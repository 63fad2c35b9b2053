"""bench.publish, on made-up runs and copies of the real pages."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.scoreboard.lines import LINES
from bench.scoreboard.published import ENTRIES

ROOT = Path(__file__).parents[2]
PAGES = "README.md", "docs/performance.md"
MACHINE = {"gpu": "T4", "threads": "3 threads", "processor": "Intel(R) Xeon(R) Processor"}


def step(line, points, device, contender, ms, status="ok"):
    name, cloud = line.split("/")
    task = {"name": name, "cloud": cloud, "points": int(points), "device": device}
    return {**task, "contender": contender, "ms": ms, "status": status, "why": ""}


EVERY = [step(e.line, e.points, d, e.interface(d), 2.0) for e in ENTRIES for d in e.devices.split()]


def publish(root, *runs):
    pytest.importorskip("matplotlib")
    (root / "docs").mkdir()
    for page in PAGES:
        shutil.copy(ROOT / page, root / page)
    paths = [root / f"{number}.json" for number in range(len(runs))]
    for path, steps in zip(paths, runs, strict=True):
        path.write_text(json.dumps({**MACHINE, "steps": steps}))
    line = [sys.executable, "-B", "-m", "bench.publish", "--root", root, *paths]
    run = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=False)
    return run, *((root / page).read_text("utf-8") for page in PAGES)


def test_every_entry_names_a_line():
    assert {e.line for e in ENTRIES} <= {f"{line.name}/{line.cloud}" for line in LINES}


def test_the_best_right_peer_of_the_same_run_is_shown_and_so_is_every_loss(tmp_path):
    nearest = "16-nearest/uniform", 1e6, "cpu"
    earlier = [*EVERY, step(*nearest, "pykdtree", 0.1)]
    later = [
        step(*nearest, "numpy", 4.0),
        step(*nearest, "pykdtree", 0.2, "wrong"),
        step(*nearest, "nanoflann", 3.999),
        step("half/uniform", 1e3, "cpu", "c", 7.0),
        step("half/uniform", 1e3, "cpu", "SciPy", 5.0),
        step("half/uniform", 1e3, "cpu", "nanoflann", 6.0),
    ]
    run, readme, page = publish(tmp_path, earlier, later)
    assert run.returncode == 0, run.stderr
    assert "| 16 nearest of a million |  |  | nanoflann | **0.99×** |" in readme
    assert "| 1,000,000 | Python | 2.00 |  |  | **4.00** | nanoflann | 4.00 |" in page
    assert "| half/uniform | 1,000 | CPU | C | **7.00** | SciPy | 5.00 |" in page
    assert "GPU: T4. CPU: 3 threads of Intel Xeon." in readme
    assert readme.endswith((ROOT / "README.md").read_text("utf-8").split("to here")[1])
    assert "sheaf, GPU" in (tmp_path / "docs/sizes.svg").read_text("utf-8")


def test_a_run_with_a_line_missing_changes_nothing(tmp_path):
    run, *pages = publish(tmp_path, EVERY[1:])
    assert run.returncode == 1 and f"not timed: {ENTRIES[0].line}" in run.stderr
    assert pages == [(ROOT / page).read_text("utf-8") for page in PAGES]
