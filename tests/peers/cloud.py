"""A real cloud, and the sheaf command run on it."""

import json
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


class Cloud:
    """Peers get the finite `points` alone, whose indices in the file are `ids`."""

    def __init__(self, arguments, facts, folder):
        self.program, self.device = arguments.sheaf.resolve(), arguments.device
        self.path = arguments.data / facts["file"]
        self.folder = folder
        self.count, self.radius = facts["points"], facts["radius"]
        self.random = np.random.default_rng(self.count)

        # The vectors from the origin are the points, whatever the file's format.
        origin = self.save("origin", np.zeros((1, 3)))
        found = self.run("radius", "-r", "inf", "--queries", origin, "--vectors", "--sort=index")
        self.ids, self.points = found.indices.astype(np.int64), found.vectors
        assert len(self.ids) == facts["finite"]
        assert_allclose(self.points.min(axis=0), facts["min"], rtol=1e-15)
        assert_allclose(self.points.max(axis=0), facts["max"], rtol=1e-15)

    def save(self, name, array):
        path = self.folder / f"{name}.npy"
        np.save(path, array)
        return path

    def run(self, command, *flags, on=None):
        """Gives each array that the command wrote by its name, and the JSON as `report`."""
        with tempfile.TemporaryDirectory(dir=self.folder) as output:
            words = [self.program, command, on or self.path, *flags]
            words += ["--device", self.device, "--json", "-o", output]
            run = subprocess.run(
                [str(word) for word in words],
                capture_output=True,
                text=True,
                timeout=240,
                check=False,
            )
            assert run.returncode == 0, run.stderr
            arrays = {path.stem: np.load(path) for path in Path(output).glob("*.npy")}
        return SimpleNamespace(report=json.loads(run.stdout), **arrays)

    def sample(self, most):
        """Places in `points`, in rising order."""
        count = len(self.points)
        return np.sort(self.random.choice(count, min(most, count), replace=False))

    def assert_labels(self, found, labels):
        """`labels` are a peer's, for the finite points."""
        expected = np.full(self.count, -1)
        expected[self.ids] = labels
        assert_array_equal(found.labels, expected)
        assert found.report["clusters"] == labels.max() + 1


def rows_of(found):
    """The row of each entry."""
    return np.repeat(np.arange(len(found.offsets) - 1), np.diff(found.offsets))
