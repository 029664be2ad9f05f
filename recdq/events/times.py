"""Time columns to microseconds since 1970, and those to days in the dataset's time zone."""

import functools
from collections.abc import Callable, Iterable
from contextlib import suppress

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.events.values import runs_of_one_type, to_numpy, with_nulls
from recdq.settings import Settings
from recdq.sources.engine import database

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
            day_first, month_first = _both_ways(pa.chunked_array([times]), "UTC")
            if lead := day_first.null_count - month_first.null_count:
                return lead
        return 0


def shrink_times(text: pa.Array, settings: Settings) -> pa.Array:
    """Text that is all plain ISO as timestamps, which Arrow reads far quicker than DuckDB."""
    for kind in () if settings.time_format else (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            text[:64].cast(kind)  # a cast that fails is slow
            return text.cast(kind)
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
        parsed = to_numpy(_parse_in_database(column, settings, source, order), _NO_TIME)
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
    return units[sum(size >= least for least in (1e8, 1e11, 1e14, 1e17))]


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


def _parse_in_database(
    column: pa.ChunkedArray, settings: Settings, source: str, order: DateOrder
) -> pa.ChunkedArray:
    zone = settings.timezone
    if pa.types.is_temporal(column.type):
        return _query("SELECT epoch_us(t::TIMESTAMPTZ) FROM times", column, zone)
    if settings.time_format:
        try:
            return _spelt(column.cast(pa.string()), [settings.time_format], zone)
        except duckdb.Error:
            raise InputError(
                f"time_format {settings.time_format!r} is no strptime format; "
                "write it like '%d/%m/%Y %H:%M'."
            ) from None
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _query(
            f"SELECT {_FROM_NUMBER} FROM (SELECT t::DOUBLE AS n FROM times)", column, zone
        )

    column = column.cast(pa.string())
    times = _query(_ANY_TIME, column, zone)
    if not times.null_count:
        return times
    rest = pc.if_else(times.is_null(), column, None)
    day_first, month_first = _both_ways(rest, zone)
    differ = pc.not_equal(day_first, month_first)
    lead = day_first.null_count - month_first.null_count
    if not lead and pc.any(differ).as_py() and not (lead := order.lead):
        raise AmbiguousDatesError(
            f"In {source}, {rest.filter(differ)[0].as_py()!r} could be day-first or month-first; "
            "say which with --time-format, for example '%d/%m/%Y %H:%M'."
        )
    return pc.coalesce(times, month_first if lead > 0 else day_first)


def _both_ways(text: pa.ChunkedArray, zone: str) -> list[pa.ChunkedArray]:
    """The times read day first, and month first."""
    return [
        _spelt(text, [date + clock for date in dates + _UNAMBIGUOUS for clock in _CLOCKS], zone)
        for dates in (_DAY_FIRST, _MONTH_FIRST)
    ]


def _spelt(text: pa.ChunkedArray, formats: list[str], zone: str) -> pa.ChunkedArray:
    listed = ", ".join(str(duckdb.ConstantExpression(each)) for each in formats)
    # %Y also accepts "11", as the year 11.
    sql = f"""
        SELECT epoch_us(if(year(s) < 100, s + INTERVAL 2000 YEAR, s)::TIMESTAMPTZ)
        FROM (SELECT try_strptime(trim(t), [{listed}]) AS s FROM times)"""
    return _query(sql, text, zone)


def _query(sql: str, times: pa.ChunkedArray, zone: str) -> pa.ChunkedArray:
    with database() as connection:
        connection.execute("SET TimeZone = ?", [zone])
        connection.register("times", pa.table({"t": times}))
        return connection.sql(sql).to_arrow_table().column(0)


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
