"""Files as warehouses, trackers and spreadsheets write them give the rows of a clean file."""

import datetime as dt
import functools
import gzip
import hashlib
import io
import json
import lzma
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from recdq.errors import InputError
from recdq.events import read_events
from recdq.events.read import read_log
from recdq.night.reading import open_window
from recdq.settings import load_settings
from tests.logs.shop import events_in, write


@functools.cache
def clean():
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.choice(12 * 86_400, 700, replace=False))
    columns = {
        "user_id": rng.integers(100, 130, 700),
        "item_id": [f"p{n}" for n in rng.integers(30, size=700)],
        "rating": rng.choice([2.0, 4.0, 5.0], 700),
        "timestamp": pd.Timestamp("2024-03-05") + pd.to_timedelta(seconds, "s"),
        "title": rng.choice(["Red chair", "Lamp"], 700),
    }
    return pd.DataFrame(columns).astype({"timestamp": "datetime64[us]"})


def expected(rows):
    ids = (rows[name].astype(str) for name in ("user_id", "item_id"))
    return sorted(zip(*ids, rows["rating"], rows["timestamp"].astype("int64"), strict=True))


def csv(rows=None, **options):
    return (clean() if rows is None else rows).to_csv(index=False, **options)


def spelt(time_format, hours=0):
    times = clean()["timestamp"] + pd.Timedelta(hours=hours)
    return write("log.csv", csv(clean().assign(timestamp=times.dt.strftime(time_format))))


def in_two_columns(date="date", time="time"):
    times = clean()["timestamp"].dt
    return clean().drop(columns="timestamp").assign(**{date: times.date, time: times.time})


