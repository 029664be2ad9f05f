"""A day is read once, and deleting its digest changes no result."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import fs

from recdq.digests import segments
from recdq.digests.digesting import Digester
from recdq.digests.shards import shards_of
from recdq.night import monitoring
from recdq.night.reading import open_window
from recdq.sources.files import to_day
from tests.site import KEY, NIGHT, day
from tests.store.shop import Files


def results(site, night):
    folder = (
        site.store.run_folder(night)
        if night.settings["store"] == "store"
        else Path("fresh/shop/runs", str(night.date), night.run)
    )
    kept = night.model_dump(
        include={"status", "intake", "checks", "scores", "window_rows", "content"}
    )
    return (
        kept,
        [r for r in night.drift.readings if not r.name.startswith("window")],
        pd.read_parquet(folder / "users.parquet").to_dict(),
    )


@pytest.fixture
def reads(monkeypatch):
    """The parts that are read, each with the days that are asked of it."""
    found, digest = [], Digester.digest

    def noting(self, folder, name, parts, days):
        found.extend((Path(part.path).stem, days) for part in parts)
        return digest(self, folder, name, parts, days)

    monkeypatch.setattr(Digester, "digest", noting)
    return found


@pytest.mark.parametrize("window", [5, 30])
def test_a_night_reads_only_what_is_new_or_changed(site, reads, window):
    site.run(window_days=window)
    reads.clear()
    site.run(day(1), window_days=window)
    assert [name for name, _ in reads] == [str(day(2))]  # which may hold the night's last rows

    reads.clear()
    times = (file := site.file(day(-1))).stat()
    file.write_bytes(file.read_bytes())
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    site.run(day(2), window_days=window)
    assert [name for name, _ in reads] == [str(day(-1)), str(day(3))]


def late(site):
    site.put(
        day(1), pd.concat([site.of(day(1)), site.of(day(-4)).head(30).assign(item_id="p0007")])
    )


def mended(site):
    site.put(day(-4), site.of(day(-4)).iloc[20:])


def rotated(site):
    for back in range(26, 32):
        site.file(day(-back)).unlink()


def damaged(site):
    files = sorted(Path("store/shop/digests").iterdir())
    for file in files[::7]:
        file.unlink()
    for file in files[1::7]:
        file.write_bytes(file.read_bytes()[:-5])


def rotten(site):
    file = max(
        Path("store/shop/digests").glob("*[0-9a-f].parquet"), key=lambda f: f.stat().st_mtime_ns
    )
    file.write_bytes(bytes(file.stat().st_size))
    segments._read_and_keep.cache_clear()


@pytest.mark.parametrize(
    "change",
    [late, mended, rotated, damaged, rotten, lambda site: shutil.rmtree("store/shop/digests")],
)
def test_whatever_has_changed_a_night_is_what_a_fresh_store_gives(site, change):
    site.run()
    change(site)
    assert results(site, site.run(day(1))) == results(site, site.run(day(1), store="fresh"))


def test_a_deleted_day_leaves_the_scores_as_it_does_in_a_fresh_store(site):
    site.run()
    site.file(day(-9)).unlink()
    assert site.run(day(1)).scores == site.run(day(1), store="fresh").scores


def test_digests_hold_only_the_window_and_the_watched_columns(site):
    site.run(window_days=5)
    files = Files(fs.LocalFileSystem(), str(Path("store/shop/digests").resolve()))
    recent = pd.concat(map(site.of, map(day, range(-4, 2))))["user_id"]
    earlier = set(site.rows["user_id"].dropna()) - set(recent)
    assert files.holding(*recent.dropna()[:3]) and not files.holding(*earlier, "row-")


def test_forgetting_keeps_the_digests_of_the_days_that_the_user_was_not_in(
    site, call, reads, monkeypatch
):
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)
    site.run()
    days = site.rows.groupby("user_id")["timestamp"].agg(lambda times: sorted(set(times.dt.date)))
    user = next(user for user, own in days.items() if own == [day(-5)])
    call("forget", user)
    reads.clear()
    assert site.run().rows_forgotten == (site.rows["user_id"] == user).sum()
    # The first and the last are outside the window, so there were no rows to look through.
    assert {name for name, _ in reads} - {str(day(n)) for n in (-31, -30, 1)} == {str(day(-5))}


@pytest.mark.parametrize("kind", ["timestamptz", "bigint USING extract(epoch FROM timestamp)"])
def test_a_database_sends_only_the_days_that_changed(site, postgres, reads, kind):
    rows = site.rows.assign(timestamp=site.rows["timestamp"].dt.tz_localize("UTC"))
    postgres.load(
        "site",
        pa.Table.from_pandas(rows, preserve_index=False),
        f"ALTER TABLE site ALTER timestamp TYPE {kind}",
    )
    options = {"log": postgres.address, "table": "site", "dataset": "shop"}
    site.run(**options)
    with postgres.cursor() as cursor:
        cursor.execute(f"UPDATE site SET item_id = 'p0399' WHERE n = '{site.of(day(-6))['n'][0]}'")
    reads.clear()
    night = site.run(day(1), **options)
    assert [days for _, days in reads] == [(to_day(day(n)),) * 2 for n in (-6, 1)]
    assert results(site, night) == results(site, site.run(day(1), **options, store="fresh"))


@pytest.mark.parametrize("shard_rows", [10**6, 5000, 100])
@pytest.mark.parametrize("log", ["log", "one.parquet"])
def test_any_number_of_shards_has_each_event_once_and_each_user_whole(
    site, monkeypatch, shard_rows, log
):
    for name, rows in (
        ("digesting.RUN_ROWS", 9000),
        ("digesting.SEGMENT_ROWS", 1000),
        ("segments.GROUP_ROWS", 64),
        ("shards.SMALL_ROWS", 0),
    ):
        monkeypatch.setattr(f"recdq.digests.{name}", rows)
    monkeypatch.setattr("recdq.sources.formats.PARQUET_BATCH_ROWS", 3000)
    site.rows.sample(frac=1, random_state=0).to_parquet("one.parquet")
    settings = site.settings(log=log, window_days=4)
    loaders, items = shards_of(open_window(settings, NIGHT), {}, settings, shard_rows)
    shards = [load() for load in loaders]
    found = [
        zip(
            each.user_ids.take(each.user).to_pylist(),
            items.take(each.item).to_pylist(),
            each.time.tolist(),
            strict=True,
        )
        for each in shards
    ]
    rows = pd.concat(map(site.of, map(day, range(-3, 1)))).dropna()
    expected = zip(
        rows["user_id"],
        rows["item_id"],
        rows["timestamp"].dt.as_unit("us").astype("int64"),
        strict=True,
    )
    assert sorted(event for each in found for event in each) == sorted(expected)
    assert sum(len(np.unique(each.user)) for each in shards) == rows["user_id"].nunique()


def test_the_verdict_is_published_before_the_window_is_scored(site):
    folder = monitoring.pull(settings := site.settings(), NIGHT)
    for stage in (monitoring.validate, monitoring.drift, monitoring.publish):
        stage(settings, folder)
    assert (site.store.night(NIGHT).status, site.store.night(NIGHT).scores) == ("ok", None)
    monitoring.score(settings, folder)
    assert site.store.night(NIGHT).scores


def test_only_the_latest_nights_keep_the_whole_window_s_interactions(site, call):
    nights = site.backfill(NIGHT, day(3), skip="benchmark", window_days=7)
    assert ["interactions.parquet" in site.store.night(n.date).tables for n in nights] == [
        False,
        False,
        True,
        True,
    ]
    assert len(list(Path("store").rglob("interactions.parquet"))) == 2
    own = pd.read_parquet(site.store.run_folder(nights[0]) / "night_interactions.parquet")
    pairs = set(zip(*site.of(NIGHT)[["user_id", "item_id"]].T.values, strict=True))
    assert len(own) > len(pairs) / 2 and set(zip(own["user"], own["item"], strict=True)) <= pairs
    assert 'recdq_damaged_records{dataset="shop"} 0' in call("export")


def test_dates_that_only_other_days_can_settle_are_read(site):
    for back in range(25):
        rows = site.of(day(-back))
        rows.assign(timestamp=rows["timestamp"].dt.strftime("%d/%m/%Y %H:%M:%S")).to_csv(
            f"{day(-back)}.csv", index=False
        )
    night = site.run(log="2024-*.csv")
    assert (night.status, night.rows_tonight) == ("ok", len(site.of(NIGHT)))
