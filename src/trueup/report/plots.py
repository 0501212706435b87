"""Plots of scored suites: S(t), ES(t) and the spread of speed-ups, with a series for each suite."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from trueup.errors import unknown
from trueup.report.document import visible
from trueup.report.score import settings
from trueup.scores.ladder import NOMINAL
from trueup.scores.records import ScoreResult, SuiteScore
from trueup.scores.resampling import Interval

FORMATS = ("png", "svg")

_MARKERS = "osD^v"
_MOST_DOTS = 300
_MOST_BANDS = 4  # more than these hide each other


def save(result: ScoreResult, folder: str | os.PathLike[str], image_format: str = "png") -> list[Path]:
    """Write `S`, `ES` and `speedups` into the folder, and return their paths."""
    if image_format not in FORMATS:
        raise unknown("plot format", image_format, FORMATS)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    # Names are shown as they are: a dollar sign starts no formula, and a missing glyph is no error.
    with rc_context({"text.parse_math": False, "svg.hashsalt": "trueup"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, draw in (("S", s_curves), ("ES", es_curves), ("speedups", spread)):
            paths.append(Path(folder, f"{name}.{image_format}"))
            draw(result).savefig(paths[-1], dpi=150, metadata={"Date": None}, bbox_inches="tight")
    return paths


def s_curves(result: ScoreResult) -> Figure:
    figure, axes = _figure()
    for colour, marker, suite in _series(result):
        levels = [t for t in suite.S if t <= 0]
        axes.plot(levels, [suite.S[t] for t in levels], color=colour, marker=marker, markersize=4)
        _band(axes, result, levels, [suite.intervals.S[t] for t in levels], colour)
    _finish_curves(axes, result, "S(t)", [])
    return figure


def es_curves(result: ScoreResult) -> Figure:
    figure, axes = _figure()
    for colour, marker, suite in _series(result):
        # Lines up to t = 0, and steps after it, where t counts kinds of failure and not a tolerance.
        corners = [(t, at) for t in suite.ES for at in ((t - 1, t) if t > 0 else (t,))]
        across = [t for t, _ in corners]
        axes.plot(across, [suite.ES[at] for _, at in corners], color=colour, linewidth=2)
        axes.plot(list(suite.ES), list(suite.ES.values()), marker, color=colour, markersize=4)
        closed_form = [suite.parameters[at].score(result.policy.p) for _, at in corners]
        axes.plot(across, closed_form, "--", color="black", linewidth=0.7)
        _band(axes, result, across, [suite.intervals.ES[at] for _, at in corners], colour)
    axes.axvline(0, color="grey", linewidth=0.8)
    closed = Line2D([], [], linestyle="--", color="black", linewidth=0.7)
    _finish_curves(axes, result, "ES(t)", [(closed, "closed form")])
    return figure


def spread(result: ScoreResult) -> Figure:
    figure, axes = _figure(height=max(2.5, 1.2 + 0.9 * len(result.suites)))
    rng = np.random.default_rng(0)
    labels = []
    for row, (colour, _, suite) in enumerate(_series(result)):
        timed = [case for case in suite.cases if case.speedup]
        logs = np.log2([case.speedup or 1 for case in timed])
        labels.append(f"{visible(suite.name)}\n{len(timed):,} of {suite.samples:,} timed")
        if not timed:
            continue
        if np.ptp(logs) > 1e-9:
            violin = axes.violinplot(logs, [row], orientation="horizontal", showextrema=False, widths=0.8)
            for body in violin["bodies"]:  # type: ignore[attr-defined]
                body.set(facecolor=colour, alpha=0.3)
        box = {"widths": 0.25, "showfliers": False, "medianprops": {"color": "black", "linewidth": 2}}
        axes.boxplot(logs, positions=[row], orientation="horizontal", **box)  # type: ignore[arg-type]
        shown = rng.permutation(len(timed))[:_MOST_DOTS]
        heights = row + rng.uniform(-0.1, 0.1, shown.size)
        right = np.array([timed[case].right for case in shown])
        axes.plot(logs[shown][right], heights[right], ".", color=colour, markersize=5, alpha=0.7)
        axes.plot(logs[shown][~right], heights[~right], "x", color="crimson", markersize=5)
    axes.axvline(0, color="grey", linestyle="--", linewidth=1)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(9, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda power, _: f"{2.0**power:.3g}x"))
    axes.set(xlabel="speed-up (log2 scale); a red cross is a case that is not correct", title="Speed-ups")
    return figure


def _figure(height: float = 4.5) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height))
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _series(result: ScoreResult) -> Iterator[tuple[str, str, SuiteScore]]:
    for position, suite in enumerate(result.suites):
        yield f"C{position % 10}", _MARKERS[position // 10 % len(_MARKERS)], suite


def _band(
    axes: Axes, result: ScoreResult, across: Sequence[int], intervals: Sequence[Interval | None], colour: str
) -> None:
    if all(intervals) and len(result.suites) <= _MOST_BANDS:
        low, high = np.array(intervals).T
        axes.fill_between(across, low, high, color=colour, alpha=0.12, linewidth=0)


def _finish_curves(axes: Axes, result: ScoreResult, name: str, extra: Sequence[tuple[Artist, str]]) -> None:
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.axvline(NOMINAL, color="grey", linewidth=0.8, linestyle=":")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(17, integer=True))
    shading = f"; shaded: {result.confidence:.0%} interval" if axes.collections else ""
    axes.set(xlabel=f"tolerance level t\n{settings(result)}{shading}", ylabel=name, title=name)
    series = [
        (Line2D([], [], color=colour, marker=marker, markersize=4), visible(suite.name))
        for colour, marker, suite in _series(result)
    ]
    handles, labels = zip(*series, *extra, strict=True)
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
