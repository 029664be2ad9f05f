"""One entry for each (user, item), and the matrices made from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numba
import numpy as np
from scipy import sparse

from recdq.events.coded import Events, renumber
from recdq.kernels.layout import unsigned

_BLOCK = 2**16
_KEY_BITS = 63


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

    def take(self, keep: np.ndarray | slice) -> Self:
        """The entries that a mask keeps."""
        if isinstance(keep, np.ndarray) and keep.dtype == bool:
            keep = np.flatnonzero(keep)  # once, and not for each column
        time, rating = (None if c is None else c[keep] for c in (self.time, self.rating))
        return type(self)(self.user[keep], self.item[keep], self.shape, time, rating)

    def positives(self, above: float) -> Self:
        """The entries rated over `above`, or all of them where there are no ratings."""
        return self if self.rating is None else self.take(self.rating > above)

    def core(self, k: int) -> Self:
        """The largest subset in which every user and every item has at least k entries."""
        keep = self.within(core_items(lambda items: self.within(items, k)[1], self.shape[1], k), k)[
            0
        ]
        return self if keep.all() else self.take(keep)

    def within(
        self, items: np.ndarray, k: int, above: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the entries on the marked `items` whose users have k or more such entries, and
        each item's count of them. With `above`, only positives count."""
        rating = self.rating
        keep = np.ones(len(self), bool) if rating is None or above is None else rating > above
        counts = np.zeros(len(items), np.int64)
        _narrow(unsigned(self.user), unsigned(self.item), items, k, keep, counts)
        return keep, counts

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


def core_items(count: Callable[[np.ndarray], np.ndarray], items: int, k: int) -> np.ndarray:
    """A mask of the k-core's items. `count` gives the counts of `Entries.within` over all users.

    The items decide which users stay, so shards of users need to share nothing else.
    """
    inside = np.ones(items, bool)
    while True:
        counts = count(inside)
        inside = counts >= k
        if not counts[~inside].any():
            return inside


@numba.njit(nogil=True, cache=True)
def _narrow(
    user: np.ndarray,
    item: np.ndarray,
    items: np.ndarray,
    k: int,
    keep: np.ndarray,
    counts: np.ndarray,
) -> None:
    start = end = np.uint64(0)
    while start < len(user):
        kept = 0
        while end < len(user) and user[end] == user[start]:
            keep[end] &= items[item[end]]
            kept += keep[end]
            end += np.uint64(1)
        for entry in range(start, end):
            keep[entry] &= kept >= k
            counts[item[entry]] += keep[entry]
        start = end


def merge_repeats(events: Events) -> Entries:
    """Keep each pair's first time and latest rating; of equally late ratings, the highest."""
    item_bits, place_bits = events.shape[1].bit_length(), len(events).bit_length()
    key = events.user.astype(np.int64)
    key <<= item_bits
    key |= events.item
    order = None
    if events.shape[0].bit_length() + item_bits + place_bits <= _KEY_BITS and place_bits < 32:
        # Sorting keys that carry their own place is many times quicker than an argsort.
        key <<= place_bits
        key |= np.arange(len(key), dtype=np.int32)
        key.sort()
    else:
        order, place_bits = np.argsort(key), 0
        key = key[order]

    user, item = np.empty_like(events.user), np.empty_like(events.item)
    rating = None if events.rating is None else np.empty_like(events.rating)
    time = None if events.time is None else key  # written over the keys that are done with
    start = done = 0
    while start < len(key):  # in blocks of whole pairs, so that nothing else is the log's size
        last = key[min(start + _BLOCK, len(key)) - 1] | (2**place_bits - 1)
        end = start + int(np.searchsorted(key[start:], last, "right"))
        pairs = key[start:end] >> place_bits
        places = key[start:end] & (2**place_bits - 1) if order is None else order[start:end]
        pairs, times, ratings = _merge_block(pairs, places, events)
        block = slice(done, done + len(pairs))
        user[block], item[block] = pairs >> item_bits, pairs & (2**item_bits - 1)
        for column, values in ((time, times), (rating, ratings)):
            if column is not None and values is not None:
                column[block] = values
        start, done = end, block.stop
    return Entries(user, item, events.shape, time, rating).take(slice(done))


def _merge_block(
    pairs: np.ndarray, places: np.ndarray, events: Events
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    time, rating = (None if c is None else c.take(places) for c in (events.time, events.rating))
    is_first = np.append(True, pairs[1:] != pairs[:-1])
    repeats = np.flatnonzero(~is_first)
    if not len(repeats):
        return pairs, time, rating
    entry = repeats - np.arange(1, len(repeats) + 1)  # the one that each repeat is merged into

    def merged(values: np.ndarray, choose: np.ufunc) -> np.ndarray:
        chosen = values[is_first]
        choose.at(chosen, entry, values[repeats])
        return chosen

    if rating is not None and time is not None:
        latest = merged(time, np.maximum)[entry]
        for rivals in (repeats, np.flatnonzero(is_first)[entry]):
            rating[rivals[time[rivals] < latest]] = -np.inf
    return (
        pairs[is_first],
        None if time is None else merged(time, np.minimum),
        None if rating is None else merged(rating, np.maximum),
    )
