"""Small summaries that the analyses and studies share."""

import numpy as np
from scipy.special import ndtri

from recdq.analysis.summary import Distribution, Interval

BINS = 30


def varies(values: np.ndarray) -> bool:
    """By more than rounding."""
    return bool(np.ptp(values) > 1e-9 * np.abs(values).max())


def normal_interval(value: float, error: float, confidence: float) -> Interval:
    reach = float(ndtri((1 + confidence) / 2)) * error
    return Interval(value=value, low=value - reach, high=value + reach)


def difference(first: np.ndarray, second: np.ndarray, confidence: float) -> Interval:
    """Compare two separate groups' means of a share, such as recall.

    The interval is Agresti and Caffo's (2000): each group gains one hit and one miss, which keeps
    a small group, or one with no hits, from looking certain.
    """
    padded = [np.append(group, (0, 1)) for group in (first, second)]
    error = sum(group.var() / len(group) for group in padded) ** 0.5
    around = normal_interval(padded[0].mean() - padded[1].mean(), error, confidence)
    low, high = np.clip(np.array([around.low, around.high], float), -1, 1)
    return Interval(value=first.mean() - second.mean(), low=low, high=high)


def correlation(first: np.ndarray, second: np.ndarray, confidence: float) -> Interval | None:
    """Pearson's r, from three independent pairs, with Fisher's interval from four."""
    if len(first) < 3 or not (varies(first) and varies(second)):
        return None
    r = float(np.corrcoef(first, second)[0, 1])
    if len(first) == 3:
        return Interval(value=r)
    z = np.arctanh(np.clip(r, -1 + 1e-15, 1 - 1e-15))
    on_z = normal_interval(z, (len(first) - 3) ** -0.5, confidence)
    low, high = np.tanh(np.array([on_z.low, on_z.high], float))
    return Interval(value=r, low=min(low, r), high=max(high, r))


def distribution(values: np.ndarray) -> Distribution:
    counts, edges = np.histogram(values.round(8), BINS)
    return Distribution(
        mean=values.mean(),
        deviation=values.std(),
        lowest=edges[0],
        highest=edges[-1],
        shares=(counts / len(values)).round(5).tolist(),
    )
