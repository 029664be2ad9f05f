"""How well each user's night fits each user's history, by the items that people have together."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from recdq.digests.rows import order_by, starts_run
from recdq.drift.history import Sample
from recdq.events.keys import mix
from recdq.measures.fresh import FreshScores

MIN_USERS = 5
# Each item of a night costs a pass over every sampled history, so both are cut short.
MOST_USERS, MOST_TONIGHT, MOST_BEFORE = 300, 8, 40


@dataclass(frozen=True)
class Tastes:
    users: np.ndarray  # the night's codes
    weights: np.ndarray
    scores: FreshScores


def returning_users(sample: Sample) -> np.ndarray:
    """Those who have a sound history and, tonight, an item that has one. Their order is random."""
    lengths = np.append(np.diff(sample.history.matrix.indptr), 0)[sample.past_user]
    users = np.flatnonzero(
        lengths * np.bincount(sample.entry_user, _is_known(sample), len(lengths))
    )
    return _shuffled(sample, users)


def returning_tastes(sample: Sample, users: np.ndarray | None = None) -> Tastes | None:
    users = np.sort(returning_users(sample)[:MOST_USERS]) if users is None else users
    if (key := users.tobytes()) not in sample.memo:
        sample.memo[key] = _returning_tastes(sample, users) if len(users) >= MIN_USERS else None
    return sample.memo[key]


def _returning_tastes(sample: Sample, users: np.ndarray) -> Tastes:
    own = sample.history.matrix[sample.past_user[users]]
    rows = np.repeat(np.arange(len(users)), np.diff(own.indptr))
    before = _some(sample, rows, own.indices, len(users), MOST_BEFORE)
    return _tastes(sample, users, before, _tonight(sample, users, _is_known(sample)))


def halves_of_visits(sample: Sample) -> Tastes | None:
    """For a log whose users do not return: half of a user's items stand in for their history."""
    known = _is_known(sample)
    users = np.flatnonzero(np.bincount(sample.entry_user, known) >= 2)
    if len(users := np.sort(_shuffled(sample, users)[:MOST_USERS])) < MIN_USERS:
        return None
    odd = np.cumsum(known) % 2 == 1
    return _tastes(sample, users, *(_tonight(sample, users, known & half) for half in (odd, ~odd)))


def _tastes(
    sample: Sample, users: np.ndarray, before: sparse.csr_array, tonight: sparse.csr_array
) -> Tastes:
    # A larger basket or a longer history says more, but less and less.
    weights = np.sqrt(np.diff(tonight.indptr) * np.diff(before.indptr))
    return Tastes(users, weights, sample.history.together.score_against(before, tonight))


def _is_known(sample: Sample) -> np.ndarray:
    """For each entry, whether its item has a sound history."""
    return np.append(sample.history.together.counts, 0)[sample.past_item[sample.entry_item]] > 0


def _shuffled(sample: Sample, users: np.ndarray) -> np.ndarray:
    return users[np.argsort(mix(sample.traffic.rows.users.keys[users] + np.uint64(sample.seed)))]


def _tonight(sample: Sample, users: np.ndarray, entries: np.ndarray) -> sparse.csr_array:
    entries = entries & np.isin(sample.entry_user, users)
    rows = np.searchsorted(users, sample.entry_user[entries])
    return _some(
        sample, rows, sample.past_item[sample.entry_item[entries]], len(users), MOST_TONIGHT
    )


def _some(
    sample: Sample, rows: np.ndarray, items: np.ndarray, users: int, most: int
) -> sparse.csr_array:
    """A matrix with up to `most` of each row's items, drawn by their keys."""
    keys = sample.history.rows.items.keys
    order = order_by(rows, mix(keys[items] + rows.astype(np.uint64)).view(np.int64))
    place = np.arange(len(rows))
    kept = order[place - np.maximum.accumulate(np.where(starts_run(rows[order]), place, 0)) < most]
    return sparse.csr_array(
        (np.ones(len(kept), np.float32), (rows[kept], items[kept])), (users, len(keys))
    )
