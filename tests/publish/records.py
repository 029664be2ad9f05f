"""Nights written straight into a store, and what a scrape says of them."""

import datetime as dt

from recdq.drift.results import Alert, Judgement, Reading
from recdq.events.intake import Check, Intake
from recdq.publish.export import scrape
from recdq.store.folder import write_document
from recdq.store.records import Night
from tests.publish.stack import parse

DAY = 86_400
THURSDAY, FRIDAY, SATURDAY, SUNDAY, MONDAY = (dt.date(2024, 1, day) for day in range(4, 9))
END_OF_FRIDAY = 1_704_499_200  # date -ud 2024-01-06 +%s
FAILED = {"status": "failed", "checks": [Check(name="volume", passed=False)]}
DRIFTING = {
    "status": "drift",
    "drift": Judgement(
        status="drift",
        streak=1,
        readings=[
            Reading(name="history_match", value=0.6, sample=99, strength=1.5),
            Reading(name="volume", slice="country=DE", value=7, sample=99, strength=3),
        ],
        alerts=[Alert(signal="history_match", slice=None, cause="swaps", message="")],
    ),
}


def add(store, date, closed_days=("saturday", "sunday"), **fields):
    ends_at = END_OF_FRIDAY + (date - FRIDAY).days * DAY
    intake = Intake(
        columns={"item": "sku"}, files=1, broken_files=[], rows_read=9, rows_dropped=0, dropped={}
    )
    usual = {
        "settings": {"drift": {"closed_days": closed_days}},
        "closed": date.strftime("%A").lower() in closed_days,
        "ends_at": ends_at,
        "stored_at": ends_at + 7200,
        "whole_log": False,
        "status": "ok",
    }
    fixed = {"recdq_version": "1", "dataset": "shop", "run": "r", "seed": 0, "basis": ""}
    night = Night(date=date, intake=intake, rows_tonight=3, **fixed, **usual | fields)
    write_document(store.folder / "nights" / f"{date}.json", night)


def read(store, name, *labels):
    """A metric's values by these labels; with no label, its one value or None."""
    found = [s for s in parse(scrape([store]).decode()) if s.name == f"recdq_{name}"]
    values = {tuple(sample.labels[label] for label in labels): sample.value for sample in found}
    assert len(values) == len(found)
    return values if labels else values.get(())
