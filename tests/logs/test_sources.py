"""Every source gives the same log, and reads no more of it than a night needs."""

import datetime as dt
import json
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from recdq.errors import InputError, RecdqError
from recdq.events.read import read_log, read_window
from recdq.events.rows import to_events
from recdq.night.reading import open_window
from recdq.settings import load_settings
from recdq.sources.files import to_day
from recdq.sources.parts import list_parts
from tests.logs.shop import (
    LAST,
    QUICK,
    ZONE,
    as_arrow,
    events_in,
    expected_events,
    shop_rows,
    shuffled,
    write_daily,
)

NIGHT = LAST - dt.timedelta(1)
WEEK = (NIGHT - dt.timedelta(6), NIGHT)


def compress(name, codec, suffix):
    with pa.output_stream(name + suffix, codec) as stream:
        stream.write(Path(name).read_bytes())
    return {"log": name + suffix}


@pytest.fixture
def sources(request):
    """The options that read the shop from each source, which has its own order of rows."""

    def csv():
        shuffled(0).to_csv("log.csv", index=False)
        return {"log": "log.csv"}

    def parquet():
        shuffled(1).to_parquet("log.parquet", row_group_size=500)
        return {"log": "log.parquet"}

    def json_lines():
        shuffled(2).to_json("log.jsonl", orient="records", lines=True, date_format="iso")
        return {"log": "log.jsonl"}

    def hive():
        write_daily(shuffled(3), "hive/year={0.year}/month={0.month}/day={0.day}/part-0.parquet")
        return {"log": "hive"}

    def in_bucket(seed, pattern):
        name = request.getfixturevalue("bucket")
        write_daily(shuffled(seed), f"upload{seed}/{pattern}")
        remote = request.getfixturevalue("s3_server").filesystem()
        fs.copy_files(f"upload{seed}", f"{name}/logs{seed}", destination_filesystem=remote)
        return {"log": f"s3://{name}/logs{seed}"}

    def in_postgres(seed, name, time, **options):
        (server := request.getfixturevalue("postgres")).load(
            name,
            as_arrow(shuffled(seed)),
            f"ALTER TABLE {name} ALTER rating TYPE numeric(3, 2)",
            f"ALTER TABLE {name} ALTER user_id TYPE numeric(22, 2)",
            f"ALTER TABLE {name} ALTER timestamp TYPE {time}",
        )
        return {"log": server.address} | (options or {"table": name})

    query = "SELECT * FROM queried WHERE timestamp >= :start AND timestamp < :end -- the window"
    return {
        "CSV": csv,
        "gzip": lambda: compress(csv()["log"], "gzip", ".gz"),
        "Parquet": parquet,
        "JSON Lines": json_lines,
        "zstd": lambda: compress(json_lines()["log"], "zstd", ".zst"),
        "Hive": hive,
        "S3 Parquet": lambda: in_bucket(4, "dt={0}/part-0.parquet"),
        "S3 CSV": lambda: in_bucket(5, "{0:%Y/%m/%d}/events.csv.gz"),
        "PostgreSQL": lambda: in_postgres(6, "stamped", "timestamptz"),
        "PostgreSQL milliseconds": lambda: in_postgres(
            7, "counted", "bigint USING extract(epoch FROM timestamp) * 1000"
        ),
        "PostgreSQL text": lambda: in_postgres(7, "spelt", "text"),
        "PostgreSQL query": lambda: in_postgres(8, "queried", "timestamptz", query=query),
        "function": lambda: {"log": "python://tests.logs.shop:from_warehouse"},
    }


def test_every_source_gives_the_same_events(sources):
    for name, make in sources.items():
        settings = load_settings(**make(), timezone=ZONE, window_days=7)
        assert events_in(read_log(settings)) == expected_events(), name
        assert events_in(read_window(settings, to_day(NIGHT))) == expected_events(*WEEK), name


