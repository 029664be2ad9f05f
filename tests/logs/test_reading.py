import datetime as dt
import gzip
import json
import re
from unittest.mock import patch

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recdq.errors import InputError
from recdq.events import read_events
from recdq.events.read import read_log, read_window
from recdq.events.rows import to_events
from recdq.events.text_codes import dictionary_of
from recdq.settings import load_settings
from recdq.sources.files import to_day

NOON = 1_308_139_200  # 2011-06-15 12:00 UTC
CLEAN = (
    f"user,item,rating,time\n007,a,4.5,{NOON}\n7,b,3,{NOON + 60}\n-9007199254740993,a,1,{NOON}\n"
)
EVENTS = {("007", "a", 4.5, NOON), ("7", "b", 3, NOON + 60), ("-9007199254740993", "a", 1, NOON)}
BODY = CLEAN.split("\n", 1)[1]

# Keys change their order and their type from line to line.
JSON_LINES = (
    f'{{"user": "007", "item": "a", "rating": 4.5, "time": {NOON}}}\n'
    '{"time": "2011-06-15T12:01:00Z", "user": 7, "item": "b", "rating": "3", "tags": [1]}\n'
    f'{{"user": -9007199254740993, "item": "a", "rating": 1, "time": {NOON}000}}\n'
)


