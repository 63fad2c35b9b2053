"""What the end-to-end tests share. Each takes the path of the sheaf binary as its first argument."""

import array
import ast
import json
import math
import os
import random
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77
TYPECODES = {"<i4": "i", "<i8": "q", "<f4": "f", "<f8": "d", "|b1": "b"}


def program(position):
    return os.path.abspath(sys.argv[position])


def save_cloud(path, points, dims=3):
    """Writes float64 points as NPY."""
    header = repr({"descr": "<f8", "fortran_order": False, "shape": (len(points), dims)}) + "\n"
    values = array.array("d", (value for point in points for value in point))
    prefix = b"\x93NUMPY\1\0" + struct.pack("<H", len(header))
    Path(path).write_bytes(prefix + header.encode() + values.tobytes())


def parse_array(data):
    """Gives (dtype, shape, flat values), holding the bytes to the NPY specification."""
    assert data[:8] == b"\x93NUMPY\1\0"
    start = 10 + struct.unpack_from("<H", data, 8)[0]
    assert start % 64 == 0 and data[start - 1] == ord("\n")
    header = ast.literal_eval(data[10:start].decode("ascii"))
    assert sorted(header) == ["descr", "fortran_order", "shape"]
    values = array.array(TYPECODES[header["descr"]], data[start:]).tolist()
    assert not header["fortran_order"] and math.prod(header["shape"]) == len(values)
    return header["descr"], header["shape"], values


def load_array(path, item=()):
    """Gives (dtype, flat values) of an array whose items have the shape `item`."""
    dtype, shape, values = parse_array(Path(path).read_bytes())
    assert shape and shape[1:] == item
    return dtype, values


def random_points(count, seed, dims=3):
    generator = random.Random(seed)
    return [[generator.random() for _ in range(dims)] for _ in range(count)]


def snapshot(folder):
    """Everything under a folder, hidden files too: each file's bytes, and None for a folder."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def sheaf_command(command, *arguments):
    return [program(1), command, "--device=cpu", *arguments]


def has_laszip():
    with tempfile.TemporaryDirectory() as folder:
        command = sheaf_command("thin", "-", "--voxel=1", "-o", f"{folder}/a.laz")
        run = subprocess.run(command, input="1 2 3", capture_output=True, text=True, check=False)
    return "needs LASzip" not in run.stderr


class CliTest(unittest.TestCase):
    """Has a scratch folder, `self.dir`, that holds cloud.npy and that programs are run in."""

    maxDiff = 500

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.points = random_points(200, seed=1)
        save_cloud(self.dir / "cloud.npy", self.points)

    def run_program(self, command, **options):
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.dir,
            **options,
        }
        return subprocess.run(command, text=True, timeout=120, check=False, **options)

    def sheaf(self, command, *arguments, **options):
        return self.run_program(sheaf_command(command, *arguments), **options)

    def radius(self, *arguments, **options):
        return self.sheaf("radius", *arguments, **options)

    def succeed(self, *arguments, command="radius", **options):
        """Runs the command and gives its report, which must be strict JSON."""
        run = self.sheaf(command, "--json", *arguments, **options)
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        return json.loads(run.stdout, parse_constant=self.fail)

    def assert_refused(self, run, status, *words):
        """The run printed nothing but one line on standard error, which holds each of the words."""
        self.assertEqual(run.returncode, status, run.stderr)
        self.assertFalse(run.stdout)
        self.assertRegex(run.stderr, r"\Asheaf: [^\n]+\n\Z")
        for word in words:
            self.assertIn(word, run.stderr)


def main():
    unittest.main(argv=sys.argv[:1], verbosity=2)
