"""Brute force in float64, and ways to compare with it."""

import subprocess
import sys
import textwrap

import numpy as np


def squares(points, queries=None):
    points = np.asarray(points, float)
    queries = points if queries is None else np.asarray(queries, float)
    return sum((queries[:, None, a] - points[:, a]) ** 2 for a in range(points.shape[1]))


def true_rows(matches):
    return [np.flatnonzero(row).tolist() for row in matches]


def within(points, r, queries=None):
    return true_rows(squares(points, queries) <= r * r)


def nearest(points, k, queries=None):
    return np.argsort(squares(points, queries), kind="stable")[:, :k].tolist()


def listed(rows, get=np.asarray):
    offsets, indices = get(rows.offsets), get(rows.indices)
    assert (offsets.dtype, indices.dtype) == (np.int64, np.int32)
    return [indices[offsets[i] : offsets[i + 1]].tolist() for i in range(len(rows))]


def run_python(code):
    """The output of a new interpreter, which must end well."""
    code = "import numpy as np, sheaf\n" + textwrap.dedent(code)
    run = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, check=False
    )
    assert (run.returncode, run.stderr) == (0, ""), f"exit status {run.returncode}: {run.stderr}"
    return run.stdout


def address(x):
    if isinstance(x, np.ndarray):
        return x.ctypes.data
    return x.data_ptr() if hasattr(x, "data_ptr") else x.data.ptr
