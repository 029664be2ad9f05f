"""A real Airflow on a real shop's log, through good nights and accidents."""

import datetime as dt
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml

from recdq.store.folder import DatasetStore
from tests.airflow.cluster import started
from tests.airflow.nights import YESTERDAY, ZONE, exported, write_shop
from tests.deploy.processes import BIN, free_port, wait_for

pytestmark = pytest.mark.deploy
JUNE_15 = dt.date(2011, 6, 15)
PLUG_INS = {"killed": "Killed", "killed-once": "KilledOnce", "stuck": "Stuck"}
USERS_OWN_DAG = """
from airflow.sdk import DAG, task
from recdq.airflow import steady_asset

with DAG("retrain", schedule=[steady_asset("live")]):
    task(lambda: None, task_id="fit")()
"""


def datasets(real_logs):
    monitored = {"skip": ["structure", "benchmark"]}
    return {
        "retail": {
            "log": str(real_logs / "online-retail"),
            "timezone": "Europe/London",
            "structure": {"keep_nights": 5},  # every night's whole table is compared
            "benchmark": {"models": ["mostpop", "ease"], "tuning": {"trials": 1}},
        },
        "live": {
            "log": "../live",
            "benchmark": {"models": ["killed-once"]},
            "airflow": {"lists": "../lists-{date}.csv"},
        },
        "late": {"log": "../late", "airflow": {"wait_minutes": 0.01}, **monitored},
        "killed": {"log": "../shop", "benchmark": {"models": ["mostpop", "killed"]}},
        "stuck": {
            "log": "../shop",
            "benchmark": {"models": ["stuck"]},
            "airflow": {"train_timeout_minutes": 0.3, "retries": 0},
        },
        "outage": {
            "log": "../shop",
            "export": {"pushgateway": f"127.0.0.1:{free_port()}"},
            **monitored,
        },
    }


def replay_retail(real_logs, folder):
    """The real log up to June 15, moved so that that day is yesterday."""
    folder.mkdir()
    shift = YESTERDAY - JUNE_15
    for date in pd.date_range(end=JUNE_15, periods=90).date:
        if (file := real_logs / "online-retail" / f"{date}.csv.gz").exists():
            rows = pd.read_csv(file, dtype=str)
            rows["InvoiceDate"] = pd.to_datetime(rows["InvoiceDate"]) + shift
            rows.to_csv(folder / f"{date + shift}.csv", index=False)


def install_plug_ins(folder):
    (metadata := folder / "unreliable-1.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: unreliable\nVersion: 1\n")
    points = [f"{name} = unreliable:{kind}" for name, kind in PLUG_INS.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[recdq.models]", *points]))
    shutil.copy(Path(__file__).with_name("unreliable.py"), folder)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, real_logs):
    home = tmp_path_factory.mktemp("airflow")
    replay_retail(real_logs, home / "live")
    write_shop(home / "shop")
    write_shop(home / "late", YESTERDAY - dt.timedelta(1))
    install_plug_ins(home / "plugins-path")
    settings = {
        "store": "../store",
        "timezone": ZONE,
        "benchmark": {"recipes": ["vanilla"]},
        "airflow": {"retries": 1, "retry_minutes": 0.01, "poll_minutes": 0.1},
        "datasets": datasets(real_logs),
    }
    (home / "dags").mkdir()
    (home / "dags" / "recdq.yaml").write_text(yaml.safe_dump(settings))
    (home / "dags" / "retrain.py").write_text(USERS_OWN_DAG)
    with started(home) as airflow:
        yield airflow


def stored(airflow, dataset):
    return DatasetStore(airflow.home / "store", dataset)


def results(store, date):
    night = store.night(date)
    tables = {
        name: pd.read_parquet(store.run_folder(night) / f"{name}.parquet").to_csv()
        for name in ("users", "interactions")
    }
    arms = [arm.model_dump(exclude={"fit_seconds"}) for arm in night.benchmark.arms]
    assert all(arm["metrics"] for arm in arms)
    return night.status, night.checks, night.scores, night.drift, arms, tables


def assert_equal_to_command_line(airflow, dataset, dates):
    other = airflow.home / "command-line"
    config = airflow.home / "dags" / "recdq.yaml"
    for date in dates:
        options = ["--config", config, "--dataset", dataset, "--store", other, "--date", str(date)]
        subprocess.run([BIN / "recdq", "run", *options], env=airflow.env, check=True)
        ours, theirs = stored(airflow, dataset), DatasetStore(other, dataset)
        assert results(ours, date) == results(theirs, date)


