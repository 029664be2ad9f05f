"""The protocols: a log's events to training, validation and test entries."""

from dataclasses import dataclass, replace

import numpy as np

from recdq.benchmark.ties import Ties
from recdq.events.coded import Events
from recdq.matrix.entries import Entries, merge_repeats
from recdq.matrix.splits import TEST, TRAIN, VALIDATION, WEEK, cut_by_time, hold_out
from recdq.settings import Settings

MAX_LAST_EVENT_USERS = 10_000
MIN_TEST_USERS = 10
# Where fewer test users came before, they are only the sessions that straddle the cut.
MIN_RETURNING_SHARE = 0.05
DAY = 86_400_000_000  # in an event's time
CRAWLERS_SHARE, CRAWLERS_EVENTS = 0.05, 10_000  # an account with more than both is one
PER_USER = {
    "last-event": "Each user's last event tests and the one before it validates",
    "ordered": "Each user's entries are split 80/10/10 in time order",
    "random": "Each user's entries are split 80/10/10 at random",
}


@dataclass(frozen=True)
class Parts:
    """A split. Where it has a `refit`, these rows only make the choices, and that is tested."""

    protocol: str
    sentence: str
    training_rows: Entries  # whatever their rating, before any k-core
    validation_rows: Entries  # likewise
    train: Entries  # the positives that vanilla fits
    validation: Entries  # the positives to find
    test: Entries
    sales: np.ndarray  # for each item, what ranks it among the best sellers
    events: Events | None = None  # those behind `training_rows`, if they were split unmerged
    refit: "Parts | None" = None  # the same test, with the validation rows among the training rows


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
    sentence = (
        f"The last events ({test}) test. Choices are made on those before them ({validation}), "
        "and each model is then fitted again on everything before the test"
    )
    before = np.where(part == VALIDATION, TRAIN, part)
    refit = _split_then_core(events, before, protocol, sentence, settings)
    testers = users_of(refit.test)
    returning = np.isin(testers, users_of(refit.training_rows)).sum()
    known = np.isin(testers, users_of(refit.train)).sum()
    if known < MIN_TEST_USERS or returning < MIN_RETURNING_SHARE * len(testers):
        sentence = (
            f"A time cut leaves only {known:,} of {len(testers):,} test users with a history to "
            f"train on, as in a log of sessions, so {PER_USER['last-event'].lower()}"
        )
        return _core_then_split(events, ties, "last-event", sentence, settings)
    return replace(_split_then_core(events, part, protocol, sentence, settings), refit=refit)


def whole_window(events: Events, settings: Settings) -> Parts:
    """Every event as a training row."""
    return _split_then_core(events, np.full(len(events), TRAIN, np.int8), "none", "", settings)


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


def users_of(entries: Entries) -> np.ndarray:
    return entries.user[np.diff(entries.user, prepend=-1) > 0]


def among(entries: Entries | Events, others: Entries) -> np.ndarray:
    """Whether each entry's (user, item) is one of the others'."""
    pairs, known = (e.user.astype(np.int64) * e.shape[1] + e.item for e in (entries, others))
    return np.append(known, -1)[np.searchsorted(known, pairs)] == pairs


def _split_then_core(
    events: Events, part: np.ndarray, protocol: str, sentence: str, settings: Settings
) -> Parts:
    pieces = [events.take(part == p) for p in (TRAIN, VALIDATION, TEST)]
    rows = [merge_repeats(piece) for piece in pieces]
    train, validation, test = (r.positives(settings.positive_threshold) for r in rows)
    sentence += f"; the {settings.min_core}-core is of the training rows alone."
    train = train.core(settings.min_core)
    sales = _sales(_last_week(pieces[TRAIN], settings), train)
    return Parts(
        protocol,
        sentence,
        rows[TRAIN],
        rows[VALIDATION],
        train,
        validation,
        test,
        sales,
        pieces[TRAIN],
    )


def _last_week(events: Events, settings: Settings) -> Entries:
    """From the events, since an entry has the time of a user's first purchase alone."""
    if events.time is not None and len(events):
        events = events.take(events.time > events.time.max() - WEEK * DAY)
    return merge_repeats(events).positives(settings.positive_threshold)


def _sales(recent: Entries, train: Entries) -> np.ndarray:
    """Each item's recent users. Its users of all time add less than 1, so they only break ties."""
    lately, ever = (np.bincount(e.item, minlength=train.shape[1]) for e in (recent, train))
    return (lately + ever / (ever.max(initial=0) + 1)).astype(np.float32)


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
    return Parts(protocol, sentence, *rows, train, validation, test, _sales(train, train))


def _dates(days: np.ndarray) -> str:
    first, last = (np.datetime64(int(day), "D") for day in (days.min(), days.max()))
    return str(first) if first == last else f"{first} to {last}"
