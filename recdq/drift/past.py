"""What earlier verdicts, and the user, have said about a dataset's nights."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from recdq.digests.quarantine import Quarantine
from recdq.drift.results import Incident, Marks, NewNormal, still_open
from recdq.settings import Settings
from recdq.sources.files import to_date, to_day

LONGEST_INCIDENT = 365  # days for which the nights before an incident stay its reference


@dataclass(frozen=True)
class Past:
    """The reference itself comes from the log. This says only which of its nights to leave out."""

    incidents: Mapping[int, Sequence[Incident]] = field(default_factory=dict)  # by judged night
    marks: Marks = field(default_factory=Marks)  # with the changes that time has made normal
    quarantine: Quarantine = field(default_factory=dict)
    recorded_rows: Mapping[int, int] = field(default_factory=dict)
    log_began: int | None = None  # the first day with rows in the last night's window

    def unaccepted(self, day: int) -> list[Incident]:
        return [i for i in self.incidents.get(day, ()) if not self.marks.accepts(i, to_date(day))]

    @cached_property
    def open(self) -> list[Incident]:
        latest_first = sorted(self.incidents, reverse=True)
        return still_open(((to_date(day), self.incidents[day]) for day in latest_first), self.marks)

    def first_reference_day(self, day: int, settings: Settings) -> int:
        """An incident is set against the nights before it began, however long it lasts."""
        began = min([day, *(to_day(each.since) for each in self.open if not each.days)])
        return max(began, day - LONGEST_INCIDENT) - settings.drift.baseline_nights

    def is_sound(self, day: int, settings: Settings) -> bool:
        """Whether a night may serve as a reference. Other days' vanishing does not spoil it."""
        date = to_date(day)
        left_out = date in self.marks.dates or settings.drift.is_closed(date)
        return not left_out and all(incident.days for incident in self.unaccepted(day))

    def accepted_since(self, day: int) -> int | None:
        began = (to_day(normal.since) for normal in self.marks.new_normals)
        return max((since for since in began if since <= day), default=None)

    def learnt(self, date: dt.date, settings: Settings) -> NewNormal | None:
        """A lasting change that corrupts no row, and so becomes normal unaided."""
        for incident in self.open:
            if (
                incident.kind == "other"
                and incident.signals
                and incident.nights >= settings.drift.accept_after_nights
            ):
                until = date - dt.timedelta(1)
                return NewNormal(since=incident.since, until=until, by="time", incident=incident.id)
        return None

    def with_normal(self, normal: NewNormal) -> "Past":
        marks = self.marks.model_copy(update={"new_normals": [*self.marks.new_normals, normal]})
        return replace(self, marks=marks)
