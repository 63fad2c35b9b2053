"""Run by .ci/wheels on an installed copy. Arguments: the checkout; whether CUDA was left out."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import distributions, version
from pathlib import Path

import numpy as np
from PIL import Image

import sheaf


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


checkout = Path(sys.argv[1])
assert Path(sheaf.__file__).is_relative_to(sys.prefix)
assert Path(shutil.which("sheaf")).is_relative_to(sys.prefix)
assert Path(sheaf.__file__).with_name("py.typed").exists()
assert {each.name.lower() for each in distributions()} == {"laszip", "libsheaf", "numpy", "pillow"}
assert version("libsheaf") == sheaf.__version__

output(sys.executable, checkout / "tests/python/guides.py", checkout / "README.md")

sheaf.write("line.laz", [[0, 0, 0], [1, 0, 0], [5, 5, 5]])
output("sheaf", "radius", "line.laz", "-r=1.5", "--count", "-o=counted.laz", "--plot=counted.png")
assert np.allclose(sheaf.read("counted.laz"), [[0, 0, 0], [1, 0, 0], [5, 5, 5]], atol=1e-6)
assert "laszip_core" in Path("/proc/self/maps").read_text()
assert Image.open("counted.png").size == (1400, 880)
report = output("sheaf", "radius", "counted.laz", "-r=1.5", "-o=rows.npz", "--json")
assert json.loads(report)["pairs"] == 5
with np.load("rows.npz") as rows:
    assert rows["indptr"].tolist() == [0, 2, 4, 5]

source = "SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out) { sheaf_emit(out, i); }"
assert sheaf.collect(source, 3, "i8").records.tolist() == [0, 1, 2]

try:
    refusal = sheaf.Tree([0], device="gpu").device
except RuntimeError as error:
    refusal = str(error)
assert str("built without CUDA" in refusal) == sys.argv[2], refusal
print(f"libsheaf {sheaf.__version__} works; asking for a GPU gives: {refusal}")
