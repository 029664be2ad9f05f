"""From files with a planted fault to its kind, its place and its rows."""

import json
import re
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from recdq.operations import exports
from tests.drift.planted import (
    INCIDENTS,
    TOLD_APART,
    hour,
    released,
    retried,
    spoilt,
    swapped,
    with_more,
)
from tests.site import NIGHT, day


def held(site, date=NIGHT):
    return exports.quarantined(site.settings(), date).to_table().to_pandas()


@pytest.mark.parametrize("name", INCIDENTS)
def test_a_fault_is_one_incident_of_its_kind_and_place(site, name):
    change, kind, place = INCIDENTS[name]
    site.put(NIGHT, rows := change(site.of(NIGHT)))
    night = site.run()
    (incident,) = night.incidents
    assert (night.status, incident.kind, incident.since) == ("drift", kind, NIGHT)
    assert {field: getattr(incident, field) for field in place} == place
    if name in TOLD_APART:
        found, bad = held(site)["n"].str.startswith("bad"), rows["n"].str.startswith("bad")
        assert (
            found.mean() >= TOLD_APART[name][0] and found.sum() / bad.sum() >= TOLD_APART[name][1]
        )
        assert len(found) == incident.rows == incident.quarantined
    elif kind == "missing_events":
        lost = len(site.of(NIGHT)) - len(rows)
        assert incident.quarantined == 0 and lost / 2.5 < incident.rows < 2.5 * lost


def test_a_replayed_day_is_told_from_the_night_that_it_joins(site):
    old = site.of(day(-1)).dropna()
    site.put(
        NIGHT,
        with_more(site.of(NIGHT), old.assign(timestamp=old["timestamp"] + pd.Timedelta("1D"))),
    )
    (incident,) = site.run().incidents
    assert incident.kind == "duplicate_events" and str(day(-1)) in incident.cause
    assert held(site)["n"].str.startswith("bad").sum() == len(old) >= 0.99 * incident.rows


def test_two_causes_give_two_incidents(site):
    site.put(NIGHT, released(retried(site.of(NIGHT))))
    assert sorted(i.kind for i in site.run().incidents) == ["changed_item_ids", "duplicate_events"]
    rows = held(site)
    shares = pd.crosstab(rows["incident"], rows["platform"], normalize="index")
    assert shares["android"].iloc[0] > 0.95 and shares["ios"].iloc[1] > 0.95


@pytest.mark.parametrize("stored", [True, False])
def test_days_that_vanish_are_an_incident_until_they_are_back(site, stored):
    if not stored:
        shutil.rmtree("store")
    gone = [day(-back) for back in range(12, 7, -1)]
    for date in gone:
        site.file(date).unlink()
    first, second = site.backfill(NIGHT, day(1))
    assert [(i.kind, i.days, i.id) for i in second.incidents] == [
        ("missing_events", gone, first.incidents[0].id)
    ]
    for date in gone:
        site.put(date, site.of(date))
    assert site.run(day(2)).status == "ok"


def test_a_rotated_log_is_no_incident(site):
    for date, oldest in ((NIGHT, day(-29)), (day(1), day(-28))):
        for file in (file for file in Path("log").iterdir() if file.stem <= str(oldest)):
            file.unlink()
        assert site.run(date).status == "ok"


