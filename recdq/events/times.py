"""Time columns to microseconds since 1970, and those to days in the dataset's time zone."""

import functools
from collections.abc import Callable, Iterable
from contextlib import suppress

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.events.spelt_times import DAY_MICROSECONDS, both_ways, in_database
from recdq.events.values import (
    as_text,
    one_chunk,
    parse_numbers,
    runs_of_one_type,
    to_numpy,
    with_nulls,
)
from recdq.settings import Settings
from recdq.settings.sql import quoted

_NO_TIME = np.iinfo(np.int64).min
_BLOCK = 2**16
_DAY_NUMBERS, _DAY_NUMBER_OF_1970 = (32_874, 55_000), 25_569  # a spreadsheet's, from 1990 to 2050
_ROUNDED = r"^\s*\d([.,]\d{1,5})?E\+(09|1\d)\s*$"

# The unit shows in the size: 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
_FROM_NUMBER = """CASE
    WHEN n BETWEEN 19700101 AND 21001231 AND try_strptime(n::BIGINT::VARCHAR, '%Y%m%d') NOT NULL
        THEN epoch_us(strptime(n::BIGINT::VARCHAR, '%Y%m%d')::TIMESTAMPTZ)
    WHEN abs(n) < 1e11 THEN (n * 1e6)::BIGINT
    WHEN n BETWEEN 1.99e11 AND 2.1e11 OR n BETWEEN 1.99e13 AND 2.1e13
        OR n BETWEEN 1.99e16 AND 2.1e16
        THEN epoch_us(try_strptime(
            rpad(try_cast(t AS BIGINT)::VARCHAR, 17, '0'), '%Y%m%d%H%M%S%g')::TIMESTAMPTZ)
    WHEN abs(n) < 1e14 THEN (n * 1e3)::BIGINT
    WHEN abs(n) < 1e17 THEN n::BIGINT
    WHEN abs(n) < 1e19 THEN (n / 1e3)::BIGINT END"""
# DuckDB takes BST for Bangladesh, so it gets only ISO times with no such abbreviation.
_FROM_ISO = r"""
    SELECT CASE WHEN regexp_matches(t, '^\d{4}\D') AND NOT regexp_matches(t, ' [A-Za-z]{2,5}$')
        THEN epoch_us(try_cast(t AS TIMESTAMPTZ)) END
    FROM times"""


class AmbiguousDatesError(InputError):
    """The settings must say how the log writes its dates. No one file is at fault."""


class DateOrder:
    """Whether a log writes 03/04/2011 day first. Its `other_times` settle what some cannot."""

    def __init__(self, other_times: Callable[[], Iterable[pa.Array]] = tuple) -> None:
        self._other_times = other_times

    @functools.cached_property
    def lead(self) -> int:
        """Above 0 for month first, below 0 for day first, and 0 if nothing tells."""
        for times in (times for times in self._other_times() if times.type == pa.string()):
            day_first, month_first = both_ways(times, "UTC")
            if lead := day_first.null_count - month_first.null_count:
                return lead
        return 0


