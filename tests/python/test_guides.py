"""The code of the guides runs as written. guides.py says which blocks."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from guides import SKIPPED

ROOT = Path(__file__).parents[2]
PAGES = (
    "README.md",
    "docs/point-clouds.md",
    "docs/atoms.md",
    "docs/sklearn.md",
    pytest.param("docs/pytorch.md", marks=pytest.mark.torch),
)


def follow(page, folder):
    command = folder / "bin/sheaf"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m _sheaf_command "$@"\n')
    command.chmod(0o755)
    path = {
        "PATH": f"{command.parent}:{os.environ['PATH']}",
        "PYTHONPATH": ":".join(map(os.path.abspath, sys.path)),
    }
    line = [sys.executable, "-B", Path(__file__).with_name("guides.py"), page]
    return subprocess.run(
        line, cwd=folder, env=os.environ | path, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("page", PAGES)
def test_a_guide_runs_as_written(tmp_path, page):
    run = follow(ROOT / page, tmp_path)
    if run.returncode == SKIPPED:
        pytest.skip(run.stderr.splitlines()[-1])
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("```python\nx = 1\n```\n```python\nprint(x)  # 2\n```", "page.md:5: it printed 1"),
        ("```sh\nsheaf info missing.ply\ntrue\n```", "missing.ply"),
        ("```py\nprint(1)\n```", "nothing to run"),
    ],
)
def test_a_wrong_guide_fails(tmp_path, text, words):
    (tmp_path / "page.md").write_text(text)
    run = follow("page.md", tmp_path)
    assert run.returncode == 1 and words in run.stderr
