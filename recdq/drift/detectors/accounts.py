"""Accounts that are busier than any person: a placeholder id, or a few bots."""

from collections.abc import Iterator

import numpy as np

from recdq.digests.rows import starts_run
from recdq.drift.bands import HIGH, Band
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.history import Sample
from recdq.drift.signals import Signal
from recdq.drift.traffic import MINUTE, Tally, Traffic

ROWS = Signal("top_account_share", "the busiest account's share of events", "share", tails=8)
BUSY = Signal(
    "busiest_account", "the busiest account's activity in five-minute stretches", "log", "Times"
)
NEW = Signal(
    "busiest_new_account",
    "the busiest new account's activity in five-minute stretches",
    "log",
    "Times",
    3,
    30,
)
SIGNALS = (ROWS, BUSY, NEW)
SMALLEST = 0.02  # of the night's rows


def _comings(traffic: Traffic) -> np.ndarray:
    """For each user, one more than the five-minute stretches in which they had events."""
    rows = traffic.rows
    time = np.zeros(len(rows), int) if rows.time is None else rows.time // (5 * MINUTE)
    first = starts_run(rows.user, time) & traffic.known
    return 1 + np.bincount(rows.user[first], minlength=len(rows.users))


def _busiest(traffic: Traffic, among: np.ndarray | bool = True) -> float:
    return float(_comings(traffic).max(initial=2, where=among))


def count(traffic: Traffic) -> Tally:
    return {
        "top_account": np.array([traffic.user_rows.max() / traffic.known.sum(), _busiest(traffic)])
    }


def measure(sample: Sample) -> Tally:
    return {"top_newcomer": np.array([_busiest(sample.traffic, sample.past_user < 0)])}


def judge(case: Case) -> Iterator[Finding]:
    traffic, counted = case.tonight, case.counted
    (shares, comings), once = counted["top_account"].T, np.ones(len(counted.tallies))
    rows = counted.band(ROWS, HIGH, shares, counted["size"][:, 1], 0.5, least=SMALLEST, ratio=4)
    yield _finding(case, rows, traffic.user_rows / traffic.known.sum(), 34)
    yield _finding(
        case, counted.band(BUSY, HIGH, comings, once, 0.15, ratio=2.5), _comings(traffic), 33
    )
    if case.measured and case.sample and case.sample.traffic.users == traffic.users:
        once = np.ones(len(case.measured.tallies))
        band = case.measured.band(NEW, HIGH, case.measured["top_newcomer"], once, 0.13, ratio=1.8)
        yield _finding(case, band, _comings(traffic) * (case.sample.past_user < 0), 48)


def _finding(case: Case, band: Band, activity: np.ndarray, rank: int) -> Finding:
    traffic, reading = case.tonight, band.reading()
    least = max(activity.max() / 3, min(np.sqrt(band.expected[0] * band.limit[0]), activity.max()))
    accounts = np.flatnonzero(activity >= np.nan_to_num(least, nan=activity.max()))
    if (
        reading.strength
        and (share := traffic.user_rows[accounts].sum() / traffic.known.sum()) < SMALLEST
    ):
        reading.strength = min(reading.strength, share / SMALLEST)

    def evidence() -> Evidence:
        return Evidence(np.isin(traffic.rows.user, accounts), search=False, accounts=accounts)

    if (activity[accounts] > activity.max() / 2).sum() > 1:
        return Finding(reading, "bots", "bots or test accounts are in the log", rank, evidence)
    accounts = np.array([activity.argmax()])
    return Finding(
        reading, "placeholder_id", "many people's events are under one id", rank, evidence
    )
