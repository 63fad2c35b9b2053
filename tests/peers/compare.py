"""Compares the sheaf command with another library, on the real clouds of DATA/manifest.json.

Each function named check_* in with_PEER.py runs on each cloud. Exits with 77 without the data or
the library.
"""

import argparse
import importlib
import json
import sys
import tempfile
import traceback
from pathlib import Path

SKIPPED = 77
PEERS = ("scipy", "sklearn", "numpy", "vesin")
MOST_PAIRS = 520_000  # Clouds with more are left to --all.


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED)


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("sheaf", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--all", action="store_true", help="the large clouds too")
    return parser.parse_args()


def passes(check, cloud):
    try:
        check(cloud)
    except AssertionError:
        print(f"FAILED {cloud.path.name} {check.__name__}\n{traceback.format_exc()}")
        return False
    print(f"ok {cloud.path.name} {check.__name__}")
    return True


def main():
    arguments = read_arguments()
    manifest = arguments.data / "manifest.json"
    if not manifest.is_file():
        skip(f"no manifest.json in {arguments.data}")
    try:
        clouds = importlib.import_module("cloud")
        peer = importlib.import_module(f"with_{arguments.peer}")
    except ModuleNotFoundError as error:
        skip(f"needs the Python package {error.name}")
    checks = [check for name, check in vars(peer).items() if name.startswith("check_")]

    results = []
    for facts in json.loads(manifest.read_text(encoding="utf-8")):
        if facts["pairs"] > MOST_PAIRS and not arguments.all:
            continue
        with tempfile.TemporaryDirectory() as folder:
            cloud = clouds.Cloud(arguments, facts, Path(folder))
            results += [passes(check, cloud) for check in checks]
    print(f"{sum(results)} of {len(results)} cases passed")
    sys.exit(not results or not all(results))


if __name__ == "__main__":
    main()
