"""From a finding to an incident: its rows, its place in words and in SQL, and its life."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np

from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.causes import Place, find_place
from recdq.drift.detectors import signals
from recdq.drift.results import Incident, Where
from recdq.drift.sql import is_among, is_during
from recdq.drift.traffic import QUARTERS, Traffic, Value
from recdq.sources.files import to_date

MOST_ITEMS_NAMED = 20
RARE = 0.002  # suspects that sound nights have fewer of than this are bad wherever they are


def locate(evidence: Evidence, traffic: Traffic) -> tuple[Place, np.ndarray]:
    """The incident's place, and a mask of the rows to quarantine."""
    place = Place(np.ones(len(traffic.rows), bool))
    for column in dict.fromkeys(value.column for value in evidence.within):
        place = place.within(
            traffic, [value for value in evidence.within if value.column == column]
        )
    if evidence.quarters:
        place = place.during(traffic, evidence.quarters)
    if evidence.suspects is None:
        return place, np.zeros(len(traffic.rows), bool)
    if evidence.search:
        place = find_place(
            traffic, evidence.suspects, float(np.nan_to_num(evidence.usual)), place, evidence.column
        )
    if not evidence.exact:
        return place, place.rows
    return place, evidence.suspects & (place.rows | (evidence.search and evidence.usual < RARE))


def describe(
    finding: Finding, evidence: Evidence, place: Place, rows: np.ndarray, case: Case, of_rows: int
) -> Incident:
    held, names = int(rows.sum()), case.names
    where = _where(place.values)
    if evidence.items is not None:
        where[names["item"]] = case.tonight.rows.items.text.take(
            evidence.items[:MOST_ITEMS_NAMED]
        ).to_pylist()
    if evidence.column:
        where[evidence.column] = evidence.values
    if evidence.accounts is not None and held:
        evidence.accounts = np.intersect1d(evidence.accounts, case.tonight.rows.user[rows])
    incident = Incident(
        kind=evidence.kind or finding.kind,
        since=to_date(case.day),
        cause=evidence.cause or finding.cause,
        message="",
        signals=[finding.reading.name],
        strength=finding.reading.strength or 0,
        limits=(finding.reading.low, finding.reading.high),
        rows=held or round(float(np.nan_to_num(evidence.missing, posinf=0))),
        quarantined=held,
        whole_slice=bool(held) and not evidence.exact,
        where=where,
        hours=place.quarters and (_clock(place.quarters[0]), _clock(place.quarters[1])),
        shift_hours=evidence.shift_hours,
        days=[to_date(day) for day in evidence.days],
        accounts=0 if evidence.accounts is None else len(evidence.accounts),
    )
    incident.place = _in_words(incident, names["item"])
    if not incident.days:
        incident.condition = _condition(incident, place, case)
    size = f": {held:,} rows, {held / max(of_rows, 1):.0%} of the night" if held else ""
    size += f": about {incident.rows:,} rows are missing" * bool(incident.rows and not held)
    moved = signals()[finding.reading.name].movement(finding.reading)
    opening = f"{incident.kind.replace('_', ' ').capitalize()} ({incident.place}){size}."
    incident.message = f"{opening} {moved[0].upper()}{moved[1:]}; most likely {incident.cause}."
    if incident.whole_slice:
        incident.message += " Bad rows cannot be told from good, so all of these are quarantined."
    return incident


def _where(values: Sequence[Value]) -> Where:
    where: Where = {}
    for value in values:
        where.setdefault(value.column, []).extend([value.label] * value.can_be_named)
    return where


def _clock(quarter: int) -> str:
    return f"{quarter // 4:02}:{quarter % 4 * 15:02}"


