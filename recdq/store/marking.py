"""What users tell recdq about their history: days to leave out, and new normals."""

import datetime as dt

from recdq.drift.results import Marks, NewNormal
from recdq.errors import InputError
from recdq.store.folder import DatasetStore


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
    judged = [night for night in store.nights() if night.drift]
    if not judged:
        raise InputError(f"{store.name} has no measured night yet, so there is nothing to accept.")
    latest = judged[0]
    if since is None:
        assert latest.drift is not None
        streak = [night.date for night in judged if night.status == "drift"][: latest.drift.streak]
        since = min(streak, default=latest.date)
    if since > latest.date + dt.timedelta(1):
        raise InputError(
            f"{store.name}'s latest night is {latest.date}, so a change cannot date from {since}."
        )
    normal = NewNormal(since=since, until=max(since, latest.date), by="user")
    store.change_marks(lambda marks: marks.new_normals.append(normal))
    return normal
