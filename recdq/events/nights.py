"""Which night answers for a row that has no usable time of its own."""

import numpy as np

NO_DAY = np.iinfo(np.int32).min
_SAMPLED = 2000


def nights_between(places: np.ndarray, known: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The nights of the rows at `places` in a file, from the rows around them.

    The rows at `known` have the times `days`, in days since 1970 by the local clock. In a file
    that is not in order of time, the rows around say nothing, and the answer is NO_DAY.
    """
    step = max(len(known) // _SAMPLED, 1)
    at, then = known[::step].astype(float), days[::step]
    if len(known) and np.floor(days.min()) == np.floor(days.max()):
        return np.full(len(places), np.floor(days[0]), np.int32)
    if len(at) < 3 or not np.ptp(then) or abs(np.corrcoef(at, then)[0, 1]) < 0.9:
        return np.full(len(places), NO_DAY, np.int32)
    # Past the first and the last good row, the log is taken to go on at its usual pace.
    pace = (days[-1] - days[0]) / (known[-1] - known[0])
    beyond = places - np.clip(places, known[0], known[-1])
    guess = np.floor(np.interp(places, known, days) + beyond * pace)
    return np.clip(guess, np.floor(days.min()) - 1, np.floor(days.max()) + 1).astype(np.int32)
