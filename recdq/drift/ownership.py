"""Whose history each user's night fits: by their own items, their tastes and what they keep.

Each clue gives a log-likelihood for every pair of a night and a history. The clues overlap, so
they are tempered before they are added, by weights that were fitted on two public logs.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from recdq.digests.rows import Rows, distinct, order_by, starts_run
from recdq.drift.case import is_version
from recdq.drift.history import Sample
from recdq.drift.tastes import MOST_BEFORE, MOST_TONIGHT, returning_tastes
from recdq.drift.traffic import MINUTE
from recdq.events.watch import MISSING

ITEM_HALF_LIFE, VALUE_HALF_LIFE, HOUR_HALF_LIFE = 30, 4, 30  # days
ITEMS, TASTES, COLUMNS, HOURS = 1.2, 0.3, 1.1, 0.35


@dataclass(frozen=True)
class _Picks:
    """Who had which value. `user` counts the users who are compared."""

    user: np.ndarray
    value: np.ndarray
    weight: np.ndarray


def log_odds_of_own(sample: Sample, users: np.ndarray) -> np.ndarray:
    """The log of how much likelier each user's night is from their own history than another's."""
    fit = _fit(sample, users)
    likely = np.exp(np.maximum(fit - fit.max(1, keepdims=True), -60))
    for _ in range(3):  # a history that another night fits better is less likely to be this one's
        likely /= likely.sum(1, keepdims=True)
        likely /= likely.sum(0)
    own = likely.diagonal().copy()
    np.fill_diagonal(likely, 0)
    return np.log(own * (len(users) - 1) / likely.sum(1))


def _fit(sample: Sample, users: np.ndarray) -> np.ndarray:
    """A row for each user's night and a column for each user's history."""
    history, size = sample.history, len(users)
    place = np.full(len(history.rows.users), -1, np.int32)
    place[sample.past_user[users]] = np.arange(size)
    past = history.sound.take(place[history.sound.user] >= 0)
    past = replace(past, user=place[past.user], night=history.day - past.night)
    night = sample.traffic.rows.take(np.isin(sample.traffic.rows.user, users))
    night = replace(night, user=np.searchsorted(users, night.user))

    known = np.isin(sample.entry_user, users) & (sample.past_item[sample.entry_item] >= 0)
    item, owner = sample.entry_item[known], np.searchsorted(users, sample.entry_user[known])
    bought_again = 1 - len(distinct(past.user.astype(np.int64) << 32 | past.item)) / len(past)
    tonight = _Picks(owner, sample.past_item[item], sample.usual_share[item])
    before = _Picks(past.user, past.item, 0.5 ** (past.night / ITEM_HALF_LIFE))
    items = np.bincount(owner, minlength=size)[:, None].clip(1)
    fit = ITEMS * _lifts(size, tonight, before, np.clip(bought_again, 0.01, 0.6)) / items**0.4

    if tastes := returning_tastes(sample, users):
        affinities, lengths = tastes.scores.affinities, np.bincount(past.user, minlength=size)
        sureness = np.minimum(items, MOST_TONIGHT) ** 0.5 * np.minimum(lengths, MOST_BEFORE) ** 0.13
        fit += TASTES * sureness * (affinities - affinities.mean(0))
    past = past.take(order_by(past.user, past.night))
    names = [name for name in night.columns if name in past.columns and not is_version(name)]
    kept = [
        _kept(size, night, night.columns[n], past, past.columns[n], VALUE_HALF_LIFE) for n in names
    ]
    if columns := [each for each in kept if each is not None]:
        fit += COLUMNS * sum(columns) / len(columns) ** 0.2
    if night.time is not None and past.time is not None:
        now, then = (1 + times // (180 * MINUTE) % 8 for times in (night.time, past.time))
        if (hours := _kept(size, night, now, past, then, HOUR_HALF_LIFE)) is not None:
            fit += HOURS * hours
    return fit


def _lifts(size: int, tonight: _Picks, before: _Picks, loyalty: float) -> np.ndarray:
    """Log-likelihoods if a user picks from their own past with the chance `loyalty`, and otherwise
    as anyone would. `tonight.weight` is each value's share of everyone's picks."""
    values, first, index = np.unique(tonight.value, return_index=True, return_inverse=True)
    at = np.searchsorted(values, before.value)
    shared = np.append(values, -1)[at] == before.value
    own = (before.weight / np.bincount(before.user, before.weight)[before.user])[shared]
    over_usual = own / tonight.weight[first][at[shared]]
    lifts = sparse.csr_array((over_usual, (at[shared], before.user[shared])), (len(values), size))
    lifts.data = np.log1p(lifts.data * loyalty / (1 - loyalty))
    picks = sparse.csr_array((np.ones(len(index)), (tonight.user, index)), (size, len(values)))
    return (picks @ lifts).toarray()


def _kept(
    size: int, night: Rows, now: np.ndarray, past: Rows, then: np.ndarray, half_life: float
) -> np.ndarray | None:
    """The same for a column that users keep, such as their device, or None if they do not.

    `past` is in order of user, and its `night` counts days back.
    """
    there = then != MISSING
    user, age, then = past.user[there], past.night[there], then[there]
    first = starts_run(user, age)
    again, values = user[first][1:] == user[first][:-1], then[first]
    if again.sum() < 15 or starts_run(user, age, then).sum() > 2 * first.sum():
        return None
    found, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    by_chance = np.square(counts / len(values)).sum()
    loyalty = (np.mean((values[1:] == values[:-1])[again]) - by_chance) / max(1 - by_chance, 0.005)
    if loyalty < 0.1:
        return None
    before = _Picks(user[first], values, 0.5 ** (np.minimum(age[first], 200) / half_life))
    share = (
        np.bincount(index, before.weight / np.bincount(before.user, before.weight)[before.user])
        / size
    )
    pairs = distinct(night.user.astype(np.int64) << 32 | now)
    owner, now = pairs >> 32, pairs.astype(np.int32)
    at = np.minimum(np.searchsorted(found, now), len(found) - 1)
    # A value that has suddenly spread, as a new browser does, says nothing of who has it.
    usable = found[at] == now
    usable &= (np.bincount(at[usable], minlength=len(found)) <= 4 + 2.5 * size * share)[at]
    tonight = _Picks(owner[usable], now[usable], share[at[usable]])
    lifts = _lifts(size, tonight, before, min(0.3 + 0.7 * loyalty, 0.97))
    return lifts / np.bincount(tonight.user, minlength=size)[:, None].clip(1)
