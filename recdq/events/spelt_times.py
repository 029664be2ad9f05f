"""Times that are written out in words and digits, as microseconds since 1970."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.events.values import one_chunk, to_numpy, with_nulls
from recdq.sources.dates import CLOCKED, COMPACT, ODD_SPACES, read_date
from recdq.sources.engine import database
from recdq.sources.files import to_day

DAY_MICROSECONDS = 86_400_000_000


def both_ways(text: pa.Array, zone: str) -> list[pa.Array]:
    """The times read day first, and month first.

    A log has few dates and few ways to write a zone, so only the clocks are read row by row.
    """
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(text, ODD_SPACES, " ")
    text = pc.replace_substring_regex(pc.ascii_trim_whitespace(text), *COMPACT)
    found = pc.extract_regex(text, CLOCKED)
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    before, after = pc.coalesce(parts["before"], text, ""), parts["after"].fill_null("")
    around = pc.binary_join_element_wise(before, after, "\0").dictionary_encode()
    pairs = (each.partition("\0") for each in around.dictionary.to_pylist())
    dates = [read_date(date, rest, zone) for date, _, rest in pairs]
    place, (clock, unclear) = around.indices.to_numpy(), _clocks(parts)
    offset = np.array([date.offset for date in dates], float)[place]
    clock -= np.nan_to_num(offset).astype(np.int64) * 10**6

    def times(read: list[dt.date | None]) -> pa.Array:
        days = np.array([to_day(date) if date else np.nan for date in read])[place]
        micros = np.nan_to_num(days).astype(np.int64) * DAY_MICROSECONDS + clock
        as_if_utc = with_nulls(micros, unclear | np.isnan(days))
        if zone == "UTC":
            return as_if_utc
        sql = "SELECT if(is_local, epoch_us(make_timestamp(t)::TIMESTAMPTZ), t) FROM times"
        return in_database(sql, as_if_utc, zone, is_local=np.isnan(offset))

    day_first, month_first = [d.day_first for d in dates], [d.month_first for d in dates]
    return (
        [times(day_first)] * 2
        if day_first == month_first
        else [*map(times, (day_first, month_first))]
    )


def _clocks(parts: dict[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds since midnight, and a mask of the times of day that there are not."""
    digits = [pc.ascii_lpad(parts[name], 1, "0") for name in ("hour", "minute", "second")]
    digits.append(pc.ascii_rpad(parts["fraction"], 6, "0"))
    hour, minute, second, fraction = (to_numpy(each.cast(pa.int64()), 0) for each in digits)
    half = pc.ascii_lower(parts["half"]).fill_null("")
    am, pm = (pc.equal(half, letter).to_numpy(False) for letter in "ap")
    unclear = (hour > np.where(am, 12, 23)) | (minute > 59) | (second > 60)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    return ((hour * 60 + minute) * 60 + second) * 10**6 + fraction, unclear


def in_database(sql: str, times: pa.Array, zone: str, **others: object) -> pa.Array:
    """One column from a query of the table `times`, which has them as `t`."""
    with database() as connection:
        connection.execute("SET TimeZone = ?", [zone])
        connection.register("times", pa.table({"t": times, **others}))
        return one_chunk(connection.sql(sql).to_arrow_table().column(0))
