"""One entry for each (user, item), and the matrices made from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
from scipy import sparse

from recdq.events.coded import Events, renumber
from recdq.kernels.intrinsics import prefetch
from recdq.kernels.layout import unsigned
from recdq.runtime.machine import cores, in_threads

_BLOCK = 2**18  # fewer rows are not worth a thread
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
        columns: list[Any] = [self.time, self.rating, self.user, self.item]
        each: Any = in_threads if isinstance(keep, np.ndarray) and len(keep) > _BLOCK else map
        time, rating, user, item = each(lambda c: c if c is None else c[keep], columns)
        return type(self)(user, item, self.shape, time, rating)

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
    # Sorting keys that carry their own place is many times quicker than an argsort.
    packed = events.shape[0].bit_length() + item_bits + place_bits <= _KEY_BITS
    ids = [np.require(codes, np.int32, "C") for codes in (events.user, events.item)]
    time = np.require([] if events.time is None else events.time, np.int64, "C")
    rating = np.require([] if events.rating is None else events.rating, np.float32, "C")
    given = [_read_only(column) for column in (*ids, time, rating)]
    key = np.empty(len(events), np.int64)
    # Times are written over the keys that are done with, so that nothing else is the log's size.
    merged = [*map(np.empty_like, ids), key[: len(time)], np.empty_like(rating)]
    # Each thread takes a range of users.
    edges = (
        np.linspace(0, events.shape[0], min(len(key) // _BLOCK + 1, cores(), 8) + 1)
        .astype(int)
        .tolist()
    )
    starts = [0, *(int(np.count_nonzero(ids[0] < edge)) for edge in edges[1:-1]), len(key)]

    def merge(part: int) -> int:
        own, order = slice(starts[part], starts[part + 1]), np.empty(0, np.int64)
        shift = place_bits if packed else 0
        _pair_keys(given[0], given[1], edges[part], edges[part + 1], item_bits, shift, key[own])
        if packed:
            key[own].sort()
        else:
            order = np.flatnonzero((ids[0] >= edges[part]) & (ids[0] < edges[part + 1]))
            order, key[own] = order[by_key := np.argsort(key[own])], key[own][by_key]
        return _merge(
            key[own], order, item_bits, shift, given[2], given[3], tuple(c[own] for c in merged)
        )

    done = 0
    for start, count in zip(starts, in_threads(merge, range(len(edges) - 1)), strict=False):
        for column in filter(len, merged if start > done else ()):
            column[done : done + count] = column[start : start + count]
        done += count
    kept = (
        None if had is None else c
        for had, c in zip((events.time, events.rating), merged[2:], strict=True)
    )
    return Entries(merged[0], merged[1], events.shape, *kept).take(slice(done))


def _read_only(column: np.ndarray) -> np.ndarray:
    """Numba would compile a second kernel for arrays that differ only in this."""
    column = column.view()
    column.flags.writeable = False
    return column


@numba.njit(nogil=True, cache=True)
def _pair_keys(
    user: np.ndarray,
    item: np.ndarray,
    low: int,
    high: int,
    item_bits: int,
    place_bits: int,
    key: np.ndarray,
) -> None:
    place = found = 0
    while found < len(key):  # with no branch on the user, which could not be predicted
        pair = np.int64(user[place]) << item_bits | item[place]
        key[found] = pair << place_bits | (place if place_bits else 0)
        found += (user[place] >= low) & (user[place] < high)
        place += 1


@numba.njit(nogil=True, cache=True)
def _merge(
    key: np.ndarray,
    order: np.ndarray,
    item_bits: int,
    place_bits: int,
    time: np.ndarray,
    rating: np.ndarray,
    merged: tuple,
) -> int:
    """`key` is sorted, and `order` has the places unless the keys do. A column may be empty."""
    users, items, times, ratings = merged
    at, last, latest, mask = -1, -1, 0, (1 << place_bits) - 1
    for row in range(len(key)):
        ahead = key[min(row + 16, len(key) - 1)] & mask
        prefetch(time, ahead)
        prefetch(rating, ahead)
        pair, place = key[row] >> place_bits, order[row] if len(order) else key[row] & mask
        when, stars = time[place] if len(time) else 0, rating[place] if len(rating) else 0
        is_first, last = pair != last, pair
        at += is_first
        users[at], items[at] = pair >> item_bits, pair & ((1 << item_bits) - 1)
        if len(time) and (is_first or when < times[at]):
            times[at] = when
        if len(rating) and (is_first or when > latest or (when == latest and stars > ratings[at])):
            ratings[at] = stars
        latest = when if is_first else max(latest, when)
    return at + 1
