"""usage: python guides.py PAGE

Follows a page of the manual in the current folder, as a reader would.

Its `python` blocks share one namespace, and `print(...)  # text` must print that text. Its `sh`
blocks run if they have a `sheaf` command, but for lines that install. Other fences are only read.
"""

import builtins
import io
import re
import subprocess
import sys
import warnings
from pathlib import Path

SKIPPED = 77


def follow(page):
    text = page.read_text("utf-8")
    lines, ran = text.splitlines(), 0

    def checked_print(*values, **options):
        printed = io.StringIO()
        builtins.print(*values, **{**options, "file": printed})
        number = sys._getframe(1).f_lineno
        promised = re.search(r"print\(.*\)  # (.*)", lines[number - 1])
        if promised and printed.getvalue().split() != promised[1].split():
            sys.exit(f"{page}:{number}: it printed {printed.getvalue()}")

    names = {"__name__": "__main__", "print": checked_print}
    for block in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        language, code = block.groups()
        if language == "python":
            earlier_lines = "\n" * text.count("\n", 0, block.start(2))
            exec(compile(earlier_lines + code, page, "exec"), names)  # noqa: S102
            ran += 1
        elif language == "sh" and re.search("^sheaf ", code, re.MULTILINE):
            code = re.sub("^pip .*", "", code, flags=re.MULTILINE)
            subprocess.run(["bash", "-exo", "pipefail", "-c", code], check=True)
            ran += 1
    assert ran, f"{page} has nothing to run"


if __name__ == "__main__":
    warnings.simplefilter("error")
    for kind in DeprecationWarning, FutureWarning:  # PyG uses what PyTorch has deprecated.
        warnings.filterwarnings("ignore", category=kind, module="torch")
    try:
        follow(Path(sys.argv[1]))
    except ModuleNotFoundError as missing:
        if missing.name.partition(".")[0] == "sheaf":
            raise
        print(f"needs {missing.name}", file=sys.stderr)
        sys.exit(SKIPPED)
