"""Which planted faults the alerts would catch, and how often clean nights alarm. No I/O."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from recdq.drift.faults import FAULTS
from recdq.drift.readings import Traffic, history_of, read_night
from recdq.drift.results import Judgement, Marks
from recdq.drift.verdict import judge_night
from recdq.errors import TooSmallError
from recdq.events.read import Log
from recdq.measures.fresh import History
from recdq.measures.window import window_coherence
from recdq.runtime.progress import each
from recdq.settings import Settings
from recdq.sources.files import to_date

CLEAN = "clean"


class DrillResult(BaseModel):
    fault: str
    strength: float | None
    nights: int = 0
    alarms: int = 0
    leading_signals: dict[str, int] = {}


def run_drill(
    log: Log,
    days: range,
    first_drilled: int,
    settings: Settings,
    marks: Marks,
    strengths: Mapping[str, Sequence[float]] | None = None,
) -> list[DrillResult]:
    """Replay `days` for a baseline, and from `first_drilled` on judge faulty copies against it."""
    results: dict[tuple[str, float | None], DrillResult] = {}
    past: dict[dt.date, Judgement] = {}
    for day in each(days, "Drilling"):
        date, window = to_date(day), log.night(day, settings)
        if not len(window.tonight()) or date in marks.dates or settings.drift.is_closed(date):
            continue
        traffic = Traffic.of(window, settings)
        history = history_of(traffic, settings)
        past[date] = _judge(traffic, history, past, settings, marks)
        if day < first_drilled or past[date].status == "warming_up":
            continue
        verdicts = [(CLEAN, None, past[date])] + [
            (name, strength, _judge(copy, history_of(copy, settings), past, settings, marks))
            for name, strength, copy in faulty_copies(traffic, settings.seed, strengths)
        ]
        for name, strength, verdict in verdicts:
            blank = DrillResult(fault=name, strength=strength)
            _count(results.setdefault((name, strength), blank), verdict)
    if not results:
        raise TooSmallError(
            f"A drill needs more than {settings.drift.min_baseline_nights} nights with events "
            "before the ones that it tests; give it a longer log or a later --to."
        )
    return list(results.values())


def faulty_copies(
    traffic: Traffic, seed: int, strengths: Mapping[str, Sequence[float]] | None = None
) -> Iterator[tuple[str, float, Traffic]]:
    strengths = strengths or {name: fault.strengths for name, fault in FAULTS.items()}
    for name, levels in strengths.items():
        for strength in levels:
            rng = np.random.default_rng([seed, traffic.day or 0])
            if (copy := FAULTS[name].plant(traffic, strength, rng)) is not None:
                yield name, strength, copy


def _judge(
    traffic: Traffic,
    history: History | None,
    past: dict[dt.date, Judgement],
    settings: Settings,
    marks: Marks,
) -> Judgement:
    assert traffic.day is not None
    readings = read_night(traffic, history, window_coherence(traffic.events, settings), settings)
    return judge_night(to_date(traffic.day), readings, past, marks, settings.drift)


def _count(result: DrillResult, verdict: Judgement) -> None:
    result.nights += 1
    if verdict.alerts:
        signal = verdict.alerts[0].signal
        result.alarms += 1
        result.leading_signals[signal] = result.leading_signals.get(signal, 0) + 1
