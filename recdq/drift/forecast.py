"""How many of something tonight should have, from its level and its weekday."""

from dataclasses import dataclass

import numpy as np

from recdq.drift.bands import Baseline, median


@dataclass(frozen=True)
class Forecast:
    value: float
    former: float  # at the level of the whole baseline, or at one that was accepted if lower
    error: float  # the robust deviation of earlier nights from their forecasts, in logs
    weekday_error: float  # the same for tonight's weekday, of which no night is let off


def forecast(baseline: Baseline, counts: np.ndarray) -> Forecast:
    """`counts` has an element for each night of the baseline, and then tonight's."""
    logs, age = np.log(np.maximum(counts[:-1], 0.5)), baseline.days[:, None] - baseline.days
    around = median(np.where(np.abs(age) <= 3, logs[:, None], np.nan))
    # A night's weekday effect comes from the other weeks, or its error would look too small.
    effect = np.nan_to_num(
        median(np.where((age % 7 == 0) & (age != 0), (logs - around)[:, None], np.nan))
    )
    plain, same = logs - effect, (baseline.day - baseline.days) % 7 == 0
    errors = np.abs(
        plain - median(np.where((np.abs(age) <= 4) & (age != 0), plain[:, None], np.nan))
    )
    tonight = float(np.nan_to_num(median((logs - around)[same])))
    level, former = median(plain[-7:]), median(plain)
    since = baseline.accepted_since
    if since is not None and (baseline.days >= since).any():
        level = min(level, median(plain[baseline.days >= since][-7:]))
    error, own = 1.48 * float(np.nan_to_num(median(errors))), np.nan_to_num(errors[same])
    return Forecast(
        value=float(np.exp(level + tonight)),
        former=float(np.exp(former + tonight)),
        error=error,
        weekday_error=float(np.sqrt(np.mean(own**2))) if len(own) else error,
    )
