"""The user's own lists, judged against their earlier evaluations."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from recdq.benchmark.summary import EvaluationSummary
from recdq.drift.results import Marks
from recdq.publish.standing import CARRIED_FOR, Standing
from recdq.store.records import Evaluation

Measure = Literal["ndcg@10", "list_coverage", "catalogue_coverage"]
# Each limit, as a share of the second lowest sound evaluation. That one is a weekend's if weekends
# are worse, and is not thrown by one bad day.
LIMITS: dict[Measure, float] = {"ndcg@10": 0.8, "list_coverage": 0.9, "catalogue_coverage": 0.5}
TITLES: dict[Measure, str] = {
    "ndcg@10": "NDCG@10",
    "list_coverage": "Share of users with a list",
    "catalogue_coverage": "Share of the catalogue listed",
}
FEWEST, MOST = 7, 28  # earlier evaluations


@dataclass(frozen=True)
class Level:
    measure: Measure
    value: float
    limit: float | None  # None until there are enough earlier evaluations
    is_low: bool  # beyond what so few users could give by chance


def evaluations(standing: Standing) -> list[Evaluation]:
    """The latest, and those that it is compared with, oldest first."""
    stored = standing.store.evaluations(standing.as_of or dt.date.max, standing.damaged)
    return (standing.read(lambda: [*islice(stored, MOST + 1)]) or [])[::-1]


def levels(standing: Standing, history: Sequence[Evaluation]) -> list[Level]:
    """None once the evaluations have stopped, or one bad result would alert for ever."""
    is_old = (
        standing.latest
        and history
        and standing.latest.ends_at - history[-1].stored_at > CARRIED_FOR.total_seconds()
    )
    return judge_lists(history, standing.marks) if history and not is_old else []


def judge_lists(history: Sequence[Evaluation], marks: Marks) -> list[Level]:
    """The last of `history`. A low evaluation is no reference, so a fall is not soon normal."""
    *earlier, latest = history
    fresh_from = max(
        (n.since for n in marks.new_normals if n.by == "user" and not n.incident),
        default=dt.date.min,
    )
    earlier = [e for e in earlier if e.date >= fresh_from and e.date not in marks.dates]
    found = []
    for measure in LIMITS:
        sound: list[float] = []
        for evaluation in earlier:
            if (level := _level(measure, evaluation.summary, sound)) and not level.is_low:
                sound.append(level.value)
        if level := _level(measure, latest.summary, [] if latest.date in marks.dates else sound):
            found.append(level)
    return found


def _level(measure: Measure, summary: EvaluationSummary, sound: list[float]) -> Level | None:
    value, at_most = measured(measure, summary)
    if value is None:
        return None
    limit = LIMITS[measure] * sorted(sound)[1] if len(sound) >= FEWEST else None
    return Level(measure, value, limit, at_most is not None and at_most < (limit or 0))


def measured(measure: Measure, summary: EvaluationSummary) -> tuple[float | None, float | None]:
    """The value and the top of its interval. Version 0.1 stored only NDCG@10's value."""
    if measure == "ndcg@10":
        # With no hit at all the interval has no width, and the rule of three gives it one.
        high = summary.ndcg_high
        return summary.metrics.get(measure), high if high != 0 else 3 / summary.users
    if measure == "list_coverage" and (share := summary.list_coverage) is not None:
        return share, share + 1.5 / math.sqrt(summary.users)  # three standard errors or more
    return getattr(summary, measure), getattr(summary, measure)
