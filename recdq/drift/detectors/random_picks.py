"""Accounts that pick items at random, as crawlers and test scripts do."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from recdq.drift.bands import HIGH
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.history import Sample
from recdq.drift.results import Reading
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally

SHARE = Signal(
    "random_pick_share",
    "the share of entries from accounts that pick items at random",
    "share",
    weight=2,
    tails=8,
)
SEVERAL = Signal(
    "random_accounts", "the evidence that several new accounts pick at random", "linear", "Nats", 4
)
SIGNALS = (SHARE, SEVERAL)
# The log of the odds against an account picking at random, before its picks are seen.
DOUBT_OF_NEW, DOUBT_OF_KNOWN, DOUBT_IN_COMPANY = 5, 14, 1.5
MOST_FROM_ONE = 5
FEW_PICKS = 12
SMALLEST = 0.025  # of the night's entries


def evidence_of_chance(sample: Sample) -> np.ndarray:
    """For each user, the log of how much likelier their items are by chance than by popularity."""
    item, user = sample.entry_item, sample.entry_user
    others = (sample.item_users[item] - 1) / len(item)  # what the rest picked tonight
    popular = 0.8 * sample.usual_share[item] + 0.2 * others
    for_chance = np.where(sample.past_item[item] < 0, 0, -np.log(popular * sample.catalogue))
    evidence: np.ndarray = np.bincount(user, for_chance, len(sample.past_user))
    picks, counts = np.bincount(user, minlength=len(evidence)), sample.history.item_counts
    # People's items go together, so many of them say less than the sum of each. And a buyer of
    # the back catalogue leans to obscure items, but by far less than chance does.
    by_chance = (
        -np.log(counts[counts > 0] / counts[counts > 0].mean()).mean() if counts.any() else 0
    )
    evidence = evidence - 0.5 * by_chance * np.maximum(picks - FEW_PICKS, 0)
    return evidence / np.maximum(picks / FEW_PICKS, 1) ** 0.3


def _chance(sample: Sample, doubt_of_new: float) -> np.ndarray:
    return expit(
        evidence_of_chance(sample) - np.where(sample.past_user < 0, doubt_of_new, DOUBT_OF_KNOWN)
    )


def measure(sample: Sample) -> Tally:
    is_new = sample.past_user < 0
    entries = np.bincount(sample.entry_user, minlength=len(sample.past_user))
    picks = _chance(sample, DOUBT_OF_NEW) * entries / entries.sum()
    # One regular on a tour of the back catalogue is no incident.
    of_known = picks[~is_new].sum() - picks[~is_new].max(initial=0)
    # The likelihood ratio of a night on which some share of the new accounts are bots.
    ratios = np.exp(np.minimum(evidence_of_chance(sample)[is_new], MOST_FROM_ONE))
    together = max(np.log(1 - share + share * ratios).sum() for share in (0, 0.02, 0.1, 0.3, 0.7))
    in_company = (_chance(sample, DOUBT_IN_COMPANY) * entries)[is_new].sum() / entries.sum()
    found = [picks[is_new].sum() + of_known, of_known, sample.traffic.users, together, in_company]
    return {"random_picks": np.array(found)}


def judge(case: Case) -> Iterator[Finding]:
    measured, _ = case.with_history()
    shares, of_known, users, together, in_company = measured["random_picks"].T

    def finding(reading: Reading, doubt: float, rank: int) -> Finding:
        def evidence() -> Evidence:
            suspects = (
                case.for_everyone(lambda s: np.append(_chance(s, doubt), 0)[s.traffic.rows.user])
                > 0.5
            )
            return Evidence(
                suspects, search=False, accounts=np.unique(case.tonight.rows.user[suspects])
            )

        return Finding(reading, "bots", "bots or test accounts are in the log", rank, evidence)

    # If the regulars do it too, the items are at fault, and another detector says so.
    rank = 80 if of_known[-1] > shares[-1] / 2 else 30
    several = measured.band(SEVERAL, HIGH, together, users > 0, 1.2, least=5.8, ratio=3).reading()
    if several.strength:
        gained = in_company[-1] - np.nanmedian(in_company[:-1])
        several.strength = max(min(several.strength, gained / SMALLEST), 0)
    few = case.tonight.users < 1000  # among many newcomers, some look like bots by chance
    yield finding(several, DOUBT_IN_COMPANY if few else DOUBT_OF_NEW, rank)
    yield finding(
        measured.band(
            SHARE, HIGH, shares, users * (users >= 20), 0.45, least=SMALLEST, ratio=2
        ).reading(),
        DOUBT_OF_NEW,
        rank + 1,
    )
