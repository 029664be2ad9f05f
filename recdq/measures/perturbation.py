"""The random changes whose effect structural complexity measures (§3.4 of the paper).

A perturbed matrix Mᴾ is never built. Each shard gets its part of Mᴾ - M, which is far smaller.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numba
import numpy as np

from recdq.kernels.layout import Rows
from recdq.matrix.sharded import Shard, ShardedMatrix, firsts, in_order
from recdq.measures import draws
from recdq.measures.draws import FOLDS
from recdq.measures.order_statistics import nth_smallest
from recdq.runtime.cluster import Held

# Values this near to 1 keep σ⁴, which residual norms reach, inside float32's range.
ORDINARY_VALUES = (2.0**-8, 2.0**8)


class Change(NamedTuple):
    """A shard's cells Ω_pert, in which Mᴾ may differ from M, as the rows of a sparse matrix."""

    indptr: np.ndarray
    indices: np.ndarray
    differences: np.ndarray  # Mᴾ - M
    true_values: np.ndarray  # M
    stored: np.ndarray  # whether a cell is one of M's entries; those come in M's order

    @property
    def rows(self) -> Rows:
        return self.indptr, self.indices, self.differences

    @property
    def cells(self) -> Rows:
        return self.indptr, self.indices, self.true_values


@dataclass(frozen=True)
class Ranges:
    """The lowest and highest of a matrix's values, and of its times if they differ."""

    values: tuple[float, float]
    times: tuple[float, float] | None

    @classmethod
    def of(cls, matrix: ShardedMatrix) -> Self:
        ends = np.array([found for found in matrix.each(_ends) if found])
        lowest, highest = ends[:, ::2].min(0).tolist(), ends[:, 1::2].max(0).tolist()
        values, times = zip(lowest, highest, strict=True)
        return cls(values, times if times[0] < times[1] else None)

    @property
    def rated(self) -> bool:
        return self.values[0] < self.values[1]

    @property
    def unit(self) -> float:
        """What the values are divided by."""
        largest = max(map(abs, self.values)) or 1.0
        return 1.0 if ORDINARY_VALUES[0] <= largest <= ORDINARY_VALUES[1] else largest


def _ends(shard: Shard) -> list[float]:
    columns = [np.ones(1) if c is None else c for c in (shard.values, shard.times)]
    return [float(end(c)) for c in columns for end in (np.min, np.max)] if len(shard) else []


def sample(
    matrix: ShardedMatrix, ranges: Ranges, p: float, alpha: float, seed: int, repeat: int
) -> list[Held]:
    """Shuffle the values of a share αp of the entries and move (1-α)p, recent ones first."""
    alpha = alpha if ranges.rated else 0.0  # shuffling equal values would change nothing
    shuffled, moved = (int(round(share * p * matrix.nnz, 6)) for share in (alpha, 1 - alpha))
    pool, seeds = matrix.pool, draws.seeds(seed, repeat)
    race = partial(_finishing_times, seeds[0], ranges.times)
    finish = pool.keep(race, matrix.shards, firsts(matrix.entries))
    [last] = nth_smallest(pool, finish, np.array([shuffled + moved - 1]))
    sooner, level = np.array(in_order(pool.map(partial(_placings, last), finish))).T
    tied = np.clip(shuffled + moved - sooner.sum() - np.array(firsts(level)), 0, level)
    chosen = pool.keep(partial(_winners, last), finish, tied)
    return _perturb(matrix, ranges, chosen, sooner + tied, shuffled, seeds)


def fold(matrix: ShardedMatrix, ranges: Ranges, seed: int, repeat: int, number: int) -> list[Held]:
    """Treat all of a fold's entries alike, or the draw of a treatment would decide their ranks."""
    members = partial(_members, seed, repeat, number)
    chosen = matrix.pool.keep(members, matrix.shards, firsts(matrix.entries))
    counts = np.array(in_order(matrix.pool.map(len, chosen)))
    seeds = draws.seeds(seed, repeat, FOLDS, number + 1)
    return _perturb(matrix, ranges, chosen, counts, int(counts.sum()) * ranges.rated, seeds)


def folds_of(seed: int, repeat: int, first: int, count: int) -> np.ndarray:
    """The fold of each of `count` entries from `first` on."""
    return draws.fold_numbers(draws.seeds(seed, repeat, FOLDS)[0], first, count)


def _members(seed: int, repeat: int, number: int, shard: Shard, first: int) -> np.ndarray:
    return np.flatnonzero(folds_of(seed, repeat, first, len(shard)) == number).astype(np.uint32)


def _finishing_times(
    seed: np.uint64, times: tuple[float, float] | None, shard: Shard, first: int
) -> np.ndarray:
    earliest, latest = times or (0.0, 0.0)
    own = shard.times if times and len(shard) else np.empty(0, np.int64)
    return draws.finishing_times(seed, first, len(shard), own, earliest, latest - earliest)


def _placings(last: np.float32, finish: np.ndarray) -> tuple[int, int]:
    return int(np.count_nonzero(finish < last)), int(np.count_nonzero(finish == last))


