"""Which planted faults the detectors would catch, and how often clean nights alarm."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from recdq.digests.quarantine import FREE, NightQuarantine
from recdq.digests.rows import order_by
from recdq.digests.window import Window
from recdq.drift.case import Case
from recdq.drift.faults import FAULTS
from recdq.drift.monitor import Monitor
from recdq.drift.past import Past
from recdq.drift.planting import Ground, InapplicableError, Planted
from recdq.drift.results import Marks
from recdq.drift.tallies import Tallies
from recdq.drift.verdict import Verdict, judge_case
from recdq.runtime.progress import each
from recdq.settings import Settings
from recdq.sources.files import to_date

CLEAN = "clean"
Sizes = Mapping[str, Sequence[float]]  # by fault


@dataclass(frozen=True)
class Trial:
    """One night, clean or with one fault, and its verdict."""

    fault: str
    size: float | None
    case: Case
    planted: Planted
    verdict: Verdict

    @property
    def is_named_right(self) -> bool:
        if self.fault == CLEAN or not (incidents := self.verdict.incidents):
            return False
        first = incidents[0]
        return first.kind in FAULTS[self.fault].kinds and bool(self.planted.is_place(first))


class DrillResult(BaseModel):
    fault: str
    strength: float | None  # its size
    nights: int = 0
    alarms: int = 0
    named_right: int = 0  # by kind and place
    leading_signals: dict[str, int] = {}
    rows: int = 0
    bad_rows: int = 0
    quarantined: int = 0
    bad_and_quarantined: int = 0

    def add(self, trial: Trial) -> None:
        self.nights += 1
        self.named_right += trial.is_named_right
        for incident in trial.verdict.incidents[:1]:
            self.alarms += 1
            self.leading_signals[incident.signals[0]] = (
                self.leading_signals.get(incident.signals[0], 0) + 1
            )
        held = trial.verdict.held_by != FREE
        bad = np.zeros(len(held), bool) if trial.planted.bad is None else trial.planted.bad
        self.rows += len(held)
        self.bad_rows += int(bad.sum())
        self.quarantined += int(held.sum())
        self.bad_and_quarantined += int((bad & held).sum())


def summarise(trials: Iterable[Trial]) -> list[DrillResult]:
    results: dict[tuple[str, float | None], DrillResult] = {}
    for trial in trials:
        blank = DrillResult(fault=trial.fault, strength=trial.size)
        results.setdefault((trial.fault, trial.size), blank).add(trial)
    return list(results.values())


def smallest_caught(results: Iterable[DrillResult]) -> dict[str, float]:
    """For each fault, the smallest size at which four nights in five alarm."""
    caught = [r for r in results if r.strength and r.alarms >= 0.8 * r.nights]
    return {r.fault: r.strength or 0 for r in sorted(caught, key=lambda r: -(r.strength or 0))}


def drill(
    log: Window, days: range, settings: Settings, marks: Marks, sizes: Sizes | None = None
) -> Iterator[Trial]:
    """Judge the nights in turn, as a backfill would, and a copy of each with every fault."""
    sizes = {name: fault.sizes for name, fault in FAULTS.items()} if sizes is None else sizes
    assert log.days is not None
    tallies = Tallies(log.place)
    incidents = dict[int, list]()
    quarantine = dict[int, NightQuarantine]()
    for day in each([day for day in days if day in log.nights], "Drilling"):
        night = log.within(log.days[0], day)
        recorded = {
            each: count.kept if (count := night.counts.get(each)) else 0
            for each in range(log.days[0], day)
        }
        past = Past(dict(incidents), marks, dict(quarantine), recorded)
        if normal := past.learnt(to_date(day), settings):
            marks = (past := past.with_normal(normal)).marks
        monitor = Monitor(night, past, settings, tallies)
        clean = judge_case(case := monitor.tonight(), monitor)
        if clean.judgement.status not in ("ok", "drift"):
            continue
        incidents[day] = clean.incidents
        if (clean.held_by != FREE).any():
            quarantine[day] = NightQuarantine.of(clean.held_rows(case, night))
        yield Trial(CLEAN, None, case, Planted(case.tonight.rows), clean)
        planned = [(fault, size) for fault in sizes for size in sizes[fault]]
        for name, size in planned if case.is_large_enough else ():
            with suppress(InapplicableError):
                ground = Ground(case, np.random.default_rng([settings.seed, day, *name.encode()]))
                yield _trial(name, size, FAULTS[name].plant(ground, size), monitor)


def _trial(name: str, size: float, planted: Planted, monitor: Monitor) -> Trial:
    rows = planted.rows
    order = order_by(rows.user, rows.item if rows.time is None else rows.time)
    planted = replace(
        planted,
        rows=rows.take(order).compact(),
        bad=None if planted.bad is None else planted.bad[order],
    )
    case = monitor.with_rows(planted.rows)
    case.window_rows = {**case.window_rows, **dict.fromkeys(planted.lost_days, 0)}
    return Trial(name, size, case, planted, judge_case(case, monitor))
