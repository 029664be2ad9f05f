"""What a night, an incident and a dataset are called, so that every page says the same."""

import datetime as dt
import time
from collections.abc import Iterator

from recdq.drift.results import Incident, Kind, Marks
from recdq.publish import addresses, production
from recdq.publish.glances import Glance
from recdq.publish.report.page import Notice, State
from recdq.publish.report.wording import counted, day
from recdq.publish.standing import (
    STALE_AFTER_HOURS,
    UNJUDGED_NIGHTS_TO_ALERT,
    Standing,
    is_harmless,
    is_settled,
)
from recdq.store.incidents import Life
from recdq.store.records import Failure, Night

CLEAR = State("✓", "no incident", "good")
INCIDENT = State("✕", "incident", "bad")
FAILED = State("⊘", "failed checks", "bad")
NO_DATA = State("∅", "no data", "bad")
DAMAGED = State("!", "damaged", "bad")
STOPPED = State("■", "run stopped", "bad")
NOT_RUN = State("□", "not run", "warn")
OVERDUE = State("□", "overdue", "bad")
CHANGE = State("≈", "change", "warn")
LOW = State("▼", "accuracy fell", "warn")
NARROW = State("▼", "coverage fell", "warn")
PARTLY = State("△", "incomplete", "warn")
ON_CPU = State("△", "GPU unused", "warn")
NOT_JUDGED = State("?", "not judged", "warn")
WARMING = State("…", "warming up", "neutral")
CLOSED_DAY = State("–", "closed day", "neutral")
MARKED = State("⚑", "marked", "neutral")
ACCEPTED = State("=", "accepted", "neutral")
OF_LIFE = {
    "open": State("✕", "open", "bad"),
    "closed": State("○", "closed", "neutral"),
    "mended": State("✓", "mended", "good"),
    "accepted": ACCEPTED,
}
KINDS: dict[Kind, str] = {
    "missing_events": "Events are missing",
    "duplicate_events": "Events are duplicated",
    "shifted_times": "Times are off",
    "placeholder_id": "One id stands for many",
    "changed_user_ids": "User ids changed",
    "changed_item_ids": "Item ids changed",
    "wrong_users": "Events are filed under the wrong users",
    "bots": "Accounts behave like bots",
    "item_spike": "A few items spiked",
    "changed_column": "A column changed",
    "other": "Something changed",
}
_OF_STATUS = {"ok": CLEAR, "drift": INCIDENT, "warming_up": WARMING, "no_data": NO_DATA}


def title_of(incident: Incident) -> str:
    return KINDS[incident.kind] if incident.signals else "A night failed its checks"


def night_state(night: Glance, marks: Marks, failure: Failure | None = None) -> State:
    """With what the user has said of it since it was stored."""
    if night.damage:
        return DAMAGED
    standing = [each for each in night.incidents if not marks.accepts(each, night.date)]
    if night.status == "failed" and standing:
        return FAILED
    if night.date in marks.dates and night.status != "no_data":
        return MARKED
    if standing:
        return CHANGE if all(is_harmless(night, each) for each in standing) else INCIDENT
    if failure and failure.date == night.date:
        return STOPPED
    if night.incidents or night.closed:
        return ACCEPTED if night.incidents else CLOSED_DAY
    if night.status == "ok" and night.accuracy_alerts and not is_settled(night, marks):
        return LOW
    return _OF_STATUS.get(str(night.status), NOT_JUDGED)


def incident_state(night: Night, incident: Incident) -> State:
    return CHANGE if is_harmless(night, incident) else INCIDENT if incident.signals else FAILED


def incident_notice(dataset: str, night: Night, incident: Incident, marks: Marks) -> Notice:
    """Of an open incident, whose latest night that is."""
    size = f", with {rows_of(incident, incident.rows)}" * bool(incident.rows)
    facts = f"Where: {incident.place}. On {day(night.date)}{size}."
    if incident.since < night.date:
        lasted = f"{counted(incident.nights, 'night')} since {day(incident.since)}"
        facts = f"Where: {incident.place}. {lasted}{size}{' on the latest' * bool(size)}."
    state = incident_state(night, incident)
    if night.date in marks.dates:
        state, facts = MARKED, f"{facts} That night is marked, so this does not alert."
    return Notice(state, title_of(incident), facts, addresses.of_incident(dataset, incident.id))


