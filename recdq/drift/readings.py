"""Measuring the signals of one night, for the whole log and for its largest slices."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from recdq.drift.results import Reading
from recdq.events.coded import Events, repeat_counts
from recdq.events.read import Log
from recdq.events.rows import extra_column, has_fault, sound_rows, to_events
from recdq.events.values import to_numpy
from recdq.matrix.entries import merge_repeats
from recdq.measures.fresh import FreshScores, History
from recdq.settings import Settings

MIN_USERS = 5
MIN_PAIRS = 100
MIN_HISTORY_DAYS = 7
SAMPLED_USERS = 1500
# Each item of a sampled night costs a pass over the catalogue, and a crawler has no taste to match.
LARGEST_BASKET = 2000
# An account picks at random when that is e⁸ times likelier than picking by popularity.
RANDOM_PICK_EVIDENCE = 8


@dataclass(frozen=True)
class Traffic:
    """A window's events, and which of them are tonight's."""

    events: Events
    day: int | None  # None for a whole log, which has no night to set against the rest
    anonymous: int = 0  # tonight's rows with no user
    slices: dict[str, pa.DictionaryArray] = field(default_factory=dict)  # aligned with events

    @classmethod
    def of(cls, log: Log, settings: Settings) -> Self:
        rows = sound_rows(log.rows)
        slices = {name: extra_column(rows, name) for name in settings.drift.slices}
        anonymous = int(has_fault(log.tonight(), "missing_user").sum())
        return cls(to_events(rows), log.days[1] if log.days else None, anonymous, slices)

    @property
    def is_tonight(self) -> np.ndarray:
        if self.day is None or self.events.day is None:
            return np.ones(len(self.events), bool)
        return self.events.day == self.day

    def take(self, rows: np.ndarray) -> Self:
        slices = {name: column.take(rows) for name, column in self.slices.items()}
        return replace(self, events=self.events.take(rows), slices=slices)

    def largest_slices(self, most: int) -> dict[str, np.ndarray]:
        """Masks over the events. Size before tonight decides, so a lost slice is still watched."""
        before = ~self.is_tonight if self.day is not None else self.is_tonight
        masks = {}
        for name, column in self.slices.items():
            codes = to_numpy(column, -1)
            counts = np.bincount(codes[before & (codes >= 0)])
            for code in np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]:
                masks[f"{name}={column.dictionary[code].as_py()}"] = codes == code
        return masks


@dataclass(frozen=True)
class Tonight:
    """Tonight's events in the whole log or one slice, beside the whole log's history."""

    events: Events
    history: History | None
    seed: int

    @cached_property
    def entries(self) -> sparse.csr_array:
        return merge_repeats(self.events).to_csr()

    @cached_property
    def user_events(self) -> np.ndarray:
        return np.bincount(self.events.user, minlength=self.events.shape[0])

    @cached_property
    def item_events(self) -> np.ndarray:
        return np.bincount(self.events.item, minlength=self.events.shape[1])

    @cached_property
    def returning(self) -> np.ndarray:
        """A seeded sample of the users who have a history and, tonight, an item that has one."""
        assert self.history is not None
        known_items = self.entries @ (self.history.counts > 0)
        users = np.flatnonzero(known_items * self.history.lengths)
        users = users[known_items[users] <= LARGEST_BASKET]
        return np.sort(np.random.default_rng(self.seed).permutation(users)[:SAMPLED_USERS])

    @cached_property
    def fresh(self) -> FreshScores:
        assert self.history is not None
        return self.history.score(self.returning, self.entries[self.returning])

    @cached_property
    def random_picks(self) -> np.ndarray:
        """For each user, tonight's entries if they ignore popularity, and otherwise 0."""
        assert self.history is not None
        counts = self.history.counts
        over_average = counts * np.count_nonzero(counts) / counts.sum()
        evidence = self.entries @ -np.log(np.where(counts > 0, over_average, 1))
        picks = np.where(evidence > RANDOM_PICK_EVIDENCE, np.diff(self.entries.indptr), 0)
        # One regular on a tour of the back catalogue is no incident.
        known = np.where(self.history.lengths > 0, picks, 0)
        picks[known.argmax()] -= known.max()
        return picks


