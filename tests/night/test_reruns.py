"""A run that has lost something does not replace a night that had it."""

import json
from pathlib import Path

import pandas as pd
import pytest

from recdq.publish.report.index import find_report

QUICK = ("--skip", "structure,benchmark")


@pytest.fixture
def history(call, shop):
    Path("recdq.yaml").write_text("{dataset: shop, log: shop, store: store, window_days: 14}")
    call("backfill", "--from", "2024-01-01", "--to", "2024-01-26", *QUICK)
    return lambda: json.loads(call("history", "--json"))


def tables(date):
    return {file.name for file in Path("store/shop/runs", date).rglob("*") if file.is_file()}


def test_a_day_whose_file_is_gone_keeps_its_night_unless_told_otherwise(call, history):
    before = history()
    Path("shop/2024-01-25.csv").unlink()
    assert "no longer has rows for 2024-01-25" in call(
        "run", "--date", "2024-01-25", *QUICK, code=2
    )
    assert "no longer has rows for 2024-01-25" in call(
        "run", "--date", "2024-01-26", *QUICK, code=2
    )
    assert history() == before and "users.parquet" in tables("2024-01-25")
    assert not Path("store/shop/failure.json").exists()
    assert "no_data" in call("run", "--date", "2024-01-25", "--replace", *QUICK)


def test_a_backfill_of_a_log_that_has_lost_its_older_days_changes_no_night(call, history, caplog):
    before = history()
    for day in range(1, 15):
        Path(f"shop/2024-01-{day:02}.csv").unlink()
    call("backfill", "--from", "2024-01-15", "--to", "2024-01-26", *QUICK)
    assert history() == before
    assert "12 stored nights were kept" in caplog.text


@pytest.mark.parametrize(
    "setting", ["--rating country", "--min-core 500", "--where country=XX", "--time none"]
)
def test_a_setting_that_is_of_no_use_keeps_the_night(call, history, setting):
    before = history()
    if setting == "--time none":  # the files' names would still tell the nights apart
        pd.concat(map(pd.read_csv, Path("shop").iterdir())).to_csv("one.csv", index=False)
        setting += " one.csv --dataset shop"
    assert "--replace" in call("run", "--date", "2024-01-26", *setting.split(), *QUICK, code=2)
    assert history() == before


def test_skipped_stages_keep_their_results(call, history):
    night = json.loads(call("run", "--date", "2024-01-26", "--models", "mostpop", "--json"))
    had = tables("2024-01-26")
    assert {"interactions.parquet", "benchmark.parquet", "model.json"} <= had
    call("backfill", "--from", "2024-01-25", "--to", "2024-01-26", *QUICK)
    again = json.loads(Path("store/shop/nights/2024-01-26.json").read_text())
    assert tables("2024-01-26") == had
    assert (again["benchmark"], again["scores"]) == (night["benchmark"], night["scores"])
    assert again["outdated_stages"] == []


def test_kept_results_of_rows_that_have_changed_say_so_until_they_are_renewed(call, history):
    run = ("run", "--date", "2024-01-26", "--models", "mostpop")
    rows = pd.read_csv(file := "shop/2024-01-20.csv")
    rows.assign(user_id=[f"bad{n % 10}" for n in range(len(rows))]).to_csv(file, index=False)
    call(*run)
    rows.to_csv(file, index=False)
    for _ in range(2):
        assert "results of structure and benchmark predate" in call(*run, *QUICK)
    assert "results of benchmark predate" in call(*run, "--skip", "benchmark")
    page = find_report(Path("store"), "/reports/shop/2024-01-26.html")
    assert b"results of benchmark predate" in page
    assert "predate" not in call(*run)


def test_mended_data_replaces_the_night_even_if_the_log_has_been_rotated_since(call, history):
    rows = pd.read_csv(file := "shop/2024-01-26.csv")
    pd.concat([rows, rows.iloc[::2]]).to_csv(file, index=False)
    assert "drift" in call("run", "--date", "2024-01-26", *QUICK)
    rows.to_csv(file, index=False)
    Path("shop/2024-01-13.csv").rename("shop/2023-12-31.txt.old")
    call("run", "--date", "2024-01-26", *QUICK)
    assert "repeat_share" not in history()[-1]["drifting"]


def test_a_day_whose_file_was_cut_short_keeps_its_night(call, history):
    before, file = history(), Path("shop/2024-01-26.csv")
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[: len(lines) // 3]))
    lost = len(lines) - len(lines) // 3
    assert f"has lost {lost} rows" in call("run", "--date", "2024-01-26", *QUICK, code=2)
    assert history() == before


def test_results_of_another_window_are_neither_dropped_silently_nor_kept(call, history):
    call("run", "--date", "2024-01-26", "--skip", "benchmark")
    shorter = ("run", "--date", "2024-01-26", "--window-days", "10", *QUICK)
    assert "structure cannot be skipped" in call(*shorter, code=2)
    assert json.loads(call(*shorter, "--replace", "--json"))["scores"]["rmse_sc"] is None


def test_init_suggests_the_last_whole_day(call, shop):
    last = max(Path("shop").iterdir())
    assert f"--date {last.stem}" in call("init", "shop")
    pd.read_csv(last).head(20).to_csv(last, index=False)
    assert f"--date {sorted(Path('shop').iterdir())[-2].stem}" in call("init", "shop", "--force")
