"""Ratings whose scale or meaning has changed."""

from collections.abc import Iterator

import numpy as np

from recdq.drift.bands import HIGH, LOW, two_sided
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic

MEAN = Signal("mean_rating", "the mean rating", "linear", "Rating")
SIGNALS = (MEAN,)


def count(traffic: Traffic) -> Tally:
    if (rating := traffic.rows.rating) is None:
        return {}
    weight = np.sqrt(traffic.weight) * traffic.known
    mean = np.average(rating, weights=weight)
    return {"rating": np.array([mean, np.sqrt(np.average((rating - mean) ** 2, weights=weight))])}


def judge(case: Case) -> Iterator[Finding]:
    if "rating" not in case.names or (rating := case.tonight.rows.rating) is None:
        raise NotJudgedError("the log has no ratings")
    (means, spreads), users = case.counted["rating"].T, case.counted["size"][:, 1]
    spread = float(np.nanmedian(spreads))
    bands = (
        case.counted.band(MEAN, side, means, users, 0.6 * spread, 0.2 * spread)
        for side in (LOW, HIGH)
    )
    reading = two_sided(*(band.reading() for band in bands))

    def evidence() -> Evidence:
        expected = reading.expected or 0
        beyond = np.sign(reading.value - expected) * (rating - expected) > spread
        return Evidence(beyond, 0.16, exact=False, column=case.names["rating"])

    yield Finding(reading, "changed_column", "the rating scale or widget changed", 44, evidence)
