"""Events that were loaded or sent twice within the night."""

from collections.abc import Iterator

import numpy as np

from recdq.digests.rows import starts_run
from recdq.drift.bands import HIGH
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic

EXACT = Signal("repeat_share", "the share of events that repeat another exactly", "share")
SOON = Signal(
    "retry_share", "the share of events that repeat another after a set delay", "share", weight=2
)
SIGNALS = (EXACT, SOON)
# Repeats are classed by the seconds since the user's last event on the item.
DELAYS = np.array([0, 1.5, 3.5, 12, 45, 180, 900, 86_400]) * 1e6


def _delay(traffic: Traffic) -> np.ndarray:
    """Each row's class of delay, or -1 if it repeats nothing."""
    rows, order = traffic.rows, traffic.pairs
    time = np.zeros(len(rows), np.int64) if rows.time is None else rows.time[order]
    again = np.flatnonzero(~starts_run(rows.user[order], rows.item[order]))
    found = np.full(len(rows), -1, np.int8)
    found[order[again]] = np.searchsorted(DELAYS[:-1], time[again] - time[again - 1])
    # Anonymous rows are of many people, so only the exact repeats among them say anything.
    return np.where(traffic.known | (found == 0), found, -1)


def count(traffic: Traffic) -> Tally:
    weight = np.sqrt(traffic.weight) * traffic.known
    shares = np.bincount(_delay(traffic) + 1, weight, len(DELAYS) + 1)[1:] / weight.sum()
    return {"repeats": shares}


def judge(case: Case) -> Iterator[Finding]:
    counted = case.counted
    shares, size = counted["repeats"], np.sqrt(counted["size"][:, 0] * counted["size"][:, 2])
    exact = counted.band(EXACT, HIGH, shares[:, 0], size, least=0.02, ratio=1.5)
    soon = counted.band(SOON, HIGH, shares[:, 1:], size, least=0.025, ratio=2)
    strength, usual = (
        np.append(getattr(exact, n), getattr(soon, n)) for n in ("strength", "expected")
    )

    def evidence() -> Evidence:
        risen = np.flatnonzero(strength >= min(0.8, np.nanmax(strength)))
        suspects = np.isin(_delay(case.tonight), risen)
        return Evidence(suspects, usual[risen].sum())

    yield Finding(exact.reading(), "duplicate_events", "events were loaded twice", 16, evidence)
    # Ids that are dealt out at random also make a user meet an item again, but hours later.
    rank = 45 if soon.worst == len(soon.strength) - 1 else 17
    yield Finding(soon.reading(), "duplicate_events", "a client sends events again", rank, evidence)