def as_set(events):
    ids = (
        events.user_ids.take(events.user).to_pylist(),
        events.item_ids.take(events.item).to_pylist(),
    )
    return set(zip(*ids, events.rating, events.time // 10**6, strict=True))


def read(tmp_path, content, name="log.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_events(load_settings(log=path, **options))


def with_times(noon, minute_later):
    return CLEAN.replace(str(NOON + 60), minute_later).replace(str(NOON), noon)


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "pipes": CLEAN.replace(",", "|"),
    "double colons, no header": BODY.replace(",", "::"),
    "spaces, no header": BODY.replace(",", " "),
    "typed header": "user_id:token,item_id:token,rating:float,timestamp:float\n" + BODY,
    "other names and cases": "Customer ID,ASIN,Stars,Date\n" + BODY,
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Ratings export\n\n" + CLEAN,
    "title from a spreadsheet": "Ratings export,,,\n,,,\n" + CLEAN,
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "a NUL in another column": CLEAN.replace("\n", ",a\0b\n", 2).replace("0\n", "0,\n"),
    "float ids": CLEAN.replace("\n7,", "\n7.0,"),
    "an extra column with line ends": CLEAN.replace("\n", ',"two\nlines"\n').replace(
        '"two\nlines"', "note", 1
    ),
    "spaces, with a header": CLEAN.replace(",", " "),
    "double colons, with a header": CLEAN.replace(",", "::"),
    "names from public datasets": "customer_id,asin,rate,TIMESTAMP\n" + BODY,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a title of two quoted lines": '"Ratings,\nJune"\n' + CLEAN,
    "a separator at the end of each line": CLEAN.replace("\n", ",\n"),
    "a pandas index": "," + "".join(f"{line}\n{n}," for n, line in enumerate(CLEAN.split()))[:-2],
    "quoted, with tabs": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", "\t"),
    "quoted, with tabs and no header": re.sub(r"[^,\n]+", r'"\g<0>"', BODY).replace(",", "\t"),
    "no header, and a separator at the end": BODY.replace("\n", ",\n"),
    "no header, and a missing rating": f"8,a,NaN,{NOON}\n" + BODY,
    "no header, from NumPy": BODY.replace("4.5", "4.50e+00").replace(str(NOON), f"{NOON:.18e}"),
    "no header, and every rating with an exponent": re.sub(
        r",(4\.5|3|1),", lambda found: f",{float(found[1]):.1E},", BODY
    ),
    "JSON Lines under a comment": "// June\n" + JSON_LINES,
    "JSON Lines with old Mac line ends": JSON_LINES.replace("\n", "\r"),
    "day first, with fractions": with_times("15/06/2011 12:00:00.000", "15 Jun 2011 12:01:00.0"),
    "JSON Lines": JSON_LINES,
    "JSON Lines from Windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "JSON Lines with a float id": JSON_LINES.replace('"user": 7,', '"user": 7.0,'),
    "JSON Lines with records": re.sub(r'"user": ([^,}]+)', r'"user": {"id": \1}', JSON_LINES),
    "nanoseconds": with_times(f"{NOON}000000000", f"{NOON + 60}000000000"),
    "fractional seconds": with_times(f"{NOON}.0", f"{NOON + 60}.000"),
    "milliseconds": with_times(f"{NOON}000", f"{NOON + 60}000"),
    "microseconds": with_times(f"{NOON}000000", f"{NOON + 60}000000"),
    "ISO": with_times("2011-06-15 12:00:00", "2011-06-15T12:01:00Z"),
    "ISO with offsets": with_times("2011-06-15T14:00:00+02:00", "2011-06-15 07:01:00-05"),
    "day first": with_times("15/06/2011 12:00", "15.06.2011 12:01"),
    "month first": with_times("6/15/2011 12:00 PM", "6/15/11 12:01"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_clean_file_s_events(tmp_path, spelling):
    assert as_set(read(tmp_path, SPELLINGS[spelling])) == EVENTS


def test_files_may_differ_in_format_column_order_and_type(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(
        gzip.compress(f"item,user,time,rating\na,007,{NOON},4.5".encode())
    )
    when = pd.Timestamp(NOON + 60, unit="s")
    pd.DataFrame({"user": [7.0], "item": "b", "rating": 3, "time": when}).to_parquet(
        tmp_path / "b.parquet"
    )
    big = {"rating": [1.0], "user": -9007199254740993, "item": pd.Categorical(["a"]), "time": NOON}
    pd.DataFrame(big).to_parquet(tmp_path / "c.parquet")
    (tmp_path / "_SUCCESS").touch()
    for log in (tmp_path, tmp_path / "[a-c].*"):
        assert as_set(read_events(load_settings(log=log))) == EVENTS


@given(st.lists(st.tuples(st.text("a0 ,;\"'é\n=#"), st.text("b7,\t|")), min_size=1, max_size=8))
def test_any_quoted_id_comes_back_as_it_was_written(tmp_path_factory, pairs):
    pairs = [(f"u{user}.", f"i{item}.") for user, item in pairs]
    frame = pd.DataFrame(pairs, columns=["user", "item"]).assign(rating=5, time=NOON)
    events = read(tmp_path_factory.mktemp("log"), frame.to_csv(index=False))
    assert as_set(events) == {(*pair, 5, NOON) for pair in pairs}


IDS = st.sampled_from(
    ["7", "007", "0", "-7", "-0", "+7", "0x7", "7e0", "7.5", str(2**64), str(2**31)]
)
NOTES = st.text('a,"\n', max_size=6)
ROWS = st.lists(
    st.tuples(IDS, IDS, st.integers(1, 5), st.integers(NOON, NOON + 10**8), NOTES),
    min_size=1,
    max_size=30,
)


@given(ROWS, st.sampled_from([",", ";", "|", "json"]), st.integers(64, 200))
def test_no_cut_between_blocks_changes_a_row(tmp_path_factory, rows, form, block_bytes):
    """Each block is parsed on its own, and its ids are held as numbers if it has no others."""
    frame = pd.DataFrame(rows, columns=["user", "item", "rating", "time", "note"])
    if form == "json":
        content = "".join(json.dumps(row) + "\n" for row in frame.to_dict("records"))
    else:
        content = frame.to_csv(sep=form, index=False)
    with patch("recdq.sources.blocks.BLOCK_BYTES", block_bytes):
        events = read(tmp_path_factory.mktemp("log"), content)
    assert (as_set(events), len(events)) == ({row[:4] for row in rows}, len(rows))


@given(st.sampled_from([CLEAN, BODY.replace(",", "::"), JSON_LINES]), st.data())
def test_a_damaged_file_is_read_or_refused_in_words(tmp_path_factory, text, data):
    content = bytearray(text.encode())
    junk = st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b"\r", b",", b"{", b"9" * 30])
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 20))] = data.draw(junk)
    try:
        events = read(tmp_path_factory.mktemp("log"), bytes(content))
    except InputError as error:
        assert "log.csv" in str(error) and "\n" not in str(error)
    else:
        assert len(events) <= len(content.splitlines())


ID_TYPES = [pa.int8(), pa.uint64(), pa.float32(), pa.decimal128(22, 0), pa.large_string()]
ID_TYPES += [pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.string())]
RATING_TYPES = [pa.uint8(), pa.float16(), pa.float64(), pa.decimal128(22, 2), pa.string()]
TIME_TYPES = [pa.timestamp("s"), pa.timestamp("ns", "Asia/Tokyo"), pa.date32(), pa.date64()]
TIME_TYPES += [pa.string(), pa.large_string(), pa.int64()]