def test_a_scheduled_night_waits_survives_a_kill_and_releases_only_when_good(airflow):
    dag, store = "recdq_live_nightly", stored(airflow, "live")
    day = airflow.home / "live" / f"{YESTERDAY}.csv"
    held = day.rename(airflow.home / "held.csv")
    bought = pd.read_csv(held, dtype=str).dropna().groupby("CustomerID").head(1)
    lists = pd.DataFrame({"user": bought["CustomerID"], "item": bought["StockCode"], "rank": 1})
    lists.to_csv(airflow.home / f"lists-{YESTERDAY}.csv", index=False)
    airflow.unpause("retrain")

    run = airflow.scheduled_run(dag)
    wait_for(lambda: airflow.states(dag, run)["wait"] == "up_for_reschedule", "the sensor")
    assert store.dates() == []
    held.rename(day)

    assert airflow.ended(dag, run) == "success"
    assert airflow.tasks(dag, run)["killed-once.vanilla"]["try_number"] == 2
    assert exported(store, "recdq_run_failed") == []
    assert store.evaluation().summary.metrics["mrr@10"] > 0
    assert_equal_to_command_line(airflow, "live", [YESTERDAY])
    (released,) = wait_for(lambda: airflow.runs("retrain"), "the user's DAG")
    assert airflow.ended("retrain", released["dag_run_id"]) == "success"

    sound = day.read_text()
    day.write_text(sound.replace("StockCode", "Colour", 1))
    assert airflow.ended(dag, airflow.trigger(dag)) == "failed"
    assert store.night(YESTERDAY).status == "ok"  # a rerun that has lost rows is refused
    assert airflow.ended(dag, airflow.trigger(dag, replace=True)) == "failed"
    day.write_text(sound)
    assert store.night(YESTERDAY).status == "failed"
    assert len(airflow.api(f"/assets/events?source_dag_id={dag}")["asset_events"]) == 2
    assert len(airflow.runs("retrain")) == 1


def test_a_backfill_and_a_manual_night_equal_the_command_lines(airflow):
    dag, store = "recdq_retail_nightly", stored(airflow, "retail")
    assert airflow.ended(dag, airflow.scheduled_run(dag)) == "success"
    (yesterday,) = store.nights()
    assert yesterday.status == "no_data"  # the log stopped long ago, so it was not awaited

    span = ["--from-date", "2011-06-08", "--to-date", "2011-06-11"]
    airflow.cli("backfill", "create", "--dag-id", dag, *span, "--max-active-runs", "1")
    for run in airflow.runs(dag, "backfill"):
        assert airflow.ended(dag, run["dag_run_id"]) == "success"
    assert airflow.ended(dag, airflow.trigger(dag, date=str(JUNE_15))) == "success"

    dates = [dt.date(2011, 6, day) for day in (7, 8, 9, 15)]
    assert store.dates() == [*dates, yesterday.date]
    assert_equal_to_command_line(airflow, "retail", dates)


def test_a_day_that_never_comes_is_stored_as_no_data(airflow):
    dag = "recdq_late_nightly"
    run = airflow.scheduled_run(dag)

    assert airflow.ended(dag, run) == "success"
    states = airflow.states(dag, run)
    assert states["wait"] == states["announce_checked"] == states["announce_steady"] == "skipped"
    assert exported(stored(airflow, "late"), "recdq_night_status") == [{"status": "no_data"}]
    assert exported(stored(airflow, "late"), "recdq_missed_nights") == [{}]


@pytest.mark.parametrize(("dataset", "survivors"), [("killed", ["mostpop"]), ("stuck", [])])
def test_a_dead_model_fails_the_run_and_spares_the_rest(airflow, dataset, survivors):
    dag, store = f"recdq_{dataset}_nightly", stored(airflow, dataset)
    run = airflow.scheduled_run(dag)

    assert airflow.ended(dag, run) == "failed"
    assert airflow.states(dag, run)["compare"] == "success"
    night = store.night(YESTERDAY)
    assert night.succeeded
    assert [arm.model for arm in night.benchmark.arms if arm.metrics] == survivors
    assert exported(store, "recdq_run_failed") == [{"stage": "train"}]


def test_an_outage_is_retried_and_then_reported(airflow):
    dag = "recdq_outage_nightly"
    run = airflow.scheduled_run(dag)

    assert airflow.ended(dag, run) == "failed"
    assert airflow.tasks(dag, run)["publish"]["try_number"] == 2
    assert exported(stored(airflow, "outage"), "recdq_run_failed") == [{"stage": "publish"}]


def test_the_weekly_run_tunes_and_analyses(airflow):
    dag, store = "recdq_retail_weekly", stored(airflow, "retail")
    airflow.unpause(dag)

    assert airflow.ended(dag, airflow.trigger(dag, date="2011-06-16")) == "success"
    # An arm is there only if a trial of it was scored. The first trial has the defaults.
    assert store.tuning(dt.date(2011, 6, 16)).params == {"mostpop.vanilla": {}, "ease.vanilla": {}}
    assert (store.folder / "reports" / "2011-06-16-analysis.html").stat().st_size
