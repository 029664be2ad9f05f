"""The time column where names alone do not settle it: found by its values, or made of two."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from recdq.errors import InputError
from recdq.sources.dates import kind_of
from recdq.sources.names import describes_user_or_item, plain

# For some columns, by position, the values of the first rows that have one. None if it has no rows.
Sample = Callable[[list[int]], list[list[str]] | None]
SAMPLED_ROWS = 50
SHARE_THAT_MUST_FIT = 0.9
_DATE_WORD = r"date|datum|day|fecha|dt"
_CLOCK_WORD = r"time(ofday)?|clock|uhrzeit|zeit|heure|hora|tm"
_TIME_LIKE = re.compile(r"time|date|stamp|epoch|when|day|(^|[\W_])(ts|dt|at|on|t)$", re.IGNORECASE)
_ID_LIKE = re.compile(r"(id|key|no|number|code|isbn|hash|ip|session|visit)$")
_NOT_THE_EVENT_S = re.compile(r"birth|dob|releas|signup|regist|expir|publish|joined|since|launch")


def kind_of_column(values: Sequence[str]) -> str | None:
    """What nearly all of them look like. Dates count as moments once one has a time of day."""
    kinds = Counter(map(kind_of, values))
    if kinds["moment"]:
        kinds["moment"] += kinds.pop("date", 0)
    if not values:
        return None
    [(kind, count)] = kinds.most_common(1)
    return kind if count >= SHARE_THAT_MUST_FIT * len(values) else "text"


def with_its_pair(header: Sequence[str], at: int, sample: Sample, is_named: bool) -> list[int]:
    """The column, or a date and a time of day if it is one of those and the log has the other."""
    names = [plain(name) for name in header]
    if re.search(f"({_CLOCK_WORD})$", names[at]):
        dates = [n for n, name in enumerate(names) if re.search(f"({_DATE_WORD})$", name)]
        dates = [n for n in dates if not _NOT_THE_EVENT_S.search(names[n])]
        dates = [n for n in dates if _stem(names[n]) == _stem(names[at])] or dates
        if len(dates) != 1:
            return [at]
        date, clock = _kinds(sample, [dates[0], at])
        if date == "date" and clock == "clock":
            return [dates[0], at]
        # Beside a date, a `time` of 35 is how long something took.
        is_duration = names[at] == "time" and clock == "number" and date in ("date", "moment")
        return dates if is_duration and not is_named else [at]
    clocks = [
        n
        for n, name in enumerate(names)
        if re.search(f"({_CLOCK_WORD})$", name) and _stem(name) == _stem(names[at])
    ]
    if is_named or len(clocks) != 1 or _kinds(sample, [at, *clocks]) != ["date", "clock"]:
        return [at]
    return [at, *clocks]


def _stem(name: str) -> str:
    return re.sub(f"({_DATE_WORD}|{_CLOCK_WORD})$", "", name)


def _kinds(sample: Sample, positions: list[int]) -> list[str | None]:
    return [kind_of_column(values) for values in sample(positions) or [[]] * len(positions)]


def by_values(header: Sequence[str], free: list[int], sample: Sample, source: str) -> int | None:
    """The one column of dates among those that are `free` of another role."""
    hinted = [at for at in free if _TIME_LIKE.search(header[at].strip())]
    if not free or (columns := sample(free)) is None:
        return next(iter(hinted), None)
    dated = [at for at, values in zip(free, columns, strict=True) if _has_dates(header[at], values)]
    likely = [
        at
        for at in dated
        if not _NOT_THE_EVENT_S.search(plain(header[at])) and not describes_user_or_item(header[at])
    ]
    if dated and len(likely) != 1:
        listed = " and ".join(repr(header[at][:40]) for at in dated[:5])
        raise InputError(
            f"{source} has dates in {listed}, and it is not clear when each event happened; "
            "name the column with --time, or pass --time none."
        )
    return next(iter(likely), None)


def _has_dates(name: str, values: list[str]) -> bool:
    """Numbers count only where the name allows: an order's id may look like seconds since 1970."""
    if (kind := kind_of_column(values)) == "number":
        day_numbers = (re.fullmatch(r"(3[3-9]|4\d)\d{3}([.,]\d+)?", v.strip()) for v in values)
        return bool(_TIME_LIKE.search(name.strip())) and all(day_numbers)
    if kind not in ("date", "moment", "epoch"):
        return False
    return not (values[0].strip().isdigit() and _ID_LIKE.search(plain(name)))
