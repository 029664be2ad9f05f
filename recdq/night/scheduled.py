"""What a scheduler needs around the stages: which night it is, what to tell, and how to end."""

import datetime as dt
from zoneinfo import ZoneInfo

from recdq.night.run import Run, report_failure, store_of
from recdq.settings import Settings
from recdq.storage.paths import Place
from recdq.store.records import Night


def night_before(moment: dt.datetime, settings: Settings) -> dt.date:
    return moment.astimezone(ZoneInfo(settings.timezone)).date() - dt.timedelta(1)


def newest_night(settings: Settings, folder: Place) -> Night | None:
    """The run's night, unless a later one has had data: a good old night vouches for nothing."""
    for night in store_of(settings).nights():
        if night.run == folder.name:
            return night
        if night.status != "no_data":
            break
    return None


def report_failed_task(
    settings: Settings, date: dt.date, task: str, folder: Place | None, since: dt.datetime
) -> None:
    """For a task that was killed or timed out, and so could not report its own failure."""
    store = store_of(settings)
    store.create()
    failure = store.failure()
    if date > settings.today() or (failure and failure.at >= since.timestamp()):
        return
    night = Run(folder).stored(settings) if folder else None
    if not (night and night.status == "failed"):
        message = f"The task {task} failed or was stopped; its log in the scheduler says why."
        report_failure(task, settings, date, message)
