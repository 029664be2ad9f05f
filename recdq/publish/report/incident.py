"""An incident's page: what, where, since when, how many rows, the evidence, and what to type."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import replace

from recdq.drift.results import Kind, Marks
from recdq.publish import addresses
from recdq.publish.commands import commands_for
from recdq.publish.glances import Glance, glances
from recdq.publish.report import states
from recdq.publish.report.evidence import evidence_section
from recdq.publish.report.history import UNFOLDED_ROWS, lives_of
from recdq.publish.report.overview import trail_to
from recdq.publish.report.page import Page, Section, Table
from recdq.publish.report.signals import nights_up_to
from recdq.publish.report.wording import UNKNOWN, counted, day
from recdq.publish.standing import Standing, is_harmless
from recdq.store.folder import DatasetStore
from recdq.store.incidents import Life
from recdq.store.records import Night

_IDS = "the release or migration that writes ids"
_LOOK_AT: dict[Kind, str] = {
    "missing_events": "the export, a late partition, or the tracker",
    "duplicate_events": "a job that ran twice, a client's retries, or a join",
    "shifted_times": "a time zone or a clock, or a cast from time to date",
    "placeholder_id": _IDS,
    "changed_user_ids": _IDS,
    "changed_item_ids": _IDS,
    "wrong_users": "the join of sessions to users, or a shared cache",
    "bots": "the suspect accounts",
    "item_spike": "campaigns, fallback lists and the suspect items",
    "changed_column": "whatever fills that column",
    "other": "recent releases and campaigns",
}


def incident_page(store: DatasetStore, name: str) -> Page | None:
    standing, nights = Standing(store), glances(store)
    lives, marks = lives_of(store, nights, standing.marks)
    life = next((life for life in lives if life.latest.id == name), None)
    if not (life and (night := store.readable_night(life.dates[-1]))):
        return None
    incident, state = life.latest, states.OF_LIFE[life.state]
    if life.state == "open" and is_harmless(night, incident):
        state = replace(states.CHANGE, name="open change")
    figures = {
        "Where": incident.place,
        "Since": day(incident.since),
        "Nights": f"{len(life.dates):,}",
    }
    if rows := states.rows_in(life):
        figures["Size"] = states.rows_of(incident, rows)
    if life.quarantined:
        figures["In quarantine"] = counted(life.quarantined, "row")
    findings = [incident.message, _its_state(life, night, marks)]
    if len(life.dates) > 1:
        findings[0] = f"On its latest night: {incident.message}"
    if unread := [date for date, each in nights.items() if each.damage and date >= incident.since]:
        findings.append(f"The record of {unread[0]} cannot be read, so this may be out of date.")
    sections = [commands_section(store.name, life, night, marks)]
    if life.state != "mended":
        title = f"The evidence on {day(night.date)}"
        sections.append(
            evidence_section(title, store, nights_up_to(standing, night), incident, marks)
        )
    sections.append(_nights_section(store.name, life, nights))
    return Page(
        subject=f"{store.name} · {name}",
        verdict=states.title_of(incident),
        findings=findings,
        advice=[],
        sections=[section for section in sections if section],
        state=state,
        figures=figures,
        trail=trail_to(store.name),
    )


def commands_section(dataset: str, life: Life, night: Night, marks: Marks) -> Section | None:
    accepted_by = {n.by for n in marks.new_normals if n.covers(life.latest, life.dates[-1])}
    commands = commands_for(dataset, life, night.whole_log)
    if not commands or (life.state == "accepted" and "user" not in accepted_by):
        return None
    text, incident = [], life.latest
    if life.state == "open":
        where = _LOOK_AT[incident.kind] if incident.signals else "what the failed checks name"
        text.append(f"Find the cause and stop it. Look first at {where}.")
    if life.quarantined:
        text.append("A trainer that reads the log itself still gets the quarantined rows.")
    text.append("Run the commands in the folder of the dataset's recdq.yaml.")
    return Section("What to do", [" ".join(text)], commands=commands)


def _its_state(life: Life, night: Night, marks: Marks) -> str:
    if life.state == "mended":
        return "Its nights were run again and no longer show it, so nothing is quarantined."
    if life.state == "accepted":
        covering = [n for n in marks.new_normals if n.covers(life.latest, life.dates[-1])]
        if not (by_user := [normal for normal in covering if normal.by == "user"]):
            return "It spoilt no row and lasted, so it is now taken as normal."
        note = f" The note says: {by_user[-1].note}" * bool(by_user[-1].note)
        return f"It was accepted as intended, and its rows were released.{note}"
    if life.state == "closed":
        held = " Its rows stay in quarantine until its nights are mended and run again."
        return "A later night did not show it, so it has closed." + held * bool(life.quarantined)
    if night.date in marks.dates:
        return "Its latest night is marked, so it does not alert. The next sound night closes it."
    return "It closes on the next sound night, or when its nights are mended and run again."


def _nights_section(dataset: str, life: Life, nights: Mapping[dt.date, Glance]) -> Section:
    rows = []
    for date in reversed(life.dates):
        seen = (*nights[date].incidents, *nights[date].mended)
        own = next((each for each in seen if each.id == life.latest.id), life.latest)
        size = states.rows_of(own, own.rows) if own.rows else UNKNOWN
        rows.append((day(date), own.place, size))
    links = [addresses.of_night(dataset, date) for date in reversed(life.dates)]
    header = ("Night", "Where", "Size")
    table = Table("Latest first", header, rows, links=links, folded=len(rows) > UNFOLDED_ROWS)
    return Section("Its nights", tables=[table])
