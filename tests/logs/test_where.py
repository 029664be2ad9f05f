"""`where` keeps what SQL keeps, from every source, and reaches nothing but the row."""

import datetime as dt
import socket
from itertools import product
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from recdq.drift.sql import is_among, is_during
from recdq.errors import InputError
from recdq.events.read import log_from_table, read_log
from recdq.events.rows import to_events
from recdq.night.reading import open_window
from recdq.settings import Settings, load_settings
from recdq.settings.sql import sealed
from tests.logs.shop import ZONE, as_arrow, write

CONDITIONS = [
    "quantity > 0",
    "quantity<=2.5",
    "quantity = 2.50",
    "quantity IN (-1, 10)",
    "quantity <> 10",
    "quantity between 0 and 2.5",
    "abs(quantity) * cost >= 2",
    "quantity > cost",
    "quantity = cost",
    "\"ship to\" = 'bosnia and herzegovina'",
    "\"ship to\" not in ('eire', 'd''ivoire')",
    "\"ship to\" like 'e%'",
    "\"ship to\" NOT LIKE '%a'",
    'length("ship to") = 4',
    "regexp_matches(\"ship to\", '^[de]')",
    "big = 9007199254740993",
    "gift",
    "gift = false",
    "timestamp >= '2024-03-02'",
    "timestamp::date = date '2024-03-01'",
    "hour(timestamp) < 12",
    "sent > timestamp + interval 1 day",
    "case when gift then cost else 0 end > 0",
]
ORDERS = pd.DataFrame(
    product(
        (-1, 0, 2.5, 10),
        ("eire", "d'ivoire", "bosnia and herzegovina"),
        (2**53, 2**53 + 1),
        pd.to_datetime(["2024-03-01 09:00", "2024-03-02 15:00"]),
    ),
    columns=["quantity", "ship to", "big", "timestamp"],
).assign(
    user=lambda rows: rows.index.astype(str),
    item="a",
    cost=2.5,
    gift=lambda rows: rows.index % 3 == 0,
    sent=pd.Timestamp("2024-03-03"),
)
EXPRESSIONS = st.recursive(
    st.sampled_from(CONDITIONS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
        | inner.map("not ({})".format)
    ),
    max_leaves=3,
)


def kept(rows, where):
    log = log_from_table(rows, Settings(dataset="orders", where=where), "orders")
    return to_events(log.rows).user_ids.to_pylist()


def assert_as_in_sql(where):
    expected = sorted(duckdb.from_df(ORDERS).filter(where).df()["user"])
    assert kept(ORDERS, where) == kept(ORDERS.astype(str), where) == expected, where


def test_each_condition_keeps_what_sql_keeps_with_or_without_types():
    for where in CONDITIONS:
        assert_as_in_sql(where)


@examples(max_examples=15)
@given(EXPRESSIONS)
def test_conditions_combine_as_in_sql(where):
    assert_as_in_sql(where)


@pytest.mark.parametrize(
    ("where", "users"),
    [
        ("n > 0", "ab"),
        ("n != 1", "bcd"),
        ("n != ''", "abd"),
        ("not (n > 1)", "acd"),
        ("n is null", "cd"),
        ("coalesce(n, 5) > 1", "bcd"),
        ("land = 'EIRE'", "ab"),
        ("land not in ('eire', 'Channel Islands')", "cd"),
        ("land not like 'E%'", "cd"),
        ("land = FR", "d"),
        ('land = "FR"', "d"),
        ("cast(land as varchar) = 'Eire'", "b"),
        ("version = '7.10'", "a"),
        ("version = '7.0'", "c"),
    ],
)
def test_text_matches_in_any_case_and_a_missing_value_only_what_it_is_not(where, users):
    rows = {"user": [*"abcd"], "item": "x", "n": ["1", "2", None, "NULL"]}
    rows |= {"land": ["EIRE", "Eire", None, "FR"], "version": ["7.10", "7.1", "7.0", None]}
    assert kept(pd.DataFrame(rows), where) == [*users]


def test_text_that_is_no_number_is_counted_unless_the_rest_decides():
    write("log.csv", "user,item,price\n1,a,free\n2,b,free\n3,c,5\n")
    dropped = (
        read_log(load_settings(log="log.csv", where="price > 0 or item = 'a'")).intake().dropped
    )
    assert (dropped["not_a_number"], dropped.get("filtered", 0)) == (1, 0)


def incident_rows():
    """On the day that London's clocks went forward."""
    times = pd.date_range("2024-03-30 22:00", "2024-04-01 02:00", freq="30min", tz="UTC")
    rows = product(times, ["7.0", "7.10", "7.1", None], ["iOS", "o'web", None])
    rows = pd.DataFrame(rows, columns=["timestamp", "app version", "platform"])
    return rows.assign(user=rows.index.astype(str), item="a").astype({"timestamp": "M8[us, UTC]"})


