"""Stores that earlier versions wrote. They are never written again: a failure here is a user's."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pyarrow import fs

import recdq
from recdq.night.run import store_of
from recdq.night.sequence import run_night
from recdq.publish.report.index import find_report
from recdq.storage.documents import FORMAT_VERSION
from tests.store.make_format import FORGOTTEN
from tests.store.shop import Files, configure, january, metric


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def old(request, rows, tmp_path):
    """The store, and its latest record as plain JSON."""
    store = shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), tmp_path / "store")
    configure(store)
    return store, json.loads((store / "shop/nights/2024-01-20.json").read_text())


def test_its_history_metrics_report_and_models_can_be_read(old, call):
    store, record = old
    history = json.loads(call("history", "--json"))
    assert [night["date"] for night in history] == [str(january(day)) for day in range(9, 21)]
    assert (history[-1]["status"], history[-1]["drifting"][:1]) == ("drift", ["repeat_share"])
    assert "2024-01-25" in call("mark")

    run = store / "shop/runs/2024-01-20" / record["run"]
    users = pd.read_parquet(run / "users.parquet").sort_values("conditional_surprise")
    assert (metric(store, "damaged_records"), metric(store, "run_failed")) == (0, 1)
    assert metric(store, "users") == len(users)
    assert metric(store, "benchmark_test_users") == record["benchmark"]["test_users"]
    assert metric(store, "evaluation_timestamp_seconds") and metric(store, "store_bytes")
    assert users["user"].iloc[-1].encode() in find_report(store, "/reports/shop/2024-01-20.html")
    model = recdq.load_model(run / "models" / "ease.vanilla")
    assert len(model.recommend(model.users[:2], k=3)) == 6


@pytest.mark.usefixtures("no_reports")
def test_nights_go_on_from_its_baseline_tuning_and_forgotten_users(old, rows, call):
    store, _ = old
    settings = configure(store, benchmark={"models": ["ease"], "recipes": ["random"]})
    night = run_night(settings, january(19))
    assert night.status in ("ok", "drift")
    assert all(arm.tuned for arm in night.benchmark.arms)
    window = rows[rows["timestamp"].between("2024-01-10", "2024-01-20", inclusive="left")]
    assert night.rows_forgotten == (window["user_id"] == FORGOTTEN).sum() > 0

    files, other = Files(fs.LocalFileSystem(), str(store)), window["user_id"].mode().iloc[-1]
    call("forget", other)
    assert files.holding(FORGOTTEN, other) == []
    call("prune", "--retention-days", 1)
    assert len(list(store_of(settings).nights())) == 12 and not files.ending("/users.parquet")


def test_its_bad_night_has_the_rows_in_quarantine_that_the_clean_window_lacks(old):
    rows = pd.read_csv("shop/2024-01-20.csv").query("user_id != @FORGOTTEN")
    held, clean = recdq.quarantine(), recdq.clean()
    kept = (clean["timestamp"].astype(str) >= "2024-01-20").sum()
    assert len(held) + kept == len(rows) and len(held) == pytest.approx(len(rows) / 3, rel=0.1)
    assert held["reason"].notna().all()
