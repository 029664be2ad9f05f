"""The kinds of chart. Each returns an <svg> element."""

import datetime as dt
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, date2num
from matplotlib.ticker import PercentFormatter

from recdq.analysis.summary import Distribution, Interval
from recdq.drift.results import Reading
from recdq.publish.report.canvas import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    RED,
    drawing,
    legend,
    set_height,
    short,
)

Curve = Sequence[tuple[float, Interval]]
Point = tuple[float, float]


def _look(number: int) -> dict:
    """Colours and markers turn at different rates, so no two of 49 series look alike."""
    turns, at = divmod(number, len(COLOURS))
    return {"color": COLOURS[at], "marker": MARKERS[(at + turns) % len(MARKERS)]}


def _bounds(intervals: Sequence[Interval]) -> np.ndarray:
    return np.array([(i.value, i.low, i.high) for i in intervals], float).reshape(-1, 3).T


@drawing
def curves(
    axes: Axes,
    series: Mapping[str, Curve],
    x: str,
    y: str,
    ticks: Sequence[float] = (),
    zero: bool = True,
    log_x: bool = False,
) -> None:
    """Lines, each in a band that is its interval."""
    for number, (name, curve) in enumerate(series.items()):
        at, look = [point[0] for point in curve], _look(number)
        value, low, high = _bounds([point[1] for point in curve])
        axes.fill_between(at, low, high, color=look["color"], alpha=0.14, linewidth=0)
        axes.plot(at, value, label=short(name), **look)
    if zero:
        axes.axhline(0, color=GREY, linewidth=0.8)
    if log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        low, high = axes.get_xlim()
        axes.xaxis.set_minor_formatter(
            lambda v, _: f"{v:g}" if high < 3 * low or f"{v:e}"[0] in "25" else ""
        )
    if ticks:
        axes.set_xticks(ticks)
    axes.set(xlabel=x, ylabel=y)
    columns = 4 if max(map(len, series)) < 10 else 2
    set_height(axes, 2.6 + 0.2 * -(-len(series) // columns))
    legend(axes, columns)


@drawing
def intervals(axes: Axes, rows: Mapping[str, Interval], x: str) -> None:
    """A dot and its interval for each row. A hollow dot's interval does not exclude zero."""
    for place, interval in enumerate(rows.values()):
        colour = (GREY, BLUE, RED)[interval.sign]
        axes.plot(_bounds([interval])[1:, 0], [place, place], color=colour, linewidth=2)
        fill = colour if interval.sign else "white"
        axes.plot(interval.value, place, "o", color=colour, markerfacecolor=fill, markersize=6)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [short(name) for name in rows])
    axes.set(xlabel=x, ylim=(len(rows) - 0.5, -0.5))
    axes.locator_params("x", nbins=5)
    set_height(axes, max(0.9 + 0.26 * len(rows), 1.8))


@drawing
def histograms(axes: Axes, series: Mapping[str, Distribution], x: str) -> None:
    for number, (name, found) in enumerate(series.items()):
        edges = np.linspace(found.lowest, found.highest, len(found.shares) + 1)
        style = {"color": COLOURS[number], "linewidth": 1.5, "alpha": 1 if number else 0.45}
        axes.stairs(found.shares / np.diff(edges), edges, fill=not number, label=name, **style)
    axes.set(xlabel=x, ylabel="Share of users per nat")
    if len(series) > 1:
        legend(axes)


@drawing
def cloud(axes: Axes, points: Sequence[Point], line: Point | None, x: str, y: str) -> None:
    """`line` is an intercept and a slope."""
    across, up = np.array(points).T
    axes.plot(across, up, ".", color=BLUE, alpha=0.4, markeredgewidth=0, markersize=6)
    if line:
        ends = np.array([across.min(), across.max()])
        axes.plot(ends, line[0] + line[1] * ends, color="black")
    axes.set(xlabel=x, ylabel=y)


@drawing
def groups(axes: Axes, series: Mapping[str, Sequence[Point]], x: str, y: str) -> None:
    for number, (name, points) in enumerate(series.items()):
        axes.plot(*np.array(points).T, linestyle="", label=short(name), **_look(number))
    axes.set(xlabel=x, ylabel=y)
    set_height(axes, 2.6 + 0.2 * -(-len(series) // 3))
    legend(axes)


@drawing
def signal(axes: Axes, nights: Mapping[dt.date, Reading], unit: str, is_share: bool) -> None:
    """A signal's nights in their expected band, which is open on a side that is no incident."""
    days, readings = date2num(list(nights)), list(nights.values())
    value, low, high = np.array([(r.value, r.low, r.high) for r in readings], float).T
    drifting = np.array([reading.drifting for reading in readings])
    judged = np.array([reading.strength is not None for reading in readings])
    axes.plot(days, value, "o-", color=BLUE, markersize=2.5, label="measured")
    axes.plot(days, low, days, high, linestyle="")  # so that the limits are in view
    bottom, top = axes.get_ylim()
    if judged.any():
        edges = np.nan_to_num(low, nan=bottom), np.nan_to_num(high, nan=top)
        band = {"color": BLUE, "alpha": 0.16, "linewidth": 0, "label": "expected band"}
        sides = np.column_stack((days - 0.5, days + 0.5)).ravel()
        axes.fill_between(sides, *(e.repeat(2) for e in edges), judged.repeat(2).tolist(), **band)
    if drifting.any():
        axes.plot(days[drifting], value[drifting], "X", color=RED, markersize=9, label="drift")
    margin = max(1.0, 0.04 * np.ptp(days))
    axes.set(ylabel=unit, ylim=(bottom, top), xlim=(days[0] - margin, days[-1] + margin))
    axes.set_xticks(np.unique(np.linspace(days[0], days[-1], 4).round()))
    axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    if is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    set_height(axes, 2.4)
    legend(axes)
