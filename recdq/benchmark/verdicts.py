"""Intervals and verdicts from per-user results, given as a row for each seed.

A mean's variance has three parts: which users were drawn, which seeds were drawn, and one
imaginary user with a typical hit, which keeps rare hits from looking certain. The degrees of
freedom are Satterthwaite's, so a few seeds that disagree widen an interval a great deal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from recdq.benchmark.summary import Contrast, Verdict

MIN_USERS = 30
MIN_USERS_WITH_A_HIT = 10


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Comparison:
    difference: Estimate
    rpa: Estimate  # per cent
    verdict: Verdict
    users: int

    @property
    def contrast(self) -> Contrast:
        low, high = self.rpa.low, self.rpa.high
        return Contrast(
            verdict=self.verdict, users=self.users, rpa=self.rpa.value, rpa_low=low, rpa_high=high
        )


def estimate(results: np.ndarray, alpha: float) -> Estimate:
    """The mean of a metric that lies between 0 and 1."""
    by_user = results.mean(0)
    mean = float(by_user.mean())
    if len(by_user) < 2:
        return Estimate(mean)
    over_users = _variance_of_mean(by_user) + _one_hit(by_user) ** 2
    t, variance = _combine(alpha, (over_users, len(by_user)), _seed_noise(results))
    reach = t * variance**0.5
    return Estimate(mean, max(mean - reach, 0.0), min(mean + reach, 1.0))


def compare_paired(
    challenger: np.ndarray, vanilla: np.ndarray, alpha: float, margin: float
) -> Comparison:
    """Compare two results for the same users. `alpha` is the chance of a false `better` or `worse`
    that this one comparison may have."""
    new, old = challenger.mean(0), vanilla.mean(0)
    users = len(old)
    difference = float(new.mean() - old.mean())
    rpa = Estimate(100 * difference / float(old.mean()) if old.any() else None)
    if users < MIN_USERS or np.count_nonzero(new + old) < MIN_USERS_WITH_A_HIT:
        return Comparison(Estimate(difference), rpa, "inconclusive", users)

    one_hit = _one_hit(np.maximum(new, old)) ** 2
    seeds = _seed_noise(challenger), _seed_noise(vanilla)
    t, variance = _combine(alpha, (_variance_of_mean(new - old) + 2 * one_hit, users), *seeds)
    low, high = difference - t * variance**0.5, difference + t * variance**0.5
    covariance = np.cov(new, old) / users + np.diag([one_hit + noise for noise, _ in seeds])
    if bounds := _ratio_bounds(np.array([new.mean(), old.mean()]), t**2 * covariance):
        rpa = Estimate(rpa.value, *(100 * (max(ratio, 0.0) - 1) for ratio in bounds))

    verdict: Verdict = "inconclusive"
    if low > 0:
        verdict = "better"
    elif high < 0:
        verdict = "worse"
    elif rpa.low is not None and rpa.high is not None and max(-rpa.low, rpa.high) <= margin:
        verdict = "level"
    return Comparison(Estimate(difference, low, high), rpa, verdict, users)


def _variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1)) / len(values)


def _seed_noise(results: np.ndarray) -> tuple[float, int]:
    """One row means that no seed could change the result."""
    return _variance_of_mean(results.mean(1)) if len(results) > 1 else 0.0, len(results)


def _one_hit(by_user: np.ndarray) -> float:
    """How far one more user with a typical hit would move the mean."""
    return (float(by_user[by_user > 0].mean()) if by_user.any() else 1.0) / len(by_user)


def _combine(alpha: float, *parts: tuple[float, int]) -> tuple[float, float]:
    """Student's t and the total variance, from each part's variance and sample size."""
    total = sum(variance for variance, _ in parts)
    freedom = total**2 / sum(variance**2 / (size - 1) for variance, size in parts if size > 1)
    return float(-stdtrit(freedom, alpha / 2)), total


def _ratio_bounds(means: np.ndarray, spread: np.ndarray) -> tuple[float, float] | None:
    """Fieller's interval for means[0] / means[1]. It excludes 1 just when the difference's
    excludes 0, and has no bounds when the second mean could be 0."""
    (c, b), (_, a) = np.outer(means, means) - spread
    if a <= 0:
        return None
    reach = max(b * b - a * c, 0) ** 0.5
    return float((b - reach) / a), float((b + reach) / a)
