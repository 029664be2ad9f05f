"""A few items that take far more than their share: a fallback list, a placeholder or shilling."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from recdq.drift.bands import HIGH
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.detectors.popularity import best_sellers_vanished, new_meanings
from recdq.drift.history import Sample
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic

TOP = Signal("top_item_share", "the most popular item's share of events", "share", tails=8)
SPIKE = Signal(
    "spiking_share", "the share of events that a few items have gained", "share", weight=3
)
SIGNALS = (TOP, SPIKE)
MOST_ITEMS = 20
SETTLED_AFTER_DAYS = 5  # an item is expected to be popular while it is new


def _gains(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each item's gain in its share of users, and the same in its share of entries."""
    history, weight = sample.history, sample.entry_weight
    usual = np.maximum(sample.by_item(history.item_counts), sample.by_item(history.recent_counts))
    expected, users = usual * len(weight), sample.item_users
    gained = np.maximum(users - expected - 2 * np.sqrt(expected + 0.5), 0)
    share = np.bincount(sample.entry_item, weight, len(users)) / weight.sum()
    return gained / sample.traffic.users, share * gained / np.maximum(users, 1)


def _groups(sample: Sample) -> list[np.ndarray]:
    """For each test, the gain of each item that it looks at: one item or a few, settled or any."""
    settled = np.append(sample.history.item_age, 0)[sample.past_item] >= SETTLED_AFTER_DAYS
    found = []
    for gains, most in zip(_gains(sample), (1, MOST_ITEMS), strict=True):
        for own in (gains * settled, gains):
            top = np.argsort(-own, kind="stable")[:most]
            found.append(np.bincount(top, own[top], len(own)))
    return found


def measure(sample: Sample) -> Tally:
    one, few = np.split(np.array(_groups(sample)), 2)
    # The two largest are left out of the few, since one or two items do break out on their own.
    return {
        "spikes": np.array(
            [*(gains.sum() for gains in one), *(np.sort(gains)[:-2].sum() for gains in few)]
        )
    }


def count(traffic: Traffic) -> Tally:
    items = traffic.rows.item[traffic.known]
    return {"top_item": np.array([np.bincount(items).max() / len(items)])}


def judge(case: Case) -> Iterator[Finding]:
    top = case.counted.band(
        TOP, HIGH, case.counted["top_item"], case.counted["size"][:, 2], least=0.05, ratio=4
    )
    one = np.array([np.bincount(case.tonight.rows.item[case.tonight.known]).argmax()])
    cause = "a fallback list, a promotion or shilling"
    yield Finding(top.reading(), "item_spike", cause, 37, partial(_evidence, case, one))
    if case.measured and case.sample:
        least = np.array([0.1, 0.1, 0.04, 0.05])
        band = case.measured.band(
            SPIKE, HIGH, case.measured["spikes"], case.measured["users"], 0.35, least, ratio=2
        )
        sample = case.sample

        def evidence() -> Evidence:
            few = 2 + int(np.nan_to_num(band.strength[2:]).argmax())
            if band.strength[few] > 0.7 and best_sellers_vanished(case):
                return new_meanings(case)
            gains = _groups(sample)[few if band.strength[few] > 0.7 else band.worst]
            keys = sample.traffic.rows.items.keys[gains > 0.25 * gains.max()]
            return _evidence(case, case.tonight.rows.items.find(keys))

        yield Finding(band.reading(), "item_spike", cause, 14, evidence)


def _evidence(case: Case, items: np.ndarray) -> Evidence:
    rows = case.tonight.rows
    theirs = np.isin(rows.item, items)
    evidence = Evidence(theirs, items=items)
    if case.sample is None:
        return evidence
    is_new = case.for_everyone(lambda sample: sample.is_newcomer) > 0
    first = case.tonight.entries
    everyone, new = (
        np.bincount(rows.item[first], w, len(rows.items)) for w in (None, is_new[first])
    )
    share = new[items] / np.maximum(everyone[items], 1)
    pushed = items[share > max(0.7, share.max() - 0.1)]  # the others are the accounts' cover
    elsewhere = (
        np.average(is_new[~theirs], weights=case.tonight.weight[~theirs]) if not theirs.all() else 1
    )
    if new[pushed].sum() > everyone[items].max() / 3 and elsewhere < 0.6:
        evidence.items = pushed
        evidence.accounts = np.unique(rows.user[np.isin(rows.item, pushed) & is_new])
        evidence.suspects, evidence.search = np.isin(rows.user, evidence.accounts), False
        evidence.cause = "new accounts are pushing an item"
    elif len(items) == 1 and case.sample.history.rows.items.find(rows.items.keys[items])[0] < 0:
        evidence.kind, evidence.cause = "placeholder_id", "many items are logged under one id"
    return evidence
