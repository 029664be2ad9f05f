"""Times that were truncated, or replaced by one moment."""

from collections.abc import Iterator

import numpy as np

from recdq.digests.rows import starts_run
from recdq.drift.bands import HIGH
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.signals import Signal
from recdq.drift.traffic import MINUTE, Tally, Traffic

ROUND = Signal("round_time_share", "the share of visits at round or equal times", "share")
SIGNALS = (ROUND,)


def _suspects(traffic: Traffic) -> list[np.ndarray]:
    """Rows on a whole quarter of an hour, as midnight is in any zone; and at the commonest time."""
    time = traffic.rows.time
    assert time is not None
    moments, visits = np.unique_counts(time[starts_run(traffic.visit)])
    return [time % (15 * MINUTE) == 0, time == moments[visits.argmax()]]


def count(traffic: Traffic) -> Tally:
    if traffic.rows.time is None:
        return {}
    return {
        "round": np.array([traffic.weight[mask].sum() for mask in _suspects(traffic)])
        / traffic.visits
    }


def judge(case: Case) -> Iterator[Finding]:
    if case.tonight.rows.time is None:
        raise NotJudgedError("the log has no times")
    band = case.counted.band(
        ROUND,
        HIGH,
        case.counted["round"],
        case.counted["size"][:, 2],
        least=np.array([0.05, 0.25]),
        ratio=2,
    )

    def evidence() -> Evidence:
        return Evidence(_suspects(case.tonight)[band.worst], band.expected[band.worst])

    yield Finding(band.reading(), "shifted_times", "times were truncated", 10, evidence)
