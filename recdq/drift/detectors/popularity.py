"""Items whose popularity no longer fits their past, as when ids have changed meaning."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recdq.drift.bands import HIGH, LOW, two_sided
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.history import Sample
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally

FIT = Signal(
    "popularity_fit",
    "the fit of tonight's items to their recent popularity",
    "linear",
    "Nats",
    3,
    12,
)
MATCH = Signal(
    "popularity_match", "the match of items' popularity with their past", "linear", "Match"
)
SURPRISE = Signal("fresh_surprise", "tonight's Surprise", "linear", "Nats", weight=0.5)
OBSCURE = Signal(
    "obscure_share", "the share of events on items that are seldom picked", "share", tails=6
)
SIGNALS = (OBSCURE, FIT, MATCH, SURPRISE)
MIN_PAIRS = 100
_CAUSE = "item ids changed meaning"


def _fit(sample: Sample) -> np.ndarray:
    """For each of the night's items, the log of its popularity over an average item's."""
    return np.log(sample.usual_share * sample.catalogue)


def measure(sample: Sample) -> Tally:
    item, weight = sample.entry_item, sample.entry_weight
    known, matrix = sample.past_item[item] >= 0, sample.history.matrix
    before = np.bincount(matrix.indices, minlength=matrix.shape[1])
    users = np.count_nonzero(np.diff(matrix.indptr))
    surprise = -np.log((np.append(before, 0)[sample.past_item] + 0.5) / (users + 1))
    fit = np.average(_fit(sample)[item][known], weights=weight[known]) if known.any() else np.nan
    now = np.bincount(sample.past_item[item][known], minlength=len(before)).astype(float)
    found = [
        fit,
        _match(now, before),
        np.average(surprise[item], weights=weight),
        weight[known].sum(),
    ]
    # One forgotten item that is suddenly passed around is no incident, so popular ones count less.
    rarely = np.average(
        ((_fit(sample) < 0) & (sample.past_item >= 0))[item],
        weights=weight / sample.item_users[item] ** 0.5,
    )
    return {"popularity": np.array([*found, rarely, _vanished(sample, now)])}


def _vanished(sample: Sample, now: np.ndarray) -> float:
    """The share of the steadily popular items that have all but gone."""
    counts = (sample.history.item_counts, sample.history.recent_counts)
    expected = np.minimum(*(each / max(each.sum(), 1e-9) for each in counts)) * now.sum()
    # What a few spiking items take leaves less for all the others.
    expected *= 1 - np.sort(np.maximum(now - expected, 0))[-20:].sum() / max(now.sum(), 1)
    popular = expected >= 5
    return np.mean(now[popular] <= expected[popular] / 4) if popular.sum() >= 10 else 0


def _match(now: np.ndarray, before: np.ndarray) -> float:
    """The cosine between the known items' user counts tonight and before.

    The norms count pairs of different users, n(n - 1), so a thin night does not lower it, and
    the weights keep a few best sellers from deciding it.
    """
    pairs_now, pairs_before = now * (now - 1) * (before > 0), before * (before - 1.0)
    if min(pairs_now.sum(), pairs_before.sum()) < MIN_PAIRS:
        return np.nan
    weight = (before > 0) / np.sqrt(before + before[before > 0].mean())
    return (weight * now * before).sum() / np.sqrt(
        (weight * pairs_now).sum() * (weight * pairs_before).sum()
    )


def best_sellers_vanished(case: Case) -> bool:
    """A spike also lifts obscure items, but only new meanings make the best sellers vanish."""
    vanished = case.with_history()[0]["popularity"][:, -1]
    return bool(vanished[-1] > 0.08 + 2 * np.nanmedian(vanished[:-1]))


def new_meanings(case: Case) -> Evidence:
    measured, sample = case.with_history()
    whole = replace(sample, traffic=case.tonight)
    obscure = ((_fit(whole) < 0) & (whole.past_item >= 0))[case.tonight.rows.item]
    usual = np.nanmedian(measured["popularity"][:-1, -2])
    return Evidence(obscure, usual, exact=False, kind="changed_item_ids", cause=_CAUSE)


def judge(case: Case) -> Iterator[Finding]:
    measured, _ = case.with_history()
    fit, match, surprise, size, rarely, _ = measured["popularity"].T
    rank = 13 if best_sellers_vanished(case) else 60
    for band in (
        measured.band(FIT, LOW, fit, size, 1, 0.15),
        measured.band(OBSCURE, HIGH, rarely, size, least=0.06, ratio=1.2),
        measured.band(MATCH, LOW, match, size, 0.5, 0.2),
    ):
        yield Finding(band.reading(), "changed_item_ids", _CAUSE, rank, lambda: new_meanings(case))
    reading = two_sided(
        *(measured.band(SURPRISE, side, surprise, size, 1, 0.3).reading() for side in (LOW, HIGH))
    )
    yield Finding(reading, "other", "traffic moved to more popular or more obscure items", 90)
