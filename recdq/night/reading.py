"""Opening the log for a night, and tidying its digests afterwards."""

import datetime as dt
from collections.abc import Iterable
from contextlib import suppress

from pydantic import BaseModel

from recdq.digests.cache import IN_USE, TALLY_SUFFIX, Digests
from recdq.digests.segments import write_cached
from recdq.digests.window import Window
from recdq.drift.monitor import counted_name
from recdq.drift.past import Past
from recdq.events.nights import NO_DAY
from recdq.night.run import WINDOW, RefusedError, Run, store_of
from recdq.settings import Settings
from recdq.sources.files import to_day
from recdq.storage.documents import DamagedError, read_document
from recdq.storage.paths import names_in

NIGHTS_READ_AHEAD = 200  # by a backfill, whose digests are all kept until it reads again


class _InUse(BaseModel):
    """The files that the latest night needs, which the rerun of an old one must leave alone."""

    date: dt.date
    names: list[str]


def open_night(settings: Settings, date: dt.date | None, past: Past) -> Window:
    """The nights of the window and of the reference. With no date, the whole log."""
    digests = Digests(store_of(settings).folder)
    if date is None:
        return digests.refresh(settings, None, lambda log: log.nights)
    days = _days(settings, date, past)

    def needed(log: Window) -> Iterable[int]:
        """Before the window, a night's tally is enough."""
        log, counted = log.within(*days), set(names_in(digests.folder))
        for night in log.nights:
            in_window = night == NO_DAY or night > days[1] - settings.window_days
            if in_window or (
                past.is_sound(night, settings) and counted_name(log, night, settings) not in counted
            ):
                yield night

    return digests.refresh(settings, days, needed).within(*days)


def open_window(settings: Settings, date: dt.date | None, days: int | None = None) -> Window:
    """The window alone, or so many days that end on that date. With no date, the whole log."""
    span = (to_day(date) - (days or settings.window_days) + 1, to_day(date)) if date else None
    log = Digests(store_of(settings).folder).refresh(settings, span, lambda log: log.nights)
    return log.within(*span) if span else log


def _days(settings: Settings, date: dt.date, past: Past) -> tuple[int, int]:
    day = to_day(date)
    return min(day - settings.window_days + 1, past.first_reference_day(day, settings)), day


class ReadAhead:
    """Opens many nights from one reading of the log, for a backfill that ends on `last`."""

    def __init__(self, last: dt.date) -> None:
        self._last = to_day(last)
        self._log: Window | None = None
        self._erasures = 0

    def __call__(self, settings: Settings, date: dt.date | None, past: Past) -> Window:
        assert date is not None
        (first, day), store = _days(settings, date, past), store_of(settings)
        held = self._log.days if self._log and self._erasures == store.privacy().erasures else None
        if self._log is None or not held or first < held[0] or day > held[1]:
            self._erasures = store.privacy().erasures
            days = (first, min(day + NIGHTS_READ_AHEAD, self._last))
            if self._log:
                trim_digests(settings)
            self._log = Digests(store.folder).refresh(settings, days, lambda log: log.nights)
        if not self._log.dated:
            raise RefusedError(
                f"{settings.log} has no time column, so it has no nights; name one with --time, "
                "or use `recdq run` on the whole log."
            )
        return self._log.within(first, day)

    def forget(self) -> None:
        self._log = None


def note_in_use(settings: Settings, run: Run, tallies: Iterable[str] | None) -> None:
    """Keep a stored night's digests for the next, unless a later night's are being kept."""
    digests, log = Digests(store_of(settings).folder), run.log()
    latest = _latest(digests)
    if latest is None or latest.date <= run.date:
        if tallies is None:
            tallies = [
                name for name in (latest.names if latest else ()) if name.endswith(TALLY_SUFFIX)
            ]
        names = log.file_names(to_day(run.date) - settings.window_days + 1 if log.days else NO_DAY)
        in_use = _InUse(date=run.date, names=sorted({*names, *tallies}))
        write_cached(digests.folder / IN_USE, in_use.model_dump_json().encode())


def trim_digests(settings: Settings) -> bool:
    """Delete the digests that neither the latest night nor a run under way needs, if any."""
    digests = Digests((store := store_of(settings)).folder)

    def in_use() -> set[str]:
        latest = _latest(digests)
        names = {IN_USE, *(latest.names if latest else ())}
        for run, files in store.runs().items():
            if WINDOW in files:
                with suppress(FileNotFoundError):
                    names |= Run(run).log().file_names()
                    names |= {
                        name for name in names_in(digests.folder) if name.endswith(TALLY_SUFFIX)
                    }
        return names

    return digests.trim(in_use)


def _latest(digests: Digests) -> _InUse | None:
    with suppress(DamagedError):
        return read_document(digests.folder / IN_USE, _InUse)
    return None
