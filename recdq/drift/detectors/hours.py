"""Stretches of the day that lack their events, and days that are shifted as a whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recdq.drift.bands import HIGH, median
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.day_shapes import CLOCK_CHANGE, DayFit, emptiest, fit_day, usual_shapes
from recdq.drift.results import Reading
from recdq.drift.signals import Signal
from recdq.drift.traffic import QUARTERS, Tally, Traffic, Value
from recdq.sources.listing import span_of

EMPTY = Signal("empty_hours", "the evidence of a gap in the day", "linear", "Deviations", 8, 60)
THIN = Signal(
    "thin_hours", "the evidence of a thin stretch in the day", "linear", "Deviations", tails=8
)
IN_SLICE = Signal(
    "slice_empty_hours", "the evidence of a gap in one slice's day", "linear", "Deviations"
)
SHIFT = Signal("shifted_hours", "the evidence that the day is shifted", "linear", "Deviations")
SIGNALS = (EMPTY, THIN, IN_SLICE, SHIFT)
MOST_SLICES, SMALLEST_SLICE = 12, 0.08
# Deviances for each visit, below which nothing matters. The first is 2% of a day, lost whole.
SMALLEST_GAP, SMALLEST_SHIFT = 0.04, 0.1
CHANCE = 4.0  # the emptiest of so many stretches is up to this many deviations out by chance alone
_CLOCK = "a clock or a time zone is off"


def count(traffic: Traffic) -> Tally:
    if (quarter := traffic.quarter) is None:
        return {}
    slices = []
    for column in traffic.columns.values():
        if len(large := np.flatnonzero(column.users >= SMALLEST_SLICE * traffic.users)) > 1:
            cells = column.index.astype(np.int32) * QUARTERS + quarter
            hours = np.bincount(cells, traffic.weight, len(column.values) * QUARTERS + QUARTERS)
            hours = hours.reshape(-1, QUARTERS)
            slices += [(len(column.values), column.keys[at], hours[at]) for at in large]
    slices = sorted(slices, key=lambda each: each[0])[:MOST_SLICES]
    return {
        "hours": np.bincount(quarter, traffic.weight, QUARTERS),
        "hour_keys": np.array([key for _, key, _ in slices], np.uint64),
        "slice_hours": np.array([hours for *_, hours in slices], np.float32).reshape(-1, QUARTERS),
    }


def usual_hours(case: Case) -> np.ndarray | None:
    """The share of tonight's visits that each quarter of an hour should have."""
    if "hours" not in case.counted.tallies[-1]:
        return None
    hours = np.nan_to_num(case.counted["hours"])
    if 2 * hours[:-1].sum(0).max() >= hours[:-1].sum():
        return None
    return usual_shapes(np.append(case.counted.baseline.days, case.day), hours)[-1]


def judge(case: Case) -> Iterator[Finding]:
    if usual_hours(case) is None:
        raise NotJudgedError("the log has no times of day")
    counted, values = case.counted, case.values
    whole = _Days(case, np.nan_to_num(counted["hours"])[:, None], [[]])
    yield whole.finding(EMPTY, 0, 50)
    yield whole.finding(THIN, 1, 53)
    fit, visits = whole.fits[0], case.tonight.visits
    value = np.sqrt(fit.shift)
    limit = max(CHANCE + 1.7, np.sqrt(SMALLEST_SHIFT * visits), whole.usual_thinness)
    reading = Reading(name=SHIFT.name, value=value, sample=visits, expected=0, high=limit)
    reading.strength = value / limit * whole.is_shifted(0)
    yield Finding(reading, "shifted_times", _CLOCK, 49, lambda: whole.shifted(0))
    steady = values.keys[values.among(values.few - values.changing)]
    if len(keys := np.intersect1d(counted.tallies[-1]["hour_keys"], steady)):
        within = [[values.all[at]] for at in np.searchsorted(values.keys, keys)]
        yield _Days(case, counted.by_key("hour_keys", "slice_hours", keys), within).finding(
            IN_SLICE, 0, 52
        )


