"""Values of a column, or pairs of them, that have vanished or been renamed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from recdq.drift.bands import LOW, Band, median
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.forecast import forecast
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic, Value, joined
from recdq.events.keys import mix
from recdq.events.watch import FORMS, MISSING, ZERO

VALUE = Signal("value_share", "the share of users who have a common value", "share", weight=2)
PAIR = Signal("pair_share", "the share of one value's users who have another", "share", weight=2)
SIGNALS = (VALUE, PAIR)
MOST_PAIRED = 6  # columns
SMALLEST, SMALLEST_OF_MANY = 0.01, 0.1  # of the night's users, for columns of few and many values
FALLS_TO = 0.55


def _pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return mix(first) + mix(second)


def count(traffic: Traffic) -> Tally:
    few = [c for c in traffic.columns.values() if c.covered > 0.95 and len(c.values) > 1]
    keys, users, rows = (list[np.ndarray]() for _ in range(3))
    for one, other in combinations(sorted(few, key=lambda c: len(c.values))[:MOST_PAIRED], 2):
        shape = (len(one.values) + 1, len(other.values) + 1)
        cells = one.index.astype(np.int32) * shape[1] + other.index
        for found, by in ((users, traffic.users_by), (rows, traffic.rows_by)):
            found.append(by(cells, shape[0] * shape[1]).reshape(shape)[:-1, :-1].ravel())
        keys.append(_pair_keys(one.keys[:, None], other.keys[None]).ravel())
    return {"pair_keys": joined(keys, np.uint64), "pairs": np.c_[joined(users), joined(rows)]}


def _is_category(value: Value, few: set[str]) -> bool:
    """Not an empty value, and not one price among thousands."""
    return value.code != MISSING and (value.column in few or value.code % FORMS < ZERO)


def judge(case: Case) -> Iterator[Finding]:
    values, users = case.values, case.counted["size"][:, 1]
    usual = median(values.share[:-1][-10:])
    smallest = np.where(values.among(values.few), SMALLEST, SMALLEST_OF_MANY)
    steady = values.among(set(values.names) - values.changing) & (usual >= smallest)
    steady &= np.array([_is_category(value, values.few) for value in values.all], bool)
    if not (watched := np.flatnonzero(steady)).size:
        raise NotJudgedError("the log has no other column with common values")
    # A crowd of other users, as after a campaign, takes nothing from this value.
    total = np.append(
        users[:-1], min(users[-1], 1.15 * forecast(case.counted.baseline, users).value)
    )
    shares = np.minimum(values.users[:, watched] / np.maximum(total, 1)[:, None], 1)
    is_new = (usual < 0.1 * values.share[-1]) & (values.share[-1] >= SMALLEST)
    newcomers = np.array(
        [values.share[-1, is_new & (values.column == c)].sum() for c in values.column[watched]]
    )
    # A new value may take over part of an old one. Only if it takes all has the old been renamed.
    shares[-1] += newcomers * (shares[-1] > 0.1 * usual[watched])
    band = case.counted.band(VALUE, LOW, np.minimum(shares, 1), total, ratio=FALLS_TO)
    yield (finding := _of_values(case, band, watched, is_new))
    for at, key in enumerate(values.keys[watched].tolist()):
        if key in case.slices:
            yield replace(
                finding, reading=band.reading(at, str(case.slices[key])), rank=finding.rank + 1
            )
    yield from _of_pairs(case, watched[values.among(values.few)[watched]], is_new)


def _of_values(case: Case, band: Band, watched: np.ndarray, is_new: np.ndarray) -> Finding:
    values, reading = case.values, band.reading()
    column = values.column[watched[band.worst]]
    fallen = (values.column[watched] == column) & (
        band.strength >= min(1, band.strength[band.worst])
    )
    lost = float((band.expected - band.value)[fallen].sum())
    gone, own = [values.all[at] for at in watched[fallen]], values.column == column
    gained = np.where(own, values.share[-1] - median(values.share[:-1][-10:]), 0)
    rows, tonight = case.counted["size"][:, 0], case.tonight.rows
    expected = forecast(case.counted.baseline, rows).value
    successors = np.flatnonzero(own & is_new)
    if gained[successors].sum() < lost / 2:
        # With most of a column gone and the night as large as ever, the rows have other values.
        successors = np.flatnonzero((gained > 0.1) & (lost > 0.45) & (rows[-1] > 0.85 * expected))
    if len(successors) and column in tonight.columns:
        now = [values.all[at] for at in successors]
        evidence = Evidence(
            np.isin(tonight.columns[column], [value.code for value in now]), column=column
        )
        evidence.values = [value.label for value in now if value.can_be_named]
        old = ", ".join(repr(value.label) for value in gone if value.label) or "a value"
        return Finding(
            reading, "changed_column", f"{old} was renamed or replaced", 42, lambda: evidence
        )
    lacking = min(case.shortfall(values.rows[:, watched[fallen]].sum(1)), expected)
    missing = Evidence(missing=lacking, within=gone)
    # A loss of every user's events makes each rarer value rarer still, but empties none.
    rank = 55 if reading.value < 0.15 * (reading.expected or 0) else 64
    return Finding(
        reading, "missing_events", "those events are not arriving", rank, lambda: missing
    )


def _of_pairs(case: Case, watched: np.ndarray, is_new: np.ndarray) -> Iterator[Finding]:
    values, counted = case.values, case.counted
    given, other = (each.ravel() for each in np.meshgrid(watched, watched))
    keys = _pair_keys(values.keys[given], values.keys[other])
    wanted, at = np.unique(keys, return_inverse=True)
    if not len(wanted) or not any(len(tally["pair_keys"]) for tally in counted.tallies):
        return
    both, rows = np.moveaxis(counted.by_key("pair_keys", "pairs", wanted, np.nan)[:, at], 2, 0)
    usual = median(both[:-1] / np.maximum(counted["size"][:-1, 1:2], 1))
    # Each pair is judged among the users of the value that makes it surest: the rarer one.
    rarer = median(values.share[:-1])
    if not (pairs := np.flatnonzero((usual >= SMALLEST) & (rarer[given] <= rarer[other]))).size:
        return
    given, other, both = given[pairs], other[pairs], both[:, pairs]
    among = values.users[:, given]
    shares = both / np.maximum(among, 1)
    split = values.among(set(values.column[is_new]))
    shares[-1, split[other] & (shares[-1] > 0)] = np.nan
    band = counted.band(PAIR, LOW, shares, among, ratio=0.4)
    worst, reading = band.worst, band.reading()
    pair = [values.all[given[worst]], values.all[other[worst]]]
    evidence = Evidence(missing=case.shortfall(rows[:, pairs[worst]]), within=pair)
    rank = 56 if reading.value < 0.15 * (reading.expected or 0) else 65
    yield Finding(
        reading, "missing_events", "those events are not arriving", rank, lambda: evidence
    )
