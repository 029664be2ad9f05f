"""The protocols: a log's events to training, validation and test entries."""

from dataclasses import dataclass

import numpy as np

from recdq.benchmark.ties import Ties
from recdq.events.coded import Events
from recdq.matrix.entries import Entries, merge_repeats
from recdq.matrix.splits import TEST, TRAIN, VALIDATION, cut_by_time, hold_out
from recdq.settings import Settings

MAX_LAST_EVENT_USERS = 10_000
CRAWLERS_SHARE, CRAWLERS_EVENTS = 0.05, 10_000  # an account with more than both is one
PER_USER = {
    "last-event": "Each user's last event tests and the one before it validates",
    "ordered": "Each user's entries are split 80/10/10 in time order",
    "random": "Each user's entries are split 80/10/10 at random",
}


@dataclass(frozen=True)
class Parts:
    protocol: str
    sentence: str
    training_rows: Entries  # whatever their rating, before any k-core
    validation_rows: Entries  # likewise
    train: Entries  # the positives that vanilla fits
    validation: Entries  # the positives to find
    test: Entries


def split_events(events: Events, ties: Ties, settings: Settings) -> Parts:
    if events.part is not None:
        sentence = "The split column says which rows train, validate and test"
        return _split_then_core(events, events.part, "column", sentence, settings)
    protocol = settings.benchmark.protocol
    if protocol != "random" and not has_times(events):
        sentence = f"The log has no distinct times, so {PER_USER['random'].lower()}"
        return _core_then_split(events, ties, "random", sentence, settings)
    if protocol != "time-cut":
        return _core_then_split(events, ties, protocol, PER_USER[protocol], settings)
    assert events.time is not None and events.day is not None
    part = _time_cut(events.user, events.time, events.day, settings.benchmark.test_days)
    spans_days = events.day.min() < events.day.max()
    test, validation = (
        _dates(events.day[part == p]) if spans_days else f"{(part == p).mean():.0%}"
        for p in (TEST, VALIDATION)
    )
    sentence = f"The last events ({test}) test and those before them ({validation}) validate"
    return _split_then_core(events, part, protocol, sentence, settings)


def _time_cut(user: np.ndarray, time: np.ndarray, day: np.ndarray, days: int | None) -> np.ndarray:
    """A crawler's events are split like the rest, but have no say in where the cuts fall."""
    crawlers = np.bincount(user) > max(CRAWLERS_SHARE * len(user), CRAWLERS_EVENTS)
    if not crawlers.any() or crawlers[user].all():
        return cut_by_time(time, day, days)
    time_of_others, day = (column[~crawlers[user]] for column in (time, day))
    part = cut_by_time(time_of_others, day, days)
    starts = [time_of_others[part == held_out].min() for held_out in (VALIDATION, TEST)]
    return np.searchsorted(starts, time, "right").astype(np.int8)


def has_times(events: Events) -> bool:
    return events.time is not None and bool(events.time.min() < events.time.max())


def among(entries: Entries, others: Entries) -> np.ndarray:
    """Whether each entry's (user, item) is one of the others'."""
    pairs, known = (e.user.astype(np.int64) * e.shape[1] + e.item for e in (entries, others))
    return np.append(known, -1)[np.searchsorted(known, pairs)] == pairs


def _split_then_core(
    events: Events, part: np.ndarray, protocol: str, sentence: str, settings: Settings
) -> Parts:
    rows = [merge_repeats(events.take(part == p)) for p in (TRAIN, VALIDATION, TEST)]
    train, validation, test = (r.positives(settings.positive_threshold) for r in rows)
    sentence += f"; the {settings.min_core}-core is of the training rows alone."
    train = train.core(settings.min_core)
    return Parts(protocol, sentence, rows[TRAIN], rows[VALIDATION], train, validation, test)


def _core_then_split(
    events: Events, ties: Ties, protocol: str, sentence: str, settings: Settings
) -> Parts:
    entries = merge_repeats(events)
    core = entries.positives(settings.positive_threshold).core(settings.min_core)
    lengths = np.bincount(core.user, minlength=core.shape[0])
    users = np.flatnonzero(lengths >= 3)  # one entry for each part
    sizes = np.zeros_like(lengths)
    if protocol == "last-event":
        sizes[ties.sample(users, MAX_LAST_EVENT_USERS)] = 1
    else:
        sizes[users] = np.maximum(lengths[users] // 10, 1)
    in_core = among(entries, core)
    place = ties.place(entries) if protocol == "random" else ties.age(entries)
    part = hold_out(entries.user, place, in_core, sizes)
    sentence += f"; the {settings.min_core}-core was taken first, as the papers do."
    train, validation, test = (
        entries.take(in_core & (part == p)) for p in (TRAIN, VALIDATION, TEST)
    )
    rows = entries.take(part == TRAIN), entries.take(part == VALIDATION)
    return Parts(protocol, sentence, *rows, train, validation, test)


def _dates(days: np.ndarray) -> str:
    first, last = (np.datetime64(int(day), "D") for day in (days.min(), days.max()))
    return str(first) if first == last else f"{first} to {last}"