def test_every_source_gives_the_same_night(sources, call):
    nights = []
    for at, name in enumerate(["CSV", "Parquet", "JSON Lines", "PostgreSQL", "S3 Parquet"]):
        options = sources[name]()
        flags = [options.pop("log"), *(f"--{key}={value}" for key, value in options.items())]
        flags += ["--dataset", at, "--timezone", ZONE, "--slices", "country", "--min-core", 3]
        night = json.loads(
            call("run", *flags, *QUICK[:4], "--skip", "benchmark", "--date", NIGHT, "--json")
        )
        tables = [
            pd.read_parquet(Path(night["folder"], f"{t}.parquet"))
            for t in ("users", "interactions")
        ]
        del night["intake"]["files"]
        kept = ("status", "intake", "checks", "scores", "drift", "signals")
        nights.append([night[key] for key in kept] + [table.to_dict("list") for table in tables])
    assert nights[0][0] == "warming_up"
    assert all(night == nights[0] for night in nights)


def test_a_night_fetches_only_its_own_partitions_from_a_bucket(sources, s3_server):
    settings = load_settings(**sources["S3 CSV"](), timezone=ZONE, window_days=2)
    read_window(settings, to_day(dt.date(2024, 3, 27)))
    bucket = settings.log.split("/")[2]
    fetched = re.findall(rf"GET /{bucket}/logs5/2024/(../..)/events", s3_server.requests())
    assert set(fetched) == {"03/25", "03/26", "03/27", "03/28"}  # and one on each side


def test_a_bucket_takes_an_object_or_a_glob(sources):
    log = sources["S3 CSV"]()["log"]
    april = expected_events(dt.date(2024, 4, 1))
    for pattern in ("2024/04/", "*/04/*/*.csv.gz", "**/04/*/events.*"):
        assert events_in(read_log(load_settings(log=f"{log}/{pattern}", timezone=ZONE))) == april
    one = read_log(load_settings(log=f"{log}/2024/04/02/events.csv.gz"))
    assert events_in(one) == expected_events(LAST, LAST)
    with pytest.raises(InputError, match="There is no"):
        read_log(load_settings(log=f"{log}/*.csv.gz"))


def test_columns_that_are_not_needed_are_not_read(postgres):
    shop_rows().to_parquet("log.parquet", compression=None)
    country = pq.ParquetFile("log.parquet").metadata.row_group(0).column(4)
    with Path("log.parquet").open("r+b") as file:
        file.seek(country.dictionary_page_offset)
        file.write(b"\xff" * country.total_compressed_size)
    assert events_in(read_log(load_settings(log="log.parquet"))) == expected_events()
    with pytest.raises(InputError, match="cannot be read"):
        read_log(load_settings(log="log.parquet", slices="country"))

    postgres.load("wide", as_arrow(shop_rows()))
    options = {"log": postgres.address, "query": "SELECT *, 1 / (0 * rating) AS cost FROM wide"}
    assert events_in(read_log(load_settings(**options))) == expected_events()
    with pytest.raises(RecdqError, match="division by zero"):
        read_log(load_settings(**options, slices="cost"))


@pytest.mark.parametrize("kind", ["timestamptz", "bigint USING extract(epoch FROM timestamp)"])
def test_postgres_sends_the_window_and_the_rows_with_no_usable_time(postgres, kind):
    rows = shop_rows().copy()
    rows.loc[:2, "timestamp"] = [pd.NaT, *pd.to_datetime(["1970-01-02", "2199-01-01"], utc=True)]
    postgres.load("odd", as_arrow(rows), f"ALTER TABLE odd ALTER timestamp TYPE {kind}")
    table = load_settings(log=postgres.address, table="odd", timezone=ZONE, window_days=7)
    in_week = rows["timestamp"].dropna().dt.tz_convert(ZONE).dt.date.between(*WEEK).sum()
    assert len(read_log(table, *map(to_day, WEEK)).rows) == in_week + 3

    for log in (read_window(table, to_day(NIGHT)), open_window(table, NIGHT)):
        dropped = log.intake().dropped
        assert (dropped["unreadable_time"], dropped["time_out_of_range"]) == (1, 2)
    assert open_window(table, NIGHT).rows_elsewhere == len(rows) - in_week - 3


