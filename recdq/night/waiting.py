"""Whether a day's data has all arrived."""

import datetime as dt

from recdq.digests.segments import key_ranges
from recdq.digests.window import Window
from recdq.drift.traffic import Traffic
from recdq.errors import InputError
from recdq.night.reading import open_window
from recdq.settings import Settings
from recdq.sources.access import OutageError
from recdq.sources.files import to_day

DAYS_BACK = 7  # a log that has been silent for longer has stopped, and is not waited for
SAMPLED_ROWS = 50_000
FEW_VISITS, FEW_OF_A_DAY = 3, 0.01


def is_awaited(settings: Settings, date: dt.date) -> bool:
    """Whether some of the day's data is missing and may yet come. Only yesterday's can be late."""
    if date != settings.yesterday() or settings.drift.is_closed(date):
        return False
    try:
        log = open_window(settings, date, DAYS_BACK + 1)
        return log.days is not None and _is_partial(log, to_day(date), settings)
    except InputError:
        return False  # pull says what is wrong
    except OutageError:
        return False  # pull has the retries, and reports the outage if it lasts


def _is_partial(log: Window, day: int, settings: Settings) -> bool:
    earlier = [night for night in log.nights if night < day]
    if problems := [problem for file, problem in log.broken.items() if log.is_tonights(file)]:
        return not any(each.lacks_column for each in problems)  # a file may be half written
    if not earlier or day not in log.nights:
        return bool(earlier)
    # The same weekday a week ago knows best when the shop shuts.
    like = [day - 7] if day - 7 in earlier else earlier
    if 2 * log.counts[day].kept < min(log.counts[night].kept for night in like):
        return True
    keys = key_ranges(log.counts[day].kept, SAMPLED_ROWS)[0]
    tonight, usual = (
        Traffic(log.rows(nights, keys).in_order(), settings.timezone) for nights in ([day], like)
    )
    if tonight.quarter is None or usual.quarter is None or not len(tonight.rows):
        return False
    to_come = usual.weight[usual.quarter > tonight.quarter.max() + 1].sum()
    return bool(to_come / len(like) > FEW_VISITS and to_come > FEW_OF_A_DAY * usual.visits)
