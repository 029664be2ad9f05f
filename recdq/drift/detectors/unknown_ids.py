"""Users or items that should have a history and have none, as when their ids are re-keyed."""

from collections.abc import Iterator

import numpy as np

from recdq.drift.bands import HIGH, median
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.forecast import forecast
from recdq.drift.history import Sample
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, joined

USERS = Signal("unknown_user_share", "the share of users who have no history", "share", weight=2)
IN_SLICE = Signal(
    "slice_unknown_user_share", "the share of one slice's users who have no history", "share"
)
ITEMS = Signal("unknown_item_share", "the share of items that have no history", "share", tails=8)
SIGNALS = (USERS, IN_SLICE, ITEMS)


def measure(sample: Sample) -> Tally:
    traffic, used = sample.traffic, sample.item_users > 0
    returning = np.count_nonzero((sample.past_user >= 0) & (traffic.user_rows > 0))
    by_value = []
    for column in traffic.columns.values():
        index = np.where(sample.is_newcomer, len(column.values), column.index)
        by_value.append(np.c_[traffic.users_by(index, len(column.values) + 1)[:-1], column.users])
    return {
        "returning": np.array([returning, traffic.users], float),
        "returning_keys": joined([column.keys for column in traffic.columns.values()], np.uint64),
        "returning_by_value": joined(by_value).reshape(-1, 2),
        "unknown_items": np.array([np.mean(sample.past_item[used] < 0), used.sum()]),
    }


def judge(case: Case) -> Iterator[Finding]:
    measured, _ = case.with_history()
    values = case.values
    yield _of_users(case, USERS, measured["returning"][:, None], 46)
    large = values.among(values.few - values.changing) & (np.median(values.share[:-1], 0) > 0.04)
    if large.any() and len(measured.tallies[-1]["returning_keys"]):
        counts = measured.by_key("returning_keys", "returning_by_value", values.keys[large])
        yield _of_users(case, IN_SLICE, counts, 47)

    shares, items = measured["unknown_items"].T
    usual = np.nanmedian(shares[:-1]) if len(shares) > 1 else 0
    band = measured.band(ITEMS, HIGH, shares, items, least=0.1 * (1 - usual), ratio=1.2)

    def evidence() -> Evidence:
        unknown = case.for_everyone(lambda sample: sample.past_item[sample.traffic.rows.item] < 0)
        return Evidence(unknown > 0, band.expected[0])

    cause = "item ids changed, or a new catalogue was launched"
    yield Finding(band.reading(), "changed_item_ids", cause, 45, evidence)


def _of_users(case: Case, signal: Signal, counts: np.ndarray, rank: int) -> Finding:
    """`counts` has the returning users and all the users of each night and group."""
    measured, _ = case.with_history()
    returning, users = np.moveaxis(counts, 2, 0)
    shares = 1 - returning / np.maximum(users, 1)
    least = 0.12 * (1 - np.nan_to_num(median(shares[:-1])))
    band = measured.band(signal, HIGH, shares, users, least=np.maximum(least, 0.05))
    at, reading = band.worst, band.reading()
    if reading.strength and reading.strength > 0.5:
        # A campaign adds newcomers, but takes none of the regulars away.
        kept = (1 - reading.value) / max(1 - band.expected[at], 1e-9)
        if (
            returning[-1, at]
            > (1 + kept) / 2 * forecast(measured.baseline, np.nan_to_num(returning[:, at])).value
        ):
            reading.strength = 0.5

    def evidence() -> Evidence:
        return Evidence(case.for_everyone(lambda sample: sample.is_newcomer) > 0, band.expected[at])

    return Finding(reading, "changed_user_ids", "user ids changed", rank, evidence)
