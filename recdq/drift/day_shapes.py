"""One day's visits beside its usual shape: its emptiest stretch, and whether it is shifted."""

from dataclasses import dataclass

import numba
import numpy as np

from recdq.drift.traffic import QUARTERS

CLOCK_CHANGE = 4  # quarters; a log in UTC moves this far twice a year
BORROWED_VISITS = 100  # from the other weekdays, for a weekday's shape
EMPTY, THIN = 0.02, 0.6  # of the visits that a stretch should have
_STRAYS = 0.02 / QUARTERS  # the share of visits that may fall at any hour


@dataclass(frozen=True)
class DayFit:
    """Evidence is a deviance: twice the log of a likelihood ratio."""

    gaps: np.ndarray  # the evidence, start and end of the emptiest EMPTY stretch, and THIN one
    shift: float  # the evidence for the best shift of two hours or more
    quarters: int  # that shift
    shape: np.ndarray

    def missing(self, visits: np.ndarray, start: int, end: int) -> float:
        """The visits that a stretch lacks, as a share of those that are there."""
        whole = (visits.sum() - visits[start:end].sum()) / max(
            1 - self.shape[start:end].sum(), 0.01
        )
        return max(whole / max(visits.sum(), 1) - 1, 0)

    def widened(self, visits: np.ndarray, start: int, end: int) -> tuple[int, int]:
        """A gap that runs into hours that are always quiet is taken to run to the day's edge."""
        before, after = (
            self.shape[s].sum() < 0.02 and not visits[s].any()
            for s in (slice(start), slice(end, None))
        )
        return 0 if before else start, QUARTERS if after else end


def usual_shapes(days: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """Each night's shape from the other nights of its weekday, and a little from the rest.

    The last night is tonight, which shapes no other.
    """
    others = days[:, None] != days[:-1]
    overall = others @ hours[:-1] + 1e-9
    shapes = (others & ((days[:, None] - days[:-1]) % 7 == 0)) @ hours[:-1]
    shapes += BORROWED_VISITS * overall / overall.sum(1, keepdims=True)
    return shapes / shapes.sum(1, keepdims=True)


def fit_day(visits: np.ndarray, shape: np.ndarray, most: float) -> DayFit:
    smooth = np.convolve(np.tile(shape, 3), np.hanning(7) / 3, "same")[QUARTERS:-QUARTERS] + _STRAYS
    moves = np.arange(-QUARTERS // 2, QUARTERS // 2 + 1)
    source = np.arange(QUARTERS) - moves[:, None]
    wrapped = smooth[source % QUARTERS]
    # Events that were shifted past midnight may have left the night, with none to replace them.
    cut = np.where((source >= 0) & (source < QUARTERS), wrapped, _STRAYS)
    fits = 2 * np.maximum(*(np.log(m / m.sum(1, keepdims=True)) @ visits for m in (wrapped, cut)))
    fits -= fits[moves == 0]
    far = np.abs(moves) >= 2 * CLOCK_CHANGE - 1
    best = np.argmax(np.where(far, fits, -np.inf))
    gaps = emptiest(visits[None], shape[None], np.array([most]))[0]
    near = max((-CLOCK_CHANGE, CLOCK_CHANGE), key=lambda move: fits[moves == move][0])
    if fits[moves == near][0] > 0.8 * gaps[0, 0]:
        moved = emptiest(visits[None], np.roll(shape, near)[None], np.array([most]))[0]
        gaps = np.where(moved[:, :1] < gaps[:, :1], moved, gaps)
    shift = fits[best] if fits[best] > 1.1 * fits[~far].max() else 0
    return DayFit(gaps, float(shift), int(moves[best]), shape)


@numba.njit(nogil=True, cache=True)
def emptiest(visits: np.ndarray, shapes: np.ndarray, most: np.ndarray) -> np.ndarray:
    """For each day, the `gaps` of a DayFit, by the binomial deviance of every stretch.

    A day is taken to have at `most` so many visits, or a rush would make its other hours look thin.
    """
    found = np.zeros((len(visits), 2, 3))
    for day in range(len(visits)):
        total = visits[day].sum()
        for start in range(QUARTERS):
            seen = usual = 0.0
            for end in range(start, QUARTERS):
                seen, usual = seen + visits[day, end], usual + shapes[day, end]
                usual_rest = max(1 - usual, 1e-3)
                rest = min(total - seen, most[day] * usual_rest)
                if rest <= 0 or seen * usual_rest >= THIN * rest * usual:
                    continue
                deviance = 2 * rest * np.log(rest / ((rest + seen) * usual_rest))
                deviance += 2 * seen * np.log(seen / ((rest + seen) * usual)) if seen > 0 else 0
                for kind in range(0 if seen * usual_rest < EMPTY * rest * usual else 1, 2):
                    if deviance > found[day, kind, 0] + 1e-3:
                        found[day, kind] = deviance, float(start), end + 1.0
    return found
