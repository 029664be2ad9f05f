"""How a dataset stands. The metrics and the pages both read it here, so they agree."""

import datetime as dt
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count, islice, takewhile
from typing import TypeVar

from recdq.drift.results import Incident, Marks
from recdq.errors import RecdqError
from recdq.publish.glances import Glance
from recdq.settings.dataset import DriftSettings
from recdq.storage.documents import noting
from recdq.store.folder import DatasetStore
from recdq.store.incidents import open_incidents
from recdq.store.records import Failure, Night, Survey
from recdq.store.survey import known_damage, last_survey

# One bad file must not take down the dataset's other metrics, or other datasets'.
UNREADABLE = (RecdqError, OSError)
DAY = 86_400
# Measures stand through a failed or closed night, but not for ever.
CARRIED_FOR = dt.timedelta(days=14)
LONGEST_CLOSURE_DAYS = 31
LOOK_BACK = 31  # nights, when none of them has been judged
# As in rules.yml.
STALE_AFTER_HOURS, EMPTY_NIGHTS_TO_PAGE, UNJUDGED_NIGHTS_TO_ALERT = 12, 2, 3
Found = TypeVar("Found")


class Standing:
    """As things stand, or as they stood on a past night. It reads no more nights than it must."""

    def __init__(self, store: DatasetStore, as_of: dt.date | None = None) -> None:
        self.store, self.as_of = store, as_of
        self.damaged: list[str] = []  # what is wrong with each file that it could not read
        self._read: list[Night] = []
        self._unread = store.nights(as_of + dt.timedelta(1) if as_of else dt.date.max, self.damaged)
        self.marks = (None if as_of else self.read(store.marks)) or Marks()
        self.failure: Failure | None = None if as_of else self.read(store.failure)
        self.latest = next(self.nights(), None)

    def read(self, read: Callable[[], Found]) -> Found | None:
        """None if the file is damaged, which is noted."""
        with noting(self.damaged, *UNREADABLE):
            return read()
        return None

    def nights(self, before: dt.date = dt.date.max) -> Iterator[Night]:
        """Latest first."""
        for at in count():
            if at == len(self._read):
                if not (night := self.read(lambda: next(self._unread, None))):
                    return
                self._read.append(night)
            if self._read[at].date < before:
                yield self._read[at]

    @cached_property
    def recent(self) -> list[Night]:
        """The nights whose measures, signals or benchmark may still stand, latest first."""
        found: list[Night] = []
        for night in self.nights():
            first = (found[0] if found else night).date - CARRIED_FOR
            if night.date < first:
                break
            found.append(night)
            if night.scores and night.drift and not night.closed:
                # Earlier nights can now add only a benchmark, or damage.
                with noting(self.damaged, *UNREADABLE):
                    dates = self.store.benchmarked(first, night.date, self.damaged)
                    found += filter(None, map(self.store.night, () if night.accuracy else dates))
                break
        return found

    def check_files(self) -> Survey | None:
        """Note the damage to files that nothing else here reads."""
        self.read(self.store.privacy)
        survey = self.read(lambda: last_survey(self.store))
        latest = self.latest.date if self.latest else None
        self.damaged += self.read(lambda: known_damage(self.store, survey, latest)) or []
        return survey

    @cached_property
    def open(self) -> list[tuple[Night, Incident]]:
        """The open incidents, the gravest first, each with its latest night."""
        return [
            (next(night for night in self.nights() if incident in night.incidents), incident)
            for incident in open_incidents(islice(self.nights(), LOOK_BACK), self.marks)
        ]

    @cached_property
    def alerting(self) -> list[tuple[Night, Incident]]:
        """`recdq mark` ends an alert at once, though only the next night closes its incident."""
        return [(night, each) for night, each in self.open if night.date not in self.marks.dates]

    def pages_from(self, incident: Incident) -> float | None:
        """When it first became grave. None if it is harmless, or its cause has paged already."""
        was_harmless = False
        dates = (date for date in self.store.dates() if incident.since <= date)
        for night in filter(None, map(self.store.readable_night, dates)):
            for each in (each for each in night.incidents if each.id == incident.id):
                if is_harmless(night, each):
                    was_harmless = True
                elif _is_lost_feed(each) and self._empty(night.date) >= EMPTY_NIGHTS_TO_PAGE:
                    return None
                else:
                    return night.stored_at if was_harmless else each.opened_at or night.stored_at
        return None

    def _empty(self, before: dt.date) -> int:
        """Open days in a row with no data, up to the eve of a day."""
        nights = takewhile(lambda night: night.status == "no_data", self.store.nights(before))
        return sum(not night.closed for night in nights)

    @property
    def missed_nights(self) -> int:
        missed = takewhile(lambda night: not night.succeeded, self.nights())
        return sum(not is_rest(night) for night in missed)

    @property
    def empty_nights(self) -> int:
        """Open days in a row with no data, unless they only go on from an incident."""
        last = next((night for night in self.nights() if night.status != "no_data"), None)
        if any(night is last and _is_lost_feed(each) for night, each in self.alerting):
            return 0
        return sum(not n.closed for n in takewhile(lambda n: n is not last, self.nights()))

    @cached_property
    def unjudged_nights(self) -> int:
        """Nights in a row that had sound data and no verdict. A first warm-up does not count."""
        due = (
            night
            for night in self.nights()
            if night.succeeded and not night.closed and night.date not in self.marks.dates
        )
        streak: list[Night] = []
        for night in due:
            streak.append(night)
            if night.was_judged:
                return len(streak) - 1
            # The window's own signals need a week of history before their warm-up begins.
            if len(streak) > drift_settings(night).min_baseline_nights + 7:
                return len(streak)
        return sum(night.status == "too_small" for night in streak)

    @property
    def due_at(self) -> float:
        """When the next open day ends, or 0 with no night."""
        if not (night := self.latest):
            return 0
        if night.whole_log:  # one run today is due again a day later, though its day has not ended
            return min(night.ends_at, night.stored_at or night.ends_at) + DAY
        calendar, days = drift_settings(night), 1
        while days <= LONGEST_CLOSURE_DAYS and calendar.is_closed(night.date + dt.timedelta(days)):
            days += 1
        return night.ends_at + days * DAY


def is_rest(night: Night) -> bool:
    return night.closed and night.status == "no_data"


def is_harmless(night: Night | Glance, incident: Incident) -> bool:
    """Whether it is a change that spoils no row. Version 0.1 did not tell the kinds apart."""
    return incident.kind == "other" and bool(incident.signals) and night.content is not None


def is_settled(night: Night | Glance, marks: Marks) -> bool:
    """Whether `recdq mark` or `recdq rebaseline` has ended the night's alerts."""
    accepted = any(normal.since <= night.date <= normal.until for normal in marks.new_normals)
    return accepted or night.date in marks.dates


def _is_lost_feed(incident: Incident) -> bool:
    """Whether the night failed its checks, or lacks events of every slice."""
    is_loss = incident.kind == "missing_events" and not (incident.where or incident.days)
    return is_loss or not incident.signals


def drift_settings(night: Night) -> DriftSettings:
    stored = night.settings.get("drift", {})
    return DriftSettings(
        **{k: stored[k] for k in ("closed_days", "min_baseline_nights") if k in stored}
    )
