"""The performance page's chart: time against size, for sheaf and for its best peer."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..scoreboard.published import ATOMS, ROWS, Entry
from .runs import DEVICES, Runs

COLOURS = {"gpu": "#1b7837", "cpu": "#2166ac"}


def draw_sizes(axes: Axes, runs: Runs, entries: list[Entry], unit: str) -> None:
    """The first entry's line, at each of its sizes."""
    entries = [entry for entry in entries if entry.line == entries[0].line]
    axes.set(xscale="log", yscale="log")
    for device, name in DEVICES.items():
        own = {e.points: match for e in entries if (match := runs.of(e, device))}
        met = {points: match for points, match in own.items() if match.peer}
        ms, colour = [match.ms for match in own.values()], COLOURS[device]
        axes.plot(list(own), ms, "o-", color=colour, label=f"sheaf, {name}")
        if met:
            peers = " or ".join(dict.fromkeys(match.peer for match in met.values()))
            ms = [match.peer_ms for match in met.values()]
            axes.plot(list(met), ms, "o--", color=colour, mfc="white", label=f"{peers}, {name}")
    axes.set(xlabel=unit, ylabel="ms", title=entries[0].title)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e6e6")
    axes.legend(frameon=False)


def save_sizes(runs: Runs, path: Path) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    draw_sizes(figure.add_subplot(1, 2, 1), runs, ROWS, "points")
    draw_sizes(figure.add_subplot(1, 2, 2), runs, ATOMS, "atoms")
    # Text stays text, and the same runs give the same bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sheaf"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
