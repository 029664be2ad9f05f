"""A night's page, and the same as one file to mail. What needs action comes first."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from recdq.analysis.summary import MEASURES
from recdq.drift.results import Marks
from recdq.errors import RecdqError
from recdq.publish import addresses
from recdq.publish.commands import command, rerun
from recdq.publish.glances import Glance, glances
from recdq.publish.report import states
from recdq.publish.report.accuracy import benchmark_findings, benchmark_sections
from recdq.publish.report.evidence import attempt, evidence_section
from recdq.publish.report.explanations import effects_section, reproduction_section
from recdq.publish.report.history import lives_of
from recdq.publish.report.incident import commands_section
from recdq.publish.report.neighbours import Neighbours
from recdq.publish.report.overview import trail_to
from recdq.publish.report.page import Link, Notice, Page, Search, Section, State, Table
from recdq.publish.report.rankings import TITLE as RANKINGS
from recdq.publish.report.rankings import rankings_section
from recdq.publish.report.signals import leading_key, nights_up_to, signals_section
from recdq.publish.report.wording import counted, day, span
from recdq.publish.standing import Standing, is_settled
from recdq.store.folder import USERS, DatasetStore
from recdq.store.incidents import with_learnt
from recdq.store.records import Night
from recdq.store.survey import known_damage

MOST_USERS_RANKED = 200_000  # within a request
_WORK = {"structure": "RMSE_SC", "benchmark": "The benchmark"}
_DEVICES = {"cpu": "CPU", "cuda": "GPU"}
_VERDICTS = {
    states.CLEAR: "The data passed its checks, and no incident was found",
    states.CHANGE: "Something changed, but no row is known to be bad",
    states.FAILED: "The data failed its checks",
    states.NO_DATA: "No data arrived for this night",
    states.STOPPED: "A run of this night stopped on an error",
    states.LOW: "No incident was found, but accuracy fell",
    states.NOT_JUDGED: "The data passed its checks, but the night was not judged",
    states.WARMING: "The data passed its checks; it is too early to look for incidents",
    states.CLOSED_DAY: "This is a closed day, so it was not judged",
    states.MARKED: "This night is marked, so it is left out of baselines",
    states.ACCEPTED: "This night's change is accepted as normal",
}


def page_of_date(store: DatasetStore, named: str, served: bool) -> Page | None:
    """A night that is damaged, or whose run stopped before it was stored, has a page too."""
    failure = Standing(store).failure
    dates = [*store.dates(), *([failure.date] if failure else [])]
    if not (date := next((date for date in dates if str(date) == named), None)):
        return None
    try:
        if night := store.night(date):
            return night_page(store, night, served)
        state, verdict = states.STOPPED, "The run stopped before this night was judged"
        why = states.failure_text(failure) if failure else ""
    except RecdqError as error:
        state, verdict, why = states.DAMAGED, "This night's record cannot be read", str(error)
    return Page(
        subject=f"{store.name} · night of {day(date)}",
        verdict=verdict,
        findings=[why, "Nothing is known of its data."],
        advice=[f"Mend that, then run `{rerun(store.name, date, date)}`."],
        sections=[],
        state=state,
        trail=trail_to(store.name) * served,
        steps=Neighbours(store, date).links() * served,
    )


def night_page(store: DatasetStore, night: Night, served: bool = True) -> Page:
    """One that is not `served` is a file, and links to no other page."""
    standing, beside = Standing(store), Neighbours(store, night.date)
    nights, glance = nights_up_to(standing, night), Glance.of(night)
    marks, incidents = _incident_sections(standing, nights)
    state, notices = (
        states.night_state(glance, marks, standing.failure),
        [*_notices(standing, night, marks)],
    )
    if state.tone != "bad" and any(notice.state == states.DAMAGED for notice in notices):
        badge = states.DAMAGED
    else:
        badge = state
    drawn = [leading_key(night, each) for each in night.incidents]
    checks = _checks_section(night)
    sections = [
        *[checks] * (night.status == "failed"),
        *incidents,
        beside.section(glance, marks, standing.failure),
        signals_section(nights, marks, drawn),
        *[checks] * (night.status != "failed"),
        *_score_sections(store, nights, served),
    ]
    to_mail = Link("As a file to mail", addresses.of_mailed(store.name, night.date))
    scope = "whole log to" if night.whole_log else "night of"
    now = f"{dt.datetime.now(dt.UTC):%Y-%m-%d %H:%M} UTC"
    return Page(
        subject=f"{store.name} · {scope} {day(night.date)}",
        verdict=_verdict(night, state, marks),
        findings=[*_findings(night, state, marks)],
        advice=[*_advice(store.name, night, state, marks)],
        sections=[section for section in sections if section],
        state=badge,
        notices=notices if served else [replace(notice, address=None) for notice in notices],
        trail=trail_to(store.name) * served,
        steps=[*beside.links(), to_mail] * served,
        footer=""
        if served
        else f"This file was written at {now}, and shows nothing that came later.",
    )


def _verdict(night: Night, state: State, marks: Marks) -> str:
    if state != states.INCIDENT:
        return _VERDICTS[state]
    standing = [each for each in night.incidents if not marks.accepts(each, night.date)]
    return f"This night has {'an incident' if len(standing) == 1 else f'{len(standing)} incidents'}"


def _notices(standing: Standing, night: Night, marks: Marks) -> Iterator[Notice]:
    store = standing.store
    for each in night.incidents:
        state = states.incident_state(night, each)
        if marks.accepts(each, night.date):
            state = states.ACCEPTED
        yield Notice(
            state, states.title_of(each), each.message, addresses.of_incident(store.name, each.id)
        )
    if (failure := standing.failure) and failure.date == night.date:
        yield Notice(states.STOPPED, "A run did not finish", states.failure_text(failure))
    for problem in standing.read(lambda: known_damage(store, None, night.date)) or []:
        yield Notice(states.DAMAGED, "Part of this night cannot be read", problem)
    for alert in night.accuracy.alerts if night.accuracy else []:
        state = states.ACCEPTED if is_settled(night, marks) else states.LOW
        yield Notice(state, "A vanilla model got worse", alert.message)
    yield from states.gpu_notices(store.name, night)
    for each in night.mended:
        text = "An earlier run of this night found it, and this one did not."
        yield Notice(
            states.OF_LIFE["mended"],
            states.title_of(each),
            text,
            addresses.of_incident(store.name, each.id),
        )


def _findings(night: Night, state: State, marks: Marks) -> Iterator[str]:
    if night.date in marks.dates:
        note = marks.dates[night.date]
        yield f"The mark says: {note}" if note else "It is marked, with no note."
        if any(
            each.quarantined and not marks.accepts(each, night.date) for each in night.incidents
        ):
            yield "A mark releases no rows. To release them, accept the incident."
    if night.reason and not night.incidents and state not in (states.MARKED, states.CLOSED_DAY):
        yield night.reason
    if night.succeeded and not night.scores:
        if not night.scores_note and night.content:
            yield "Its window has no scores yet: the run is still under way, or it stopped."
        elif night.scores_note and night.scores_note != night.reason:
            yield f"Its window has no scores. {night.scores_note}"
    if night.outdated_note:
        yield night.outdated_note
    if state == states.CLEAR:
        yield from benchmark_findings(night)


def _advice(dataset: str, night: Night, state: State, marks: Marks) -> Iterator[str]:
    again = f"`{rerun(dataset, night.date, night.date, night.whole_log)}`"
    if state == states.FAILED:
        yield f"Do not train on this night. Mend what the checks name, then run {again}."
    elif state == states.NO_DATA:
        yield f"Check the export, then run {again}."
        yield "If the day was closed, list it under `drift.closed_days`."
    elif state == states.STOPPED:
        yield f"Mend the error, then run {again}."
    elif state == states.WARMING:
        yield "Keep running each night. A log that has enough earlier days is judged at once."
    elif state == states.MARKED:
        undo = command(dataset, "mark", f"--undo {night.date}")
        yield f"Nothing. To take the mark away, run `{undo}`."
    elif state == states.NOT_JUDGED and "is marked" in (night.reason or ""):
        yield f"Its mark has since been taken away, so judge it with {again}."
    elif state == states.NOT_JUDGED:
        yield "If most nights are like this, check the filters, or lower `drift.min_events`."
    if night.accuracy and night.accuracy.alerts and not is_settled(night, marks):
        yield f"If no incident explains the fall in accuracy, run `{command(dataset, 'tune')}`."


def _incident_sections(standing: Standing, nights: list[Night]) -> tuple[Marks, list[Section]]:
    """The marks with what time has accepted, and for each incident its commands and evidence."""
    store, night, sections = standing.store, nights[-1], []
    if not night.incidents:
        return with_learnt(standing.marks, nights), []
    lives, marks = lives_of(store, glances(store), standing.marks)
    for incident in night.incidents:
        section = evidence_section(states.title_of(incident), store, nights, incident, marks)
        life = next((life for life in lives if life.latest.id == incident.id), None)
        if life and (steps := commands_section(store.name, life, night, marks)):
            lasted = f"This incident, of {span(life.dates[0], life.dates[-1])}, is {life.state}."
            text, commands = (
                [lasted, *steps.text, *section.text],
                {**steps.commands, **section.commands},
            )
            section = replace(section, text=text, commands=commands)
        sections.append(section)
    return marks, sections


def _score_sections(store: DatasetStore, nights: list[Night], served: bool) -> Iterator[Section]:
    night, said = nights[-1], list[str]()
    yield from benchmark_sections(store, night)
    previous = next((each for each in reversed(nights[:-1]) if each.scores), None)
    if night.scores:
        ranked = None
        if served and night.scores.users > MOST_USERS_RANKED:
            said.append("Ranking so many users takes seconds, so it is in the file to mail.")
        else:
            ranked = attempt(lambda: rankings_section(store, night, previous), "The rankings", said)
        if USERS not in night.tables:
            said.append("This night's table of users is no longer kept.")
        ranked = ranked or Section(RANKINGS)
        search = Search(addresses.of_lookup(store.name)) if served else None
        yield replace(ranked, text=[*said, *ranked.text], search=search)
    if night.explanation and night.benchmark:
        yield effects_section(night.explanation.regressions, night.benchmark.confidence)
        yield reproduction_section(night.explanation.reproductions, MEASURES[1:])


def _checks_section(night: Night) -> Section:
    failed, intake = [check for check in night.checks if not check.passed], night.intake
    passed = [check.name.replace("_", " ") for check in night.checks if check.passed]
    text = [f"Failed: {check.name}. {check.message}" for check in failed]
    text.append(f"{counted(len(passed), 'check')} passed{': ' * bool(passed)}{', '.join(passed)}.")
    text.append(
        f"The window has {counted(intake.rows_read, 'row')} from {counted(intake.files, 'file')}, "
        f"and {intake.rows_dropped:,} could not be used."
    )
    if night.rows_quarantined:
        text.append(
            f"{counted(night.rows_quarantined, 'quarantined row')} were left out of its scores."
        )
    for work, parts in night.placed().items():
        if devices := sorted({_DEVICES[str(part.device)] for part in parts}):
            text.append(f"{_WORK[work]} ran on the {' and the '.join(devices)}.")
    if intake.broken_files:
        text.append(f"{counted(len(intake.broken_files), 'file')} could not be read.")
    dropped = [(why.replace("_", " "), f"{rows:,}") for why, rows in intake.dropped.items() if rows]
    return Section("Checks", text, tables=[Table("Rows left out", ("Reason", "Rows"), dropped)])
