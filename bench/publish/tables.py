"""The README's table, and those of the performance page, in Markdown."""

from collections.abc import Iterator

from ..scoreboard.published import ENTRIES, SECTIONS
from ..scoreboard.report import figure
from .runs import DEVICES, Match, Runs, task_of

CHART = "sizes.svg"
THROUGH = {"sklearn": "Python", "c": "C", "python": "Python", "torch": "PyTorch", "numpy": "NumPy"}


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def ratio(speedup: float) -> str:
    """A loss is bold, and is never rounded up to a tie."""
    if speedup < 1:
        return f"**{min(speedup, 0.99):.2f}×**"
    return f"{speedup:,.{int(speedup < 9.95)}f}×"


def headlines(runs: Runs) -> Iterator[str]:
    yield row("job", "best GPU peer", "speed-up", "best CPU peer", "speed-up")
    yield "|---|---|--:|---|--:|"
    for entry in ENTRIES:
        matches = [runs.of(entry, device) for device in DEVICES]
        pairs = [(m.peer, ratio(m.speedup)) if m and m.peer else ("", "") for m in matches]
        if entry.headline and any(peer for peer, _ in pairs):
            yield row(entry.headline, *pairs[0], *pairs[1])
    yield from ("", runs.machine())


def times(match: Match | None) -> tuple[str, str, str]:
    if not match or not match.peer:
        return figure(match.ms) if match else "", "", ""
    own = f"**{figure(match.ms)}**" if match.speedup < 1 else figure(match.ms)
    return own, match.peer, figure(match.peer_ms)


def other_losses(runs: Runs) -> Iterator[str]:
    shown = {(task_of(e, d), e.interface(d)) for e in ENTRIES for d in e.devices.split()}
    lost = [(k, m) for k, m in runs.matches.items() if m.peer and m.speedup < 1 and k not in shown]
    if lost:
        yield from ("", "### Other lines that lose", "")
        yield row("line", "points", "device", "through", "ms", "best peer", "its ms")
        yield "|---|--:|---|---|--:|---|--:|"
    for (task, interface), match in sorted(lost, key=lambda each: each[1].speedup):
        where = DEVICES[task.device], THROUGH.get(interface, interface)
        yield row(f"{task.name}/{task.cloud}", f"{task.points:,}", *where, *times(match))


def scoreboard(runs: Runs) -> Iterator[str]:
    yield from (runs.machine(), "")
    yield f"![Time against size on each device, for sheaf and for its best peers]({CHART})"
    for section, entries in SECTIONS.items():
        yield from ("", f"### {section}", "")
        yield row(
            "job", "points", "from", "GPU", "best peer", "its ms", "CPU", "best peer", "its ms"
        )
        yield "|---|--:|---|--:|---|--:|--:|---|--:|"
        for entry in entries:
            gpu, cpu = (times(runs.of(entry, device)) for device in DEVICES)
            through = THROUGH.get(entry.through, entry.through)
            if any(gpu + cpu):
                yield row(entry.title, f"{entry.points:,.0f}", through, *gpu, *cpu)
    yield from other_losses(runs)
