"""The kinds of chart. Each returns an <svg> element."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from recdq.analysis.summary import Distribution, Interval
from recdq.drift.results import Reading
from recdq.publish.report import plot
from recdq.publish.report.plot import CROSS, DOT, SHAPES, Axis, Plot, Point, known

Curve = Sequence[tuple[float, Interval]]
MOST_DOTS = 90  # on a line; more would merge
_CLOCK = Axis("", 0, 24, [(hour, f"{hour:02}:00") for hour in range(0, 25, 6)])


def _look(number: int) -> tuple[str, str]:
    """Colours and shapes turn at different rates, so no two of 35 series look alike."""
    return f"c{number % plot.COLOURS}", SHAPES[number % len(SHAPES)]


def _reach(intervals: Sequence[Interval]) -> list[float]:
    """What an axis must hold. An RPA's interval that would flatten the others is cut off."""
    edge = max([150.0, *(3 * abs(each.value) for each in intervals)])
    return [min(v, edge) for v in known(v for i in intervals for v in (i.value, i.low, i.high))]


def curves(
    series: Mapping[str, Curve],
    x: str,
    y: str,
    ticks: Sequence[float] = (),
    zero: bool = True,
    log_x: bool = False,
) -> str:
    """Lines, each in a band that is its interval."""
    places = [at for curve in series.values() for at, _ in curve]
    across = plot.logarithms(x, places) if log_x else plot.numbers(x, [*places, *ticks])
    if ticks:
        across = replace(across, ticks=[(tick, f"{tick:g}") for tick in ticks])
    reach = _reach([interval for curve in series.values() for _, interval in curve])
    drawn = Plot(across, plot.numbers(y, reach + [0] * zero), 170)
    if zero:
        drawn.line([(across.low, 0), (across.high, 0)], "grey thin")
    for number, (name, curve) in enumerate(series.items()):
        colour, shape = _look(number)
        low = [(at, i.low) for at, i in curve if i.low is not None and i.high is not None]
        high = [(at, i.high) for at, i in curve if i.low is not None and i.high is not None]
        drawn.area([low + high[::-1]], f"{colour} {'faint' if len(series) < 4 else 'faintest'}")
        drawn.line(points := [(at, interval.value) for at, interval in curve], colour, name)
        drawn.marks(points, colour, shape, name)
    return drawn.svg()


def intervals(rows: Mapping[str, Interval], x: str) -> str:
    """A dot and its interval for each row. A hollow dot's interval does not exclude zero."""
    across = plot.numbers(x, [0, *_reach([*rows.values()])])
    down = Axis("", len(rows) - 0.5, -0.5, [*enumerate(map(plot.short, rows))])
    zero = [at for at, _ in across.ticks].index(0)
    ticks = across.ticks[zero % 2 :: 2] if len(across.ticks) > 4 else across.ticks
    drawn = Plot(replace(across, ticks=ticks), down, 26 * len(rows) + 10)
    drawn.line([(0, down.low), (0, down.high)], "ink thin")
    for place, interval in enumerate(rows.values()):
        colour = ("grey", "c0", "c4")[interval.sign]
        drawn.line([(end, place) for end in known((interval.low, interval.high))], colour)
        if (interval.high or 0) > across.high:
            drawn.marks([(across.high, place)], colour, "m3 0l-7 4v-8z")
        drawn.marks([(interval.value, place)], colour + " hollow" * (not interval.sign), SHAPES[0])
    return drawn.svg()


def histograms(series: Mapping[str, Distribution], x: str) -> str:
    stairs: dict[str, list[Point]] = {}
    for name, found in series.items():
        step = (found.highest - found.lowest) / len(found.shares) or 1
        tops = [
            (found.lowest + (at + side) * step, share / step)
            for at, share in enumerate(found.shares)
            for side in (0, 1)
        ]
        stairs[name] = [(tops[0][0], 0), *tops, (tops[-1][0], 0)]
    peaks = [max(height for _, height in points) for points in stairs.values()]
    top = min(max(peaks), 4 * peaks[0])  # or a spike would flatten the first
    across = plot.numbers(x, (at for points in stairs.values() for at, _ in points))
    drawn = Plot(across, plot.numbers("Share of users per nat", [0, top]))
    for number, (name, points) in enumerate(stairs.items()):
        if number:
            drawn.line(points, f"c{number}", name)
        else:
            drawn.area([points], "c0 half", name)
    return drawn.svg()


def _scatter(points: Sequence[Point], x: str, y: str) -> Plot:
    across, up = zip(*points, strict=True)
    return Plot(plot.numbers(x, across), plot.numbers(y, up), 170)


