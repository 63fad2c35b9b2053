"""Checks sheaf against the known answers of real clouds.

    real_clouds.py SHEAF DATA cpu|gpu

Each file in DATA/manifest.json must give its points, finite, pairs and max_row with both
trees. On the GPU its sorted arrays must also be byte-identical to the CPU's.
Exits with 77 without the data or the GPU, or after the rest has passed if a file needs a library
that is missing. This file stands alone, so that it can be copied.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SKIPPED = 77
NEEDS = {".laz": "needs LASzip", ".pcd": "needs liblzf"}
ANSWERS = ("points", "finite", "pairs", "max_row")

# Starting CUDA costs more than any of these searches, so a GPU run checks a tree and an order at
# once. Which order goes with which tree changes from one cloud to the next.
TREES = ("kd", "curve")
SORTS = ("index", "distance")


def search(sheaf, cloud, device, flags):
    """Runs one search, and gives what is wrong with its report, if anything."""
    command = [sheaf, "radius", cloud["path"], "-r", repr(cloud["radius"]), "--json"]
    command += ["--device", device, *flags]
    run = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    if run.returncode:
        return [f"{device}: exit status {run.returncode}: {run.stderr.strip()}"]
    report = json.loads(run.stdout)
    expected = {"device": device, **{key: cloud[key] for key in ANSWERS}}
    return [
        f"{device}: {key} is {report[key]}, not {value}"
        for key, value in expected.items()
        if report[key] != value
    ]


def digest(path):
    summed = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            summed.update(block)
    return summed.digest()


def compare_devices(sheaf, cloud, flags):
    problems, arrays = [], {}
    for device in ("gpu", "cpu"):
        with tempfile.TemporaryDirectory() as folder:
            problems += search(sheaf, cloud, device, [*flags, "-o", folder])
            arrays[device] = {path.name: digest(path) for path in Path(folder).iterdir()}
    return problems or [
        f"{name} differs from the CPU's"
        for name in ("offsets.npy", "indices.npy", "distances.npy")
        if arrays["gpu"][name] != arrays["cpu"][name]
    ]


def check(sheaf, device, cloud, flags):
    if "--sort" in flags:
        problems = compare_devices(sheaf, cloud, flags)
    else:
        problems = search(sheaf, cloud, device, flags)
    verdict = "FAILED" if problems else "ok"
    need = NEEDS.get(cloud["path"].suffix)
    if problems and need and all(need in problem for problem in problems):
        verdict = "skipped"
    return verdict, "\n    ".join([f"{verdict} {cloud['file']} {' '.join(flags)}", *problems])


def cases(clouds, device):
    for turn, cloud in enumerate(clouds):
        for place, tree in enumerate(TREES):
            flags = ["--tree", tree]
            yield cloud, flags
            if device == "gpu":
                order = SORTS[(turn + place) % 2]
                yield cloud, [*flags, "--sort", order, "--distances"]


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED)


def main():
    if len(sys.argv) != 4 or sys.argv[3] not in ("cpu", "gpu"):
        sys.exit(__doc__)
    sheaf, data, device = os.path.abspath(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    if not (data / "manifest.json").is_file():
        skip(f"no manifest.json in {data}")
    clouds = [
        {**cloud, "path": data.resolve() / cloud["file"]}
        for cloud in json.loads((data / "manifest.json").read_text(encoding="utf-8"))
    ]
    if not clouds:
        sys.exit("the manifest lists no file")
    clouds.sort(key=lambda cloud: -cloud["pairs"])  # The longest runs start first.

    if device == "gpu":
        for problem in search(sheaf, clouds[-1], device, ["--count"]):
            if "no usable GPU" in problem:
                skip(problem)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda case: check(sheaf, device, *case), cases(clouds, device)))
    for _, line in results:
        print(line)
    passed = sum(verdict == "ok" for verdict, _ in results)
    print(f"{passed} of {len(results)} cases passed on the {device}")
    if any(verdict == "FAILED" for verdict, _ in results):
        sys.exit(1)
    sys.exit(SKIPPED if passed < len(results) else 0)


if __name__ == "__main__":
    main()
