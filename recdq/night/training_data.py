"""The events that models may learn from: a window without its quarantined rows."""

import datetime as dt
import functools
from dataclasses import replace
from itertools import takewhile

import numpy as np

from recdq.benchmark.plan import benchmark_rows
from recdq.digests.digesting import is_kept
from recdq.digests.quarantine import FREE, Quarantine
from recdq.digests.rows import event_keys
from recdq.digests.shards import events_of
from recdq.digests.window import Window
from recdq.errors import InputError
from recdq.events.coded import Events
from recdq.events.forgotten import hashed_ids
from recdq.events.keys import NO_KEY, id_keys
from recdq.events.read import Log, read_window, require_sound
from recdq.events.rows import nights_of
from recdq.events.values import one_chunk, to_numpy
from recdq.night.monitoring import unreported_damage
from recdq.night.past import quarantine_of
from recdq.night.reading import open_window
from recdq.night.run import store_of
from recdq.settings import Settings
from recdq.sources.files import to_date, to_day
from recdq.storage.privacy import users_key
from recdq.store.incidents import with_learnt
from recdq.store.records import Night


def nights_of_window(settings: Settings, date: dt.date | None) -> list[Night]:
    """The stored ones, latest first. With no date, all of them."""
    if date is None:
        return list(store_of(settings).nights())
    nights = store_of(settings).nights(before=date + dt.timedelta(1))
    return list(takewhile(lambda night: (date - night.date).days < settings.window_days, nights))


def quarantine_in(
    settings: Settings, date: dt.date | None, window: Window | None = None
) -> Quarantine:
    nights = nights_of_window(settings, date)
    marks = with_learnt(store_of(settings).marks(), nights)
    return quarantine_of(
        nights, marks, settings, functools.cache(lambda: window or open_window(settings, date))
    )


def training_events(
    window: Window, settings: Settings, date: dt.date | None
) -> tuple[Events, float]:
    """All of the window's users, or a stable share of them if it is too large; and that share."""
    rows = sum(count.sound for count in window.counts.values())
    share = min(benchmark_rows(settings) / max(rows, 1), 1)
    # In steps, so that the same users are sampled from night to night.
    share = 2 ** (np.floor(4 * np.log2(share)) / 4)
    return events_of(window, quarantine_in(settings, date, window), settings, share), float(share)


def sound_window(settings: Settings, date: dt.date | None) -> Window:
    """For work beside the nights, which must not pass over a file that nobody was told is bad."""
    window = open_window(settings, date)
    for check in unreported_damage(settings, window):
        raise InputError(check.message)
    for file, problem in window.broken.items():
        if window.is_tonights(file):
            raise problem.error()
    return window


def sound_log(settings: Settings, date: dt.date | None) -> Log:
    """The whole log or one window, in memory, for work that runs no checks."""
    log = read_window(settings, to_day(date) if date else None)
    return require_sound(without_quarantined(log, settings), settings)


def without_quarantined(log: Log, settings: Settings) -> Log:
    """For a command that reads a log into memory."""
    date = to_date(log.days[1]) if log.days else None
    span = (
        settings.model_copy(update={"window_days": log.days[1] - log.days[0] + 1})
        if log.days
        else settings
    )
    if not (quarantine := quarantine_in(span, date)):
        return log
    user, item = (one_chunk(log.rows[role]) for role in ("user", "item"))
    users = user.dictionary
    if settings.privacy.hash_ids:
        users = hashed_ids(users, users_key(store_of(settings).privacy(), settings.dataset))
    user_keys, item_keys = (np.append(id_keys(ids), NO_KEY) for ids in (users, item.dictionary))
    keep, nights, usable = np.ones(len(log.rows), bool), nights_of(log.rows), is_kept(log.rows)
    for night, held in quarantine.items():
        own = np.flatnonzero((nights == night) & (usable | (held.events is None)))
        times = to_numpy(log.rows["time"].take(own), 0) if "time" in log.columns else None
        keys = event_keys(
            user_keys[to_numpy(user.take(own), -1)], item_keys[to_numpy(item.take(own), -1)], times
        )
        keep[own] = held.find(keys) == FREE
    return replace(log, rows=log.rows.filter(keep))
