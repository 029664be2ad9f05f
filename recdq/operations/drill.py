"""A drill on the user's own log. It reads the store's marks and writes nothing."""

import datetime as dt

from recdq.drift.drill import DrillResult, run_drill
from recdq.errors import InputError
from recdq.events.read import read_log
from recdq.night.monitoring import nights_needed
from recdq.night.privacy import without_forgotten
from recdq.night.run import store_of
from recdq.settings import Settings
from recdq.sources.files import to_day

NIGHTS_BY_DEFAULT = 14


def drill_nights(
    settings: Settings, first: dt.date | None, last: dt.date | None
) -> list[DrillResult]:
    log = without_forgotten(read_log(settings), settings)
    last_day = to_day(last) if last else log.last_day()
    if not log.dated or last_day is None:
        raise InputError(f"{settings.log} has no times, so it has no nights to drill; see --time.")
    first_day = to_day(first) if first else last_day - NIGHTS_BY_DEFAULT + 1
    if first_day > last_day:
        raise InputError(f"--from {first} is after the last night; choose an earlier day.")
    days = range(first_day - nights_needed(settings), last_day + 1)
    return run_drill(log, days, first_day, settings, store_of(settings).marks())