def cloud(points: Sequence[Point], line: Point | None, x: str, y: str) -> str:
    """`line` is an intercept and a slope."""
    (drawn := _scatter(points, x, y)).marks(points, "c0 half", DOT)
    if line:
        left, right = min(points)[0], max(points)[0]
        fitted = [(at := left + (right - left) * k / 50, line[0] + line[1] * at) for k in range(51)]
        drawn.line([p for p in fitted if drawn.y.low <= p[1] <= drawn.y.high], "ink")
    return drawn.svg()


def groups(series: Mapping[str, Sequence[Point]], x: str, y: str) -> str:
    drawn = _scatter([point for points in series.values() for point in points], x, y)
    for number, (name, points) in enumerate(series.items()):
        drawn.marks(points, *_look(number), name)
    return drawn.svg()


def _by_night(
    drawn: Plot, values: Mapping[dt.date, float], colour: str, shape: str, name: str
) -> None:
    """The line breaks where over a week is unknown."""
    points = [(date.toordinal(), value) for date, value in sorted(values.items())]
    starts = [at for at in range(len(points)) if not at or points[at][0] - points[at - 1][0] > 7]
    for start, end in zip(starts, [*starts[1:], len(points)], strict=True):
        drawn.line(run := points[start:end], colour, name * (not start))
        dotted = run if len(points) <= MOST_DOTS else run[-1:]
        drawn.marks(dotted, colour, shape, name * (not start))


def over_time(
    series: Mapping[str, Mapping[dt.date, float]], y: str, zero: bool = False, percent: bool = False
) -> str:
    across = plot.days(date for values in series.values() for date in values)
    found = [value for values in series.values() for value in values.values()]
    drawn = Plot(across, plot.numbers(y, found + [0] * zero, percent))
    for number, (name, values) in enumerate(series.items()):
        colour, shape = _look(number)
        _by_night(drawn, values, colour, shape if len(series) > 1 else DOT, name)
    return drawn.svg()


def signal(
    nights: Mapping[dt.date, Reading],
    excused: Collection[dt.date],
    unit: str,
    percent: bool,
    whole: bool,
) -> str:
    """A signal's nights in their expected band. `excused` are those marked or accepted."""
    values = known(v for reading in nights.values() for v in (reading.value, reading.expected))
    low, high = min(values), max(values)
    # A limit is in view if it is near. One that is far off would flatten what was measured.
    near = 1 if percent else max(high - low, abs(high) / 2) or float("inf")
    limits = known(v for reading in nights.values() for v in (reading.low, reading.high))
    values += [limit for limit in limits if low - near <= limit <= high + near]
    drawn = Plot(plot.days(nights), up := plot.numbers(unit, values, percent, least_step=whole))
    band = [
        (
            day - 0.5,
            day + 0.5,
            up.low if r.low is None else r.low,
            up.high if r.high is None else r.high,
        )
        for date, r in nights.items()
        if r.strength is not None and (day := date.toordinal())
    ]
    drawn.boxes(band, "c0 faint", "expected band")
    _by_night(drawn, {date: r.value for date, r in nights.items()}, "c0", DOT, "measured")
    outside = sorted(
        (d in excused, d.toordinal(), r.value) for d, r in nights.items() if r.drifting
    )
    for is_excused, own in groupby(outside, key=lambda each: each[0]):
        points = [(day, value) for _, day, value in own]
        if is_excused:
            drawn.marks(points, "grey hollow", SHAPES[3], "marked or accepted")
        else:
            drawn.marks(points, "c4", CROSS, "outside")
    return drawn.svg()


def hours(
    counts: Sequence[float], usual: Sequence[float], during: Point | None, y: str, name: str
) -> str:
    """A day's bars, beside the usual ones if there are any. `during` is from and to, in hours."""
    step = 24 / len(counts)
    drawn = Plot(_CLOCK, up := plot.numbers(y, [0, *counts, *usual], least_step=1))
    if during:
        drawn.boxes([(*during, 0, up.high)], "c4 faint", "the incident")
    bars = [((at + 0.1) * step, (at + 0.9) * step, 0.0, n) for at, n in enumerate(counts) if n]
    drawn.boxes(bars, "c0", name)
    stairs = [((at + side) * step, n) for at, n in enumerate(usual) for side in (0, 1)]
    drawn.line(stairs, "ink", "usual")
    return drawn.svg()


def days(rows: Mapping[dt.date, int], flagged: Collection[dt.date], y: str, flag: str) -> str:
    """A bar for each day, and a cross on those that are `flagged`."""
    drawn = Plot(plot.days([*rows, *flagged]), plot.numbers(y, [0, *rows.values()], least_step=1))
    bars = [(d.toordinal() - 0.4, d.toordinal() + 0.4, 0.0, n) for d, n in rows.items() if n]
    drawn.boxes(bars, "c0")
    drawn.marks([(date.toordinal(), rows.get(date, 0)) for date in flagged], "c4", CROSS, flag)
    return drawn.svg()
