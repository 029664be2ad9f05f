"""Time columns to microseconds since 1970, and those to days in the dataset's time zone."""

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.machine import cores
from recdq.settings import Settings

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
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


def parse_times(column: pa.ChunkedArray, settings: Settings, source: str) -> pa.ChunkedArray:
    """Null where a value is no time. A time with no offset is in the dataset's time zone."""
    config = {"autoinstall_known_extensions": False, "threads": cores()}
    with duckdb.connect(config=config) as database:  # type: ignore[arg-type]
        database.execute("SET TimeZone = ?", [settings.timezone])
        database.execute("SET enable_progress_bar = false")

        def query(sql: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
            database.register("times", pa.table({"t": values}))
            return database.sql(sql).to_arrow_table().column(0)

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


def local_days(times: pa.ChunkedArray, timezone: str) -> pa.ChunkedArray:
    stamps = times.cast(pa.timestamp("us", timezone))
    local = times.cast(pa.timestamp("us")) if timezone == "UTC" else pc.local_timestamp(stamps)
    return local.cast(pa.date32()).cast(pa.int32())
