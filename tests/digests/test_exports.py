"""`recdq clean` and `recdq quarantine`."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import recdq
from tests.drift.planted import released, with_more
from tests.site import KEY, NIGHT, day


def window(site):
    return pd.concat(pd.read_parquet(site.file(day(-back))) for back in range(29, -1, -1))


def test_clean_and_quarantine_share_out_the_window_and_leave_the_source_alone(
    site, call, monkeypatch
):
    monkeypatch.setattr("recdq.sources.formats.PARQUET_BATCH_ROWS", 300)
    monkeypatch.setattr("recdq.digests.source_rows.RUN_ROWS", 300)  # twins fall in different runs
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)
    site.put(NIGHT, with_more(site.of(NIGHT), site.of(NIGHT).iloc[::4]))
    incident = site.run().incidents[0]
    user = site.of(NIGHT)["user_id"].mode()[0]
    call("forget", user)
    before = {file: file.read_bytes() for file in Path("log").iterdir()}
    call("clean", "--date", NIGHT, "--out", "clean.parquet")
    call("quarantine", "--date", NIGHT, "--out", "deep/held.parquet")

    clean = pd.read_parquet("clean.parquet")
    held = pd.read_parquet("deep/held.parquet")
    rows = window(site)
    rows = rows[(rows["user_id"] != user) & ~rows["n"].isin(held["n"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(clean, rows)
    assert not clean["n"].str.startswith("bad").any() and user not in set(held["user_id"])
    assert set(held["incident"]) == {incident.id} and set(held["reason"]) == {incident.message}
    source = pd.read_parquet(site.file(NIGHT))
    assert source["n"][held["source_row"] - 1].tolist() == held["n"].tolist()
    assert {file: file.read_bytes() for file in Path("log").iterdir()} == before


def test_a_sound_night_has_an_empty_table_with_every_column(site, call):
    call("quarantine", "--out", "held.parquet")
    table = pq.read_table("held.parquet")
    assert len(table) == 0 and table.column_names[: len(site.rows.columns)] == list(site.rows)


def test_files_of_different_shapes_give_one_table(site):
    site.of(day(-2)).assign(coupon="007").to_csv(f"log/{day(-2)}.csv", index=False)
    site.file(day(-2)).unlink()
    clean = recdq.clean(where="country != FR")
    assert set(clean["coupon"].dropna()) == {"007"} and "FR" not in set(clean["country"])
    assert len(clean) == sum(
        (site.of(day(-back))["country"] != "FR").sum() for back in range(1, 31)
    )


def test_it_writes_to_a_bucket(site, call, bucket, s3_server):
    call("clean", "--out", f"s3://{bucket}/train/clean.parquet")
    written = pq.read_table(f"{bucket}/train/clean.parquet", filesystem=s3_server.filesystem())
    assert written["n"].to_pylist() == recdq.clean()["n"].tolist()


@pytest.mark.parametrize("recipe", ["sc-low", "coherent"])
def test_a_recipe_gives_its_share_of_the_clean_rows(site, recipe):
    site.put(NIGHT, released(site.of(NIGHT)))
    night = site.run(skip="benchmark")
    rows, folder = recdq.clean(recipe=recipe, share=0.3), site.store.run_folder(night)
    assert not rows["n"].str.startswith("bad").any()
    if recipe == "coherent":
        users = pd.read_parquet(folder / "users.parquet").sort_values("conditional_surprise")
        assert set(rows["user_id"]) == set(users["user"][: rows["user_id"].nunique()])
        assert rows["user_id"].nunique() == pytest.approx(0.3 * len(users), abs=2)
    else:
        entries = pd.read_parquet(folder / "interactions.parquet")
        entries["place"] = entries.groupby("user")["rmse_sc"].rank(pct=True)
        kept = entries.merge(
            rows[["user_id", "item_id"]].drop_duplicates(),
            left_on=["user", "item"],
            right_on=["user_id", "item_id"],
        )
        assert (
            kept.groupby("user").size().to_dict()
            == (-(-3 * entries.groupby("user").size() // 10)).to_dict()
        )
        assert kept["place"].mean() < 0.35  # 0.5 by chance; the night drew other folds


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("--out log/clean.parquet", "is in the log"),
        ("--out clean.csv", "Parquet file"),
        ("--out c.parquet --share 0.3", "belongs to a recipe"),
        ("--out c.parquet --recipe best", "no recipe"),
        ("--out c.parquet --store nowhere", "has no night"),
    ],
)
def test_a_wrong_call_writes_nothing(site, call, arguments, says):
    assert says in call("clean", *arguments.split(), code=2)
    assert not [*Path().glob("c*.*"), *Path("log").glob("c*")]


def test_python_takes_a_frame_and_gives_frames(site):
    rows = pd.concat([*map(site.of, map(day, range(-20, 0))), released(site.of(NIGHT))])
    options = {"dataset": "frame", "store": "elsewhere"}
    assert recdq.run(rows, NIGHT, **options)["status"].tolist() == ["drift"]
    assert recdq.history(store="elsewhere")["rows"].tolist() == [len(site.of(NIGHT))]
    assert recdq.incidents(store="elsewhere")[["kind", "state"]].values.tolist() == [
        ["changed_item_ids", "open"]
    ]
    assert sorted(recdq.clean(rows, **options)["n"]) == sorted(
        rows["n"][~rows["n"].str.startswith("bad")]
    )


def test_python_trains_and_evaluates_without_forgotten_users_and_bad_rows(site, call, monkeypatch):
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)
    for later in range(1, 25):
        site.file(day(later)).unlink()
    site.put(NIGHT, rows := released(site.of(NIGHT)))
    site.run()
    sound = rows[~rows["n"].str.startswith("bad")]
    call("forget", user := sound["user_id"].mode()[0])
    frame = pd.read_parquet("log")
    for log, options in (("log", {}), (frame, {"dataset": "shop"})):
        recdq.benchmark(log, models="mostpop", recipes="vanilla", out="out", min_core=1, **options)
        trained = pd.read_parquet("out/models/recommended/rows.parquet")
        assert user not in set(trained["user"]) and not trained["item"].str.startswith("x_").any()
        lists = pd.DataFrame(
            {"user": sound["user_id"].dropna().unique(), "item": "p0001", "rank": 1}
        )
        judged = recdq.evaluate(log, lists, date=NIGHT, **options).users["user"]
        assert set(judged) == set(lists["user"]) - {user}


def test_a_log_without_times_is_not_called_unchecked(site, call, caplog):
    window(site).drop(columns="timestamp").to_parquet("untimed.parquet")
    call("run", "untimed.parquet", "--date", NIGHT)
    call("clean", "untimed.parquet", "--out", "clean.parquet")
    assert "never checked" not in caplog.text