def _in_words(incident: Incident, item_column: str) -> str:
    """Such as "app_version = 5.2, from 14:00"."""
    words = []
    for column, values in incident.where.items():
        if column == item_column and len(values) > 3:
            words.append(f"{len(values)} items")
        elif values == [None]:
            words.append(f"{column} is empty")
        else:
            listed = " or ".join("empty" if value is None else value for value in values)
            words.append(f"{column} = {listed}" if values else f"column {column}")
    if incident.accounts:
        words.append(f"{incident.accounts:,} account{'s' * (incident.accounts > 1)}")
    if incident.hours:
        start, end = incident.hours
        words.append(
            " ".join([f"from {start}"] * (start != "00:00") + [f"to {end}"] * (end != "24:00"))
        )
    if shift := incident.shift_hours:
        words.append(f"{abs(shift):g} hours {'late' if shift > 0 else 'early'}")
    if days := incident.days:
        words.append(
            ", ".join(map(str, days))
            if len(days) < 3
            else f"{len(days)} days from {days[0]} to {days[-1]}"
        )
    return ", ".join(filter(None, words)) or "the whole night"


def _condition(incident: Incident, place: Place, case: Case) -> str | None:
    """The rows of its place. Accounts are left out, since a record names no user."""
    spellings = Counter((v.column, v.label.lower()) for v in case.values.all if v.label)
    terms = [
        is_among(column, values, any(spellings[column, (v or "").lower()] > 1 for v in values))
        for column, values in incident.where.items()
        if values
    ]
    if "time" in case.names:
        midnight = dt.datetime.combine(
            to_date(case.day), dt.time(), ZoneInfo(case.settings.timezone)
        )
        start, end = (
            midnight + dt.timedelta(minutes=15 * q) for q in place.quarters or (0, QUARTERS)
        )
        terms.append(is_during(case.names["time"], case.time_form, start, end))
    return " AND ".join(terms) or None


def carried_on(earlier: Incident, case: Case) -> tuple[Incident, np.ndarray]:
    """An open incident whose signal could not be judged tonight, which does not end it."""
    rows, traffic = np.full(len(case.tonight.rows), earlier.whole_slice), case.tonight
    for column, labels in earlier.where.items():
        if labels and column in traffic.columns:
            codes = [
                v.code
                for v in traffic.columns[column].values
                if v.label in labels and v.can_be_named
            ]
            rows &= np.isin(traffic.rows.columns[column], codes)
    message = (
        f"{earlier.kind.replace('_', ' ').capitalize()} ({earlier.place}) since {earlier.since}. "
        "Nothing sound is left to compare tonight with, so it stays open until it is accepted."
    )
    held = int(rows.sum())
    return earlier.model_copy(
        update={
            "message": message,
            "rows": held,
            "quarantined": held,
            "accounts": 0,
            "condition": None,
        }
    ), rows


def continue_or_open(
    found: Sequence[Incident], still_open: Sequence[Incident], date: dt.date
) -> None:
    """Give each of tonight's incidents the id and the first date of the one that it continues."""
    unmatched = list(still_open)
    for incident in found:
        same = [earlier for earlier in unmatched if is_same(incident, earlier)]
        if earlier := min(same, key=lambda each: each.kind != incident.kind, default=None):
            unmatched.remove(earlier)
            incident.id = earlier.id
            incident.since = earlier.since
            incident.opened_at = earlier.opened_at
            incident.nights = earlier.nights + (earlier.since < date)
        else:
            name = f"{date}-{incident.kind.replace('_', '-')}"
            twins = sum(other.id.startswith(name) for other in found)
            incident.id = name + f"-{twins + 1}" * bool(twins)


def is_same(incident: Incident, earlier: Incident) -> bool:
    if bool(incident.days) != bool(earlier.days):
        return False
    if incident.kind != earlier.kind:  # one fault may look a little different from night to night
        return bool(earlier.signals) and earlier.signals[0] in incident.signals
    if incident.kind == "changed_column" and not incident.where.keys() & earlier.where.keys():
        return not (incident.where and earlier.where)
    both = incident.where.keys() & earlier.where.keys()
    return all(
        set(incident.where[c]) & set(earlier.where[c])
        or not incident.where[c]
        or not earlier.where[c]
        for c in both
    )
