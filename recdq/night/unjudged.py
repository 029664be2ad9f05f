"""Bad rows that no stored verdict has seen, which an export must leave out all the same."""

import datetime as dt
import logging

from recdq.digests.quarantine import FREE, NightQuarantine, Quarantine
from recdq.drift.results import Marks
from recdq.night.judging import verdict_of
from recdq.night.past import earlier_nights, past_of
from recdq.night.reading import open_night, open_window
from recdq.night.run import store_of
from recdq.night.training_data import nights_of_window
from recdq.settings import Settings
from recdq.sources.files import to_date, to_day
from recdq.store.records import Night

logger = logging.getLogger(__name__)


def with_unjudged(quarantine: Quarantine, settings: Settings, date: dt.date) -> Quarantine:
    """Judge, without storing them, the nights in which a known fault may have further rows.

    They are those whose rows have changed since an incident, those that drifted under version 0.1,
    and those with no verdict that lead up to an incident.
    """
    nights, marks = nights_of_window(settings, date), store_of(settings).marks()
    stored, found = {to_day(n.date): n for n in nights if not n.whole_log}, Quarantine()
    old = [day for day, night in stored.items() if lacks_its_quarantine(night, marks)]
    listed = [day for day, held in quarantine.items() if held.events is not None]
    if old or listed:
        window = open_window(settings, date)
        now = window.counts
        changed = [
            day
            for day in listed
            if day in now and not stored[day].is_of(now[day].content, now[day].read)
        ]
        for day in {*old, *changed} & {*window.nights}:
            found |= held_on(day, settings)
        for day in sorted({*listed, *found}):
            for earlier in reversed([each for each in window.nights if each < day]):
                if earlier in stored or not (held := held_on(earlier, settings)):
                    break
                found |= held
    if found:
        days = ", ".join(str(to_date(day)) for day in sorted(found))
        logger.warning("Bad rows were also found on %s, and are left out.", days)
    _tell_of_unchecked(nights, {*stored, *found}, settings)
    return quarantine | found


def lacks_its_quarantine(night: Night, marks: Marks) -> bool:
    """Whether it drifted under version 0.1, which named no rows."""
    return (night.content is None and not night.whole_log) and any(
        each.signals and not marks.accepts(each, night.date) for each in night.incidents
    )


def held_on(day: int, settings: Settings) -> Quarantine:
    date, marks = to_date(day), store_of(settings).marks()
    log = open_night(settings, date, past_of(earlier_nights(settings, date), settings))
    verdict, _, case = verdict_of(log, date, settings)
    for at, incident in enumerate(verdict.incidents):
        if marks.accepts(incident, date):
            verdict.held_by[verdict.held_by == at] = FREE
    if (verdict.held_by == FREE).all():
        return {}
    return {day: NightQuarantine.of(verdict.held_rows(case, log))}


def _tell_of_unchecked(nights: list[Night], checked: set[int], settings: Settings) -> None:
    rows = nights[0].rows_by_day() if nights and not nights[0].whole_log else {}
    if dates := sorted(date for date in rows if rows[date] and to_day(date) not in checked):
        logger.warning(
            "%d days of the window were never checked. To check them: recdq backfill --dataset %s "
            "--from %s --to %s --skip structure,benchmark",
            len(dates),
            settings.dataset,
            dates[0],
            nights[0].date,
        )
