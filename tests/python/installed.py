"""Run by .ci/wheels on an installed copy. Arguments: the README, and whether CUDA was left out."""

import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions, version
from pathlib import Path

import sheaf


def output(*command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


assert Path(sheaf.__file__).is_relative_to(sys.prefix)
assert Path(sheaf.__file__).with_name("py.typed").exists()
assert {each.name for each in distributions()} == {"libsheaf", "numpy"}
assert version("libsheaf") == sheaf.__version__

example = re.search(r"```python\n(.*?)```", Path(sys.argv[1]).read_text("utf-8"), re.DOTALL)[1]
assert output(sys.executable, "-c", example).splitlines() == re.findall(r"print.*# (.*)", example)

assert Path(shutil.which("sheaf")).is_relative_to(sys.prefix)
assert (
    json.loads(output("sheaf", "radius", "-", "-r", "1", "--json", text="0 0\n1 0\n5 5\n"))["pairs"]
    == 5
)

source = "SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out) { sheaf_emit(out, i); }"
assert sheaf.collect(source, 3, "i8").records.tolist() == [0, 1, 2]

try:
    refusal = sheaf.Tree([0], device="gpu").device
except RuntimeError as error:
    refusal = str(error)
assert str("built without CUDA" in refusal) == sys.argv[2], refusal
print(f"libsheaf {sheaf.__version__} works; asking for a GPU gives: {refusal}")
