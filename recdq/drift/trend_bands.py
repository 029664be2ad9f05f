"""The band in which a trend is expected tonight, from its own stored nights.

The forecast is the median of the last few nights, after removing the trend and, where that
forecasts better, the weekday. The band's width comes from that forecast's errors on past nights.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from recdq.drift.results import Kind, Reading
from recdq.drift.signals import Scale, Signal

FIRST_FORECAST = 3  # earlier nights have too little before them to count as errors
TREND_SPANS = (7, 14, 21)  # whole weeks, so that weekdays cancel
WEEKDAY_MUST_GAIN = 0.9
ANCHOR_NIGHTS = 35


@dataclass(frozen=True)
class Trend(Signal):
    if_low: str | None = None  # the likely cause; None when that direction is no incident
    if_high: str | None = None
    kind: Kind = "other"
    # On the signal's scale, its noise is never taken to be less than `floor`, so that a huge,
    # steady log does not alarm on trifles, nor less than `unit_noise` over the root of its sample.
    floor: float = 0.02
    unit_noise: float = 0.5
    memory: int = 10  # recent nights whose median is the current level
    # A slow slide in this signal is an incident too, so it is held to its last five weeks' level.
    anchored: bool = False
    # A change stays in the window, so the step is the incident and the next night starts there.
    cumulative: bool = False


def judge_reading(
    signal: Trend,
    reading: Reading,
    day: int,
    past: Sequence[tuple[int, Reading]],
    level_since: int | None,
    false_alarm_rate: float,
) -> Reading:
    """`past` is oldest first. After `level_since` the level is new, but the noise is as before."""
    days = np.array([*(d for d, _ in past), day])
    samples = np.maximum([*(r.sample for _, r in past), reading.sample], 1)
    values = _to_scale(np.array([*(r.value for _, r in past), reading.value]), signal.scale)
    # A thin night may be noisier by all that sampling explains; a busy one is no steadier.
    thinness = np.sqrt(np.maximum(np.median(samples[:-1]) / samples, 1))
    nights_at_level = len(past) if level_since is None else int((days[:-1] >= level_since).sum())
    if not nights_at_level:
        return reading

    expected, noise = _forecast(signal, days, values[:-1], thinness, nights_at_level)
    noise *= np.sqrt(1 + 1 / min(nights_at_level, signal.memory) - 1 / signal.memory)
    floors = (signal.floor, signal.unit_noise / np.sqrt(samples[-1]), reading.noise)
    # Few nights give an uncertain noise, which fattens the tails just as the signal's own do.
    freedom = 1 / (1 / signal.tails + 1 / (len(past) - FIRST_FORECAST))
    sides = bool(signal.if_low) + bool(signal.if_high)
    tail = false_alarm_rate / sides
    reach = max(noise * thinness[-1] * -stdtrit(freedom, tail), max(floors) * -ndtri(tail))
    departure = (values[-1] - expected) / reach
    watched = signal.if_high if departure > 0 else signal.if_low
    low, centre, high = _from_scale(expected + np.array([-reach, 0, reach]), signal.scale).tolist()
    judged = {
        "expected": centre,
        "low": low if signal.if_low else None,
        "high": high if signal.if_high else None,
        "strength": float(abs(departure)) if watched else 0.0,
    }
    return reading.model_copy(update=judged)


def _forecast(
    signal: Trend, days: np.ndarray, values: np.ndarray, thinness: np.ndarray, nights_at_level: int
) -> tuple[float, float]:
    """Tonight's forecast, and the size of such forecasts' errors. `days` ends with tonight."""
    nights = len(values)
    age = days[:, None] - days[None, :-1]
    order = np.arange(nights + 1)[:, None] - np.arange(nights)
    if (old := nights - nights_at_level) > 0:
        step = np.median(values[old:][:7]) - np.median(values[:old][-7:])
        values = values + step * (np.arange(nights) < old)
    later, earlier = np.nonzero(np.isin(age[:-1], TREND_SPANS))
    if not signal.anchored and len(later) >= 5:
        slope = np.median((values[later] - values[earlier]) / age[later, earlier])
        values = values - slope * (days[:-1] - days[-1])

    def forecast(weekday: np.ndarray) -> tuple[float, float]:
        plain = values - weekday[:-1]
        recent = (order > 0) & (order <= signal.memory)
        recent[-1, :old] = False
        level = _medians(plain, recent)
        errors = ((plain - level[:-1]) / thinness[:-1])[FIRST_FORECAST:]
        if signal.anchored:
            level[-1] = max(level[-1], np.median(plain[old:][-ANCHOR_NIGHTS:]))
        return level[-1] + weekday[-1], _robust_size(errors)

    without_weekday = forecast(np.zeros(nights + 1))
    # A night's weekday effect comes from the other weeks, or its error would look too small.
    other_weeks = (age % 7 == 0) & (age != 0)
    if not other_weeks[-1].any():
        return without_weekday
    weekday = _medians(values - _medians(values, np.abs(age[:-1]) <= 3), other_weeks)
    with_weekday = forecast(weekday)
    # One weekday that stands apart hardly moves a robust size of errors, so it is tested alone.
    stands_apart = other_weeks[-1].sum() >= 2 and abs(weekday[-1]) > 2 * with_weekday[1]
    gains = with_weekday[1] < WEEKDAY_MUST_GAIN * without_weekday[1]
    return with_weekday if gains or stands_apart else without_weekday


def _medians(values: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The median of `values` under each row of `masks`, or 0 under an empty one."""
    ordered = np.sort(np.where(masks, values, np.inf), axis=1)
    count, rows = masks.sum(1), np.arange(len(masks))
    return np.where(count > 0, (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2, 0)


def _robust_size(errors: np.ndarray) -> float:
    """A root mean square in which no error counts for more than three robust deviations."""
    sizes = np.sort(np.abs(errors))
    deviation = sizes[int(0.75 * len(sizes))] / 1.15  # the upper quartile of |N(0, 1)|
    return float(np.sqrt(np.mean(np.minimum(sizes, 3 * deviation) ** 2)))


def _to_scale(values: np.ndarray, scale: Scale) -> np.ndarray:
    """A scale on which the noise does not depend on the level."""
    if scale == "share":
        return np.arcsin(np.sqrt(np.clip(values, 0, 1)))
    return np.log(np.maximum(values, 1e-3)) if scale == "log" else values


def _from_scale(values: np.ndarray, scale: Scale) -> np.ndarray:
    if scale == "share":
        return np.sin(np.clip(values, 0, np.pi / 2)) ** 2
    return np.exp(np.minimum(values, 50)) if scale == "log" else values
