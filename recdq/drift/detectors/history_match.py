"""Nights that do not fit their users' tastes, by the items that other people have together."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from recdq.drift.bands import HIGH, LOW, Band
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.history import Sample
from recdq.drift.signals import Signal
from recdq.drift.tastes import MIN_USERS, Tastes, halves_of_visits, returning_tastes
from recdq.drift.traffic import Tally, joined
from recdq.sources.columns import is_named

MATCH = Signal(
    "history_match", "history match", "linear", "Match (0.5 is chance)", weight=3, tails=60
)
AFFINITY = Signal("history_affinity", "history affinity", "linear", "Nats", weight=0.5, tails=8)
SURPRISE = Signal(
    "fresh_conditional_surprise", "tonight's Conditional Surprise", "linear", "Nats", 0.5
)
UNSEEN = Signal(
    "unseen_pair_share", "the share of item pairs never seen together", "share", weight=0.5
)
VISIT = Signal(
    "visit_match",
    "the match between the halves of a visit",
    "linear",
    "Match (0.5 is chance)",
    2,
    30,
)
SIGNALS = (MATCH, AFFINITY, SURPRISE, UNSEEN, VISIT)
FEW_RETURN = 0.15  # of the night's users


def _means(tastes: Tastes | None, members: np.ndarray | bool = True) -> np.ndarray:
    """The four measures, and the number of equal users that they are as sure as."""
    if tastes is None or np.count_nonzero(weights := tastes.weights * members) < 2 * MIN_USERS:
        return np.array([np.nan] * 4 + [0])
    scores = tastes.scores
    each = (scores.match, scores.affinity, scores.conditional_surprise, scores.unseen_pair_share)
    return np.append(np.average(each, 1, weights), weights.sum() ** 2 / np.square(weights).sum())


def measure(sample: Sample) -> Tally:
    tastes, traffic = returning_tastes(sample), sample.traffic
    tally = {"fresh": _means(tastes)}
    if np.count_nonzero(sample.past_user >= 0) < FEW_RETURN * traffic.users:
        tally["visit_match"] = _means(halves_of_visits(sample))[[0, 4]]
    first_rows = np.searchsorted(traffic.rows.user, tastes.users if tastes else [])
    columns = [column for name, column in traffic.columns.items() if is_named(name, sample.slices)]
    means = [
        _means(tastes, c.index[first_rows] == at)[[0, 4]]
        for c in columns
        for at in range(len(c.values))
    ]
    return tally | {
        "match_keys": joined([c.keys for c in columns], np.uint64),
        "slice_match": np.array(means).reshape(-1, 2),
    }


def judge(case: Case) -> Iterator[Finding]:
    measured, _ = case.with_history()
    match, affinity, surprise, unseen, users = measured["fresh"].T
    everything = Evidence(np.ones(len(case.tonight.rows), bool), exact=False, search=False)

    def finding(band: Band, rank: int = 72) -> Finding:
        return Finding(
            band.reading(),
            "wrong_users",
            "events were filed under the wrong users",
            rank,
            lambda: everything,
        )

    if "visit_match" in measured.tallies[-1]:
        halves, visits = measured["visit_match"].T
        yield finding(measured.band(VISIT, LOW, halves, visits, 0.27, 0.03, anchored=True))
    elif not users[-1]:
        raise NotJudgedError("too few of the night's users have a history")
    if not users[-1]:
        return
    yield finding(measured.band(MATCH, LOW, match, users, 0.22, 0.02, anchored=True))
    yield finding(measured.band(AFFINITY, LOW, affinity, users, 0.3, 0.1), 85)
    yield finding(measured.band(SURPRISE, HIGH, surprise, users, 0.5, 0.2), 86)
    yield finding(measured.band(UNSEEN, HIGH, unseen, users, 0.25, 0.1), 87)
    if case.slices and len(measured.tallies[-1]["match_keys"]):
        keys = np.array(sorted(case.slices), np.uint64)
        match, users = np.moveaxis(measured.by_key("match_keys", "slice_match", keys), 2, 0)
        band = measured.band(replace(MATCH, weight=1), LOW, match, users, 0.25, 0.05, anchored=True)
        for at in np.flatnonzero(users[-1]).tolist():
            value = case.slices[int(keys[at])]
            evidence = partial(replace, everything, within=[value])
            yield replace(
                finding(band, 73), reading=band.reading(at, str(value)), evidence=evidence
            )
