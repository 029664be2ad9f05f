"""A dataset's nights as calendars, and the state of each day in them."""

import calendar
import datetime as dt
import time
from collections.abc import Mapping

from recdq.publish import addresses
from recdq.publish.glances import Glance, glances
from recdq.publish.report import states
from recdq.publish.report.page import Calendar, Day
from recdq.publish.standing import DAY, STALE_AFTER_HOURS, Standing, drift_settings

WEEKS = 5  # in the overview
MOST_OVERDUE_DAYS = 21  # that are drawn, or an old log's nights would be out of view


class Days:
    """From the first night to the last that is stored, has failed or is overdue."""

    def __init__(self, standing: Standing, dates: list[dt.date]) -> None:
        self.standing, latest = standing, standing.latest
        known = [*dates, *([standing.failure.date] if standing.failure else [])]
        self.first, self.last = min(known), max(known)
        self._settings = drift_settings(latest) if latest else None
        if latest and not latest.whole_log:
            late = int((time.time() - STALE_AFTER_HOURS * 3600 - latest.ends_at) // DAY)
            if 0 < late <= MOST_OVERDUE_DAYS:
                self.last = max(self.last, latest.date + dt.timedelta(late))

    def recent(self) -> Calendar:
        monday = self.last - dt.timedelta(self.last.weekday())
        first = max(
            monday - dt.timedelta(weeks=WEEKS - 1), self.first - dt.timedelta(self.first.weekday())
        )
        nights = glances(self.standing.store, first)
        days = [
            self._day(first + dt.timedelta(at), nights) for at in range((monday - first).days + 7)
        ]
        start = max(first, self.first)
        title = (
            f"{start.day} {start:%B} to " * (start < self.last)
            + f"{self.last.day} {self.last:%B %Y}"
        )
        return Calendar(title, [days[at : at + 7] for at in range(0, len(days), 7)])

    def months(self, nights: Mapping[dt.date, Glance]) -> list[Calendar]:
        """Those with a night in them, latest first."""
        months = sorted({date.replace(day=1) for date in (*nights, self.last)}, reverse=True)
        return [
            Calendar(
                f"{month:%B %Y}",
                [
                    [
                        self._day(date, nights) if date.month == month.month else None
                        for date in week
                    ]
                    for week in calendar.Calendar().monthdatescalendar(month.year, month.month)
                ],
            )
            for month in months
        ]

    def _day(self, date: dt.date, nights: Mapping[dt.date, Glance]) -> Day:
        standing, failure = self.standing, self.standing.failure
        page = addresses.of_night(standing.store.name, date)
        if night := nights.get(date):
            return Day(date, states.night_state(night, standing.marks, failure), page)
        if failure and failure.date == date:
            return Day(date, states.STOPPED, page)
        if not self.first <= date <= self.last:
            return Day(date, states.MARKED if date in standing.marks.dates else None)
        is_closed = self._settings and self._settings.is_closed(date)
        return Day(date, states.CLOSED_DAY if is_closed else states.NOT_RUN)
