"""Times the readers on a file of each format, and text against numpy.loadtxt.

    read.py BENCH_READ [FILE]...

With no FILE it writes its own files to a temporary folder, and checks the points read from them.
"""

import json
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BINARY_POINTS, TEXT_POINTS = 5_000_000, 500_000
PLY = "ply\nformat {} 1.0\nelement vertex {}\n{}end_header\n"
XYZ = "property float x\nproperty float y\nproperty float z\n"
Points = NDArray[Any]


def las(stored: Points) -> bytes:
    header = bytearray(227)
    struct.pack_into("<4s20xBB", header, 0, b"LASF", 1, 2)
    struct.pack_into("<HIIBHI", header, 94, 227, 227, 0, 1, 28, len(stored))
    struct.pack_into("<3d", header, 131, 0.001, 0.001, 0.001)
    return bytes(header) + np.pad(stored, ((0, 0), (0, 4))).tobytes()


def binary_files(folder: Path, wide: Points) -> Iterator[tuple[Path, Points]]:
    narrow, stored = wide.astype("<f4"), (wide * 1000).astype("<i4")
    sweep = np.pad(narrow, ((0, 0), (0, 1))).tobytes()
    for name, points in (("float32.npy", narrow), ("float64.npy", wide)):
        np.save(folder / name, points)
        yield folder / name, points
    little = PLY.format("binary_little_endian", len(wide), XYZ).encode()
    big = PLY.format("binary_big_endian", len(wide), XYZ).encode()
    pcd = f"FIELDS x y z intensity\nPOINTS {len(wide)}\nDATA binary\n".encode()
    for name, content, points in (
        ("kitti.bin", sweep, narrow),
        ("format1.las", las(stored), stored * 0.001),
        ("little.ply", little + narrow.tobytes(), narrow),
        ("big.ply", big + narrow.astype(">f4").tobytes(), narrow),
        ("binary.pcd", pcd + sweep, narrow),
    ):
        (folder / name).write_bytes(content)
        yield folder / name, points


def text_files(folder: Path, wide: Points) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Gives each file with the arguments that numpy.loadtxt needs for it."""
    extended = np.hstack([wide, np.abs(wide) // 1])
    ply = PLY.format("ascii", len(wide), XYZ).strip()
    for name, rows, layout, header in (
        ("millimetres.xyz", wide, "%.3f %.3f %.3f", ""),
        ("survey.csv", wide + [5e5, 4.9e6, 0], "%.3f,%.3f,%.3f", "x,y,z"),
        ("coloured.csv", extended, "%.6f,%.6f,%.6f,%d,%d,%d", "x,y,z,r,g,b"),
        ("savetxt.txt", wide, "%.18e %.18e %.18e", ""),
        ("text.ply", wide, "%.6f %.6f %.6f", ply),
    ):
        np.savetxt(folder / name, rows, layout, header=header, comments="")
        yield (
            folder / name,
            {
                "delimiter": "," if "," in layout else None,
                "skiprows": len(header.splitlines()),
                "usecols": (0, 1, 2),
                "dtype": "f4" if header == ply else "f8",
            },
        )


def report(path: Path, expected: Points | None = None, loadtxt_ms: float = 0) -> None:
    for threads in (1, 0) if path.suffix.lower() == ".laz" else (1,):
        run = json.loads(subprocess.check_output([sys.argv[1], str(threads), path]))
        if expected is not None and run["checksum"] != expected.view("u4").sum(dtype="u4"):
            sys.exit(f"{path.name}: wrong points")
        cost = run["cpu_ms"] if threads else run["wall_ms"]
        print(
            f"{path.name + ('' if threads else ', all threads'):32}"
            f"{path.stat().st_size / cost / 1e3:8.0f}{run['points'] / cost / 1e3:12.1f}"
            f"{run['extra_bytes'] / 1e6:10.1f}"
            + (f"{loadtxt_ms / cost:10.1f}x" if loadtxt_ms else ""),
            flush=True,
        )


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(f"{'file':32}{'MB/s':>8}{'M points/s':>12}{'extra MB':>10}{'loadtxt':>11}")
    for name in sys.argv[2:]:
        report(Path(name))
    if sys.argv[2:]:
        return
    wide = np.random.default_rng(1).uniform(-100, 100, (BINARY_POINTS, 3))
    with tempfile.TemporaryDirectory() as folder:
        for path, points in binary_files(Path(folder), wide):
            report(path, points)
            path.unlink()
        for path, arguments in text_files(Path(folder), wide[:TEXT_POINTS]):
            times = []
            for _ in range(7):
                start = time.process_time()
                points = np.loadtxt(path, **arguments)
                times.append(1e3 * (time.process_time() - start))
            report(path, points, statistics.median(times))


if __name__ == "__main__":
    main()
