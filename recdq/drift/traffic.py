"""One night's rows, with the visits and the common values that detectors count by."""

import json
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
import pyarrow as pa

from recdq.digests.rows import ANONYMOUS, Rows, distinct, order_by, starts_run
from recdq.events.keys import id_keys, mix
from recdq.events.times import DAY_MICROSECONDS, local_clock
from recdq.events.watch import MIN_USERS_TO_NAME, MISSING

Tally = dict[str, np.ndarray]  # what is counted of one night; it names no user
MINUTE = 60_000_000
PAUSE = 30 * MINUTE  # a longer one ends a visit
COMMON_VALUES = 24  # of each column
QUARTERS = 96


@dataclass(frozen=True)
class Value:
    column: str
    code: int
    label: str | None  # None if it is missing, or too few users share it to name it

    @property
    def can_be_named(self) -> bool:
        return self.label is not None or self.code == MISSING

    def __str__(self) -> str:
        return f"{self.column}={self.label or ''}"


@dataclass(frozen=True)
class Column:
    """A watched column's commonest values tonight."""

    values: list[Value]
    keys: np.ndarray  # the same for the same value of the same column on any night
    users: np.ndarray  # who have each
    index: np.ndarray  # each row's value, or len(values) for any other
    covered: float  # the share of the pairs of a user and a value that these make up


class Traffic:
    """`rows` are in order of user and time."""

    def __init__(self, rows: Rows, timezone: str) -> None:
        self.rows, self.timezone = rows, timezone
        self.known = rows.user != ANONYMOUS

    @cached_property
    def user_rows(self) -> np.ndarray:
        """The number of rows of each user code."""
        return np.bincount(self.rows.user[self.known], minlength=len(self.rows.users))

    @cached_property
    def users(self) -> int:
        return int(np.count_nonzero(self.user_rows))

    @cached_property
    def visit(self) -> np.ndarray:
        """Each row's visit. Anonymous rows make one for each ten minutes that have any."""
        starts, time = starts_run(self.rows.user), self.rows.time
        if time is not None:
            starts[1:] |= np.diff(time) > PAUSE
            starts[~self.known] = starts_run(time[~self.known] // (10 * MINUTE))
        return np.cumsum(starts, dtype=np.int32) - 1

    @cached_property
    def visits(self) -> int:
        return int(self.visit[-1]) + 1 if len(self.rows) else 0

    @cached_property
    def weight(self) -> np.ndarray:
        """Each row's part of its visit. Visits are independent, but the rows of one are not."""
        return (1 / np.bincount(self.visit)).astype(np.float32)[self.visit]

    @cached_property
    def quarter(self) -> np.ndarray | None:
        """Each row's quarter of an hour, by the dataset's clock."""
        if self.rows.time is None:
            return None
        clock = local_clock(self.rows.time, self.timezone) % DAY_MICROSECONDS
        return (clock // (15 * MINUTE)).astype(np.int8)

    @cached_property
    def pairs(self) -> np.ndarray:
        """An order of the rows by user, item and time."""
        return order_by(self.rows.user, self.rows.item)

    @cached_property
    def entries(self) -> np.ndarray:
        """The first row of each known user on each item, in order of user and item."""
        user, item = self.rows.user[self.pairs], self.rows.item[self.pairs]
        return self.pairs[starts_run(user, item) & (user != ANONYMOUS)]

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {name: self._column(name, codes) for name, codes in self.rows.columns.items()}

    def _column(self, name: str, codes: np.ndarray) -> Column:
        pairs = distinct(self.rows.user[self.known].astype(np.int64) << 32 | codes[self.known])
        found, users = np.unique_counts(pairs.astype(np.int32))
        common = np.sort(np.argsort(-users, kind="stable")[:COMMON_VALUES])
        found, users, labels = found[common], users[common], self.rows.labels.get(name, {})
        values = [
            Value(name, code, labels.get(code) if sharing >= MIN_USERS_TO_NAME else None)
            for code, sharing in zip(found.tolist(), users.tolist(), strict=True)
        ]
        covered = users.sum() / max(len(pairs), 1)
        return Column(values, value_keys(name, found), users, _index_in(found, codes), covered)

    def users_by(self, index: np.ndarray, size: int) -> np.ndarray:
        """How many known users have a row in each group."""
        return _users_by(np.array(self.rows.user, np.int32), index.astype(np.int32), size)

    def rows_by(self, index: np.ndarray, size: int) -> np.ndarray:
        """How many rows of known users each group has."""
        return np.bincount(index[self.known], minlength=size)[:size]

    def count(self) -> Tally:
        """What every detector may use: the night's size, and its columns' common values."""
        columns = self.columns.values()
        about = {
            "values": [(v.column, v.code, v.label) for column in columns for v in column.values],
            "covered": {name: column.covered for name, column in self.columns.items()},
            "unwatched": sorted(self.rows.unwatched),
        }
        return {
            "size": np.array([self.known.sum(), self.users, self.visits], float),
            "value_keys": joined([column.keys for column in columns], np.uint64),
            "value_users": joined([column.users for column in columns]),
            "value_rows": joined([self.rows_by(c.index, len(c.values)) for c in columns]),
            "about": np.frombuffer(json.dumps(about).encode(), np.uint8),
        }


def value_keys(column: str, codes: np.ndarray) -> np.ndarray:
    return mix(codes.astype(np.uint64) + id_keys(pa.array([column])))


def joined(arrays: list[np.ndarray], kind: type = np.float32) -> np.ndarray:
    return np.concatenate(arrays).astype(kind) if arrays else np.empty(0, kind)


@numba.njit(nogil=True, cache=True)
def _users_by(user: np.ndarray, index: np.ndarray, size: int) -> np.ndarray:
    users, last = np.zeros(size, np.int64), np.full(size, ANONYMOUS, np.int32)
    for row in range(len(user)):
        users[index[row]] += last[index[row]] != user[row]
        last[index[row]] = user[row]
    return users


def _index_in(found: np.ndarray, codes: np.ndarray) -> np.ndarray:
    at = np.searchsorted(found, codes)
    return np.where(np.append(found, -1)[at] == codes, at, len(found)).astype(np.int8)