def shrink_times(text: pa.Array, settings: Settings) -> pa.Array:
    """Text that is all plain ISO as timestamps, which Arrow reads far quicker than DuckDB."""
    in_utc = len(text) and (text[0].as_py() or "").endswith(" UTC")  # as BigQuery writes them
    iso = pc.replace_substring(text, " UTC", "Z") if in_utc else text
    for kind in () if settings.time_format else (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            iso[:64].cast(kind)  # a cast that fails is slow
            return iso.cast(kind)
    return text


def parse_times(
    chunks: list[pa.Array], settings: Settings, source: str, order: DateOrder
) -> pa.Array:
    """Null where a value is no time. A time with no offset is in the dataset's time zone."""
    times = np.empty(sum(map(len, chunks)), np.int64)
    # The others are parsed by type and together, since one value can settle day-first for all.
    others: dict[pa.DataType, list[tuple[np.ndarray, pa.Array]]] = {}
    at = 0
    for chunk in (chunk for run in runs_of_one_type(chunks) for chunk in run.chunks):
        place, at = times[at : at + len(chunk)], at + len(chunk)
        if unit := _unit_in_microseconds(chunk, settings):
            place[:] = to_numpy(chunk.view(pa.int64()) if _is_stamp(chunk) else chunk, 0)
            place *= unit
            if chunk.null_count:
                place[chunk.is_null().to_numpy(False)] = _NO_TIME
        else:
            others.setdefault(chunk.type, []).append((place, chunk))
    for parts in others.values():
        column = pa.chunked_array([chunk for _, chunk in parts])
        parsed = to_numpy(_parse(column, settings, source, order), _NO_TIME)
        for place, _ in parts:
            place[:], parsed = parsed[: len(place)], parsed[len(place) :]
    return with_nulls(times, times == _NO_TIME)


def form_of(chunks: list[pa.Array]) -> str | None:
    """How a source writes its times: "local", "zoned", or the unit that it counts from 1970."""
    if not chunks:
        return None
    if _is_stamp(first := chunks[0]):
        return "zoned" if first.type.tz else "local"
    is_number = pa.types.is_integer(first.type) or pa.types.is_floating(first.type)
    size = (pc.approximate_median(first).as_py() or 0) if is_number else 0
    units = ("local", "seconds", "milliseconds", "microseconds", "nanoseconds")
    return (
        "local"
        if _is_digits(size)
        else units[sum(size >= least for least in (1e8, 1e11, 1e14, 1e17))]
    )


def _is_digits(number: float) -> bool:
    """Whether it spells a date and a time of day, as 20240305003307 does."""
    return any(1.99 * size <= number <= 2.1 * size for size in (1e11, 1e13, 1e16))


def _is_stamp(chunk: pa.Array) -> bool:
    return pa.types.is_timestamp(chunk.type)


def _unit_in_microseconds(chunk: pa.Array, settings: Settings) -> int | None:
    """Where every value counts the same unit from 1970 in UTC, so that nothing needs parsing."""
    if _is_stamp(chunk):
        in_utc = chunk.type.tz or settings.timezone == "UTC"
        return {"s": 10**6, "ms": 10**3, "us": 1}.get(chunk.type.unit) if in_utc else None
    if settings.time_format or not pa.types.is_integer(chunk.type):
        return None
    low, high = (bound or 0 for bound in pc.min_max(chunk).as_py().values())
    if _is_digits(low) or _is_digits(high):
        return None
    return next((u for u in (10**6, 10**3, 1) if low * u >= 10**14 and high * u < 10**17), None)


def _parse(column: pa.ChunkedArray, settings: Settings, source: str, order: DateOrder) -> pa.Array:
    zone = settings.timezone
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return in_database("SELECT epoch_us(t::TIMESTAMPTZ) FROM times", column, zone)
    if settings.time_format:
        return _in_format(column.cast(pa.string()), settings.time_format, zone)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _from_numbers(column, column.cast(pa.float64(), safe=False), zone)

    text = pc.utf8_trim_whitespace(as_text(one_chunk(column)))
    times = pa.nulls(len(text), pa.int64())
    if (numbers := parse_numbers(text, grouped=False)).null_count < len(text):
        times = _from_numbers(text, _unless_rounded(numbers, text, source), zone)
        text = pc.if_else(numbers.is_null(), text, None)
    if text.null_count == len(text):
        return times
    day_first, month_first = both_ways(text, zone)
    differ = pc.not_equal(day_first, month_first)
    lead = day_first.null_count - month_first.null_count
    if not lead and pc.any(differ).as_py() and not (lead := order.lead):
        raise AmbiguousDatesError(
            f"In {source}, {text.filter(differ)[0].as_py()!r} could be day-first or month-first; "
            "say which with --time-format, for example '%d/%m/%Y %H:%M'."
        )
    times = pc.coalesce(times, month_first if lead > 0 else day_first)
    rest = pc.if_else(times.is_null(), text, None)  # such as those that name their zone in full
    if rest.null_count == len(rest):
        return times
    return pc.coalesce(times, in_database(_FROM_ISO, rest, zone))


def _from_numbers(written: pa.Array, numbers: pa.Array, zone: str) -> pa.Array:
    """A spreadsheet's day numbers are told from a mere order, such as 1, 2, 3, by their range."""
    days = pc.and_(pc.greater_equal(numbers, _DAY_NUMBERS[0]), pc.less(numbers, _DAY_NUMBERS[1]))
    sql = _FROM_NUMBER
    if (pc.mean(days).as_py() or 0) > 0.9:
        milliseconds = f"round((n - {_DAY_NUMBER_OF_1970}) * 86400000)::BIGINT"
        local = f"epoch_us(epoch_ms({milliseconds})::TIMESTAMPTZ)"
        sql = f"CASE WHEN abs(n) < 1e6 THEN {local} ELSE {sql} END"
    return in_database(f"SELECT {sql} FROM times", written, zone, n=numbers)


def _unless_rounded(numbers: pa.Array, text: pa.Array, source: str) -> pa.Array:
    """A spreadsheet saves 1709598787000 as 1.70960E+12, which may be on another day."""
    rounded = pc.match_substring_regex(text, _ROUNDED)
    if pc.mean(rounded).as_py() > 0.5:
        raise InputError(
            f"In {source}, the times were rounded by a spreadsheet, like "
            f"{text.filter(rounded)[0].as_py()}; export them again, and do not save them in one."
        )
    return pc.if_else(rounded, None, numbers)


def _in_format(text: pa.ChunkedArray, time_format: str, zone: str) -> pa.Array:
    # %Y also accepts "11", as the year 11.
    sql = f"""
        SELECT epoch_us(if(year(s) < 100, s + INTERVAL 2000 YEAR, s)::TIMESTAMPTZ)
        FROM (SELECT try_strptime(trim(t), {quoted(time_format)}) AS s FROM times)"""
    try:
        return in_database(sql, text, zone)
    except duckdb.Error:
        raise InputError(
            f"time_format {time_format!r} is no strptime format; write it like '%d/%m/%Y %H:%M'."
        ) from None


def local_clock(times: np.ndarray, timezone: str) -> np.ndarray:
    """What the zone's clocks showed at those times, also as microseconds since 1970."""
    if timezone == "UTC":
        return times
    return (
        pc.local_timestamp(pa.array(times, pa.timestamp("us", timezone)))
        .view(pa.int64())
        .to_numpy()
    )


def local_days(times: pa.Array, timezone: str) -> pa.Array:
    micros, days = to_numpy(times, 0), np.empty(len(times), np.int32)
    for start in range(0, len(times), _BLOCK):
        block = slice(start, start + _BLOCK)
        days[block] = local_clock(micros[block], timezone) // DAY_MICROSECONDS
    return with_nulls(days, times.is_null().to_numpy(False))
