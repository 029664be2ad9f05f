"""A dataset's incidents, pieced together from its nights."""

import datetime as dt
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from recdq.drift.results import Incident, Marks, NewNormal, still_open
from recdq.errors import InputError
from recdq.store.folder import DatasetStore
from recdq.store.records import Night

State = Literal["open", "closed", "mended", "accepted"]


class Life(BaseModel):
    """An incident from its first night to its last."""

    latest: Incident  # as its last night saw it
    state: State
    dates: list[dt.date]  # its nights, oldest first
    rows: int  # over all of them
    quarantined: int  # and still held


def with_learnt(marks: Marks, nights: Iterable[Night]) -> Marks:
    """The user's marks, and the changes that time has made normal."""
    learnt = [night.drift.new_normal for night in nights if night.drift and night.drift.new_normal]
    by_time = [normal for normal in learnt if normal.by == "time"]
    return marks.model_copy(update={"new_normals": [*marks.new_normals, *by_time]})


def open_incidents(nights: Iterable[Night], marks: Marks) -> list[Incident]:
    """`nights` has the latest first."""
    return still_open(
        ((night.date, night.incidents) for night in nights if night.was_judged), marks
    )


def lives(store: DatasetStore) -> list[Life]:
    """Every incident on record: the open ones first, and then the latest."""
    return lives_among(list(store.nights()), store.marks())


def lives_among(nights: list[Night], marks: Marks) -> list[Life]:
    """`nights` has the latest first. Of the `ok` ones, the latest is enough."""
    marks, found = with_learnt(marks, nights), dict[str, Life]()
    still = {incident.id for incident in open_incidents(nights, marks)}
    for night in nights:
        for incident in night.incidents:
            accepted = marks.accepts(incident, night.date)
            state: State = "open" if incident.id in still else "accepted" if accepted else "closed"
            life = found.setdefault(
                incident.id, Life(latest=incident, state=state, dates=[], rows=0, quarantined=0)
            )
            life.dates.insert(0, night.date)
            life.rows += incident.rows
            life.quarantined += incident.quarantined * (not accepted)
    unmended = set(found)
    for night in nights:
        for incident in (each for each in night.mended if each.id not in unmended):
            life = found.setdefault(
                incident.id, Life(latest=incident, state="mended", dates=[], rows=0, quarantined=0)
            )
            life.dates.insert(0, night.date)
            life.rows += incident.rows
    return sorted(
        found.values(), key=lambda life: (life.state != "open", -life.dates[-1].toordinal())
    )


def life_of(store: DatasetStore, incident: str) -> Life:
    if found := next((life for life in lives(store) if life.latest.id == incident), None):
        return found
    raise InputError(f"{store.name} has no incident {incident!r}; `recdq incidents` lists them.")


def accept(store: DatasetStore, incident: str, note: str) -> Life:
    """Take an incident as intended. Its rows are released, and its nights become a reference."""
    if (life := life_of(store, incident)).state in ("open", "closed"):
        normal = NewNormal(
            since=life.dates[0], until=life.dates[-1], by="user", incident=incident, note=note
        )
        store.change_marks(lambda marks: marks.new_normals.append(normal))
    return life_of(store, incident)


def take_back(store: DatasetStore, incident: str) -> Life:
    """Undo an acceptance, also one that `recdq rebaseline` made."""
    life = life_of(store, incident)

    def change(marks: Marks) -> None:
        covering = [
            n for n in marks.new_normals if any(n.covers(life.latest, date) for date in life.dates)
        ]
        if not covering:
            raise InputError(f"Nobody has accepted {incident}, so there is nothing to take back.")
        marks.new_normals = [normal for normal in marks.new_normals if normal not in covering]

    store.change_marks(change)
    return life_of(store, incident)
