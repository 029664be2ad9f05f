"""A dataset over time: its incidents, difficulty, accuracy, recommendations and every night."""

import datetime as dt
from collections.abc import Mapping
from itertools import groupby, islice

from recdq.drift.results import Marks
from recdq.publish import addresses, production
from recdq.publish.glances import Glance, glances
from recdq.publish.report import charts, states
from recdq.publish.report.calendars import Days
from recdq.publish.report.filed import filed_links
from recdq.publish.report.overview import OVERVIEW, open_notices, state_now
from recdq.publish.report.page import Chart, Page, Search, Section, Table
from recdq.publish.report.wording import UNKNOWN, counted, span
from recdq.publish.standing import Standing
from recdq.store.folder import DatasetStore
from recdq.store.incidents import Life, lives_among, with_learnt

MOST_EVALUATIONS = 366
UNFOLDED_ROWS = 15
Nights = Mapping[dt.date, Glance]


def lives_of(store: DatasetStore, nights: Nights, marks: Marks) -> tuple[list[Life], Marks]:
    """Every incident, and the marks with what time has accepted. It reads only nights that bear."""
    calm = (n.date for n in nights.values() if n.status == "ok" and not n.incidents)
    learnt = {str(n.new_normal): n.date for n in nights.values() if n.new_normal}
    eventful = (night.date for night in nights.values() if night.incidents or night.mended)
    dates = sorted({*islice(calm, 1), *learnt.values(), *eventful}, reverse=True)
    read = [*filter(None, map(store.readable_night, dates))]
    return lives_among(read, marks), with_learnt(marks, read)


def history_page(store: DatasetStore) -> Page | None:
    standing, nights = Standing(store), glances(store)
    if not (nights or standing.failure):
        return None
    notices = [*open_notices(standing), *states.troubles(standing)]
    lives, standing.marks = lives_of(store, nights, standing.marks)
    sections = [
        _incidents(store.name, lives, standing.marks),
        _difficulty(nights),
        _accuracy(standing, nights),
        _recommendations(store.name, nights),
        Section("Users and items", search=Search(addresses.of_lookup(store.name))),
        Section("Every night", calendars=Days(standing, [*nights]).months(nights)),
        Section("Analyses and studies", links=links) if (links := filed_links(store)) else None,
    ]
    stored = f"{counted(len(nights), 'night')}: {span(min(nights), max(nights))}." if nights else ""
    return Page(
        subject=f"{store.name} · over time",
        verdict=f"{store.name} over time",
        findings=[stored or "No night is stored."],
        advice=[],
        sections=[section for section in sections if section],
        state=state_now(standing, notices),
        notices=notices,
        trail=[OVERVIEW],
    )


def _incidents(dataset: str, lives: list[Life], marks: Marks) -> Section:
    rows = [
        (
            states.title_of(life.latest),
            f"{states.OF_LIFE[life.state].symbol} {life.state}",
            life.latest.place,
            span(life.dates[0], life.dates[-1]),
            states.rows_of(life.latest, rows) if (rows := states.rows_in(life)) else UNKNOWN,
        )
        for life in lives
    ]
    links = [addresses.of_incident(dataset, life.latest.id) for life in lives]
    header, cut = ("Incident", "State", "Where", "Nights", "Size"), UNFOLDED_ROWS
    marked = [(span(date, date), note) for date, note in sorted(marks.dates.items(), reverse=True)]
    tables = [
        Table("Open ones first, then the latest", header, rows[:cut], links=links[:cut]),
        Table(f"{len(rows) - cut} more", header, rows[cut:], links=links[cut:], folded=True),
        Table("Marked days", ("Day", "Note"), marked, folded=len(marked) > cut),
    ]
    return Section(
        "Incidents", [] if lives else ["There are no incidents on record."], tables=tables
    )


def _difficulty(nights: Nights) -> Section | None:
    measures = {
        "rows_tonight": ("Rows of each night", "Rows"),
        "users": ("Users scored", "Users"),
        "surprise": ("Mean Surprise", "Nats"),
        "conditional_surprise": ("Mean Conditional Surprise", "Nats"),
        "rmse_sc": ("RMSE_SC", "Ratio"),
    }
    drawn = []
    for name, (title, unit) in measures.items():
        values = {d: getattr(night, name) for d, night in nights.items() if not night.damage}
        if known := {date: value for date, value in values.items() if value is not None}:
            drawn.append(
                Chart(title, charts.over_time({"": known}, unit, unit in ("Rows", "Users")))
            )
    text = [
        "All but the rows are of each night's whole window, so changing its settings moves them."
    ]
    return Section("Size and difficulty", text, drawn) if drawn else None


def _accuracy(standing: Standing, nights: Nights) -> Section:
    by_model: dict[str, dict[dt.date, float]] = {}
    for night in nights.values():
        for arm in night.vanillas:
            by_model.setdefault(arm.model, {})[night.date] = arm.ndcg or 0
    drawn, text = [], []
    if by_model:
        drawn.append(Chart("Vanilla models", charts.over_time(by_model, "NDCG@10", zero=True)))
    else:
        text.append("No night has been benchmarked.")
    stored = standing.store.evaluations(dt.date.max, [])
    evaluations = standing.read(lambda: [*islice(stored, MOST_EVALUATIONS)]) or []
    for measure, title in production.TITLES.items():
        values = {e.date: production.measured(measure, e.summary)[0] for e in evaluations}
        if known := {date: value for date, value in values.items() if value is not None}:
            svg = charts.over_time({"": known}, "", zero=True, percent=measure != "ndcg@10")
            drawn.append(Chart(f"Your own lists: {title}", svg))
    if not evaluations:
        text.append("Your own lists have not been evaluated.")
    return Section("Accuracy", text, drawn)


def _recommendations(dataset: str, nights: Nights) -> Section | None:
    rows, links = [], []
    for advice, same in groupby((n for n in nights.values() if n.advice), lambda n: n.advice):
        dates = [night.date for night in same]
        rows.append((span(dates[-1], dates[0]), str(advice), f"{len(dates):,}"))
        links.append(addresses.of_night(dataset, dates[0]))
    if not rows:
        return None
    header, title = ("Nights", "Recommendation", "Benchmarks"), "Latest first"
    table = Table(title, header, rows, links=links, folded=len(rows) > UNFOLDED_ROWS)
    return Section(
        "The benchmark's recommendation", [f"The latest is: {rows[0][1]}"], tables=[table]
    )