@given(
    st.lists(
        st.tuples(*map(st.sampled_from, (ID_TYPES, RATING_TYPES, TIME_TYPES)), st.integers(0, 2)),
        min_size=1,
        max_size=3,
    )
)
def test_columns_may_change_type_between_files(tmp_path_factory, files):
    folder, midnight, expected = tmp_path_factory.mktemp("log"), NOON - 43_200, []
    for at, (id_type, rating_type, time_type, rows) in enumerate(files):
        ids = pa.array([str(at), None, "9"][: rows + bool(rows)], pa.string())
        columns = {
            "user": ids.cast(id_type),
            "item": pa.repeat(at, len(ids)),
            "rating": pa.repeat(4, len(ids)).cast(rating_type),
            "time": pa.repeat(pa.scalar(midnight, pa.timestamp("s")), len(ids)).cast(time_type),
        }
        pq.write_table(pa.table(columns), folder / f"{at}.parquet")
        expected += [(user, str(at), 4, midnight) for user in ids.drop_null().to_pylist()]
    assert as_set(read_events(load_settings(log=folder))) == set(expected)


@pytest.mark.filterwarnings("error")
def test_text_that_is_not_utf_8_does_no_harm_outside_the_needed_columns(tmp_path):
    content = CLEAN.replace("\n", ',"£5"\n') + "8,café\n"
    assert as_set(read(tmp_path, content.encode("latin-1"))) == EVENTS


def test_ids_that_were_rounded_to_floats_are_refused():
    ids = pd.DataFrame({"user": [2.0**60, 2.0**61, 7], "item": 1})
    ids.to_csv("log.csv", index=False)
    ids.to_parquet("log.parquet")
    for log in ("log.csv", "log.parquet"):
        with pytest.raises(InputError, match=r"2 of 3 rows .* rounded"):
            read_events(load_settings(log=log))


def test_long_text_ids_keep_their_rows_when_coded_in_turns(tmp_path):
    rows = {(f"u{n % 17}", f"i{n % 23}", 4, NOON + n) for n in range(300)}
    content = "".join(",".join(map(str, row)) + "\n" for row in sorted(rows))
    with (
        patch("recdq.sources.blocks.BLOCK_BYTES", 256),
        patch("recdq.events.raw.TEXT_ROWS_HELD", 40),
    ):
        assert as_set(read(tmp_path, content)) == rows


@given(st.lists(st.lists(st.none() | st.text("ab\0é", max_size=20), max_size=20), min_size=1))
def test_the_kernel_s_codes_spell_the_same_ids(chunks):
    chunks = [[*chunk, *map(str, range(3000 * (len(chunk) == 3)))] for chunk in chunks]
    with patch("recdq.events.text_codes.ROWS_WORTH_A_KERNEL", 0):
        coded = dictionary_of([pa.array(["cut", *chunk], pa.string())[1:] for chunk in chunks])
    assert coded.to_pylist() == [each for chunk in chunks for each in chunk]
    assert len(coded.dictionary.unique()) == len(coded.dictionary)


def test_every_dropped_row_is_counted_once_by_its_reason(tmp_path):
    bad = {
        "missing_user": [f"NA,a,4,{NOON}", f",a,4,{NOON}"],
        "missing_item": [f"1,,4,{NOON}"],
        "missing_rating": [f"1,a,good,{NOON}"],
        "rating_out_of_range": [f"1,a,50,{NOON}"],
        "unreadable_time": ["1,a,4,soon", ",a,4,"],
        "time_out_of_range": ["1,a,4,0", "1,a,4,2999-01-01"],
        "malformed": ["1,a", f"1,a,b,4,{NOON}"],
    }
    (tmp_path / "log.csv").write_text(
        CLEAN + "\n".join(row for rows in bad.values() for row in rows)
    )
    log = read_log(load_settings(log="log.csv"))
    intake = log.intake()
    assert intake.dropped == {reason: len(rows) for reason, rows in bad.items()}
    assert (intake.rows_read, intake.rows_dropped) == (14, 11)
    assert as_set(to_events(log.rows)) == EVENTS


