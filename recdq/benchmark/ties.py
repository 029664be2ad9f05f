"""Seeded orders that come from the text of ids, and so survive any reordering of a log."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recdq.events.coded import Events
from recdq.matrix.entries import Entries
from recdq.matrix.splits import hash_ids, place_in_user, scramble


@dataclass(frozen=True)
class Ties:
    """A hash for each user code and each item code."""

    user: np.ndarray
    item: np.ndarray

    @classmethod
    def of(cls, events: Events, seed: int) -> Self:
        return cls(hash_ids(events.user_ids, f"u{seed}"), hash_ids(events.item_ids, f"i{seed}"))

    def place(self, entries: Entries, key: np.ndarray | None = None, draw: int = 0) -> np.ndarray:
        """Each entry's place among its user's, lowest `key` first; at random without a key."""
        ties = scramble(self.user[entries.user] ^ self.item[entries.item], draw)
        return place_in_user(entries.user, ties if key is None else key, ties)

    def age(self, entries: Entries) -> np.ndarray:
        """How many of the user's entries are later than each."""
        assert entries.time is not None
        return self.place(entries, -entries.time)

    def sample(self, users: np.ndarray, most: int) -> np.ndarray:
        return np.sort(users[np.argsort(self.user[users])[:most]])