def day_numbers():
    days = (clean()["timestamp"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    return clean().assign(timestamp=days)


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("log.xlsx")
    return "log.xlsx"


def cells(rows):
    return [[*rows.columns], *rows.astype(object).to_numpy().tolist()]


def parquet(rows=None, **changed):
    table = pa.Table.from_pandas(clean() if rows is None else rows, preserve_index=False)
    pq.write_table(
        pa.table(dict(zip(table.column_names, table.columns, strict=True)) | changed), "log.parquet"
    )
    return "log.parquet"


def daily(pattern, content):
    for date, rows in clean().groupby(clean()["timestamp"].dt.date):
        write(f"log/{pattern(date)}", content(date, rows))
    return "log"


def compacted():
    write_deltalake("log", clean()[:350])
    write_deltalake("log", clean()[350:], mode="append")
    DeltaTable("log").optimize.compact()
    return "log"


def records(rows=None):
    rows = clean() if rows is None else rows
    return rows.astype({"timestamp": str}).to_dict("records")


def sessions():
    return [
        {"user_id": user, "tags": ["a", "b"], "events": records(rows.drop(columns="user_id"))}
        for user, rows in clean().groupby("user_id")
    ] + [{"user_id": 1, "tags": [], "events": []}, {"user_id": 2, "tags": None, "events": None}]


def side_by_side():
    return clean().astype({"timestamp": str}).groupby("user_id", as_index=False).agg(list)


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def from_objects(objects):
    pq.write_table(pa.Table.from_pylist(objects), "log.parquet")
    return "log.parquet"


def is_zipped(date):
    return date.day in (7, 8)


SAME_ROWS = {
    "clean": lambda: write("log.csv", csv()),
    "a spaced offset": lambda: spelt("%Y-%m-%d %H:%M:%S.000 -0800", -8),
    "seven decimals": lambda: spelt("%Y-%m-%d %H:%M:%S.0000000 +00:00"),
    "AM and PM": lambda: spelt("%Y-%m-%d %I:%M:%S %p"),
    "14 digits": lambda: spelt("%Y%m%d%H%M%S"),
    "day numbers": lambda: write("log.csv", csv(day_numbers())),
    "day numbers with commas": lambda: write("log.csv", csv(day_numbers(), sep=";", decimal=",")),
    "two columns": lambda: write("log.csv", csv(in_two_columns())),
    "two columns of an order": lambda: write(
        "log.csv", csv(in_two_columns("OrderDate", "OrderTime"))
    ),
    "two columns in German": lambda: write("log.csv", csv(in_two_columns("Datum", "Uhrzeit"))),
    "two typed columns": lambda: parquet(in_two_columns()),
    "two columns of a workbook": lambda: workbook(log=cells(in_two_columns())),
    "a time of day in daily folders": lambda: daily(
        "dt={}/0.csv".format,
        lambda _, rows: csv(in_two_columns().drop(columns="date").loc[rows.index]),
    ),
    "a duration called time": lambda: parquet(
        clean().rename(columns={"timestamp": "date"}).assign(time=35)
    ),
    "a time found by its values": lambda: write("log.csv", csv().replace("timestamp", "wann")),
    "a time found by its type": lambda: parquet(clean().rename(columns={"timestamp": "wann"})),
    "a workbook": lambda: workbook(log=cells(clean())),
    "a workbook with notes and a title": lambda: workbook(
        notes=[["Exported", "today"]], log=[["Ratings"], [], *cells(clean()), [], [None, ""]]
    ),
    "zip": lambda: write("log.zip", zipped({"s.csv": csv()})),
    "zip from a Mac, in parts": lambda: write(
        "log.zip",
        zipped(
            {"log/": "", "log/a.csv": csv(clean()[:9]), "log/b.jsonl": lines(records(clean()[9:]))}
            | {"__MACOSX/log/._a.csv": b"\0\5", "log/README.txt": "Ratings"}
        ),
    ),
    "zip of Parquet": lambda: write("log.zip", zipped({"a.parquet": clean().to_parquet()})),
    "xz": lambda: write("log.csv.xz", lzma.compress(csv().encode())),
    "xz in two streams": lambda: write(
        "log.csv.xz", b"".join(lzma.compress(part.encode()) for part in (csv()[:99], csv()[99:]))
    ),
    "a JSON array": lambda: write("log.json", json.dumps(records(), indent=1)),
    "a JSON array on one line": lambda: write("log.json", json.dumps(records())),
    "a JSON array in an object": lambda: write(
        "log.json", json.dumps({"data": records()}, indent=1)
    ),
    "JSON objects run together": lambda: write("log", "".join(map(json.dumps, records()))),
    "lists of events in JSON": lambda: write("log.jsonl", lines(sessions())),
    "lists of events in Parquet": lambda: from_objects(sessions()),
    "lists of lists in JSON": lambda: write("log.jsonl", lines([{"visits": sessions()}])),
    "lists of lists in Parquet": lambda: from_objects([{"visits": sessions()}]),
    "lists side by side in JSON": lambda: write(
        "log.jsonl", lines(side_by_side().to_dict("records"))
    ),
    "lists side by side in Parquet": lambda: parquet(side_by_side()),
    "UTF-16": lambda: write("log.txt", csv(sep="\t").encode("utf-16")),
    "UTF-16 with no mark": lambda: write("log.txt", csv(sep="\t").encode("utf-16-le")),
    "JSON in UTF-16": lambda: write("log.json", lines(records()).encode("utf-16")),
    "a nested user": lambda: parquet(
        clean().drop(columns="user_id"),
        user=[{"id": n, "created_at": "2020-01-01"} for n in clean()["user_id"]],
    ),
    "decimal ids": lambda: parquet(
        user_id=pa.array(map(Decimal, clean()["user_id"].tolist()), pa.decimal128(38, 9))
    ),
    "Hive's Parquet": lambda: daily(
        "dt={}/000000_0".format, lambda _, rows: rows.to_parquet(index=False)
    ),
    "Hive's text": lambda: daily(
        "dt={}/000000_0".format,
        lambda _, rows: csv(rows.drop(columns="title"), sep="\1", header=False),
    ),
    "gzip with no ending": lambda: daily(
        "{:%Y/%m/%d}/stream-1".format, lambda _, rows: gzip.compress(lines(records(rows)).encode())
    ),
    "some days zipped": lambda: daily(
        lambda date: f"{date}.csv" + ".zip" * is_zipped(date),
        lambda date, rows: zipped({"day.csv": csv(rows)}) if is_zipped(date) else csv(rows),
    ),
    "a compacted Delta table": compacted,
}


def assert_gives(log, rows, **options):
    """Both as a whole log, and as a night's digests."""
    settings = load_settings(log=log, window_days=3, **options)
    whole = read_log(settings)
    assert (events_in(whole), whole.intake().rows_dropped, whole.broken) == (expected(rows), 0, {})
    night = open_window(settings, dt.date(2024, 3, 9))
    days = rows["timestamp"].dt.day
    assert [count.rows for count in night.counts.values()] == [(days == n).sum() for n in (7, 8, 9)]


@pytest.mark.parametrize("case", SAME_ROWS)
def test_an_export_gives_the_clean_file_s_rows(case):
    assert_gives(SAME_ROWS[case](), clean())


@pytest.mark.parametrize(
    ("word", "saved_as", "options"),
    [
        ("Café", "cp1252", {}),
        ("€ Größe", "cp1252", {}),
        ("椅子", "shift_jis", {"encoding": "sjis"}),
    ],
)
def test_ids_keep_their_letters_in_another_encoding(word, saved_as, options):
    rows = clean().assign(item_id=f"{word} " + clean()["item_id"])
    assert_gives(write("log.csv", csv(rows).encode(saved_as)), rows, **options)


def test_one_damaged_title_does_not_change_a_file_s_encoding():
    rows = clean().assign(item_id="é" + clean()["item_id"])
    assert_gives(write("log.csv", csv(rows).encode()[:-2] + b"\xc3\n"), rows)


@pytest.mark.parametrize(
    ("size", "kind", "spell"),
    [(16, pa.binary(16), lambda raw: uuid.UUID(bytes=raw)), (12, pa.binary(), bytes.hex)],
)
def test_binary_ids_are_spelt_as_their_owners_would(size, kind, spell):
    raw = [hashlib.md5(b"%d" % n).digest()[:size] for n in clean()["user_id"]]
    assert_gives(parquet(user_id=pa.array(raw, kind)), clean().assign(user_id=[*map(spell, raw)]))


def test_users_deleted_from_a_delta_table_are_gone():
    write_deltalake("log", clean())
    DeltaTable("log").delete("user_id < 110")
    assert_gives("log", clean().query("user_id >= 110"))


def test_times_that_a_spreadsheet_rounded_are_never_used():
    milliseconds = clean()["timestamp"].astype("int64") // 1000
    rounded = milliseconds.map("{:.5E}".format)
    write("log.csv", csv(clean().assign(timestamp=rounded)))
    with pytest.raises(
        InputError, match=r"times were rounded by a spreadsheet, like 1.709\d\dE\+12"
    ):
        read_events(load_settings(log="log.csv"))
    write("log.csv", csv(clean().assign(timestamp=[*rounded[:5], *milliseconds[5:]])))
    assert events_in(read_log(load_settings(log="log.csv"))) == expected(clean()[5:])


# Twelve users, each with six of eight items, on six days of March.
VISITS = [
    (user, (user + n) % 8 + 1, dt.datetime(2024, 3, 13 + n, 10, user, n, tzinfo=dt.UTC))
    for user in range(1, 13)
    for n in range(6)
]


def visits(row, header=""):
    rows = (row.format(u=u, i=i, t=t, s=int(t.timestamp())) + "\n" for u, i, t in VISITS)
    return header + "".join(rows)


def in_lists():
    events = [
        (u, {"aid": i, "ts": int(t.timestamp()) * 1000, "type": "clicks"}) for u, i, t in VISITS
    ]
    return lines({"session": n, "events": [e for u, e in events if u == n]} for n in range(1, 13))


FIVE_COLUMNS = visits("{u},50{i},7{i},pv,{s}")
TEXT_IDS = visits('user_{u:06}\t{t:%Y-%m-%dT%H:%M:%SZ}\tab-{i}\tBand {i}\t\t"Song {i}')


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (visits("{u},{t:%Y-%m-%dT%H:%M:%S}.000Z,30000010{i},0"), {}),
        (visits("{t:%d/%m/%Y %H:%M},{u},{i}"), {}),
        (FIVE_COLUMNS, {"user": "1", "item": "2", "time": "5"}),
        (FIVE_COLUMNS, {"user": "1", "item": "2", "event": "4", "positive_events": "pv"}),
        (TEXT_IDS, {"user": "1", "item": "3", "time": "2"}),
        (visits("{u},{i},{t:%Y-%m-%d,%H:%M}"), {"user": "1", "item": "2", "time": "3+4"}),
        (visits("{i},{u},{s}", "what,who,when\n"), {"user": "2", "item": "1"}),
        (visits("{u},{i},{s}", "0,1,2\n"), {"user": "0", "item": "1", "time": "2"}),
        (visits("{t.month}/{t.day}/2024,{u},{i}", "TRANSACTION_DT,CUSTOMER_ID,PRODUCT_ID\n"), {}),
        (visits("{u},{i},{t:%F %T}", "user_id,product_id,derived_tstamp\n"), {}),
        (visits("{u},{i},{s},1990-01-31,{s}", "user,item,order_id,birth_date,seen\n"), {}),
        (visits("{u},{i},{s}000000", "user_pseudo_id,items.item_id,event_timestamp\n"), {}),
        (in_lists(), {}),
        (in_lists(), {"item": "events"}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_columns_are_found_or_named_and_init_writes_them_down(call, content, options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    call("init", write("log.txt", content), *flags)
    for settings in (load_settings(**options), load_settings()):
        events = read_events(settings)
        assert (len(events), events.shape, events.rating) == (72, (12, 8), None)
        days = events.time.astype("datetime64[us]").astype("datetime64[D]").tolist()
        assert sorted(days) == sorted(time.date() for *_, time in VISITS)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (FIVE_COLUMNS, r"--user 1 --item 2 --time 5. Its first row is 1: '1', 2: '502', 3: '72'"),
        (TEXT_IDS, r"--user 1 --item 3 --time 2. Its first row is 1: 'user_000001'"),
        (visits("{u},{s},{i}"), "--user 1 --item 3 --time 2"),
        (visits("{u},{t:%F},30.2{i},{i}"), "has no header"),
        (visits("{u},{i},{t:%F},{t:%F}", "user,item,paid,sent\n"), "'paid' and 'sent'.*--time"),
        (visits("{u},{i},1990-01-31", "user,item,birthday\n"), "'birthday'.*--time none"),
        (
            '{"user": 1, "item": [1, 2], "time": [1710324060]}\n',
            "'item' and 'time' differ in length",
        ),
        (
            zipped({"a.csv": "user,item\n1,2", "b.csv": "user,item,rating\n1,2,3"}),
            "different columns",
        ),
        (zipped({"a.csv": "user,item\n1,2", "b.docx": "?"}), "b.docx is among the log's files"),
        (zipped({"a.csv": "user,item\n1,2"})[:-9], "cannot be read"),
        (zipped({"xl/workbook.xml": "<"}), "damaged workbook"),
        (gzip.compress(gzip.compress(b"user,item\n")), "packed twice"),
        (lzma.compress(FIVE_COLUMNS.encode())[:-20], "cut short|no header"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", r"\.xls workbook"),
    ],
    ids=lambda value: "" if len(value) > 60 or isinstance(value, bytes) else value,
)
def test_what_cannot_be_told_is_refused_with_its_cause(content, says):
    with pytest.raises(InputError, match=says):
        read_events(load_settings(log=write("log.txt", content)))


def test_a_workbook_with_two_logs_needs_its_sheet_named():
    log = workbook(March=cells(clean()), Sample=cells(clean()[:5]))
    with pytest.raises(InputError, match="sheets 'March', 'Sample'; name the log's with --table"):
        read_log(load_settings(log=log))
    assert events_in(read_log(load_settings(log=log, table="Sample"))) == expected(clean()[:5])


def test_ids_that_a_workbook_rounded_are_refused():
    with pytest.raises(InputError, match="rounded"):
        read_events(load_settings(log=workbook(log=[["user", "item"], *[[2**60, "a"]] * 3])))


def test_a_file_in_the_folder_is_read_or_holds_no_data_or_is_named():
    log = daily("{}.csv".format, lambda _, rows: csv(rows).replace("timestamp", "wann"))
    for name in ("_SUCCESS", ".DS_Store", "README.md", "a.csv.crc", "~$a.xlsx", "a.csv.tmp"):
        write(f"log/{name}", "?")
    write("log/2024-03-17.csv", "user_id,item_id,rating,wann,title\n")
    assert_gives(log, clean())
    for name in ("2024-03-07.csv.bak", "2024-03-07.orc", "notes"):
        path = Path(write(f"log/{name}", "?"))
        with pytest.raises(InputError, match=name):
            read_events(load_settings(log=log))
        path.unlink()


@pytest.mark.parametrize("case", ["lists of events in JSON", "lists of events in Parquet"])
def test_clean_rows_of_lists_are_a_log_of_the_same_events(call, case):
    log = SAME_ROWS[case]()
    call("clean", log, "--date", "2024-03-16", "--out", "out.parquet")
    assert events_in(read_log(load_settings(log="out.parquet"))) == expected(clean())
    assert "tags" in pq.read_schema("out.parquet").names