@pytest.mark.parametrize(
    ("content", "options", "says"),
    [
        ("who,item,rating\n1,2,3\n", {}, r"log.csv has no user column among 'who'.*--user"),
        ("a,b\n1,2\n", {}, r"no user column among 'a', 'b'"),
        (CLEAN, {"item": "sku"}, r"no column 'sku'.*--item"),
        ("user_id,customer_id,item\n1,2,3\n", {}, r"'user_id' and 'customer_id' could each be"),
        (
            with_times("03/04/2011", "04/04/2011"),
            {},
            r"'03/04/2011' could be day-first.*--time-format",
        ),
        (
            CLEAN.replace(",3,", ",8,").replace(",1,", ",10,"),
            {},
            r"'rating' outside 0 to 5.*--positive-above",
        ),
        (with_times("noon", "later"), {}, r"no readable time in 'time'"),
        ("1,2,3,4,5\n6,7,8,9,1\n", {}, "add a header"),
        ("", {}, "empty"),
        (b"user,item\n1,\xc3\xa9\n" + b"2,b\n" * 99 + b"3,caf\xe9\n", {}, "--encoding"),
        (b"PAR1 cut short", {}, "cannot be read"),
        (CLEAN + "8,b", {}, "cut short in the middle of a row"),
        (CLEAN + 4 * BODY + f"8,b,3,{NOON // 10}", {}, "cut short in the middle of a row"),
        (CLEAN + '8,"b,3,1\n' + BODY, {}, "quotation mark that is never closed"),
        (JSON_LINES[:-9], {}, "cut short in the middle of a row"),
        (json.dumps([{"user": 1, "item": 2}] * 2, indent=2)[:-1], {}, "cut short"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, content, options, says):
    with pytest.raises(InputError, match=says):
        read(tmp_path, content, **options)


def test_a_compressed_file_that_is_cut_short_is_an_error(tmp_path):
    rows = "".join(f"{n},{n * 7919 % 1013},4,{NOON + n}\n" for n in range(50_000))
    with pytest.raises(InputError, match="cannot be read"):
        read(tmp_path, gzip.compress((CLEAN + rows).encode())[:-2000], "log.csv.gz")


def test_days_follow_the_time_zone_across_a_clock_change(tmp_path):
    times = ["2011-03-26T23:30:00Z", "2011-03-27T23:30:00Z", "2011-03-27 23:30:00"]
    content = "user,item,time\n" + "".join(f"{n},a,{time}\n" for n, time in enumerate(times))
    events = read(tmp_path, content, timezone="Europe/London")
    assert events.day.tolist() == [to_day(dt.date(2011, 3, day)) for day in (26, 28, 27)]


def test_a_window_reads_its_own_files_and_picks_up_late_events(tmp_path):
    for day in range(1, 10):
        late = f"late,a,2011-06-{day - 1:02}\n" * (day == 7)
        (tmp_path / f"2011-06-{day:02}.csv").write_text(
            f"user,item,time\nu{day},a,2011-06-{day:02}\n{late}"
        )
    (tmp_path / "2011-06-01.csv").write_bytes(b"\0")
    log = read_window(load_settings(log=tmp_path, window_days=3), to_day(dt.date(2011, 6, 6)))
    assert to_events(log.rows).user_ids.to_pylist() == ["late", "u4", "u5", "u6"]
    assert not log.broken


def test_monthly_files_are_not_mistaken_for_daily_ones(tmp_path):
    for month in (4, 5, 6):
        rows = "".join(f"u{month}-{day},a,2011-0{month}-{day}\n" for day in (10, 20))
        (tmp_path / f"2011-0{month}-01.csv").write_text("user,item,time\n" + rows)
    log = read_window(load_settings(log=tmp_path, window_days=5), to_day(dt.date(2011, 5, 22)))
    assert to_events(log.rows).user_ids.to_pylist() == ["u5-20"]


@pytest.mark.parametrize(
    ("log", "rows", "anonymous", "columns"),
    [
        ("amazon.tsv.gz", 195_791, 0, "user item time rating"),
        ("deskdrop.csv.gz", 72_312, 0, "personId contentId timestamp"),
        ("ml-100k.inter", 100_000, 0, "user_id:token item_id:token timestamp:float rating:float"),
        ("ml-100k-split.csv", 54_413, 0, "user item"),
        ("ml-1m-untimed.csv.gz", 1_000_209, 0, "user item rating"),
        ("ml-1m-half.dat.gz", 487_650, 0, "user item time rating"),
        ("online-retail", 541_909, 135_080, "CustomerID StockCode InvoiceDate"),
    ],
)
def test_public_logs_are_read_unaided(real_logs, log, rows, anonymous, columns):
    intake = read_log(load_settings(log=real_logs / log)).intake()
    assert (intake.rows_read, intake.rows_dropped) == (rows, anonymous)
    assert list(intake.columns.values()) == columns.split()
