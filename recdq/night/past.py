"""What the store says of the nights before a run's: their incidents and their quarantined rows."""

import datetime as dt
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from recdq.digests.quarantine import NightQuarantine, Quarantine
from recdq.digests.window import Window
from recdq.drift.past import LONGEST_INCIDENT, Past
from recdq.drift.results import Marks
from recdq.events.forgotten import hashed_ids
from recdq.events.intake import tolerated
from recdq.events.values import one_chunk
from recdq.night.run import store_of
from recdq.settings import Settings
from recdq.sources.files import to_day
from recdq.storage.documents import DamagedError
from recdq.storage.paths import Place
from recdq.storage.privacy import users_key
from recdq.storage.tables import read_table
from recdq.store.folder import QUARANTINE, DatasetStore
from recdq.store.incidents import open_incidents, with_learnt
from recdq.store.records import Night
from recdq.validation.checks import BUILT_IN, Context, limits


def earlier_nights(settings: Settings, date: dt.date) -> list[Night]:
    """Latest first, as far back as the window, the reference and any open incident reach."""
    nights: list[Night] = []
    first = date - dt.timedelta(
        min(max(settings.window_days, settings.drift.baseline_nights), date.toordinal() - 1)
    )
    for night in store_of(settings).nights(before=date):
        if night.date < first:
            break
        nights += [night] * (not night.whole_log)
        if len(nights) <= 14 and night.incidents:
            began = max(
                min(each.since for each in night.incidents), date - dt.timedelta(LONGEST_INCIDENT)
            )
            first = min(first, began - dt.timedelta(settings.drift.baseline_nights))
    return nights


def past_of(nights: list[Night], settings: Settings) -> Past:
    """Without the quarantine, which only some stages need."""
    recorded: dict[int, int] = {}
    for night in reversed(nights):
        recorded[to_day(night.date)] = night.rows_tonight * night.succeeded
    marks = with_learnt(store_of(settings).marks(), nights)
    latest = nights[0].rows_by_day() if nights else {}
    known = {to_day(date): rows for date, rows in latest.items() if rows}
    lost = {
        to_day(date): i.rows // len(i.days)
        for i in open_incidents(nights, marks)
        for date in i.days
    }
    excused = {to_day(date): 0 for date in marks.dates}
    accepted = (i for n in nights for i in n.incidents if marks.accepts(i, n.date))
    excused |= {to_day(date): 0 for incident in accepted for date in incident.days}
    return Past(
        incidents={to_day(night.date): night.incidents for night in nights if night.was_judged},
        marks=marks,
        recorded_rows=lost | known | recorded | excused,
        log_began=min(known, default=None),
    )


def quarantine_of(
    nights: Iterable[Night], marks: Marks, settings: Settings, log: Callable[[], Window]
) -> Quarantine:
    """The rows that those nights still hold. `log` is called only if one of them failed."""
    store, found = store_of(settings), {}
    for night in nights:
        ids = [
            each.id
            for each in night.incidents
            if each.quarantined and not marks.accepts(each, night.date)
        ]
        if not ids or night.whole_log:
            continue
        if night.status != "failed":
            found[to_day(night.date)] = _held(store, night, tuple(ids), settings)
        elif not _is_mended(night, log(), settings):
            found[to_day(night.date)] = NightQuarantine(ids)
    return found


def with_quarantine(past: Past, nights: list[Night], window: Window, settings: Settings) -> Past:
    """`nights` has the latest first."""
    first = window.days[0] if window.days else float("inf")
    inside = takewhile(lambda night: to_day(night.date) >= first, nights)
    return replace(past, quarantine=quarantine_of(inside, past.marks, settings, lambda: window))


def _held(
    store: DatasetStore, night: Night, ids: tuple[str, ...], settings: Settings
) -> NightQuarantine:
    """A night that has lost its list of rows, or whose ids cannot be matched, is held whole."""
    hashed = night.settings["privacy"]["hash_ids"]
    if hashed and not settings.privacy.hash_ids:
        return NightQuarantine([*ids])
    key = (
        users_key(store.privacy(), store.name) if settings.privacy.hash_ids and not hashed else None
    )
    try:
        read = _read_held if night.rows_tonight > 10**5 else _read_held_and_keep
        return read(store.run_folder(night) / QUARANTINE, ids, key, store.privacy().erasures)
    except (FileNotFoundError, DamagedError):
        return NightQuarantine([*ids])


def _read_held(
    place: Place, ids: tuple[str, ...], key: str | None, erasures: int
) -> NightQuarantine:
    table = read_table(place, ["user", "item", "time", "copy", "incident"])
    table = table.filter(pc.is_in(table["incident"], pa.array(ids)))
    if key:
        users = one_chunk(table["user"]).dictionary_encode()
        table = table.set_column(0, "user", hashed_ids(users.dictionary, key).take(users.indices))
    return NightQuarantine.of(table)


_read_held_and_keep = lru_cache(maxsize=128)(_read_held)


def _is_mended(night: Night, log: Window, settings: Settings) -> bool:
    """Whether a night that failed now has other rows, which pass the checks that it failed."""
    day = to_day(night.date)
    own = log.within(day - settings.window_days + 1, day)
    if day not in log.nights or night.is_of(own.tonight().content, own.tonight().read):
        return False
    earlier = [count.wanted for other, count in own.counts.items() if count.kept and other < day]
    now = limits(own, settings, Context(quiet_night=min(earlier, default=1)), own.source)
    failed = {check.name for check in night.checks if not check.passed}
    is_whole = own.tonight().dropped.get("malformed", 0) <= tolerated(
        "malformed", own.tonight().rows, settings
    )
    # The user's own expectations can be judged only by running the night again.
    return is_whole and failed <= {*now, *BUILT_IN} and all(limit.holds for limit in now.values())
