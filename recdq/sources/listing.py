"""What every kind of source offers: its parts, a way to read one, and word of what has changed."""

import datetime as dt
from collections.abc import Callable, Generator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from recdq.sources.files import LogFile, to_date, to_day
from recdq.sources.selection import Batch, Request

Days = tuple[int, int]  # the first and the last
Span = tuple[dt.datetime, dt.datetime]  # the end is not in it
EARLIEST = dt.date(1990, 1, 1)


@dataclass(frozen=True)
class DayVersions:
    """A database's days, each with a text that changes whenever its rows do."""

    versions: dict[int | None, str]  # None stands for the rows whose time is of no use
    rows_outside: int  # of other days; counted only if some row's time is of no use
    by_day: bool = True  # False if the server cannot read the times, so that None is every row


@dataclass(frozen=True)
class Listing:
    parts: list[LogFile]
    # A reader may leave out rows that are not of those days, but need not.
    read: Callable[[LogFile, Request, Days | None], Generator[Batch]]
    day_versions: Callable[[Request, Days], DayVersions | None] = lambda request, days: None
    snapshot: str | None = None  # of a table that has them; it is recorded with the night


def span_of(first: int, last: int, timezone: str) -> Span:
    start, end = (
        dt.datetime.combine(to_date(day), dt.time(), ZoneInfo(timezone))
        for day in (first, last + 1)
    )
    return start, end


def plausible_span(timezone: str) -> Span:
    """No event is older than the web or later than tomorrow."""
    return span_of(to_day(EARLIEST), to_day(dt.date.today()) + 1, timezone)
