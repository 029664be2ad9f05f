"""One entry for each (user, item), and the matrices made from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from recdq.logs.events import Events, renumber


@dataclass(frozen=True)
class Matrix:
    """A matrix with no empty row or column, and the event codes of its rows and columns."""

    csr: sparse.csr_array
    users: np.ndarray
    items: np.ndarray


@dataclass(frozen=True)
class Entries:
    """Distinct (user, item) pairs in the events' codes, sorted by user and then item.

    That is the order of `csr.data` in every matrix made from them.
    """

    user: np.ndarray
    item: np.ndarray
    shape: tuple[int, int]
    time: np.ndarray | None = None
    rating: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.user)

    def take(self, keep: np.ndarray) -> Self:
        """The entries that a mask keeps."""
        time, rating = (None if c is None else c[keep] for c in (self.time, self.rating))
        return type(self)(self.user[keep], self.item[keep], self.shape, time, rating)

    def positives(self, above: float) -> Self:
        """The entries rated over `above`, or all of them where there are no ratings."""
        return self if self.rating is None else self.take(self.rating > above)

    def core(self, k: int) -> Self:
        """The largest subset in which every user and every item has at least k entries."""
        entries = self
        while True:
            user_ok = np.bincount(entries.user, minlength=self.shape[0]) >= k
            item_ok = np.bincount(entries.item, minlength=self.shape[1]) >= k
            keep = user_ok[entries.user] & item_ok[entries.item]
            if keep.all():
                return entries
            entries = entries.take(keep)

    def to_csr(self, rated: bool = False) -> sparse.csr_array:
        """A row for every user code and a column for every item code, used or not."""
        return self._csr(self.user, self.item, self.shape, rated)

    def to_matrix(self, rated: bool = False) -> Matrix:
        """Only the users and items that have entries. Values are 1 unless `rated`."""
        user, users = renumber(self.user, self.shape[0])
        item, items = renumber(self.item, self.shape[1])
        return Matrix(self._csr(user, item, (len(users), len(items)), rated), users, items)

    def _csr(
        self, user: np.ndarray, item: np.ndarray, shape: tuple[int, int], rated: bool
    ) -> sparse.csr_array:
        values = self.rating if rated and self.rating is not None else np.ones(len(self), "f4")
        indptr = np.searchsorted(user, np.arange(shape[0] + 1, dtype=user.dtype))
        return sparse.csr_array((values, item, indptr.astype(np.int32)), shape=shape)


def merge_repeats(events: Events) -> Entries:
    """Keep each pair's first time and latest rating; of equally late ratings, the highest."""
    pair = events.user.astype(np.int64) * events.shape[1] + events.item
    order = np.argsort(pair)
    starts = np.flatnonzero(np.diff(pair[order], prepend=-1))
    time = None if events.time is None else events.time[order]
    rating = None if events.rating is None else events.rating[order]
    if len(starts) < len(order):
        if rating is not None and time is not None:
            latest = np.maximum.reduceat(time, starts).repeat(np.diff(starts, append=len(order)))
            rating = np.where(time == latest, rating, -np.inf)
        rating = None if rating is None else np.maximum.reduceat(rating, starts)
        time = None if time is None else np.minimum.reduceat(time, starts)
        order = order[starts]
    return Entries(events.user[order], events.item[order], events.shape, time, rating)