def history_of(traffic: Traffic, settings: Settings) -> History | None:
    """None for a whole log, and in a log's first week, when nearly everything is new."""
    before = replace(traffic.events, time=None, rating=None).take(~traffic.is_tonight)
    if traffic.day is None or before.day is None or not len(before):
        return None
    if traffic.day - before.day.min() < min(MIN_HISTORY_DAYS, settings.window_days // 2):
        return None
    return History(merge_repeats(before).to_csr())


def read_night(
    traffic: Traffic,
    history: History | None,
    users: dict[str, np.ndarray] | None,
    settings: Settings,
) -> list[Reading]:
    """`users` has the window's `surprise` and `conditional_surprise`, and each `user` code."""
    readings = []
    everything = np.ones(len(traffic.events), bool)
    groups = {None: everything} | traffic.largest_slices(settings.drift.max_slices)
    for name, member in groups.items():
        tonight = Tonight(traffic.events.take(member & traffic.is_tonight), history, settings.seed)
        values: dict[str, tuple[float, float]] = {
            "volume": (len(tonight.events), _usual_users(traffic, member))
        }
        active = int(np.count_nonzero(tonight.user_events))
        if len(tonight.events) >= settings.drift.min_events and active >= MIN_USERS:
            shares = _of_traffic(tonight) | (_of_novelty(tonight) if history else {})
            if name is None:
                rows = traffic.anonymous + len(tonight.events)
                shares["anonymous_share"] = traffic.anonymous / rows
            values |= {signal: (value, active) for signal, value in shares.items()}
            if history and len(tonight.returning) >= MIN_USERS:
                values |= _of_returning_users(tonight)
        if users:
            values |= _of_window(users, traffic.events.user[member], traffic.events.shape[0])
        readings += [
            Reading(name=signal, slice=name, value=float(value), sample=float(sample))
            for signal, (value, sample) in values.items()
        ]
    return readings


def _usual_users(traffic: Traffic, member: np.ndarray) -> float:
    """The users to expect on this weekday. Tonight's own count would excuse a lost night."""
    events = traffic.events

    def users(rows: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(events.user[rows & member])))

    if traffic.day is None or events.day is None:
        return users(member)
    days = range(traffic.day - 7, int(events.day.min(initial=traffic.day)) - 1, -7)
    earlier = [users(rows) for day in days if (rows := events.day == day).any()]
    return float(np.mean(earlier)) if earlier else users(traffic.is_tonight)


def _of_traffic(tonight: Tonight) -> dict[str, float]:
    events, each = tonight.events, tonight.user_events[tonight.user_events > 0]
    values = {
        "events_per_user": np.exp(np.log(each).mean()),  # geometric, so no one user decides it
        "top_item_share": tonight.item_events.max() / len(events),
        "repeat_share": 1 - len(repeat_counts(events)) / len(events),
    }
    if events.rating is not None:
        sums = np.bincount(events.user, events.rating, events.shape[0])[tonight.user_events > 0]
        values["mean_rating"] = np.average(sums / each, weights=np.sqrt(each))
    return values


def _of_novelty(tonight: Tonight) -> dict[str, float]:
    history, events = tonight.history, len(tonight.events)
    assert history is not None
    sizes = np.diff(tonight.entries.indptr)
    surprise = (tonight.entries @ -np.log(history.probability))[sizes > 0] / sizes[sizes > 0]
    return {
        "unknown_user_share": tonight.user_events[history.lengths == 0].sum() / events,
        "unknown_item_share": tonight.item_events[history.counts == 0].sum() / events,
        "random_pick_share": tonight.random_picks.sum() / tonight.entries.nnz,
        "fresh_surprise": np.average(surprise, weights=np.sqrt(sizes[sizes > 0])),
    } | _popularity_match(tonight.entries, history.counts)


def _popularity_match(entries: sparse.csr_array, before: np.ndarray) -> dict[str, float]:
    """The cosine between the known items' user counts tonight and before.

    The norms count pairs of different users, n(n - 1), so a thin night does not lower it, and
    the weights keep a few best sellers from deciding it.
    """
    now = np.bincount(entries.indices, minlength=len(before)).astype(float)
    weight = (before > 0) / np.sqrt(before + before[before > 0].mean())
    pairs_now, pairs_before = now * (now - 1) * (before > 0), before * (before - 1.0)
    if min(pairs_now.sum(), pairs_before.sum()) < MIN_PAIRS:
        return {}
    norms = np.sqrt((weight * pairs_now).sum() * (weight * pairs_before).sum())
    return {"popularity_match": (weight * now * before).sum() / norms}


def _of_returning_users(tonight: Tonight) -> dict[str, tuple[float, float]]:
    fresh = tonight.fresh
    assert tonight.history is not None
    # A larger basket or a longer history says more, but less and less: their items go together.
    basket = np.minimum(np.diff(tonight.entries.indptr)[tonight.returning], 16)
    weights = np.sqrt(basket * np.minimum(tonight.history.lengths[tonight.returning], 30))
    sample = weights.sum() ** 2 / np.square(weights).sum()
    per_user = {
        "history_match": fresh.match,
        "history_affinity": fresh.affinity,
        "fresh_conditional_surprise": fresh.conditional_surprise,
        "unseen_pair_share": fresh.unseen_pair_share,
    }
    return {name: (np.average(each, weights=weights), sample) for name, each in per_user.items()}


def _of_window(
    users: dict[str, np.ndarray], members: np.ndarray, codes: int
) -> dict[str, tuple[float, float]]:
    inside = np.bincount(members, minlength=codes)[users["user"]] > 0
    values = {}
    if (count := inside.sum()) >= MIN_USERS:
        for measure in ("surprise", "conditional_surprise"):
            values[f"window_{measure}"] = (users[measure][inside].mean(), count)
            values[f"window_{measure}_spread"] = (users[measure][inside].std(), count)
    return values
