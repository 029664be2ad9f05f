"""Events that are filed under other users: nights that fit someone else's history better."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from recdq.digests.rows import starts_run
from recdq.drift.bands import HIGH
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.history import Sample
from recdq.drift.ownership import log_odds_of_own
from recdq.drift.signals import Signal
from recdq.drift.tastes import MIN_USERS, MOST_USERS, returning_users
from recdq.drift.traffic import Tally

MISFIT = Signal(
    "whose_night",
    "the evidence that nights are other users'",
    "linear",
    "Nats for each user",
    weight=20,
    tails=60,
)
SIGNALS = (MISFIT,)
SWAPPED = 0.2  # the share that the test is keenest on
MOST_EVIDENCE = 3  # from one user, who may have lent their account
MOST_SWAPPED = 0.6  # with more than this, the rest are not to be trusted either
SURE = 0.5


def measure(sample: Sample) -> Tally:
    """The mean log-likelihood ratio of a night with some users swapped to one with none."""
    if len(users := np.sort(returning_users(sample)[:MOST_USERS])) < MIN_USERS:
        return {"misfit": np.array([np.nan, 0, np.nan])}
    against = np.minimum(-log_odds_of_own(sample, users), MOST_EVIDENCE)
    evidence = np.log(1 - SWAPPED + SWAPPED * np.exp(against))
    return {"misfit": np.array([evidence.mean(), len(users), evidence.var()])}


def judge(case: Case) -> Iterator[Finding]:
    measured, _ = case.with_history()
    means, users, variances = measured["misfit"].T
    if not users[-1] > 0:
        raise NotJudgedError("too few of the night's users have a history")
    spread = np.sqrt(np.nansum((users * variances)[:-1]) / max(np.nansum(users[:-1]), 1))
    least = max(0.075, 3.5 / users[-1])  # two or three users are no incident
    band = measured.band(MISFIT, HIGH, means, users, spread, least, anchored=True)
    yield Finding(
        band.reading(),
        "wrong_users",
        "events were filed under the wrong users",
        70,
        lambda: _evidence(case, band.strength[0]),
    )


def _evidence(case: Case, strength: float) -> Evidence:
    odds = case.for_everyone(_of_rows, np.inf)
    each, swapped = odds[starts_run(case.tonight.rows.user) & np.isfinite(odds)], SWAPPED
    for _ in range(20):
        swapped = np.clip(expit(logit(swapped) - each).mean(), 0.01, 0.99)
    suspects = expit(logit(swapped) - odds) > SURE
    place = Evidence(suspects, 0.02)
    if swapped > MOST_SWAPPED and strength > 1.5:
        return replace(place, exact=False)
    return replace(place, accounts=np.unique(case.tonight.rows.user[suspects]))


def _of_rows(sample: Sample) -> np.ndarray:
    odds, users = np.full(len(sample.past_user) + 1, np.inf), returning_users(sample)
    blocks = (
        np.array_split(users, len(users) // (2 * MOST_USERS) + 1) if len(users) >= MIN_USERS else ()
    )
    for block in map(np.sort, blocks):
        odds[block] = log_odds_of_own(sample, block)
    return odds[sample.traffic.rows.user]