TIMES = {
    "zoned": lambda times: times,
    "local": lambda times: times.dt.tz_convert(ZONE).dt.tz_localize(None),
    "milliseconds": lambda times: times.astype("int64") // 1000,
}


@pytest.mark.parametrize(("source", "form"), [*product(["csv", "jsonl", "parquet", "sql"], TIMES)])
def test_an_incident_s_condition_drops_just_its_rows(request, source, form):
    rows, options = incident_rows(), {"log": f"log.{source}"}
    written = rows.assign(timestamp=TIMES[form](rows["timestamp"]))
    if source == "sql":
        (server := request.getfixturevalue("postgres")).load("incident", as_arrow(written))
        options = {"log": server.address, "table": "incident"}
    elif source == "jsonl":
        written.to_json("log.jsonl", orient="records", lines=True, date_format="iso")
    else:
        getattr(written, f"to_{source}")(options["log"], index=False)
    night = dt.date(2024, 3, 31)
    seen = open_window(load_settings(**options, timezone=ZONE), night).files[-1].time_form
    start, end = (dt.datetime(2024, *at, tzinfo=ZoneInfo(ZONE)) for at in ((3, 31, 14), (4, 1)))
    during = rows["timestamp"].between(start, end, "left")
    for place in ({"app version": ["7.0"]}, {"app version": ["7.10"], "platform": ["o'web", None]}):
        terms = [
            *(is_among(*pair) for pair in place.items()),
            is_during("timestamp", seen, start, end),
        ]
        settings = load_settings(**options, timezone=ZONE, where=f"NOT ({' AND '.join(terms)})")
        named = rows.fillna("-").isin({c: [v or "-" for v in own] for c, own in place.items()})
        theirs = during & named[[*place]].all(axis=1)
        assert to_events(read_log(settings).rows).user_ids.to_pylist() == sorted(
            rows["user"][~theirs]
        )
        assert open_window(settings, night).tonight().dropped == {"filtered": theirs.sum()}


@pytest.mark.parametrize(
    ("header", "early", "late"),
    [
        ("date,time", "2024-03-05,13:59", "2024-03-05,14:00"),
        ("time", "20240305135900", "20240305140000"),
        ("time", "5 Mar 2024 1:59 PM", "5 Mar 2024 2:00 PM"),
    ],
)
def test_a_condition_on_the_time_holds_however_the_log_spells_it(header, early, late):
    log, day = (
        write("log.csv", f"user,item,{header}\na,x,{early}\nb,x,{late}\n"),
        dt.date(2024, 3, 5),
    )
    window = open_window(load_settings(log=log), day)
    start, end = (dt.datetime(2024, 3, 5, hour, tzinfo=dt.UTC) for hour in (14, 15))
    during = is_during(window.columns["time"], window.files[0].time_form, start, end)
    rows = read_log(load_settings(log=log, where=f"NOT ({during})")).rows
    assert to_events(rows).user_ids.to_pylist() == ["a"]


@pytest.mark.parametrize(
    ("where", "says"),
    [
        ("a > 0 and", "not SQL"),
        ("a > 0; SELECT 1", "one condition"),
        ("a > 0 UNION SELECT 1", "one condition"),
        ("a > 0 ORDER BY 1", "one condition"),
        ("a in (SELECT * FROM 'log.csv')", "no subquery"),
        ("sum(a) > 0", "aggregate"),
        ("nothing(a)", "does not exist"),
        ("random() < 0.5", "each time"),
        ("timestamp > current_date - 7", "each time"),
        ("timestamp > now()", "each time"),
        ("day != 2024-03-05", "goes in quotes"),
        ("a = null", "is null"),
        ("timestamp > '2024-13-45'", "refuses"),
        ("not " * 2000 + "a", "not SQL"),
    ],
    ids=lambda text: text[:30],
)
def test_a_condition_that_cannot_work_is_refused_with_the_settings(where, says):
    with pytest.raises(InputError, match=says):
        load_settings(where=where)


def test_the_database_of_conditions_reaches_no_file_server_or_extension():
    write("secret.csv", "a\n1\n")
    with socket.create_server(("127.0.0.1", 0)) as server, sealed() as connection:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        for statement in (
            "FROM 'secret.csv'",
            "COPY (SELECT 1) TO 'out.csv'",
            f"FROM read_csv('{address}/log.csv')",
            f"INSTALL httpfs FROM '{address}'",
            "SET enable_external_access = true",
        ):
            with pytest.raises(duckdb.Error, match=r"disabled|locked|extension"):
                connection.execute(statement)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
