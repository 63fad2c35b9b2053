"""python -m bench.scoreboard: checks and times sheaf's features, with the worst ratio first."""

import argparse
import contextlib
import json
import math
import re
import secrets
import sys
import tempfile
import time
from pathlib import Path

from .interfaces import INTERFACES
from .plan import plan
from .report import Board, describe, figure, gpu_name, heading, machine
from .worker import take_steps


def points(text: str) -> int:
    if not 1 <= float(text) < 2**31:
        raise ValueError(text)
    return int(float(text))


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text}: {error}") from None


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.scoreboard", description=__doc__)
    add = parser.add_argument
    add("filter", nargs="*", type=pattern, help="regular expressions to find in LINE/CLOUD")
    add("--list", action="store_true", help="only name the lines")
    add("--published", action="store_true", help="only what the manual shows, at its sizes")
    add("--device", action="append", choices=("cpu", "gpu"), help="default: the GPU, if any")
    add("--interface", action="append", choices=INTERFACES, help="default: all that have a line")
    add("--no-peers", action="store_true", help="time only sheaf")
    add("--points", type=points, help="one size for every line")
    add("--most", type=points, help="the most points; default: 1e7 on a GPU, 1e6 on the CPU")
    add("--round", action="store_true", help="do not move the sizes off round numbers")
    add("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
    add("--seconds", type=float, default=0.5, help="about the most to spend timing a step")
    add("--timeout", type=float, default=120, help="seconds after which a step has failed")
    add("--limit", type=float, default=math.inf, help="seconds after which no step starts")
    add("--complete", action="store_true", help="fail if sheaf lacks what a line asks for")
    add("--output", "-o", type=Path, help="also write the table to this file")
    add("--save", type=Path, help="write every time to this JSON file, for bench.publish")
    add("--build", type=Path, default="build", help="the build folder")
    add("--data", type=Path, default="../shared/data", help="the folder of real clouds")
    flags = parser.parse_intermixed_args()
    flags.build = flags.build.resolve()
    flags.device = sorted(set(flags.device or ["gpu" if gpu_name() else "cpu"]))
    if not 0 <= flags.seed < 2**63:
        parser.error("--seed must be from 0 to 2^63 - 1")
    for path in flags.output, flags.save:
        if path and not path.parent.is_dir():
            parser.error(f"{path}: there is no folder {path.parent}")
    if flags.published and (flags.points or flags.most or flags.interface):
        parser.error("--published has sizes and interfaces of its own")
    if not plan(flags):
        parser.error("no line matches; --list names them")
    if not flags.list and not (flags.build / "libscoreboard_c.so").exists():
        parser.error(f"first run: cmake --build {flags.build} --target scoreboard")
    return flags


def main() -> int:
    flags = parse_flags()
    steps = plan(flags)
    if flags.list:
        print(*sorted({f"{s.task.name}/{s.task.cloud}" for s in steps if s.listed}), sep="\n")
        return 0
    title, board, start = heading(flags), Board(), time.monotonic()
    hardware = machine(flags)
    print(title, file=sys.stderr, flush=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.suppress(KeyboardInterrupt),
        contextlib.closing(take_steps(flags, steps, Path(scratch))) as results,
    ):
        for step, reported in zip(steps, results, strict=True):
            result, spent = board.add(step, reported), time.monotonic() - start
            if flags.save:  # At each step, so that a run that is killed leaves what it has.
                flags.save.write_text(json.dumps({**hardware, "steps": board.records()}))
            if result.status != "declined":
                outcome = (
                    f"{figure(result.ms)} ms" if result.ms else f"{result.status}: {result.why}"
                )
                print(f"{spent:4.0f} s  {describe(step)}: {outcome}", file=sys.stderr, flush=True)
            if spent > flags.limit:
                break

    notes, left = [*board.notes()], len(steps) - len(board.steps)
    if left:
        notes.append(f"- Stopped with {left} of {len(steps)} steps to go.")
    text = "\n".join([title, "", *board.table(), *([""] if notes else []), *notes, ""])
    print(text, end="", flush=True)
    if flags.output:
        flags.output.write_text(text, "utf-8")
    faults = {"wrong", "failed"} | ({"unavailable"} if flags.complete else set())
    return 1 if left or faults & board.own_statuses() else 0


if __name__ == "__main__":
    sys.exit(main())