HARMLESS = {
    "a new version": lambda r: r.assign(app_version="7.0"),
    "a new country": lambda r: r.assign(
        country=r["country"].mask(r["user_id"].str[-1].isin(["1", "2"]), "SE")
    ),
    "a new column": lambda r: r.assign(campaign="spring"),
    "a clock change": lambda r: r.assign(timestamp=r["timestamp"] + pd.Timedelta("1h")),
    "twice the users": lambda r: pd.concat(
        [r, r.assign(user_id="u8" + r["user_id"].str[2:]).dropna()]
    ),
    "a slow day": lambda r: r[~r["user_id"].str[-1].isin(["1", "2"])],
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_is_no_incident(site, name):
    site.put(NIGHT, HARMLESS[name](site.of(NIGHT)))
    night = site.run()
    assert (night.status, night.incidents) == ("ok", [])


def test_the_first_night_of_an_old_log_is_judged(site):
    shutil.rmtree("store")
    assert site.run(day(-3)).status == "ok"
    shutil.rmtree("store")
    site.put(NIGHT, swapped(site.of(NIGHT), 0.5))
    assert site.run().status == "drift"


@pytest.mark.parametrize("days", [2, 7, 14, 90])
def test_another_window_does_not_clear_an_alarm(site, days):
    for date in (NIGHT, day(1)):
        site.put(date, swapped(site.of(date), 0.5))
    first = site.run()
    again, after = (site.run(date, window_days=days) for date in (NIGHT, day(1)))
    assert (
        [i.id for i in again.incidents]
        == [i.id for i in after.incidents]
        == [first.incidents[0].id]
    )
    assert again.incidents[0].opened_at == first.incidents[0].opened_at


def as_sessions(rows):
    return rows.dropna().assign(user_id=lambda r: r["user_id"] + r["timestamp"].dt.strftime("-%j"))


def as_dates(rows):
    return rows.assign(timestamp=rows["timestamp"].dt.floor("D")).drop_duplicates(
        ["user_id", "item_id"]
    )


def as_news(rows):
    born = (rows["timestamp"].dt.day_of_year + rows["item_id"].str[1:].astype(int)) // 3
    return rows.assign(item_id=rows["item_id"] + "-" + born.astype(str))


@pytest.mark.parametrize(
    ("form", "left_out"), [(as_sessions, "whose_night"), (as_dates, "hours"), (as_news, "ratings")]
)
def test_every_kind_of_log_gets_a_verdict_and_says_what_does_not_apply(site, form, left_out):
    shutil.rmtree("store")
    for back in range(32):
        site.put(day(-back), form(site.of(day(-back))))
    sound = site.run(day(-1))
    assert sound.status == "ok" and left_out in sound.drift.not_judged
    rows = form(site.of(NIGHT))
    site.put(NIGHT, rows.assign(user_id=np.random.default_rng(0).permutation(rows["user_id"])))
    assert [incident.kind for incident in site.run().incidents] == ["wrong_users"]


def test_a_night_with_next_to_nothing_to_judge_is_too_small(site):
    shutil.rmtree("store")
    for back in range(32):
        site.put(day(-back), site.of(day(-back)).head(12))
    assert site.run().status == "too_small"


@pytest.mark.parametrize("times", ["stamps", "zoned", "seconds"])
def test_the_condition_selects_the_rows_and_the_examples_point_to_them(site, call, times):
    shutil.rmtree("store")
    for date in map(day, range(-20, 1)):
        rows = site.of(date) if date < NIGHT else released(site.of(date))
        rows = rows.assign(app_version=rows["app_version"].replace("7.0", "7'0")).rename(
            columns={"app_version": 'app "version"'}
        )
        stamps = rows["timestamp"].dt.tz_localize("UTC")
        spelt = {
            "stamps": rows["timestamp"],
            "zoned": stamps,
            "seconds": stamps.dt.as_unit("s").astype("int64"),
        }
        rows.assign(timestamp=spelt[times]).to_parquet(f"{date}.parquet", index=False)
    night = site.run(log="2024-*.parquet", dataset="shop")
    (shown,) = json.loads(call("incidents", night.incidents[0].id, "--json"))
    selected = duckdb.sql(f"FROM '2024-*.parquet' WHERE {shown['condition']}").df()
    assert sorted(selected["n"]) == sorted(rows["n"][rows["n"].str.startswith("bad")])
    assert len(shown["examples"]) == 5
    for example in shown["examples"]:
        assert pd.read_parquet(example["file"])["item_id"][example["row"] - 1] == example["item"]


def test_examples_have_the_dataset_s_own_times(site, call):
    shutil.rmtree("store")
    site.put(NIGHT, released(site.of(NIGHT)))
    [incident] = site.run(timezone="Asia/Tokyo").incidents
    times = re.findall(r" at (\S+ \S+) JST: row ([\d,]+)", call("incidents", incident.id))
    rows = pd.read_parquet(site.file(NIGHT))
    assert len(times) == 5
    for time, row in times:
        assert f"{rows['timestamp'][int(row.replace(',', '')) - 1]:%F %T}" == time


def test_a_value_that_few_users_share_is_never_spelt_out(site, call):
    shutil.rmtree("store")
    for date in map(day, range(-31, 1)):
        rows = site.of(date).assign(email=lambda r: r["user_id"].str[1:] + "@example.org")
        site.put(date, rows.assign(device="device-" + rows["user_id"].str[1:]))
    rows = pd.read_parquet(site.file(NIGHT))
    site.put(NIGHT, spoilt(rows, hour(rows) > 19, user_id="u77777", device="device-77777"))
    (incident,) = site.run(slices="device").incidents
    assert (incident.kind, incident.accounts) == ("placeholder_id", 1)
    public = call("export") + Path(f"store/shop/nights/{NIGHT}.json").read_text()
    assert "77777" not in public and "device-" not in public
    stored = (file.read_bytes() for file in Path("store").rglob("*") if file.is_file())
    assert not any(b"@example.org" in content for content in stored)
    # The command's own output may name the account, since it reads the per-user tables.
    assert json.loads(call("history", "--json"))[-1]["incidents"][0]["where"] == {
        "user_id": ["u77777"]
    }


def test_the_most_useful_columns_of_a_wide_table_are_watched(site):
    shutil.rmtree("store")
    rng = np.random.default_rng(0)
    for date in map(day, range(-15, 1)):
        rows = site.of(date).rename(columns={"platform": "zz"})
        noise = pd.DataFrame(rng.integers(10**6, size=(len(rows), 30))).add_prefix("c")
        rows = pd.concat([noise, rows], axis=1)
        rows[(rows["zz"] != "ios") | (date < NIGHT)].to_parquet(f"{date}.parquet", index=False)
    (incident,) = site.run(log="2024-*.parquet", dataset="shop").incidents
    assert incident.where == {"zz": ["ios"]}


def test_a_large_night_is_judged_from_a_panel_and_quarantined_in_full(site, monkeypatch):
    monkeypatch.setattr("recdq.drift.panel.ROWS_A_NIGHT", 600)
    site.put(NIGHT, rows := swapped(site.of(NIGHT), 0.4))
    (incident,) = site.run().incidents
    found = held(site)["n"].str.startswith("bad")
    assert incident.kind == "wrong_users"
    assert found.mean() > 0.8 and found.sum() > 0.5 * rows["n"].str.startswith("bad").sum()


def test_a_condition_pasted_into_where_drops_just_its_rows(site):
    rows = site.of(NIGHT)
    late = (rows["event_type"] == "view") & (hour(rows) >= 3)
    site.put(NIGHT, rows := spoilt(rows, late, event_type="VIEW"))
    (incident,) = site.run().incidents
    without = site.settings(where=f"NOT ({incident.condition})", store="other")
    kept = exports.clean(without, NIGHT).to_table().to_pandas()
    assert "CAST" in incident.condition
    assert set(kept["n"]) >= set(rows["n"][~late]) and "VIEW" not in set(kept["event_type"])


def test_an_example_row_with_no_user_says_so(site, call):
    rows = released(site.of(NIGHT))
    first = rows.index[rows["n"].str.startswith("bad")][0]
    site.put(NIGHT, rows.assign(user_id=rows["user_id"].mask(rows.index == first)))
    assert f"no user, item {rows['item_id'][first]}" in call(
        "incidents", site.run().incidents[0].id
    )


@pytest.mark.parametrize("command", [("mark", NIGHT), ("rebaseline",)])
def test_the_textfile_follows_a_mark_at_once(site, call, monkeypatch, command):
    monkeypatch.setenv("RECDQ_TEXTFILE", "recdq.prom")
    site.put(NIGHT, released(site.of(NIGHT)))
    page = "recdq_incident_page_timestamp_seconds{"
    site.run()
    assert page in Path("recdq.prom").read_text()
    call(*command)
    assert page not in Path("recdq.prom").read_text()


def test_a_real_night_s_readings_are_the_same_without_the_earlier_digests(real_logs, call):
    def readings(store, *dates):
        for date in dates:
            where = ("--store", store, "--timezone", "Europe/London", "--date", date)
            said = call(
                "run",
                real_logs / "online-retail",
                *where,
                "--skip",
                "structure,benchmark",
                "--json",
            )
        return json.loads(said)["drift"]["readings"]

    assert readings("used", "2011-06-07", "2011-06-08") == readings("fresh", "2011-06-08")