def test_postgres_types_and_names_come_through(postgres):
    user = "123e4567-e89b-12d3-a456-426614174000"
    with postgres.cursor() as cursor:
        cursor.execute("CREATE TYPE verb AS ENUM ('buy', 'view')")
        columns = '"User ""ID""" uuid, sku char(6), action verb, at timestamp, tags jsonb'
        cursor.execute(f'CREATE TABLE "Shop Events" ({columns})')
        rows = [(user, "007", verb, "2024-06-01 00:30", "{}") for verb in ("buy", "view")]
        cursor.execute(f'INSERT INTO "Shop Events" VALUES {rows[0]}, {rows[1]}')
    options = {"table": 'public."Shop Events"', "time": "at", "positive_events": "buy"}
    settings = load_settings(log=postgres.address, timezone=ZONE, window_days=1, **options)
    events = to_events(read_window(settings, to_day(dt.date(2024, 6, 1))).rows)
    assert (events.user_ids.to_pylist(), events.item_ids.to_pylist()) == ([user], ["007"])
    assert events.time.tolist() == [pd.Timestamp("2024-05-31 23:30").value // 1000]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({}, "--table or --query"),
        ({"table": "nothing"}, 'relation "nothing" does not exist'),
        ({"table": "events; DROP TABLE events"}, "no table name"),
        ({"query": "SELEC 1"}, "syntax error"),
        ({"query": "SELECT 1 AS user, 2 AS item, ARRAY[1, 2] AS rating"}, "'rating' holds lists"),
    ],
)
def test_a_mistake_about_a_database_is_no_outage(postgres, options, says):
    with pytest.raises(InputError, match=says):
        read_log(load_settings(log=postgres.address, **options))


def test_a_query_cannot_write(postgres):
    with postgres.cursor() as cursor:
        cursor.execute("CREATE SEQUENCE counter")
    with pytest.raises(RecdqError, match="read-only"):
        read_log(load_settings(log=postgres.address, query="SELECT 1 u, nextval('counter') i"))


@pytest.mark.parametrize(
    ("log", "says"),
    [
        ("python://tests.logs.shop:from_nowhere", "cannot read a NoneType"),
        ("python://tests.logs.shop:absent", "did not load"),
        ("mysql://127.0.0.1/shop", "cannot read mysql://"),
    ],
)
def test_a_source_that_cannot_work_says_why(log, says):
    with pytest.raises(InputError, match=says):
        read_log(load_settings(log=log))


@pytest.mark.parametrize(
    "pattern",
    [
        "{0}.csv",
        "events_{0:%Y%m%d}.csv",
        "events-{0:%Y%m%d}23.csv",
        "{0:%Y/%m/%d}/0.csv",
        "{0.year}/{0.month}/{0.day}/0.csv",
        "_date={0}/hour=3/0.csv",
        "dt={0:%Y%m%d}/written-20250101.csv",
        "{0}/part-0-20120304-e89b-12d3-a456-426614174000.csv",
    ],
)
def test_a_partition_s_day_is_found_in_its_path(pattern):
    write_daily(shop_rows(), f"log/{pattern}")
    day = to_day(NIGHT)
    assert [f.day for f in list_parts(load_settings(log="log"), (day, day)).parts] == [
        day - 1,
        day,
        day + 1,
    ]


def test_hive_folders_are_columns():
    for country, rows in shop_rows().groupby("country"):
        write_daily(rows.drop(columns="country"), f"log/country={country}/dt={{0}}/0.parquet")
    log = read_log(load_settings(log="log", where="country = DE"))
    assert log.intake().dropped["filtered"] == (shop_rows()["country"] != "DE").sum()
