"""Usable events, each with its place in the source and its watched columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numba
import numpy as np
import pyarrow as pa

from recdq.events.keys import NO_KEY, id_keys, mix
from recdq.events.watch import MISSING

ANONYMOUS = -1
_PER_ROW = ("user", "item", "night", "time", "rating", "file", "row")


@dataclass(frozen=True)
class Ids:
    """Distinct ids, in the order of their keys."""

    keys: np.ndarray
    text: pa.Array

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def of(cls, text: pa.Array, keys: np.ndarray | None = None) -> tuple[Self, np.ndarray]:
        """The distinct ids among `text`, and the code of each text."""
        keys = id_keys(text) if keys is None else keys
        order = np.argsort(keys)
        is_first = starts_run(keys[order])
        codes = np.empty(len(keys), np.int32)
        codes[order] = np.cumsum(is_first, dtype=np.int32) - 1
        return cls(keys[order[is_first]], text.take(order[is_first])), codes

    def take(self, codes: np.ndarray) -> Self:
        return type(self)(self.keys[codes], self.text.take(codes))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The code of each key, or -1."""
        at = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, NO_KEY)[at] == keys, at, -1) if len(self) else at - 1


@dataclass(frozen=True)
class Rows:
    """Parallel arrays with one element for each event."""

    user: np.ndarray  # into `users`, or ANONYMOUS
    item: np.ndarray  # into `items`
    users: Ids
    items: Ids
    night: np.ndarray
    time: np.ndarray | None = None  # microseconds since 1970 UTC
    rating: np.ndarray | None = None
    file: np.ndarray | None = None
    row: np.ndarray | None = None  # in that file, from 1, without its header
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # as `events.watch` codes them
    labels: dict[str, dict[int, str]] = field(default_factory=dict)  # the text of common codes
    unwatched: frozenset[str] = frozenset()  # columns that were over the cap

    def __len__(self) -> int:
        return len(self.user)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Some of the rows, by mask or index. Codes keep their meaning."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        taken = {name: c[rows] for name in _PER_ROW if (c := getattr(self, name)) is not None}
        return replace(self, **taken, columns={n: c[rows] for n, c in self.columns.items()})

    def compact(self) -> Self:
        """The same rows without the ids that none of them uses."""
        user, users = _compact(self.user, self.users)
        item, items = _compact(self.item, self.items)
        return replace(self, user=user, users=users, item=item, items=items)

    def in_order(self) -> Self:
        """By user and then time, the anonymous first. Rows that tie keep their order."""
        return self.take(order_by(self.user, self.item if self.time is None else self.time))

    def user_keys(self) -> np.ndarray:
        return np.append(self.users.keys, NO_KEY)[self.user]

    def event_keys(self) -> np.ndarray:
        return event_keys(self.user_keys(), self.items.keys[self.item], self.time)


def event_keys(users: np.ndarray, items: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """A key that only events with the same user, item and time share."""
    return mix(users ^ mix(items if times is None else items ^ mix(times.view(np.uint64))))


def no_rows() -> Rows:
    none, ids = np.empty(0, np.int32), Ids(np.empty(0, np.uint64), pa.array([], pa.string()))
    return Rows(none, none, ids, ids, none, file=none, row=none.astype(np.int64))


def concat(parts: Sequence[Rows]) -> Rows:
    """The parts end to end. A column that a part lacks is missing in its rows."""
    if len(parts) < 2:
        return parts[0] if parts else no_rows()
    user, users = _unite([(part.user, part.users) for part in parts])
    item, items = _unite([(part.item, part.items) for part in parts])

    def joined(columns: Sequence[np.ndarray | None]) -> np.ndarray | None:
        if (kind := next((c.dtype for c in columns if c is not None), None)) is None:
            return None
        pairs = zip(columns, parts, strict=True)
        return np.concatenate(
            [np.full(len(p), MISSING, kind) if c is None else c for c, p in pairs]
        )

    unwatched = frozenset().union(*(part.unwatched for part in parts))
    names = dict.fromkeys(name for part in parts for name in part.columns if name not in unwatched)
    labels: dict[str, dict[int, str]] = {name: {} for name in names}
    for part in parts:
        for name in labels:
            labels[name] |= part.labels.get(name, {})
    others: dict = {name: joined([getattr(part, name) for part in parts]) for name in _PER_ROW[2:]}
    columns: dict = {name: joined([part.columns.get(name) for part in parts]) for name in names}
    return Rows(
        user, item, users, items, **others, columns=columns, labels=labels, unwatched=unwatched
    )


def _unite(parts: list[tuple[np.ndarray, Ids]]) -> tuple[np.ndarray, Ids]:
    if all(ids is parts[0][1] for _, ids in parts):
        return np.concatenate([codes for codes, _ in parts]), parts[0][1]
    text = pa.concat_arrays([ids.text for _, ids in parts])
    united, new = Ids.of(text, np.concatenate([ids.keys for _, ids in parts]))
    tables = np.split(new, np.cumsum([len(ids) for _, ids in parts])[:-1])
    return np.concatenate(
        [recode(codes, t) for (codes, _), t in zip(parts, tables, strict=True)]
    ), united


def recode(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Look codes up in a table. -1 stays -1."""
    return np.append(table, -1).astype(np.int32)[codes]


def _compact(codes: np.ndarray, ids: Ids) -> tuple[np.ndarray, Ids]:
    used = np.zeros(len(ids) + 1, bool)
    used[codes] = True
    if used[:-1].all():
        return codes, ids
    return recode(codes, np.cumsum(used[:-1]) - 1), ids.take(np.flatnonzero(used[:-1]))


def starts_run(*columns: np.ndarray) -> np.ndarray:
    """True where a row differs from the one before it in any of the columns."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def distinct(values: np.ndarray) -> np.ndarray:
    """Sorted. `np.unique` hashes, which is many times slower."""
    values = np.sort(values[starts_run(values)])
    return values[starts_run(values)]


def order_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A stable order by small group codes, from -1 up, and then by values."""
    return _order_by(np.array(groups, np.int32), np.array(values, np.int64))


@numba.njit(nogil=True, cache=True)
def _order_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    ends = np.zeros((groups.max() if len(groups) else 0) + 3, np.int64)
    for group in groups:
        ends[group + 2] += 1
    ends = np.cumsum(ends)
    order, placed = np.empty(len(groups), np.int64), np.empty(len(groups), np.int64)
    for at, group in enumerate(groups):
        order[ends[group + 1]], placed[ends[group + 1]] = at, values[at]
        ends[group + 1] += 1
    start = 0
    for end in ends[:-1]:
        if end - start > 48:
            order[start:end] = order[start:end][np.argsort(placed[start:end], kind="mergesort")]
        else:
            for at in range(start + 1, end):
                row, value, to = order[at], placed[at], at
                while to > start and placed[to - 1] > value:
                    order[to], placed[to] = order[to - 1], placed[to - 1]
                    to -= 1
                order[to], placed[to] = row, value
        start = end
    return order
