"""The clouds that lines name, and the other inputs that are made from them."""

import math
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from . import native
from .job import Array, Cloud, Skipped, load

ATOMS_A_CUBIC_ANGSTROM, SYSTEM_DENSITY, CUTOFF = 0.1, 0.08, 6.0
KITTI_POINTS, LONE_STAR_POINTS = 124_668, 518_862


def real(flags: Namespace, name: str) -> Path:
    path: Path = flags.data / name
    if not path.exists():
        raise Skipped(f"needs {name} in --data")
    return path


def make_cloud(flags: Namespace, name: str, count: int, scratch: Path) -> Cloud:
    def generate(kind: str, tile: Array = ()) -> tuple[Array, float]:
        return native.generate(flags.build, kind, count, flags.seed, tile)

    def cloud(points: Array, r: float, offsets: Array = None, side: Array = 1) -> Cloud:
        return Cloud(name, points, r, flags.seed, scratch, offsets, side)

    random = np.random.default_rng(flags.seed)
    match name.split("-"):
        case ["scan"]:
            return cloud(*generate("scan", np.load(real(flags, "lone_star_local.npy"))))
        case ["kitti"]:
            frame = np.fromfile(real(flags, "kitti_000000.bin"), "<f4").reshape(-1, 4)
            return cloud(frame[:count, :3].copy(), 0.5)
        case ["atoms"]:
            side = (count / ATOMS_A_CUBIC_ANGSTROM) ** (1 / 3)
            return cloud(side * random.random((count, 3)), CUTOFF, side=side)
        case ["systems", size]:
            drawn = random.integers(2, 21, count) if size == "small" else np.full(count, int(size))
            offsets = np.unique(np.append(0, np.minimum(drawn.cumsum(), count)))
            sizes = np.diff(offsets)
            sides = (sizes / (SYSTEM_DENSITY * random.uniform(0.95, 1.05, len(sizes)))) ** (1 / 3)
            points = sides.repeat(sizes)[:, None] * random.random((count, 3))
            return cloud(points, CUTOFF, offsets, sides)
        case ["batch", size]:
            offsets = np.append(np.arange(0, count, int(size)), count)
            row = min(32, int(size) // 3)
            return cloud(generate("uniform")[0], radius_for(row, int(size), 3), offsets)
        case ["features", size]:
            offsets = np.append(np.arange(0, count, int(size)), count)
            return cloud(random.standard_normal((count, 64), "f4"), 9.2, offsets)
        case ["dims", dims]:
            return cloud(random.random((count, int(dims))), radius_for(32, count, int(dims)))
        case _:
            return cloud(*generate(name))


def radius_for(row: float, count: int, dims: int) -> float:
    """Of the ball that holds so many points, away from the faces of the unit cube."""
    return float((row / count * math.gamma(1 + dims / 2)) ** (1 / dims) / math.sqrt(math.pi))


# Each of these gives a function of the cloud, which makes a line's argument.
Maker = Callable[[Cloud], object]


def times_r(factor: Array) -> Maker:
    return lambda c: factor * c.r


def radii(mean: float = 1) -> Maker:
    """Within a quarter of their mean, which is a multiple of the cloud's radius."""
    return lambda c: (mean * c.r * c.random.uniform(0.75, 1.25, len(c.points))).astype("f4")


def radii_over_100(r: float, shares: Array) -> Array:
    """They span a factor of 100. With shares spread evenly from 0 to 1, their balls have the mean
    volume of one of radius r."""
    greatest = r * (3 * math.log(100)) ** (1 / 3)
    return (greatest * 100.0**-shares).astype("f4")


def wide_radii(c: Cloud) -> Array:
    return radii_over_100(c.r, c.random.random(len(c.points)))


def smooth_wide_radii(c: Cloud) -> Array:
    """Greatest in the middle of the unit cube's x axis, and least at its ends."""
    return radii_over_100(c.r, abs(2 * c.points[:, 0] - 1))


def corner(sign: int) -> Maker:
    """Of a box around each point, with the volume of its ball."""
    return lambda c: c.points + np.float32(sign * c.r * (math.pi / 6) ** (1 / 3))


def moved(c: Cloud) -> Array:
    """Each coordinate by up to a tenth of the radius."""
    return c.points + (c.random.random(c.points.shape, "f4") - 0.5) * np.float32(c.r / 5)


def scattered(count: int) -> Maker:
    """Queries near some of the points."""
    return lambda c: c.random.choice(c.points, count) + np.float32(c.r / 3)


def whole_numbers(low: int, high: int, dtype: str) -> Maker:
    return lambda c: c.random.integers(low, high + 1, len(c.points)).astype(dtype)


def saved_as(extension: str) -> Maker:
    def save(c: Cloud) -> Path:
        path, points = c.scratch / f"cloud.{extension}", c.points
        if extension == "npy":
            np.save(path, points)
        elif extension in ("las", "laz"):
            las = load("laspy").create(point_format=1)
            las.header.scales = [1e-4] * 3
            las.x, las.y, las.z = points.T.astype("f8")
            las.write(path)
        elif extension == "csv":
            np.savetxt(path, points, "%.6f", ",", header="x,y,z", comments="")
        else:
            fields = "".join(f"property float {axis}\n" for axis in "xyz")
            header = {
                "bin": "",
                "pcd": f"FIELDS x y z intensity\nPOINTS {len(points)}\nDATA binary\n",
                "ply": f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n"
                f"{fields}property float intensity\nend_header\n",
            }[extension]
            path.write_bytes(header.encode() + np.pad(points, ((0, 0), (0, 1))).tobytes())
        return path

    return save
