"""The shortest description, by columns and hours, that covers an incident's rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import xlogy

from recdq.drift.traffic import QUARTERS, Traffic, Value

MOST_COLUMNS = 2
MOST_VALUES = 3  # of one column
WORTH_A_TERM = 10  # what a term must add to the log-likelihood, counted in visits
COVERS = 0.9  # of the evidence, beyond what a sound night has


@dataclass(frozen=True)
class Place:
    rows: np.ndarray  # a mask of tonight's
    values: list[Value] = field(default_factory=list)
    quarters: tuple[int, int] | None = None

    def within(self, traffic: Traffic, values: list[Value]) -> "Place":
        inside = np.isin(traffic.rows.columns.get(values[0].column, 0), [v.code for v in values])
        return replace(self, rows=self.rows & inside, values=self.values + values)

    def during(self, traffic: Traffic, quarters: tuple[int, int]) -> "Place":
        assert traffic.quarter is not None
        inside = (traffic.quarter >= quarters[0]) & (traffic.quarter < quarters[1])
        return replace(self, rows=self.rows & inside, quarters=quarters)


def find_place(
    traffic: Traffic, suspects: np.ndarray, usual: float, place: Place, but: str | None
) -> Place:
    """Narrow `place` while a term pays for itself. The column `but` is no part of the answer."""
    while True:
        weight = traffic.weight * place.rows
        search = _Search(traffic, weight, weight * suspects, usual)
        used = {but, *(value.column for value in place.values)}
        options: list[tuple[float, list[Value] | tuple[int, int]]] = []
        if len(used - {but}) < MOST_COLUMNS:
            options += [
                found for name in traffic.columns.keys() - used for found in search.by(name)
            ]
        if place.quarters is None:
            options += search.by_hours()
        gain, term = max(options, key=lambda option: (option[0], str(option[1])), default=(0, []))
        if gain < WORTH_A_TERM:
            return _with_start(traffic, place)
        place = (
            place.within(traffic, term) if isinstance(term, list) else place.during(traffic, term)
        )


def _with_start(traffic: Traffic, place: Place) -> Place:
    """Say when a slice began, as a new version does, though that leaves out none of its rows."""
    if place.quarters or traffic.quarter is None or not (place.values and place.rows.any()):
        return place
    first = int(traffic.quarter[place.rows].min())
    share = np.average(place.rows[later := traffic.quarter >= first], weights=traffic.weight[later])
    start = first // 4 * 4  # the whole hour, unless the slice would then have been seen sooner
    before = [
        share * traffic.weight[~later & (traffic.quarter >= since)].sum() for since in (0, start)
    ]
    if before[0] < WORTH_A_TERM:
        return place
    return place.during(traffic, (start if before[1] < 3 else first, QUARTERS))


@dataclass(frozen=True)
class _Search:
    traffic: Traffic
    weight: np.ndarray
    hits: np.ndarray
    usual: float

    def by(self, name: str) -> Iterator[tuple[float, list[Value]]]:
        column = self.traffic.columns[name]
        total, hits = self._sums(column.index, len(column.values) + 1)
        named = [at for at, value in enumerate(column.values) if value.can_be_named and hits[at]]
        best = sorted(named, key=lambda at: -hits[at] / total[at])[:MOST_VALUES]
        for count in range(1, len(best) + 1):
            gain = self._gain(
                total[best[:count]].sum(), hits[best[:count]].sum(), total.sum(), hits.sum()
            )
            yield (
                float(gain) - (count - 1) * WORTH_A_TERM / 2,
                [column.values[at] for at in best[:count]],
            )

    def by_hours(self) -> Iterator[tuple[float, tuple[int, int]]]:
        if self.traffic.quarter is None:
            return
        total, hits = (
            np.append(0, np.cumsum(s)) for s in self._sums(self.traffic.quarter, QUARTERS)
        )
        start, end = np.triu_indices(QUARTERS + 1, 1)
        gain = self._gain(total[end] - total[start], hits[end] - hits[start], total[-1], hits[-1])
        # Of stretches that fit equally well, an open end is the simplest, and then a whole hour.
        cost = (
            3.0 * (start > 0) + 3.0 * (end < QUARTERS) + 1.0 * (start % 4 > 0) + 1.0 * (end % 4 > 0)
        )
        best = np.argmax(gain - cost - 1e-4 * (end - start))
        yield float(gain[best] - cost[best]), (int(start[best]), int(end[best]))

    def _sums(self, index: np.ndarray, size: int) -> list[np.ndarray]:
        return [np.bincount(index, weights, size) for weights in (self.weight, self.hits)]

    def _gain(
        self, inside: np.ndarray, hits: np.ndarray, total: float, all_hits: float
    ) -> np.ndarray:
        """How much better two rates fit than one, if what is left outside looks sound."""
        outside, others = total - inside, all_hits - hits
        gain = (
            _likelihood(hits, inside) + _likelihood(others, outside) - _likelihood(all_hits, total)
        )
        by_chance = 2 * np.sqrt(np.maximum(self.usual * outside, 0))
        left_out = others - self.usual * outside - by_chance
        covers = left_out <= (1 - COVERS) * (all_hits - self.usual * total)
        return np.where(covers & (hits * total > all_hits * inside), gain, 0)


def _likelihood(hits: np.ndarray | float, total: np.ndarray | float) -> np.ndarray:
    total = np.maximum(total, 1e-9)
    hits = np.clip(hits, 0, total)
    return xlogy(hits, hits / total) + xlogy(total - hits, 1 - hits / total)
