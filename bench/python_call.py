"""usage: python_call.py BENCH_RADIUS numpy|cpu|cuda [POINTS]...

Times sheaf.radius on a NumPy array or a PyTorch tensor, beside the C calls in bench_radius. Both
build a tree and list the rows of a uniform cloud, and wait for the device.
"""

import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import sheaf


def runs_for(count: int) -> int:
    return min(max(20_000_000 // count, 9), 2000)


def c_ms(program: str, device: str, count: int) -> float:
    flags = f"--clouds uniform --default-builder --points {count} --runs {runs_for(count)}"
    command = [program, "--device", "gpu" if device == "cuda" else "cpu", *flags.split()]
    table = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    head, _, line = ([cell.strip() for cell in row.split("|")] for row in table.splitlines()[-3:])
    return float(line[head.index("total")])


def placed(cloud: Any, device: str) -> tuple[Any, Callable[[], object]]:
    """The cloud on its device, and a wait for that."""
    if device == "numpy":
        return cloud, lambda: None
    import torch

    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    return torch.from_numpy(cloud).to(device), wait


def python_ms(device: str, count: int) -> float:
    cloud = np.random.default_rng(0).random((count, 3), np.float32)
    r = (32 / (4 * math.pi / 3 * count)) ** (1 / 3)
    points, wait = placed(cloud, device)
    d = cloud.astype(float) - cloud[0]
    near = np.flatnonzero(d[:, 0] ** 2 + d[:, 1] ** 2 + d[:, 2] ** 2 <= r * r)
    if sorted(sheaf.radius(points, r)[0].tolist()) != near.tolist():
        sys.exit("WRONG: the first row is not brute force's")
    times = []
    for _ in range(runs_for(count)):
        start = time.perf_counter()
        sheaf.radius(points, r)
        wait()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main(program: str, device: str, *sizes: str) -> None:
    print("| points | C, ms | Python, ms | more, µs | more |\n|--:|--:|--:|--:|--:|")
    for count in (int(float(size)) for size in sizes or ("1e3", "1e5", "1e7")):
        c, python = c_ms(program, device, count), python_ms(device, count)
        more = f"{1e3 * (python - c):.0f} | {python / c - 1:.0%}"
        print(f"| {count} | {c:.2f} | {python:.3f} | {more} |")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
