"""Dates and times of day as people and programs spell them."""

import datetime as dt
import functools
import re
from contextlib import suppress
from typing import NamedTuple
from zoneinfo import ZoneInfo

# Arrow runs these too, so they use only what RE2 and Python share.
CLOCKED = (
    r"^(?P<before>\D*\d.*?)[ T:_-](?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,:](?P<fraction>\d{1,6})\d*)?)?"
    r" ?(?:(?P<half>[AaPp])\.? ?[Mm]\.?)?(?P<after>(?:\D.*)?)$"
)
COMPACT = r"^(\d{8})[T _-](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"
ODD_SPACES = "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_OF = {name[:n]: at for at, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_FILLER = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|at|of|[年月日]"
)
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?\b")
_ZONES = {
    -8: "pst",
    -7: "pdt mst",
    -6: "mdt cst",
    -5: "cdt est",
    -4: "edt",
    0: "z utc gmt wet",
    1: "bst west cet",
    2: "cest eet",
    3: "eest msk",
    5.5: "ist",
    9: "jst kst",
    10: "aest",
    11: "aedt",
}


class Dated(NamedTuple):
    """What stands around a time of day. The two dates differ only for those like 03/04/2011."""

    day_first: dt.date | None = None
    month_first: dt.date | None = None
    offset: float | None = None  # seconds ahead of UTC


def read_date(before: str, after: str = "", timezone: str = "UTC") -> Dated:
    """`after` may hold a zone and, as in `Tue Mar 05 00:33:07 +0000 2024`, the year."""
    if len(before) > 40 or not re.fullmatch(r"[\w ,./-]+", before):
        return Dated()
    after, zones = re.sub(r"\(.*\)|\[.*\]", "", after.lower()), _abbreviations(timezone)
    words = _words(_OFFSET.sub("", after))
    offset = next((zones[word] for word in words if word in zones), None)
    if found := _OFFSET.search(after):
        offset = int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))
    parts = _words(before.lower()) + [word for word in words if word not in zones]
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) != 3:
        return Dated()
    a, b, c = parts
    if a in _MONTH_OF:
        date = _date(c, a, b)
    elif len(a) == 4:
        date = _date(a, b, c)
    elif b in _MONTH_OF or "." in before:
        date = _date(c, b, a)
    else:
        return Dated(_date(c, b, a), _date(c, a, b), offset)
    return Dated(date, date, offset)


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\d+|[^\W\d_]+", text) if not _FILLER.fullmatch(word)]


def _date(year: str, month: str, day: str) -> dt.date | None:
    with suppress(ValueError, OverflowError):
        century = {4: 0, 2: 1900 if year >= "69" else 2000}.get(len(year))
        if century is not None:
            return dt.date(century + int(year), _MONTH_OF.get(month) or int(month), int(day))
    return None


@functools.cache
def _abbreviations(timezone: str) -> dict[str, float]:
    """CST and IST stand for several zones, so the dataset's own has the last word."""
    known = {name: 3600.0 * hours for hours, names in _ZONES.items() for name in names.split()}
    for month in (1, 7):
        moment = dt.datetime(dt.date.today().year, month, 1, tzinfo=ZoneInfo(timezone))
        known[str(moment.tzname()).lower()] = (moment.utcoffset() or dt.timedelta()).total_seconds()
    return {name: offset for name, offset in known.items() if name.isalpha()}


def kind_of(value: str) -> str:
    """What a value looks like: a date, a moment, a clock, an epoch, a number or text."""
    value = re.sub(*COMPACT, re.sub(ODD_SPACES, " ", value.strip()[:100]))
    if re.fullmatch(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp]\.?[Mm]\.?|Z|[+-][\d:]+)?", value):
        return "clock"
    if re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", value):
        if re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6}|\d{9})?", value) and any(read_date(value[:8])):
            return "date" if len(value) == 8 else "moment"
        number, now = float(value.replace(",", ".")), dt.datetime.now().timestamp() + 2 * 86_400
        return "epoch" if any(8e8 < number / 1000**n < now for n in range(4)) else "number"
    if found := re.match(CLOCKED, value):
        at_midnight = not any(int(found[part] or 0) for part in ("hour", "minute", "second"))
        return (
            ("date" if at_midnight else "moment")
            if _is_date(found["before"], found["after"])
            else "text"
        )
    # 5.1.10 is a version, and 12-3-45 a part number.
    return "date" if _is_date(value, "") and re.search(r"\d{4}|/|[a-zA-Z]", value) else "text"


def _is_date(before: str, after: str) -> bool:
    dates = read_date(before, re.sub(r"[A-Za-z]+/[\w/]+", "", after))[:2]
    return any(date and 1900 <= date.year <= 2200 for date in dates)
