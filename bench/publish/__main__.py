"""python -m bench.publish: rewrites the manual's figures from saved runs of the scoreboard."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from ..scoreboard.published import ENTRIES
from .charts import save_sizes
from .runs import Runs
from .tables import CHART, headlines, scoreboard

START, END = "<!-- bench.publish writes from here -->\n", "<!-- to here -->\n"


def rewrite(page: Path, lines: Iterable[str]) -> None:
    before, rest = page.read_text("utf-8").split(START)
    _, after = rest.split(END)
    page.write_text("\n".join([before + START, *lines, "", END + after]), "utf-8")


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.publish", description=__doc__)
    parser.add_argument("run", nargs="+", type=Path, help="a file of the scoreboard's --save")
    parser.add_argument("--partial", action="store_true", help="leave blank what was not timed")
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[2], help="the checkout")
    flags = parser.parse_args()
    try:
        runs = Runs(flags.run)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"a run cannot be read: {error!r}")
    missing = [f"not timed: {entry}" for entry in runs.missing(ENTRIES)]
    for note in runs.faults + missing:
        print(note, file=sys.stderr)
    if missing and not flags.partial:
        print("Nothing was written. --partial leaves those blank.", file=sys.stderr)
        return 1
    save_sizes(runs, flags.root / "docs" / CHART)
    rewrite(flags.root / "docs/performance.md", scoreboard(runs))
    rewrite(flags.root / "README.md", headlines(runs))
    return 0


if __name__ == "__main__":
    sys.exit(main())
