"""Time columns to microseconds since 1970, and those to days in the dataset's time zone."""

import datetime as dt
from contextlib import suppress
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.events.values import runs_of_one_type, to_numpy, with_nulls
from recdq.settings import Settings
from recdq.sources.engine import database
from recdq.sources.files import to_date, to_day

Span = tuple[dt.datetime, dt.datetime]  # the end is not in it
EARLIEST = dt.date(1990, 1, 1)
DAY_MICROSECONDS = 86_400_000_000
_NO_TIME = np.iinfo(np.int64).min
_BLOCK = 2**16
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")
_UNAMBIGUOUS = ("%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")

# The unit shows in the size: 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
_FROM_NUMBER = """CASE
    WHEN n BETWEEN 19700101 AND 21001231 AND try_strptime(n::BIGINT::VARCHAR, '%Y%m%d') NOT NULL
        THEN epoch_us(strptime(n::BIGINT::VARCHAR, '%Y%m%d')::TIMESTAMPTZ)
    WHEN abs(n) < 1e11 THEN (n * 1e6)::BIGINT
    WHEN abs(n) < 1e14 THEN (n * 1e3)::BIGINT
    WHEN abs(n) < 1e17 THEN n::BIGINT
    WHEN abs(n) < 1e19 THEN (n / 1e3)::BIGINT END"""
_ANY_TIME = f"""
    SELECT CASE
        WHEN n NOT NULL THEN {_FROM_NUMBER}
        WHEN regexp_matches(t, '^\\d{{4}}') THEN epoch_us(try_cast(t AS TIMESTAMPTZ)) END
    FROM (SELECT trim(t) AS t, try_cast(t AS DOUBLE) AS n FROM times)"""


def span_of(first: int, last: int, timezone: str) -> Span:
    start, end = (
        dt.datetime.combine(to_date(day), dt.time(), ZoneInfo(timezone))
        for day in (first, last + 1)
    )
    return start, end


def plausible_span(timezone: str) -> Span:
    """No event is older than the web or later than tomorrow."""
    return span_of(to_day(EARLIEST), to_day(dt.date.today()) + 1, timezone)


def shrink_times(text: pa.Array, settings: Settings) -> pa.Array:
    """Text that is all plain ISO as timestamps, which Arrow reads far quicker than DuckDB."""
    for kind in () if settings.time_format else (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            text[:64].cast(kind)  # a cast that fails is slow
            return text.cast(kind)
    return text


def parse_times(chunks: list[pa.Array], settings: Settings, source: str) -> pa.Array:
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
        parsed = to_numpy(_parse_in_database(column, settings, source), _NO_TIME)
        for place, _ in parts:
            place[:], parsed = parsed[: len(place)], parsed[len(place) :]
    return with_nulls(times, times == _NO_TIME)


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
    return next((u for u in (10**6, 10**3, 1) if low * u >= 10**14 and high * u < 10**17), None)


def _parse_in_database(column: pa.ChunkedArray, settings: Settings, source: str) -> pa.ChunkedArray:
    with database() as connection:
        connection.execute("SET TimeZone = ?", [settings.timezone])

        def query(sql: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
            connection.register("times", pa.table({"t": values}))
            return connection.sql(sql).to_arrow_table().column(0)

        def spelt(values: pa.ChunkedArray, formats: list[str]) -> pa.ChunkedArray:
            listed = ", ".join(str(duckdb.ConstantExpression(each)) for each in formats)
            # %Y also accepts "11", as the year 11.
            sql = f"""
                SELECT epoch_us(if(year(s) < 100, s + INTERVAL 2000 YEAR, s)::TIMESTAMPTZ)
                FROM (SELECT try_strptime(trim(t), [{listed}]) AS s FROM times)"""
            return query(sql, values)

        if pa.types.is_temporal(column.type):
            return query("SELECT epoch_us(t::TIMESTAMPTZ) FROM times", column)
        if settings.time_format:
            try:
                return spelt(column.cast(pa.string()), [settings.time_format])
            except duckdb.Error:
                raise InputError(
                    f"time_format {settings.time_format!r} is no strptime format; "
                    "write it like '%d/%m/%Y %H:%M'."
                ) from None
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return query(f"SELECT {_FROM_NUMBER} FROM (SELECT t::DOUBLE AS n FROM times)", column)

        column = column.cast(pa.string())
        times = query(_ANY_TIME, column)
        if not times.null_count:
            return times
        rest = pc.if_else(times.is_null(), column, None)
        day_first, month_first = (
            spelt(rest, [date + clock for date in dates + _UNAMBIGUOUS for clock in _CLOCKS])
            for dates in (_DAY_FIRST, _MONTH_FIRST)
        )
    differ = pc.not_equal(day_first, month_first)
    fits_better = day_first.null_count - month_first.null_count
    if not fits_better and pc.any(differ).as_py():
        raise InputError(
            f"In {source}, {rest.filter(differ)[0].as_py()!r} could be day-first or month-first; "
            "say which with --time-format, for example '%d/%m/%Y %H:%M'."
        )
    return pc.coalesce(times, month_first if fits_better > 0 else day_first)


def local_days(times: pa.Array, timezone: str) -> pa.Array:
    micros, days = to_numpy(times, 0), np.empty(len(times), np.int32)
    for start in range(0, len(times), _BLOCK):
        block = micros[start : start + _BLOCK]
        if timezone != "UTC":
            local = pc.local_timestamp(pa.array(block, pa.timestamp("us", timezone)))
            block = local.view(pa.int64()).to_numpy()
        days[start : start + _BLOCK] = block // DAY_MICROSECONDS
    return (
        pa.array(days)
        if not times.null_count
        else with_nulls(days, times.is_null().to_numpy(False))
    )
