"""A sparse matrix that is cut into ranges of rows, which stay with a pool's workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from recdq.kernels.layout import Rows, unsigned
from recdq.runtime.cluster import Held, Pool

ENTRIES_WORTH_THREADS = 500_000


@dataclass(frozen=True)
class Shard:
    """Consecutive rows of a canonical CSR matrix, and what is known of their entries and users."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray | None = None  # None where all are 1
    times: np.ndarray | None = None
    tonight: np.ndarray | None = None  # whether an entry has an event on the night's own day
    user_ids: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.indptr).view(np.int32)

    def rows(self, unit: float) -> Rows:
        """The arrays that kernels take, with the values as multiples of `unit`."""
        if self.values is None:
            return self.indptr, self.indices, np.ones(1, np.float32)
        values = self.values if unit == 1 else self.values / unit
        return self.indptr, self.indices, np.require(values, np.float32, ["C", "W"])


@dataclass(frozen=True)
class ShardedMatrix:
    pool: Pool
    shards: list[Held]
    rows: np.ndarray  # of each shard
    entries: np.ndarray  # of each shard
    columns: int

    @classmethod
    def of(cls, matrix: sparse.csr_array, pool: Pool, times: np.ndarray | None = None) -> Self:
        """A matrix that is in memory. Threads work on views of it."""
        parts = pool.threads if matrix.nnz > ENTRIES_WORTH_THREADS else 1
        inner = np.searchsorted(matrix.indptr, np.arange(1, parts) * matrix.nnz // parts)
        shards = []
        for start, stop in pairwise([0, *inner.tolist(), matrix.shape[0]]):
            own = slice(matrix.indptr[start], matrix.indptr[stop])
            indptr = unsigned(matrix.indptr[start : stop + 1] - own.start)
            own_times = None if times is None else times[own]
            shards.append(Shard(indptr, unsigned(matrix.indices[own]), matrix.data[own], own_times))
        return cls(pool, pool.share(shards), *_sizes(map(_size, shards)), matrix.shape[1])

    @classmethod
    def held(cls, pool: Pool, shards: list[Held], columns: int) -> Self:
        """From the shards that `pool.keep` returned."""
        return cls(pool, shards, *_sizes(in_order(pool.map(_size, shards))), columns)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.rows.sum()), self.columns

    @property
    def nnz(self) -> int:
        return int(self.entries.sum())

    def each(self, work: Callable, *columns: Sequence) -> list:
        """`work(shard, ...)` of every shard, for small results."""
        return in_order(self.pool.map(work, self.shards, *columns))

    def in_turn(self, work: Callable, *columns: Sequence) -> Iterator:
        """The same one shard at a time, for results that would not all fit."""
        for job in zip(self.shards, *columns, strict=True):
            yield from in_order(self.pool.map(work, *([part] for part in job)))


def in_order(results: Iterator[tuple[int, Any]]) -> list:
    """The results of a pool's `map`, in the order of its jobs."""
    return [result for _, result in sorted(results, key=lambda pair: pair[0])]


def firsts(counts: Sequence[int] | np.ndarray) -> list[int]:
    """Where each shard's share starts, among all shards' entries, rows or the like."""
    return (np.cumsum(counts, dtype=np.int64) - counts).tolist()


def _size(shard: Shard) -> tuple[int, int]:
    return len(shard.indptr) - 1, len(shard)


def _sizes(sizes: Any) -> tuple[np.ndarray, np.ndarray]:
    rows, entries = np.array(list(sizes), np.int64).T
    return rows, entries
