"""A drill on the user's own log. It reads the store's marks, and writes nothing to the store."""

import datetime as dt
import tempfile
from collections.abc import Iterator
from pathlib import Path

from recdq.digests.cache import Digests
from recdq.drift.drill import Sizes, Trial, drill
from recdq.errors import InputError, TooSmallError
from recdq.events.read import last_day_of
from recdq.night.run import store_of
from recdq.settings import Settings
from recdq.sources.files import to_day

NIGHTS_BY_DEFAULT = 14


def drill_nights(
    settings: Settings, first: dt.date | None, last: dt.date | None, sizes: Sizes | None = None
) -> Iterator[Trial]:
    last_day = to_day(last) if last else last_day_of(settings)
    no_times = InputError(f"{settings.log} has no times, so it has no nights to drill; see --time.")
    if last_day is None:
        raise no_times
    days = range(to_day(first) if first else last_day - NIGHTS_BY_DEFAULT + 1, last_day + 1)
    if not days:
        raise InputError(f"--from {first} is after the last night; choose an earlier day.")
    span = (days[0] - max(settings.window_days, settings.drift.baseline_nights), last_day)
    trial = None
    with tempfile.TemporaryDirectory(prefix="recdq-") as scratch:
        log = Digests(Path(scratch)).refresh(settings, span, lambda log: log.nights).within(*span)
        if not log.dated:
            raise no_times
        for trial in drill(log, days, settings, store_of(settings).marks(), sizes):
            yield trial
    if trial is None:
        raise TooSmallError(
            f"A drill needs {settings.drift.min_baseline_nights} nights with events before the "
            "ones that it tests; give it a longer log or a later --to."
        )