class _Days:
    """`hours` has the visits of each night, group and quarter of an hour."""

    def __init__(self, case: Case, hours: np.ndarray, within: list[list[Value]]) -> None:
        self.case, self.hours, self.within, self.visits = case, hours, within, hours.sum(2)
        days, groups = np.append(case.counted.baseline.days, case.day), range(hours.shape[1])
        shapes = np.stack([usual_shapes(days, hours[:, group]) for group in groups], 1)
        same_weekday = ((days[:-1, None] - days) % 7 == 0)[..., None]
        most = 1.3 * np.nan_to_num(
            median(np.where(same_weekday, self.visits[:-1, None], np.nan)), nan=1e12
        )
        gaps = emptiest(hours.reshape(-1, QUARTERS), shapes.reshape(-1, QUARTERS), most.ravel())
        self.evidence = np.sqrt(gaps[..., 0].reshape(*self.visits.shape, 2))
        self.fits = [self._tonight(hours[:, g], shapes[-1, g], most[-1, g]) for g in groups]
        self.evidence[-1] = [np.sqrt(fit.gaps[:, 0]) for fit in self.fits]
        self.usual_thinness = float(np.quantile(self.evidence[:-1, 0, 1], 0.95))

    def _tonight(self, hours: np.ndarray, shape: np.ndarray, most: float) -> DayFit:
        """The best fit among the shapes that tonight may have."""
        baseline, shapes = self.case.counted.baseline, [shape]
        if baseline.accepted_since is not None:
            since = hours[:-1][baseline.days >= baseline.accepted_since].sum(0)
            shapes += [since / since.sum()] if since.any() else []
        fit = min(
            (fit_day(hours[-1], each, most) for each in shapes),
            key=lambda fit: max(fit.gaps[1, 0], fit.shift),
        )
        start, end = span_of(self.case.day, self.case.day, self.case.settings.timezone)
        skips_an_hour = end.timestamp() - start.timestamp() < 86_400
        is_skipped = skips_an_hour & (fit.gaps[:, 2] - fit.gaps[:, 1] <= CLOCK_CHANGE + 2)
        return replace(fit, gaps=fit.gaps * ~is_skipped[:, None])

    def is_shifted(self, group: int) -> bool:
        return bool(self.fits[group].shift > self.fits[group].gaps[0, 0])

    def shifted(self, group: int) -> Evidence:
        everything = np.ones(len(self.case.tonight.rows), bool)
        hours = round(self.fits[group].quarters / 2) / 2
        return Evidence(everything, search=False, within=self.within[group], shift_hours=hours)

    def finding(self, signal: Signal, kind: int, rank: int) -> Finding:
        evidence, visits = self.evidence[..., kind], self.visits
        chance = CHANCE + kind + 0.4 * np.log(len(self.fits)) + bool(self.within[0])
        least = np.maximum(np.sqrt(SMALLEST_GAP * visits[-1]), chance) - median(evidence[:-1])
        least = np.maximum(least, 2)
        band = self.case.counted.band(signal, HIGH, evidence, visits > 0, spread=0.4, least=least)
        group, reading = band.worst, band.reading()
        fit, reading.sample = self.fits[group], float(visits[-1, group])
        # A thin stretch also fits a day that has merely leant one way.
        if self.is_shifted(group) and fit.shift > 0.9 * fit.gaps[kind, 0]:
            first = rank - 4 * bool(self.within[group])  # one slice's clock bends the whole day too
            return Finding(reading, "shifted_times", _CLOCK, first, lambda: self.shifted(group))
        hours, (start, end) = self.hours[-1, group], fit.gaps[kind, 1:].astype(int).tolist()
        rows = len(self.case.tonight.rows) * hours.sum() / self.case.tonight.visits
        gap = Evidence(missing=fit.missing(hours, start, end) * rows, within=self.within[group])
        gap.quarters = fit.widened(hours, start, end)
        return Finding(reading, "missing_events", "the feed stopped or was down", rank, lambda: gap)
