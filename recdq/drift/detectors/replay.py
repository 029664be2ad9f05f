"""An earlier day's events, loaded again under tonight's date."""

from collections.abc import Iterator

import numpy as np

from recdq.digests.rows import Rows, distinct, event_keys
from recdq.drift.bands import HIGH
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.history import Sample
from recdq.drift.signals import Signal
from recdq.drift.traffic import MINUTE, Tally
from recdq.sources.files import to_date

REPLAYED = Signal(
    "replayed_share", "the share of events that repeat an earlier day's", "share", weight=2
)
SIGNALS = (REPLAYED,)
NIGHTS_BACK = 7


def _earlier_nights(sample: Sample) -> np.ndarray:
    return distinct(sample.history.rows.night)[::-1][:NIGHTS_BACK]


def _repeats(rows: Rows, earlier: Rows, to_the_second: bool) -> np.ndarray:
    """Only minutes and seconds are compared, as the hour moves when the clocks change."""

    def keys(own: Rows) -> np.ndarray:
        times = own.time % (60 * MINUTE) if to_the_second and own.time is not None else None
        return event_keys(own.user_keys(), own.items.keys[own.item], times)

    known, mine = np.append(np.sort(keys(earlier)), np.uint64(0)), keys(rows)
    return known[np.searchsorted(known[:-1], mine)] == mine


def measure(sample: Sample) -> Tally:
    traffic, past = sample.traffic, sample.history.rows
    shares, weight = np.full((2, NIGHTS_BACK), np.nan), traffic.weight * traffic.known
    for back, night in enumerate(_earlier_nights(sample)):
        earlier = past.take(slice(*np.searchsorted(past.night, [night, night + 1])))
        shares[0, back] = weight[_repeats(traffic.rows, earlier, True)].sum() / weight.sum()
        if back < 2:  # a reload may also stamp the rows with new times
            shares[1, back] = weight[_repeats(traffic.rows, earlier, False)].sum() / weight.sum()
    return {"replayed": shares.ravel(), "users": np.array([traffic.users], float)}


def judge(case: Case) -> Iterator[Finding]:
    measured, sample = case.with_history()
    least = np.repeat([0.03, 0.15], NIGHTS_BACK)
    band = measured.band(
        REPLAYED, HIGH, measured["replayed"], measured["users"], least=least, ratio=2
    )

    def evidence() -> Evidence:
        exact = np.nan_to_num(band.strength[:NIGHTS_BACK])
        group = int(exact.argmax()) if exact.max() > 0.7 else band.worst
        night = int(_earlier_nights(sample)[group % NIGHTS_BACK])
        suspects = _repeats(case.tonight.rows, case.earlier_rows(night), group < NIGHTS_BACK)
        return Evidence(
            suspects,
            band.expected[group],
            cause=f"the events of {to_date(night)} were loaded again",
        )

    yield Finding(
        band.reading(), "duplicate_events", "an earlier day was loaded again", 12, evidence
    )
