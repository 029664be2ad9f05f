"""The band in which a signal is expected tonight, from the same signal on earlier nights.

A band has two parts: sampling noise, which the night's own size gives, and wander from night to
night, which the log's past gives. It also never narrows past a size that matters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from recdq.drift.results import Reading
from recdq.drift.signals import Signal

MIN_NIGHTS = 7
RECENT_NIGHTS = 10
NEIGHBOURS = 8
HIGH, LOW = 1, -1


@dataclass(frozen=True)
class Band:
    """A signal in each of some groups. NaN where a group could not be judged."""

    signal: Signal
    side: int
    value: np.ndarray
    sample: np.ndarray
    expected: np.ndarray
    limit: np.ndarray
    strength: np.ndarray

    @property
    def worst(self) -> int:
        return int(np.argmax(np.nan_to_num(self.strength, nan=-np.inf)))

    def reading(self, group: int | None = None, slice_: str | None = None) -> Reading:
        at = self.worst if group is None else group
        value, sample = (_rounded(np.nan_to_num(each[at])) for each in (self.value, self.sample))
        reading = Reading(name=self.signal.name, slice=slice_, value=value, sample=sample)
        if np.isfinite(self.strength[at]):
            reading.expected = _rounded(self.expected[at])
            reading.strength = max(_rounded(self.strength[at]), 0)
            setattr(reading, "high" if self.side == HIGH else "low", _rounded(self.limit[at]))
        return reading


def _rounded(value: float) -> float:
    """A night's last digits depend on the window in which it was first counted."""
    return float(f"{value:.10g}")


def two_sided(low: Reading, high: Reading) -> Reading:
    nearer = max(low, high, key=lambda reading: reading.strength or 0)
    return nearer.model_copy(update={"low": low.low, "high": high.high})


@dataclass(frozen=True)
class Baseline:
    """The nights that tonight is compared with. Arrays have a row for each, and tonight's last."""

    days: np.ndarray
    day: int
    accepted_since: int | None  # the start of the latest change that was accepted
    false_alarm_rate: float  # for a signal of weight 1

    def band(
        self,
        signal: Signal,
        side: int,
        values: np.ndarray,
        samples: np.ndarray,
        spread: float = 0.5,
        least: float | np.ndarray = 0,
        ratio: float = 1,
        anchored: bool = False,
    ) -> Band:
        """`spread` is one sample's deviation on the signal's scale; a share's is 0.5.

        To alarm, a value must also be `least` away from the expected one, and `ratio` times it.
        An `anchored` signal is held to its long level, so that a slow slide is an incident too.
        """
        values = np.asarray(values, float).reshape(len(self.days) + 1, -1)
        samples = np.broadcast_to(np.reshape(samples, (len(values), -1)), values.shape)
        values = np.where(samples > 0, values, np.nan)
        scaled = _to_scale(values, signal, samples)
        noise = spread / np.sqrt(np.maximum(samples, 1))
        nights = np.isfinite(scaled[:-1]).sum(0)
        judged = (nights >= MIN_NIGHTS) & np.isfinite(scaled[-1])
        if not judged.any():
            unknown = np.full(values.shape[1], np.nan)
            return Band(signal, side, values[-1], samples[-1], unknown, unknown, unknown)

        levels = np.array([median(values[:-1][own]) for own in self.levels(anchored)])
        expected = side * np.fmax.reduce(side * levels)  # it must be far from every one of them
        level = _to_scale(expected, signal, samples[-1])
        tail = min(self.false_alarm_rate * signal.weight / judged.sum(), 0.2)
        # Few nights give an uncertain wander, which fattens the tails just as its own do.
        freedom = 1 / (1 / signal.tails + 0.5 / np.maximum(nights, 1))
        wander = _wander(scaled[:-1], noise[:-1]) * stdtrit(freedom, tail)
        reach = np.hypot(1.08 * noise[-1] * ndtri(tail), wander)  # the level is uncertain too
        matters = side * np.maximum(side * expected + least, side * expected * ratio)
        if ratio == 1:
            matters = expected + side * least
        reach = np.maximum(reach, side * (_to_scale(matters, signal, samples[-1]) - level))
        strength = np.where(judged, side * (scaled[-1] - level) / np.maximum(reach, 1e-9), np.nan)
        limit = _from_scale(level + side * reach, signal, samples[-1])
        return Band(signal, side, values[-1], samples[-1], expected, limit, strength)

    def levels(self, anchored: bool = False) -> list[np.ndarray]:
        """The sets of nights, any of which tonight may resemble."""
        nights = np.arange(len(self.days))
        found = [nights if anchored else nights[-RECENT_NIGHTS:]]
        if len(same_weekday := nights[(self.day - self.days) % 7 == 0]) >= 3:
            found.append(same_weekday)
        since = nights[self.days >= (self.accepted_since or self.day)]
        if len(since) and (anchored or len(since) < RECENT_NIGHTS):
            found.append(since)
        return found


def median(values: np.ndarray) -> np.ndarray:
    """Along the first axis, without the NaNs. NumPy's own is many times slower."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    ordered, count = np.sort(values, 0), np.isfinite(values).sum(0)[None]
    low, high = (
        np.take_along_axis(ordered, np.maximum(at, 0), 0) for at in ((count - 1) // 2, count // 2)
    )
    return (low[0] + high[0]) / 2


def _wander(past: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """How far nights stray from those around them, beyond what their sizes explain."""
    nights = np.arange(len(past))
    near = np.argsort(np.abs(nights[:, None] - nights), axis=0, kind="stable")[1 : NEIGHBOURS + 1]
    errors = np.abs(past - median(past[near]))
    # No one night counts for more than three robust deviations.
    errors = np.minimum(errors, 3 * np.maximum(1.48 * median(errors), noise))
    # A thin night's error is mostly sampling, so it says less of the wander.
    weight = np.where(np.isfinite(errors), 1 / (noise**2 + median(noise**2) + 1e-12) ** 2, 0)
    excess = np.nan_to_num(errors**2 - noise**2)
    return np.sqrt(np.maximum((weight * excess).sum(0) / np.maximum(weight.sum(0), 1e-12), 0))


def _to_scale(values: np.ndarray, signal: Signal, samples: np.ndarray) -> np.ndarray:
    """A scale on which the noise does not depend on the level."""
    if signal.scale == "share":
        # Half an event more on each side keeps a count near 0 from looking surer than it is.
        return np.arcsin(np.sqrt(np.clip((values * samples + 0.5) / (samples + 1), 0, 1)))
    return np.log(np.maximum(values, 1e-3)) if signal.scale == "log" else values


def _from_scale(values: np.ndarray, signal: Signal, samples: np.ndarray) -> np.ndarray:
    if signal.scale == "share":
        smoothed = np.sin(np.clip(values, 0, np.pi / 2)) ** 2
        return np.clip((smoothed * (samples + 1) - 0.5) / np.maximum(samples, 1), 0, 1)
    return np.exp(np.minimum(values, 50)) if signal.scale == "log" else values
