"""What one night shows of an incident: its charts, example rows, accounts and items."""

import datetime as dt
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from recdq.drift.results import Incident, Marks
from recdq.errors import RecdqError
from recdq.publish.report import charts
from recdq.publish.report.page import Chart, Section, Table
from recdq.publish.report.signals import leading_key, signal_charts
from recdq.publish.report.wording import UNKNOWN, capital, counted
from recdq.storage.bucket import rereading
from recdq.storage.tables import open_table, read_table
from recdq.store.folder import QUARANTINE, SUSPECTS, DatasetStore
from recdq.store.records import Night
from recdq.store.suspects import example_rows, with_accounts

LISTED = 10
Part = TypeVar("Part")


def attempt(read: Callable[[], Part], what: str, said: list[str]) -> Part | None:
    """One damaged table costs a page only the part that needs it, and `said` tells of that."""
    try:
        return read()
    except (RecdqError, OSError, ValueError, KeyError):
        said.append(f"{what} cannot be shown, because a table cannot be read. Run the night again.")
        return None


def evidence_section(
    title: str, store: DatasetStore, nights: Sequence[Night], incident: Incident, marks: Marks
) -> Section:
    """On the last of `nights`."""
    night = nights[-1]
    # The incident tells of the first failed check, or of the first alert of version 0.1.
    text = [str(check.message) for check in night.checks if not check.passed][1:]
    if night.drift and night.content is None:
        text += [alert.message for alert in night.drift.alerts if alert.message != incident.message]
    drawn = signal_charts([leading_key(night, incident)], nights, marks, 1)
    if night.drift and night.drift.hours:
        visits = _visits(night, incident)
        is_gap = incident.kind == "missing_events" and incident.hours
        drawn.insert(0 if is_gap or incident.kind == "shifted_times" else len(drawn), visits)
    if incident.days or not incident.signals:
        flagged, flag = (incident.days, "vanished") if incident.days else ([night.date], "failed")
        drawn.insert(
            0, Chart("Rows of each day", charts.days(night.rows_by_day(), flagged, "Rows", flag))
        )
    tables, commands = list[Table](), {}
    if QUARANTINE in night.tables and incident.quarantined:
        found = attempt(lambda: _quarantined(store, night, incident), "Its rows", text)
        if found:
            drawn[1:1], tables = found
    elif incident.quarantined and incident.signals:
        text.append("The list of its rows is no longer in the store.")
    tables += attempt(lambda: _suspects(store, night, incident), "Its suspects", text) or []
    if named := attempt(lambda: with_accounts(store, night, incident), "Its condition", text):
        purpose = f"Where to look in the source on {night.date}, in SQL"
        commands = {purpose: named.condition} if named.condition else {}
    return Section(title, text, drawn, tables, commands)


def _during(incident: Incident) -> tuple[float, float] | None:
    if not incident.hours:
        return None
    start, end = (int(clock[:2]) + int(clock[3:]) / 60 for clock in incident.hours)
    return start, end


def _zone(night: Night) -> str:
    return night.settings.get("timezone", "UTC")


def _visits(night: Night, incident: Incident) -> Chart:
    assert night.drift is not None
    seen, usual = zip(*night.drift.hours, strict=True)
    # The record scales the usual day to the night's own total, which a gap has lowered.
    if (during := _during(incident)) and incident.kind == "missing_events":
        outside = [at for at in range(len(seen)) if not during[0] < (at + 0.5) / 2 < during[1]]
        if expected := sum(usual[at] for at in outside):
            usual = tuple(n * sum(seen[at] for at in outside) / expected for n in usual)
    svg = charts.hours(seen, usual, during, "Visits in each half hour", "this night")
    note = f"The whole night, in {_zone(night)}. The line is the usual shape, scaled to this night."
    return Chart("Hours against the usual ones", svg, note)


@rereading
def _quarantined(
    store: DatasetStore, night: Night, incident: Incident
) -> tuple[list[Chart], list[Table]]:
    counts = [0] * 24
    with open_table(store.run_folder(night) / QUARANTINE) as file:
        for batch in file.iter_batches(2**20, columns=["incident", "time"]):
            times = batch["time"].filter(pc.equal(batch["incident"], incident.id)).drop_null()
            hours = pc.hour(times.cast(pa.timestamp("us", _zone(night))))
            for found in hours.value_counts().to_pylist():
                counts[found["values"]] += found["counts"]
    drawn = []
    if any(counts):
        svg = charts.hours(counts, (), None, "Rows in each hour", "")
        drawn.append(Chart("When the quarantined rows came", svg, f"In {_zone(night)}."))
    rows = [_example(row) for row in example_rows(store, night, incident)]
    note = f"{len(rows)} of {counted(incident.quarantined, 'quarantined row')}."
    note += " Not all of those are bad." * incident.whole_slice
    return drawn, [Table("Example rows", ("Time", "User", "Item", "Row", "File"), rows, note)]


def _example(row: dict[str, Any]) -> tuple[str, ...]:
    time: dt.datetime | None = row["time"]
    when = f"{time:%Y-%m-%d %H:%M:%S}" if time else UNKNOWN
    return when, row["user"] or UNKNOWN, row["item"], f"{row['row']:,}", row["file"] or UNKNOWN


def _suspects(store: DatasetStore, night: Night, incident: Incident) -> list[Table]:
    """Version 0.1 listed them for each alert, and a night's alerts are now its one incident."""
    rows = (
        read_table(store.run_folder(night) / SUSPECTS).to_pylist()
        if SUSPECTS in night.tables
        else []
    )
    groups: dict[tuple, list[dict[str, Any]]] = {}
    for row in (row for row in rows if row.get("incident", incident.id) == incident.id):
        where = None if "incident" in row else row["slice"]
        groups.setdefault((row["kind"], row["signal"], where), []).append(row)
    tables = []
    for (kind, _, where), own in groups.items():
        form = ",.0f" if all(row["value"].is_integer() for row in own) else ",.2f"
        listed = [(row["id"], format(row["value"], form)) for row in own[:LISTED]]
        note = f"The first {LISTED}. The night's {SUSPECTS} has {len(own):,}." * (len(own) > LISTED)
        title = f"Suspect {kind}s" + (f" in {where}" if where else "")
        tables.append(Table(title, (kind.title(), capital(own[0]["why"])), listed, note))
    return tables
