"""From a window's events, loaded one range of users at a time, to the k-cores of its entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from recdq.events.coded import Events
from recdq.events.keys import id_keys
from recdq.kernels.layout import unsigned
from recdq.matrix.entries import Entries, core_items, merge_repeats
from recdq.matrix.sharded import ENTRIES_WORTH_THREADS, Shard, ShardedMatrix, in_order
from recdq.runtime.cluster import Pool

SHARD_ROWS = 6_000_000

# Returns the events of a range of user keys. Its user codes are its own, and rise with the key.
Loader = Callable[[], Events]


def cut_into_shards(events: Events, count: int | None = None) -> list[Loader]:
    """Loaders for events that are already in memory, with the users in a night's order."""
    count = count or max(-(-len(events) // SHARD_ROWS), 1)
    users = np.array_split(np.argsort(id_keys(events.user_ids), kind="stable"), count)
    code = np.empty(events.shape[0], np.int32)
    home = np.empty(events.shape[0], np.min_scalar_type(count))
    for number, own in enumerate(users):
        code[own], home[own] = np.arange(len(own)), number
    homes = home[events.user] if count > 1 else None
    return [_Cut(events, code, homes, number, own) for number, own in enumerate(users)]


@dataclass(frozen=True)
class _Cut:
    """Its rows are copied only when it is loaded, or sent to a worker."""

    events: Events
    code: np.ndarray  # of each user in their own shard
    homes: np.ndarray | None  # each event's shard
    number: int
    users: np.ndarray

    def __call__(self) -> Events:
        own = self.events
        if self.homes is not None:
            own = own.take(np.flatnonzero(self.homes == self.number))
        return replace(own, user=self.code[own.user], user_ids=own.user_ids.take(self.users))

    def __reduce__(self) -> tuple:
        return partial, (replace, self())


@dataclass(frozen=True)
class _Merged:
    entries: Entries
    user_ids: pa.Array
    tonight: np.ndarray | None
    events: int


class Window:
    """One entry for each user and item of the shards' events, kept with the pool's workers."""

    def __init__(
        self, loaders: Sequence[Loader], items: int, pool: Pool, above: float, tonight: int | None
    ) -> None:
        self._items, self._pool = items, pool
        self._merged = pool.keep(partial(_merge, tonight), loaders or [_no_events])
        counts = np.array(in_order(pool.map(partial(_counts, above), self._merged)), np.int64)
        self.events, self.users, self.entries, self.positives = counts.sum(0).tolist()

    def core(self, k: int, above: float | None) -> tuple[ShardedMatrix, np.ndarray]:
        """The k-core of the entries rated over `above`, or of all; and its columns' item codes."""
        pool = self._pool

        def count(items: np.ndarray) -> np.ndarray:
            return pool.total(partial(_add_counts, items, k, above), self._merged)

        items = core_items(count, self._items, k)
        # A window of few shards is cut further, so that every thread has work.
        parts = -(-pool.threads // len(self._merged)) if self.entries > ENTRIES_WORTH_THREADS else 1
        jobs = [(merged, part) for merged in self._merged for part in range(parts)]
        shards = pool.keep(partial(_core, items, k, above, parts), *zip(*jobs, strict=True))
        codes = np.flatnonzero(items)
        return ShardedMatrix.held(pool, shards, len(codes)), codes


def _no_events() -> Events:
    codes, ids = np.empty(0, np.int32), pa.array([], pa.string())
    return Events(codes, codes, ids, ids)


def _merge(tonight: int | None, load: Loader) -> _Merged:
    events = load()
    entries, marks = merge_repeats(events), None
    if tonight is not None:
        marks = np.zeros(len(entries), bool)
        if events.day is not None:
            own = events.take(np.flatnonzero(events.day == tonight))
            marks[np.searchsorted(_pairs(entries), np.sort(_pairs(own)))] = True
    return _Merged(entries, events.user_ids.cast(pa.string()), marks, len(events))


def _pairs(rows: Entries | Events) -> np.ndarray:
    pairs = rows.user.astype(np.int64)
    pairs <<= 32
    pairs |= rows.item
    return pairs


def _counts(above: float, merged: _Merged) -> tuple[int, ...]:
    entries, rating = len(merged.entries), merged.entries.rating
    positives = entries if rating is None else int(np.count_nonzero(rating > above))
    return merged.events, len(merged.user_ids), entries, positives


def _add_counts(
    items: np.ndarray, k: int, above: float | None, total: np.ndarray | None, merged: _Merged
) -> np.ndarray:
    _, counts = merged.entries.within(items, k, above)
    return counts if total is None else total + counts


def _core(
    items: np.ndarray, k: int, above: float | None, parts: int, merged: _Merged, part: int
) -> Shard:
    """The positives' core needs no ratings, times or marks."""
    users = np.array([part, part + 1]) * len(merged.user_ids) // parts
    own = slice(*np.searchsorted(merged.entries.user, users.astype(np.int32)))
    entries = merged.entries.take(own)
    keep = np.flatnonzero(entries.within(items, k, above)[0])
    user = entries.user[keep]
    starts = np.flatnonzero(np.diff(user, prepend=np.int32(-1)))
    columns = (np.cumsum(items, dtype=np.int32) - 1)[entries.item[keep]]
    tonight = None if merged.tonight is None else merged.tonight[own]
    rated = (entries.rating, entries.time, tonight) if above is None else (None,) * 3
    values, times, tonight = (None if column is None else column[keep] for column in rated)
    indptr, ids = unsigned(np.append(starts, len(keep))), merged.user_ids.take(user[starts])
    return Shard(indptr, unsigned(columns), values, times, tonight, ids)
