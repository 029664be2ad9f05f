"""What users tell recdq about their history: days to leave out, and new normals."""

import datetime as dt

from recdq.drift.results import Marks, NewNormal
from recdq.errors import InputError
from recdq.store.folder import DatasetStore
from recdq.store.incidents import open_incidents


def mark_dates(store: DatasetStore, dates: list[dt.date], note: str | None) -> None:
    """A note of None takes the marks away."""

    def change(marks: Marks) -> None:
        for date in dates:
            if note is None:
                marks.dates.pop(date, None)
            else:
                marks.dates[date] = note

    store.change_marks(change)


def accept_new_normal(store: DatasetStore, since: dt.date | None) -> NewNormal:
    judged = [night for night in store.nights() if night.drift or night.incidents]
    if not judged:
        raise InputError(f"{store.name} has no measured night yet, so there is nothing to accept.")
    latest = judged[0]
    if since is None:
        still = open_incidents(judged, store.marks())
        since = min((incident.since for incident in still), default=latest.date)
    if since > latest.date + dt.timedelta(1):
        raise InputError(
            f"{store.name}'s latest night is {latest.date}, so a change cannot date from {since}."
        )
    normal = NewNormal(since=since, until=max(since, latest.date), by="user")
    store.change_marks(lambda marks: marks.new_normals.append(normal))
    return normal
