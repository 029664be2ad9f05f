"""Visits that have fallen apart, as when user or session ids are shuffled among rows."""

from collections.abc import Iterator

import numpy as np

from recdq.digests.rows import starts_run
from recdq.drift.bands import HIGH
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic

BROKEN = Signal(
    "broken_visit_share", "the share of a user's events that come long after their last", "share"
)
SIGNALS = (BROKEN,)


def _by_user(traffic: Traffic) -> tuple[np.ndarray, np.ndarray]:
    """Each user's long pauses, and all their pauses."""
    first = starts_run(traffic.visit) & traffic.known
    visits = np.bincount(traffic.rows.user[first], minlength=len(traffic.user_rows))
    return np.maximum(visits - 1, 0), np.maximum(traffic.user_rows - 1, 0)


def count(traffic: Traffic) -> Tally:
    long, pauses = _by_user(traffic)
    shares = long[pauses > 0] / pauses[pauses > 0]
    return {"broken_visits": np.array([shares.mean() if len(shares) else np.nan, len(shares)])}


def judge(case: Case) -> Iterator[Finding]:
    if case.tonight.rows.time is None:
        raise NotJudgedError("the log has no times")
    shares, users = case.counted["broken_visits"].T
    band = case.counted.band(BROKEN, HIGH, shares, users, least=0.1, ratio=1.6)

    def evidence() -> Evidence:
        long, pauses = _by_user(case.tonight)
        scattered = np.append(long > pauses / 4, False)[case.tonight.rows.user]
        return Evidence(scattered, band.expected[0], exact=False)

    # Lost events also lengthen pauses, but never so many of them.
    rank = 32 if band.value[0] > min(0.4, 4 * band.expected[0]) and band.strength[0] > 1.5 else 68
    yield Finding(
        band.reading(),
        "wrong_users",
        "events were filed under the wrong users or sessions",
        rank,
        evidence,
    )
