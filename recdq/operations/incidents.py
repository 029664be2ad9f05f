"""Nights and incidents as plain values, for the command line and Python."""

from typing import Any

from recdq.publish.commands import commands_for
from recdq.store.folder import DatasetStore
from recdq.store.incidents import Life
from recdq.store.records import Night
from recdq.store.suspects import example_rows, with_accounts


def night_entry(store: DatasetStore, night: Night) -> dict[str, Any]:
    readings = night.drift.readings if night.drift else []
    marks = store.marks() if night.incidents else None
    return {
        "dataset": night.dataset,
        "date": night.date,
        "status": night.status,
        "reason": night.reason,
        "signals": {reading.key: reading.value for reading in readings},
        "drifting": [reading.key for reading in readings if reading.drifting],
        "alerts": [alert.message for alert in night.drift.alerts] if night.drift else [],
        "not_judged": night.drift.not_judged if night.drift else {},
        "incidents": [
            with_accounts(store, night, each).model_dump(mode="json")
            | {"accepted": bool(marks and marks.accepts(each, night.date))}
            for each in night.incidents
        ],
    }


def incident_entry(store: DatasetStore, life: Life, in_full: bool = True) -> dict[str, Any]:
    """Its place and message are those of its latest night. Its rows are those of all its nights."""
    night, incident = store.readable_night(life.dates[-1]), life.latest
    if night and life.state != "mended":
        incident = with_accounts(store, night, incident)
    entry = (
        {"dataset": store.name}
        | incident.model_dump(mode="json")
        | life.model_dump(mode="json", exclude={"latest"})
    )
    entry["note"] = next(
        (n.note for n in store.marks().new_normals if n.incident == incident.id), ""
    )
    if in_full:
        entry["examples"] = example_rows(store, night, incident) if night else []
        entry["commands"] = commands_for(store.name, life, bool(night and night.whole_log))
    return entry
