"""Times as warehouses, shops, servers and spreadsheets write them."""

import datetime as dt
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recdq.events.raw import request_for
from recdq.events.times import DateOrder, parse_times
from recdq.settings import Settings
from recdq.sources.dates import kind_of

ZONED = [
    "%Y-%m-%d %H:%M:%S.%f %z",
    "%Y-%m-%dT%H:%M:%S%z[America/New_York]",
    "%Y-%m-%d %H:%M:%S %z %Z",
    "%Y-%m-%d %H:%M:%S %Z",
    "%a %b %d %H:%M:%S %z %Y",
    "%a %b %d %H:%M:%S %Z %Y",
    "%a, %d %b %Y %H:%M:%S %z",
    "%a %b %d %Y %H:%M:%S GMT%z (Eastern Time)",
    "%d/%b/%Y:%H:%M:%S %z",
    "%Y%m%dT%H%M%S%z",
]
LOCAL = [
    "%Y/%m/%d %H:%M:%S",
    "%Y-%m-%d %H:%M:%S,000",
    "%Y-%m-%d-%H.%M.%S.%f",
    "%Y-%m-%d %I:%M:%S\N{NARROW NO-BREAK SPACE}%p",
    "%d-%b-%y %I.%M.%S.%f %p",
    "%d%b%Y:%H:%M:%S",
    "%b %d %Y  %I:%M:%S:000%p",
    "%A, %B %d, %Y at %I:%M:%S %p",
    "%d.%m.%Y, %H:%M:%S",
    "%Y年%m月%d日 %H:%M:%S",
    "%Y%m%d %H%M%S",
    "%Y%m%d%H%M%S",
    "%Y%m%d%H%M%S000",
]
NEW_YORK = "America/New_York"


def parsed(texts, zone="UTC"):
    dataset = Settings(dataset="log", timezone=zone)
    chunk = request_for(dataset).convert("time", pa.array(texts, pa.string()))
    times = parse_times([chunk], dataset, "log", DateOrder())
    return times.cast(pa.timestamp("us", "UTC")).to_pylist()


@settings(max_examples=15)
@given(st.datetimes(dt.datetime(1995, 1, 1), dt.datetime(2024, 1, 1)))
def test_a_time_comes_back_however_it_was_written(naive):
    utc = naive.replace(microsecond=0, tzinfo=dt.UTC)
    zoned = [utc.astimezone(ZoneInfo(NEW_YORK)).strftime(form) for form in ZONED]
    texts = zoned + [utc.strftime(form) for form in LOCAL]
    assert dict(zip(texts, parsed(texts), strict=True)) == dict.fromkeys(texts, utc)
    assert {kind_of(text) for text in texts} <= {"date", "moment"}


@pytest.mark.parametrize(
    ("text", "zone", "utc"),
    [
        ("Jul 5 2024 2:30PM", NEW_YORK, "2024-07-05 18:30"),
        ("5th July 2024", NEW_YORK, "2024-07-05 04:00"),
        ("202407051430", NEW_YORK, "2024-07-05 18:30"),
        ("20240705143000", NEW_YORK, "2024-07-05 18:30"),
        ("45478.5", NEW_YORK, "2024-07-05 16:00"),
        ("2024-07-05 14:30:00 +0200", NEW_YORK, "2024-07-05 12:30"),
        ("2024-07-05 14:30:00 UTC", NEW_YORK, "2024-07-05 14:30"),
        ("2024-07-05 14:30:00 Europe/Paris", NEW_YORK, "2024-07-05 12:30"),
        ("2024-07-05 14:30:00 BST", "UTC", "2024-07-05 13:30"),
        ("2024-07-05 14:30:00 CST", "Asia/Shanghai", "2024-07-05 06:30"),
    ],
)
def test_a_time_with_no_zone_is_in_the_dataset_s(text, zone, utc):
    assert parsed([text], zone) == [dt.datetime.fromisoformat(f"{utc}Z")]


def test_what_is_no_time_is_not_made_one():
    texts = ["2024-02-30", "2024-03-05 25:00", "2024-03-05 13:00 AM", "14:30", "March 2024", ""]
    texts += ["2024-03-05 10:00 XYZ", "20241305003307", None]
    assert parsed(texts) == [None] * len(texts)


def test_an_order_is_not_taken_for_day_numbers():
    times = parsed([str(n) for n in range(1, 60_000, 100)])
    assert [time.timestamp() for time in times] == list(range(1, 60_000, 100))