def rows_in(life: Life) -> int:
    """Days that have vanished are the same rows on each of their incident's nights."""
    return life.latest.rows if life.latest.days else life.rows


def rows_of(incident: Incident, rows: int) -> str:
    if incident.quarantined or incident.kind != "missing_events" or not incident.signals:
        return counted(rows, "row")
    return f"about {counted(rows, 'row')} missing"


def failure_text(failure: Failure) -> str:
    return f"It stopped in its {failure.stage} stage: {failure.message}"


def gpu_notices(dataset: str, night: Night) -> list[Notice]:
    problems = {part.gpu_problem for parts in night.placed().values() for part in parts}
    text, page = " ".join(sorted(filter(None, problems))), addresses.of_night(dataset, night.date)
    return [Notice(ON_CPU, "Work left the GPU for the CPU", text, page)] * bool(text)


def troubles(standing: Standing) -> list[Notice]:
    """All that needs attention besides the open incidents, the gravest first."""
    found = [*_of_pipeline(standing), *_of_accuracy(standing)]
    standing.check_files()
    if damage := [*dict.fromkeys(standing.damaged)]:
        title = f"{counted(len(damage), 'file')} cannot be read"
        found.insert(0, Notice(DAMAGED, title, " ".join(damage[:3])))
    return found


def _of_pipeline(standing: Standing) -> Iterator[Notice]:
    def page(date: dt.date) -> str:
        return addresses.of_night(standing.store.name, date)

    if failure := standing.failure:
        title = f"The run of {day(failure.date)} did not finish"
        yield Notice(STOPPED, title, failure_text(failure), page(failure.date))
    if not (latest := standing.latest):
        return
    yield from gpu_notices(standing.store.name, latest)
    if time.time() - standing.due_at > STALE_AFTER_HOURS * 3600:
        text = "Nothing is known of the data since then. Check the scheduler."
        yield Notice(OVERDUE, f"No night after {day(latest.date)}", text)
    last_open = next((night for night in standing.nights() if not night.closed), None)
    if last_open and last_open.status == "no_data":
        text = last_open.reason or ""
        yield Notice(NO_DATA, f"No rows on {day(last_open.date)}", text, page(last_open.date))
    if (nights := standing.unjudged_nights) >= UNJUDGED_NIGHTS_TO_ALERT:
        title = f"No verdict for {nights} nights or more"
        yield Notice(NOT_JUDGED, title, "An incident would go unseen.", page(latest.date))


def _of_accuracy(standing: Standing) -> Iterator[Notice]:
    name = standing.store.name
    judged = next((n for n in standing.recent if n.accuracy and not n.closed), None)
    if judged and judged.accuracy and not is_settled(judged, standing.marks):
        for alert in judged.accuracy.alerts:
            page = addresses.of_night(name, judged.date)
            yield Notice(LOW, "A vanilla model got worse", alert.message, page)
    for level in production.levels(standing, production.evaluations(standing)):
        if level.is_low:
            is_accuracy = level.measure == "ndcg@10"
            form = ".4f" if is_accuracy else ".0%"
            text = f"{production.TITLES[level.measure]} is {level.value:{form}}"
            text += f", and the limit is {level.limit:{form}}."
            state = LOW if is_accuracy else NARROW
            yield Notice(state, "Your own lists got worse", text, addresses.of_history(name))
    for night in [night for night in standing.recent if night.benchmark][:1]:
        arms = night.benchmark.arms if night.benchmark else []
        if failed := sum(bool(arm.error) for arm in arms):
            title = f"{counted(failed, 'arm')} of the benchmark failed"
            yield Notice(PARTLY, title, "", addresses.of_night(name, night.date))
