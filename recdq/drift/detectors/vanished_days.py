"""Earlier days that the window no longer has."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.results import Reading
from recdq.drift.signals import Signal
from recdq.sources.files import to_date

VANISHED = Signal(
    "vanished_days",
    "the number of the window's days that have vanished",
    "linear",
    "Days",
    weight=0,
)
SIGNALS = (VANISHED,)
FOR_ANY_SIZE = True
MIN_ROWS = 100  # a day that usually has fewer may well have none
UNSEEN_FOR_DAYS = 28


def judge(case: Case) -> Iterator[Finding]:
    rows, recorded = case.window_rows, case.past.recorded_rows
    earlier = [day for day in rows if day < case.day]
    first = next((day for day in earlier if rows[day]), case.day)
    empty = [
        day for day in earlier if not rows[day] and not case.settings.drift.is_closed(to_date(day))
    ]
    had = {day: recorded[day] for day in empty if recorded.get(day)}
    lost = {day: count for day, count in had.items() if day > first}
    # Logs are rotated, so the oldest days may go, but not most of the window at once.
    began = max(first if case.past.log_began is None else case.past.log_began, min(rows))
    if first - began > max(case.day - first, 1):
        lost = {day: count for day, count in had.items() if day >= began}
    lost |= _unexplained_gaps(
        case, [day for day in empty if day > first and day not in recorded], first
    )
    reading = Reading(name=VANISHED.name, value=len(lost), sample=len(earlier), expected=0, high=0)
    reading.strength = 2.0 * bool(lost)
    evidence = Evidence(days=sorted(lost), missing=sum(lost.values()))
    yield Finding(
        reading,
        "missing_events",
        "their files or rows were deleted",
        5,
        lambda: evidence,
        is_about_tonight=False,
    )


def _unexplained_gaps(case: Case, empty: list[int], first: int) -> dict[int, int]:
    """Without a stored night to say what a day had, only a gap that is no holiday counts."""
    rows = case.window_rows
    usual = [
        np.median([rows[d] for d in rows if d >= first and d % 7 == n] or [0]) for n in range(7)
    ]
    longest_holiday = 1 if min(usual) >= MIN_ROWS else 4
    open_days = [day for day in rows if day >= first and usual[day % 7] >= MIN_ROWS]
    gaps = ([*gap] for is_empty, gap in groupby(open_days, empty.__contains__) if is_empty)
    recent = (
        gap for gap in gaps if len(gap) > longest_holiday and gap[-1] >= case.day - UNSEEN_FOR_DAYS
    )
    return {day: int(usual[day % 7]) for gap in recent for day in gap}
