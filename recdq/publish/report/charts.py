"""The kinds of chart. Each returns an <svg> element."""

import datetime as dt
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, date2num
from matplotlib.ticker import PercentFormatter

from recdq.analysis.summary import Distribution, Interval
from recdq.drift.results import Reading
from recdq.drift.signals import Scale
from recdq.publish.report.canvas import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    RED,
    drawing,
    legend,
    plain_log_ticks,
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


def _edge(intervals: Sequence[Interval]) -> float | None:
    """Where to cut off an RPA's interval that is so long that it would flatten the others."""
    value, _, high = _bounds(intervals)
    edge = max(150.0, 3 * np.abs(value).max())
    return edge if (high > edge).any() else None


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
    opacity = min(0.16, 0.4 / len(series))  # many bands would add up to a blot
    for number, (name, curve) in enumerate(series.items()):
        at, look = [point[0] for point in curve], _look(number)
        value, low, high = _bounds([point[1] for point in curve])
        axes.fill_between(at, low, high, color=look["color"], alpha=opacity, linewidth=0)
        axes.plot(at, value, label=short(name), **look)
    if zero:
        axes.axhline(0, color=GREY, linewidth=0.8)
    if log_x:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    if ticks:
        axes.set_xticks(ticks)
    axes.set(xlabel=x, ylabel=y)
    if (edge := _edge([i for curve in series.values() for _, i in curve])) is not None:
        axes.set_ylim(-100, edge)
    legend(axes, [name for name in series if name])


@drawing
def intervals(axes: Axes, rows: Mapping[str, Interval], x: str) -> None:
    """A dot and its interval for each row. A hollow dot's interval does not exclude zero."""
    edge = _edge(list(rows.values()))
    for place, interval in enumerate(rows.values()):
        colour = (GREY, BLUE, RED)[interval.sign]
        ends = _bounds([interval])[1:, 0]
        if edge and ends[1] > edge:
            ends[1] = edge
            axes.plot(edge, place, ">", color=colour, markersize=6)
        axes.plot(ends, [place, place], color=colour, linewidth=2)
        fill = colour if interval.sign else "white"
        axes.plot(interval.value, place, "o", color=colour, markerfacecolor=fill, markersize=6)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [short(name) for name in rows])
    axes.set(xlabel=x, ylim=(len(rows) - 0.5, -0.5))
    axes.locator_params("x", nbins=5)
    set_height(axes, max(0.9 + 0.26 * len(rows), 1.8))


@drawing
def histograms(axes: Axes, series: Mapping[str, Distribution], x: str) -> None:
    peaks = []
    for number, (name, found) in enumerate(series.items()):
        edges = np.linspace(found.lowest, found.highest, len(found.shares) + 1)
        style: dict = {"color": COLOURS[number], "linewidth": 1.5, "alpha": 1 if number else 0.45}
        density = found.shares / np.diff(edges)
        axes.stairs(density, edges, fill=not number, label=name, **style)
        peaks.append(density.max())
    axes.set_ylim(0, 1.05 * min(max(peaks), 4 * peaks[0]))  # or a spike would flatten the first
    axes.set(xlabel=x, ylabel="Share of users per nat")
    legend(axes, [name for name in series if name])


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
    legend(axes, list(series))


@drawing
def signal(axes: Axes, nights: Mapping[dt.date, Reading], unit: str, scale: Scale) -> None:
    """A signal's nights in their expected band, which is open on a side that is no incident."""
    days, readings = date2num(list(nights)), list(nights.values())
    value, low, high = np.array([(r.value, r.low, r.high) for r in readings], float).T
    drifting = np.array([reading.drifting for reading in readings])
    judged = np.array([reading.strength is not None for reading in readings])
    axes.plot(days, value, "o-", color=BLUE, markersize=2.5, label="measured")
    axes.plot(days, low, days, high, linestyle="")  # so that the limits are in view
    if scale == "log" and value.min() > 0:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)
    bottom, top = axes.get_ylim()
    if judged.any():
        low, high = np.nan_to_num(low, nan=bottom), np.nan_to_num(high, nan=top)
        band: dict = {"color": BLUE, "alpha": 0.16, "linewidth": 0, "label": "expected band"}
        sides = np.column_stack((days - 0.5, days + 0.5)).ravel()
        axes.fill_between(sides, low.repeat(2), high.repeat(2), where=judged.repeat(2), **band)
    if drifting.any():
        axes.plot(days[drifting], value[drifting], "X", color=RED, markersize=9, label="drift")
    margin = max(1.0, 0.04 * np.ptp(days))
    axes.set(ylabel=unit, ylim=(bottom, top), xlim=(days[0] - margin, days[-1] + margin))
    axes.set_xticks(np.unique(np.linspace(days[0], days[-1], 4).round()))
    axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    if scale == "share":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    set_height(axes, 2.2)
    legend(axes, axes.get_legend_handles_labels()[1])
