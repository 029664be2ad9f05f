"""What a sample of users did before a night, and that night beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from recdq.digests.rows import ANONYMOUS, Rows, recode
from recdq.drift.results import Kind
from recdq.drift.traffic import Traffic
from recdq.measures import fresh

RECENT_HALF_LIFE = 2  # days
# A quarantined row is left out of whatever its incident has spoilt.
BAD_USER, BAD_ITEM, BAD_PAIR = 1, 2, 4
SPOILS: Mapping[Kind, int] = {
    "missing_events": 0,
    "shifted_times": 0,
    "changed_column": 0,
    "other": 0,
    "duplicate_events": BAD_PAIR,
    "wrong_users": BAD_PAIR,
    "changed_user_ids": BAD_USER | BAD_PAIR,
    "changed_item_ids": BAD_ITEM | BAD_PAIR,
    "placeholder_id": BAD_USER | BAD_ITEM | BAD_PAIR,
    "bots": BAD_USER | BAD_ITEM | BAD_PAIR,
    "item_spike": BAD_USER | BAD_ITEM | BAD_PAIR,
}


@dataclass(frozen=True)
class History:
    """Known users' rows of the nights before `day`, oldest first, quarantined ones included."""

    day: int
    rows: Rows
    spoilt: np.ndarray  # for each row, what a quarantine says is wrong with it
    first_of_pair: np.ndarray  # true for a user's first row of a night on an item

    @cached_property
    def sound(self) -> Rows:
        """A row for each user, item and night that can be trusted."""
        return self.rows.take(self.first_of_pair & (self.spoilt & BAD_PAIR == 0))

    @cached_property
    def has_user(self) -> np.ndarray:
        trusted = self.rows.user[self.spoilt & BAD_USER == 0]
        return np.bincount(trusted, minlength=len(self.rows.users)) > 0

    @cached_property
    def _item_nights(self) -> tuple[np.ndarray, np.ndarray]:
        trusted = self.first_of_pair & (self.spoilt & BAD_ITEM == 0)
        return self.rows.item[trusted], self.day - self.rows.night[trusted]

    @cached_property
    def item_counts(self) -> np.ndarray:
        """Of users, night by night."""
        return np.bincount(self._item_nights[0], minlength=len(self.rows.items)).astype(float)

    @cached_property
    def recent_counts(self) -> np.ndarray:
        item, age = self._item_nights
        decay = 0.5 ** (np.arange(age.max(initial=0) + 1) / RECENT_HALF_LIFE)
        return np.bincount(item, decay[age], len(self.rows.items))

    @cached_property
    def item_age(self) -> np.ndarray:
        """Days since each item was first seen, or 0."""
        item, age = self._item_nights
        ages = np.zeros(len(self.rows.items), np.int32)
        ages[item[::-1]] = age[::-1]
        return ages

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Ones, with a row for each user code and a column for each item code."""
        rows = self.sound
        shape = (len(rows.users), len(rows.items))
        matrix = sparse.csr_array((np.ones(len(rows), np.float32), (rows.user, rows.item)), shape)
        matrix.data[:] = 1
        return matrix

    @cached_property
    def together(self) -> fresh.History:
        return fresh.History(self.matrix)


@dataclass(frozen=True)
class Sample:
    """Some users' night, and their history."""

    traffic: Traffic
    history: History
    seed: int
    slices: tuple[str, ...]  # the columns whose values get readings of their own
    memo: dict = field(default_factory=dict, init=False)  # of work that detectors share

    @cached_property
    def past_user(self) -> np.ndarray:
        """For each of the night's user codes, its code in the history, or -1 if it has none."""
        found = self.history.rows.users.find(self.traffic.rows.users.keys)
        return np.where(np.append(self.history.has_user, False)[found], found, -1)

    @cached_property
    def past_item(self) -> np.ndarray:
        found = self.history.rows.items.find(self.traffic.rows.items.keys)
        return np.where(np.append(self.history.item_counts, 0)[found] > 0, found, -1)

    @cached_property
    def is_newcomer(self) -> np.ndarray:
        """For each row, whether its user is known by id but has no history."""
        user = self.traffic.rows.user
        return (recode(user, self.past_user) < 0) & (user != ANONYMOUS)

    @cached_property
    def entry_user(self) -> np.ndarray:
        return self.traffic.rows.user[self.traffic.entries]

    @cached_property
    def entry_item(self) -> np.ndarray:
        return self.traffic.rows.item[self.traffic.entries]

    @cached_property
    def entry_weight(self) -> np.ndarray:
        """A user with more items says more, but less and less: their items go together."""
        return np.bincount(self.entry_user)[self.entry_user] ** -0.5

    @cached_property
    def item_users(self) -> np.ndarray:
        return np.bincount(self.entry_item, minlength=len(self.traffic.rows.items))

    def by_item(self, counts: np.ndarray) -> np.ndarray:
        """Counts of the history's items as shares, for each of the night's item codes."""
        return np.append(counts / max(counts.sum(), 1e-9), 0)[self.past_item]

    @cached_property
    def catalogue(self) -> int:
        return max(int(np.count_nonzero(self.history.item_counts)), 1)

    @cached_property
    def usual_share(self) -> np.ndarray:
        """Each of the night's items' share of entries, from the whole history and its last days."""
        shares = self.by_item(self.history.item_counts) + self.by_item(self.history.recent_counts)
        return 0.475 * shares + 0.05 / self.catalogue
