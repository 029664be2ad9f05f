"""What a scheduler needs around the stages: when to start, what to tell, and how to end."""

import datetime as dt
from zoneinfo import ZoneInfo

from recdq.errors import InputError
from recdq.events.read import read_log
from recdq.night.run import Run, report_failure, store_of
from recdq.settings import Settings
from recdq.sources.access import OutageError
from recdq.sources.files import to_day
from recdq.sources.parts import files_of
from recdq.storage.paths import Place
from recdq.store.records import Night

SILENT_DAYS_OF_A_STOPPED_LOG = 7


def night_before(moment: dt.datetime, settings: Settings) -> dt.date:
    return moment.astimezone(ZoneInfo(settings.timezone)).date() - dt.timedelta(1)


def is_awaited(settings: Settings, date: dt.date) -> bool:
    """Whether the day's data is missing and may yet come. Only yesterday's can be late."""
    if date != settings.yesterday() or settings.drift.is_closed(date):
        return False
    day = to_day(date)
    try:
        last = _last_day(settings, day)
    except InputError:
        return False  # pull says what is wrong
    except OutageError:
        return False  # pull has the retries, and reports the outage if it lasts
    return last is not None and 0 < day - last <= SILENT_DAYS_OF_A_STOPPED_LOG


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


def _last_day(settings: Settings, day: int) -> int | None:
    """The names of daily files show that a day is missing, with nothing read."""
    named = [file.day for file in files_of(settings, day, day) if file.day is not None]
    if named and max(named) < day:
        return max(named)
    log = read_log(settings, day if named else day - SILENT_DAYS_OF_A_STOPPED_LOG, day)
    return None if log.broken else log.last_day()
