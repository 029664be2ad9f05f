"""Rows that are lost, or added, all over the night."""

from collections.abc import Iterator

import numpy as np

from recdq.drift.bands import HIGH, LOW, two_sided
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.forecast import forecast
from recdq.drift.results import Reading
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic, joined

VOLUME = Signal("volume", "the number of events", "log", "Events")
PER_USER = Signal("events_per_user", "the number of events for each user", "log", "Events", tails=8)
IN_SLICE = Signal(
    "slice_events_per_user", "a slice's events for each user, against everyone's,", "log", "Ratio"
)
SIGNALS = (VOLUME, PER_USER, IN_SLICE)
FOR_ANY_SIZE = True  # a night with too few rows for any other test is just what this one is for
HALF, NARROWEST = 0.5, 0.65  # of the forecast
ERRATIC = 1.8  # a weekday is that if half of its forecast is within so many of its deviations
MIN_USUAL_USERS = 5


def count(traffic: Traffic) -> Tally:
    """Geometric means, so that no one user decides them."""
    sums = []
    for column in traffic.columns.values():
        size = len(column.values) + 1
        cells = (traffic.rows.user.astype(np.int64) * size + column.index)[traffic.known]
        cells, rows = np.unique_counts(cells)
        sums.append(np.bincount(cells % size, np.log(rows), size)[:-1])
    each = np.log(traffic.user_rows[traffic.user_rows > 0])
    return {"per_user": np.exp([each.mean()]), "value_log_rows": joined(sums)}


def judge(case: Case) -> Iterator[Finding]:
    rows, users = case.counted["size"][:, :2].T
    expected = forecast(case.counted.baseline, rows)
    reading = Reading(name=VOLUME.name, value=rows[-1], sample=users[-1])
    if (usual_users := forecast(case.counted.baseline, users).value) >= MIN_USUAL_USERS:
        # A steady log gets a narrower band than a half, and only an erratic weekday a wider.
        error = max(expected.error, expected.weekday_error, 2.2 / np.sqrt(usual_users))
        low = min(np.clip(np.exp(-6 * error), HALF, NARROWEST), np.exp(-ERRATIC * error))
        # The end of a busy spell is no loss.
        low = max(min(low * expected.value, NARROWEST * expected.former), 1e-3)
        strength = np.log(max(rows[-1], 0.5) / expected.value) / np.log(low / expected.value)
        reading.expected, reading.low, reading.strength = expected.value, low, max(strength, 0)
    lost = Evidence(missing=max(expected.value - rows[-1], 0))
    yield Finding(
        reading, "missing_events", "part of the data is missing or late", 63, lambda: lost
    )
    for value in case.slices.values():
        inside = (
            case.tonight.rows.columns.get(value.column, -1) == value.code
        ) & case.tonight.known
        own = Reading(
            name=VOLUME.name,
            slice=str(value),
            value=inside.sum(),
            sample=case.tonight.users_by(inside, 2)[1],
        )
        yield Finding(own, "missing_events", "", 75)
    if case.is_large_enough:
        yield from _per_user(case, users)


def _per_user(case: Case, users: np.ndarray) -> Iterator[Finding]:
    counted, values = case.counted, case.values
    means = counted["per_user"]
    low, high = (
        counted.band(PER_USER, side, means, users, spread=1, ratio=ratio).reading()
        for side, ratio in ((LOW, 0.8), (HIGH, 1.5))
    )
    reading = two_sided(low, high)
    if reading.value > (reading.expected or 0):
        yield Finding(reading, "other", "extra events are being logged, such as impressions", 95)
    else:
        lost = Evidence(
            missing=len(case.tonight.rows) * ((reading.expected or 0) / reading.value - 1)
        )
        yield Finding(
            reading, "missing_events", "some of every user's events are lost", 62, lambda: lost
        )

    watched = values.among(values.few - values.changing) & (np.median(values.share[:-1], 0) > 0.05)
    if (watched := np.flatnonzero(watched & (values.share[-1] < 0.9))).size:
        inside = values.users[:, watched]
        logs = counted.by_key("value_keys", "value_log_rows", values.keys[watched]) / np.maximum(
            inside, 1
        )
        band = counted.band(IN_SLICE, LOW, np.exp(logs) / means, inside, spread=1, ratio=0.7)
        value = values.all[watched[band.worst]]
        rows = values.rows[:, watched[band.worst]]
        own = Evidence(missing=case.shortfall(rows), within=[value])
        cause = "some of that slice's events are lost"
        # A loss everywhere flattens the differences between slices, so a slice must stand out.
        rank = 61 if (band.strength[band.worst] or 0) > (low.strength or 0) else 66
        if own.missing < 0.1 * rows[-1]:  # its rows are there, spread over more users
            rank = 88
        yield Finding(band.reading(), "missing_events", cause, rank, lambda: own)