def _winners(last: np.float32, finish: np.ndarray, tied: int) -> np.ndarray:
    wins = finish < last
    wins[np.flatnonzero(finish == last)[:tied]] = True
    return np.flatnonzero(wins).astype(np.uint32)


class _Values(NamedTuple):
    """Many values, sorted, with the repeats counted and not listed."""

    distinct: np.ndarray
    ends: np.ndarray

    @classmethod
    def joined(cls, parts: tuple[tuple[np.ndarray, np.ndarray], ...]) -> Self:
        values, counts = map(np.concatenate, zip(*parts, strict=True))
        distinct, which = np.unique(values, return_inverse=True)
        return cls(distinct, np.bincount(which, counts).astype(np.int64).cumsum())

    def at(self, places: np.ndarray) -> np.ndarray:
        return self.distinct[np.searchsorted(self.ends, places, "right")]


@dataclass(frozen=True)
class _Plan:
    """The chosen entries of all shards draw lots, and the lowest lots are shuffled."""

    seeds: np.ndarray
    ranges: Ranges
    columns: int
    empty_cells: int
    chosen: int
    shuffled: int

    def lots(self, first: int, count: int) -> np.ndarray:
        return draws.permuted(self.seeds[1], self.chosen, first, count)

    def values(self, shard: Shard, entries: np.ndarray) -> np.ndarray:
        values = np.ones(len(entries)) if shard.values is None else shard.values[entries]
        return (values / self.ranges.unit).astype(np.float32)


def _perturb(
    matrix: ShardedMatrix,
    ranges: Ranges,
    chosen: list[Held],
    counts: np.ndarray,
    shuffled: int,
    seeds: np.ndarray,
) -> list[Held]:
    """`chosen` has the positions of `counts` entries in each shard."""
    empty, first_chosen = matrix.rows * matrix.columns - matrix.entries, firsts(counts)
    plan = _Plan(seeds, ranges, matrix.columns, int(empty.sum()), int(counts.sum()), shuffled)
    values = None
    if ranges.rated:
        parts = matrix.each(partial(_count_values, plan), chosen, first_chosen)
        values = tuple(map(_Values.joined, zip(*parts, strict=True)))
    change = partial(_change, plan, values)
    return matrix.pool.keep(change, matrix.shards, chosen, first_chosen, firsts(empty))


def _count_values(plan: _Plan, shard: Shard, chosen: np.ndarray, first: int) -> list:
    """The values that are shuffled, and those that are moved."""
    values = plan.values(shard, chosen)
    if plan.shuffled == plan.chosen:
        return [np.unique_counts(values), np.unique_counts(values[:0])]
    stays = plan.lots(first, len(chosen)) < plan.shuffled
    return [np.unique_counts(values[stays]), np.unique_counts(values[~stays])]


def _change(
    plan: _Plan,
    values: tuple[_Values, ...] | None,
    shard: Shard,
    chosen: np.ndarray,
    first_chosen: int,
    first_empty: int,
) -> Change:
    moved, cells = plan.chosen - plan.shuffled, (len(shard.indptr) - 1) * plan.columns
    own_empty = first_empty, first_empty + cells - len(shard)
    before, nth_empty = draws.distinct(
        plan.seeds[2], plan.empty_cells, min(moved, plan.empty_cells), *own_empty
    )
    old, new = plan.values(shard, chosen), np.zeros(len(chosen), np.float32)
    if values:
        lots = plan.lots(first_chosen, len(chosen))
        stays = lots < plan.shuffled
        new[stays] = values[0].at(lots[stays])
        arriving = values[1].at(draws.permuted(plan.seeds[3], moved, before, len(nth_empty)))
    else:
        arriving = np.full(len(nth_empty), plan.ranges.values[0] / plan.ranges.unit, np.float32)
    size = len(chosen) + len(arriving)
    kinds = (np.uint32, np.float32, np.float32, bool)
    change = Change(np.zeros_like(shard.indptr), *(np.zeros(size, kind) for kind in kinds))
    rows, arrivals = (shard.indptr, shard.indices), (nth_empty - first_empty, arriving)
    _list_cells(rows, plan.columns, (chosen, old, new), arrivals, change)
    return change


@numba.njit(nogil=True, cache=True)
def _list_cells(rows: tuple, width: int, touched: tuple, arrivals: tuple, change: Change) -> None:
    """An arrival is named by its place among the shard's empty cells."""
    (indptr, indices), (chosen, old, new), (nth_empty, arriving) = rows, touched, arrivals
    at = arrival = 0
    for row in range(len(indptr) - 1):
        filled, end = np.int64(indptr[row]), np.int64(indptr[row + 1])
        while at < len(chosen) and chosen[at] < end:
            cell = at + arrival
            change.indices[cell], change.stored[cell] = indices[chosen[at]], True
            change.differences[cell], change.true_values[cell] = new[at] - old[at], old[at]
            at += 1
        while arrival < len(nth_empty) and nth_empty[arrival] < (row + 1) * width - end:
            column = nth_empty[arrival] + filled - row * width
            while filled < end and indices[filled] <= column:
                filled, column = filled + 1, column + 1
            change.indices[at + arrival] = column
            change.differences[at + arrival] = arriving[arrival]
            arrival += 1
        change.indptr[row + 1] = at + arrival
