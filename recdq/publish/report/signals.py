"""A night's signals: their charts over the nights before, and which of them were judged."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice

from recdq.drift.detectors import signals
from recdq.drift.results import Incident, Marks, Reading
from recdq.drift.signals import Signal
from recdq.drift.trends import TRENDS
from recdq.publish.report import charts
from recdq.publish.report.page import Chart, Section, Table
from recdq.publish.report.wording import UNKNOWN, capital, counted
from recdq.publish.standing import Standing
from recdq.store.records import Night

NIGHTS_DRAWN = 60
MOST_CHARTS = 6
# Drawn when there is room beside those that are outside their band.
_USUAL = (
    *("volume", "history_match", "unknown_user_share"),
    *("fresh_conditional_surprise", "window_conditional_surprise", "rmse_sc"),
)
SIGNALS: dict[str, Signal] = {**TRENDS, **signals()}
_OF_THE_WORST = (
    *("value_share", "pair_share", "empty_share", "odd_value_share", "value_size"),
    *("slice_empty_hours", "slice_unknown_user_share", "slice_events_per_user"),
)
_COUNTS = ("volume", "vanished_days")  # of whole things


def nights_up_to(standing: Standing, night: Night) -> list[Night]:
    """The night and those before it that were measured in the same way, oldest first."""
    earlier = standing.store.nights(night.date, standing.damaged)
    found = standing.read(lambda: [*islice(earlier, NIGHTS_DRAWN - 1)]) or []
    return [*(each for each in reversed(found) if each.basis == night.basis), night]


def signal_charts(
    keys: Iterable[str], nights: Sequence[Night], marks: Marks, most: int
) -> list[Chart]:
    """Of the first `most` of those readings that any of the nights has."""
    excused = {
        night.date
        for night in nights
        if night.date in marks.dates
        or (night.incidents and all(marks.accepts(each, night.date) for each in night.incidents))
    }
    by_night = {n.date: {r.key: r for r in n.drift.readings} for n in nights if n.drift}
    drawn: list[Chart] = []
    for key in dict.fromkeys(keys):
        past = {date: readings[key] for date, readings in by_night.items() if key in readings}
        if past and len(drawn) < most:
            signal = _signal(latest := past[max(past)])
            is_share, is_count = signal.scale == "share", signal.name in _COUNTS
            svg = charts.signal(past, excused, "" if is_share else signal.unit, is_share, is_count)
            note = "Each night shows the column or value that strayed most, so it varies."
            is_worst = signal.name in _OF_THE_WORST and not latest.slice
            drawn.append(Chart(_title(latest), svg, note * is_worst))
    return drawn


def leading_key(night: Night, incident: Incident) -> str:
    """The key of the reading that shows an incident best: its slice's, if that has its own."""
    slices = {f"{column}={value}" for column, values in incident.where.items() for value in values}
    slices |= (
        {str(a.slice) for a in night.drift.alerts if a.message == incident.message}
        if night.drift
        else set()
    )
    name = incident.signals[0] if incident.signals else ""
    own = (
        r for r in (night.drift.readings if night.drift else ()) if r.name == name and r.drifting
    )
    return next((reading.key for reading in own if reading.slice in slices), name)


def signals_section(nights: Sequence[Night], marks: Marks, shown: Iterable[str]) -> Section | None:
    """Of the last of `nights`. The `shown` signals have their chart elsewhere on the page."""
    if not any(night.drift for night in nights):
        return None
    drift = nights[-1].drift
    tonight = drift.readings if drift else []
    outside = sorted(
        (r for r in tonight if r.drifting), key=lambda r: (bool(r.slice), -(r.strength or 0))
    )
    inside = [r for r in tonight if r.strength is not None and not r.drifting]
    unjudged = [reading for reading in tonight if reading.strength is None]
    text = "No signal was judged on this night, so there is no expected band for it."
    if judged := len(outside) + len(inside):
        text = f"Of {counted(judged, 'reading')} that {'was' if judged == 1 else 'were'} judged, "
        text += f"{len(outside) or 'none'} left the expected band."
        text += f" Another {len(unjudged)} could be measured but not judged." * bool(unjudged)
    keys = [key for key in (*(r.key for r in outside), *_USUAL) if key not in shown]
    header = ("Signal", "Measured", "Expected", "Expected band")
    skipped = [
        (capital(n.replace("_", " ")), capital(why))
        for n, why in (drift.not_judged if drift else {}).items()
    ]
    tables = [
        Table("Outside their band", header, [*map(_row, outside)], flagged=len(outside)),
        Table(f"Inside their band ({len(inside)})", header, [*map(_row, inside)], folded=True),
        Table(
            f"Measured but not judged ({len(unjudged)})",
            header[:2],
            [_row(r)[:2] for r in unjudged],
            folded=True,
        ),
        Table(
            f"Tests that could not be made ({len(skipped)})", ("Test", "Why"), skipped, folded=True
        ),
    ]
    return Section("Signals", [text], signal_charts(keys, nights, marks, MOST_CHARTS), tables)


def _signal(reading: Reading) -> Signal:
    """Another version of recdq may have had signals that this one lacks."""
    return SIGNALS.get(reading.name) or Signal(
        reading.name, reading.name.replace("_", " "), "linear"
    )


def _title(reading: Reading) -> str:
    title = capital(_signal(reading).title.removeprefix("the ").rstrip(","))
    return f"{title} in {reading.slice}" if reading.slice else title


def _row(reading: Reading) -> tuple[str, ...]:
    signal, expected, low, high = _signal(reading), reading.expected, reading.low, reading.high
    if signal.name in _COUNTS:
        expected = None if expected is None else round(expected)
        low = None if low is None else math.ceil(low)
        high = None if high is None else math.floor(high)
    value, usual, least, most = map(signal.spell, (reading.value, expected, low, high))
    band = f"at least {least}" if least else f"at most {most}" if most else UNKNOWN
    return (
        _title(reading),
        value,
        usual or UNKNOWN,
        f"{least} to {most}" if least and most else band,
    )
