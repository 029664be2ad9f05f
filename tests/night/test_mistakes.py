"""Calls made while investigating must not spoil the history that alerts depend on."""

import datetime as dt
import json
import shutil
from pathlib import Path

import pytest

QUICK = ("--skip", "structure,benchmark")


@pytest.fixture
def scheduled(call, shop):
    call("init", "shop", "--window-days", "14", "--store", "store")
    call("backfill", "--from", "2024-01-10", "--to", "2024-01-12", *QUICK)
    return lambda: json.loads(call("history", "--json"))


def test_a_trial_of_a_log_with_the_same_name_stays_out_of_the_store(call, scheduled):
    before = scheduled()
    Path("sample/shop").mkdir(parents=True)
    shutil.copy("shop/2024-01-01.csv", "sample/shop")
    night = json.loads(call("run", "sample/shop", "--date", "2024-01-12", "--json", *QUICK))
    assert Path(night["folder"]).is_relative_to("recdq-trials")
    assert scheduled() == before

    call("run", "sample/shop", "--date", "2024-01-12", "--store", "store", *QUICK)
    assert [night for night in scheduled() if night["dataset"] == "shop"] == before


def test_the_whole_log_and_an_unfinished_day_are_refused_and_are_no_failure(call, scheduled):
    before, today = scheduled(), dt.datetime.now(dt.UTC).date()
    assert "pass --date" in call("run", *QUICK, code=2)
    assert "has not ended" in call("run", "--date", today, *QUICK, code=2)
    assert "still to come" in call("backfill", "--from", today, "--to", today, code=2)
    assert scheduled() == before
    assert not Path("store/shop/failure.json").exists()


def test_a_backfill_keeps_nights_whose_files_were_rotated_away(call, scheduled):
    before = scheduled()
    for day in range(1, 13):
        Path(f"shop/2024-01-{day:02}.csv").unlink()
    call("backfill", "--from", "2024-01-10", "--to", "2024-01-13", *QUICK)
    assert scheduled()[:3] == before


def test_the_variable_chooses_the_dataset_to_prune(call, scheduled, monkeypatch):
    call("run", "shop", "--date", "2024-01-12", "--dataset", "other", *QUICK)
    monkeypatch.setenv("RECDQ_DATASET", "other")
    call("prune", "--retention-days", "1")
    assert not list(Path("store/other").rglob("users.parquet"))
    assert len(list(Path("store/shop").rglob("users.parquet"))) == 3


def test_a_new_normal_cannot_begin_in_a_mistyped_year(call, scheduled):
    assert "latest night is 2024-01-12" in call("rebaseline", "--from", "2025-01-11", code=2)


def test_a_frozen_log_without_times_is_no_data(call, shop_rows):
    def status(date):
        return json.loads(call("run", "--date", date, "--json", *QUICK))["status"]

    untimed = shop_rows[["user_id", "item_id"]]
    untimed[:-500].to_csv("log.csv", index=False)
    assert "no time column" in call("init", "log.csv")
    frozen = [status(f"2024-02-0{day}") for day in (1, 2, 3)]
    assert frozen == ["warming_up", "no_data", "no_data"]
    untimed[500:].to_csv("log.csv", index=False)
    assert status("2024-02-04") == "warming_up"


def test_a_second_benchmark_leaves_none_of_the_first_ones_models(call, shop):
    for model in ("itemknn", "mostpop"):
        call("benchmark", "shop", "--out", "out", "--models", model, "--recipes", "vanilla")
    assert {f.name for f in Path("out/models").iterdir()} == {"mostpop.vanilla", "recommended"}


def test_a_trial_is_kept_apart_from_a_log_that_the_file_gives_no_name(call, shop):
    Path("recdq.yaml").write_text("{log: shop, store: store, export: {textfile: m.prom}}")
    call("run", "--date", "2024-01-12", *QUICK)
    before = call("history", "--json"), Path("m.prom").read_text()
    shutil.copytree("shop", "sample/shop")
    night = json.loads(call("run", "sample/shop", "--date", "2024-01-12", "--json", *QUICK))
    assert Path(night["folder"]).is_relative_to("recdq-trials")
    assert (call("history", "--json"), Path("m.prom").read_text()) == before
    for same in (["shop"], ["sample/shop", "--dataset", "other"], ["--dataset", "third"]):
        night = json.loads(call("run", *same, "--date", "2024-01-12", "--json", *QUICK))
        assert Path(night["folder"]).is_relative_to("store")


def test_a_night_long_after_the_log_does_not_empty_the_training_set(call, scheduled):
    call("clean", "--out", "train.parquet")
    before = Path("train.parquet").read_bytes()
    assert "no_data" in call("run", "--date", "2025-03-31", *QUICK)
    assert "no clean rows" in call("clean", "--out", "train.parquet", code=2)
    assert Path("train.parquet").read_bytes() == before
