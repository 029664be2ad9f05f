"""One incident's whole life, through Airflow, Prometheus and Alertmanager."""

import datetime as dt
import shlex
import subprocess

import pandas as pd
import pytest
import yaml

from recdq.night.sequence import run_night
from recdq.operations.shop import shop_log, with_tracker_columns
from recdq.settings import load_settings
from tests.airflow.cluster import started
from tests.airflow.nights import YESTERDAY, ZONE
from tests.deploy.processes import BIN, wait_for
from tests.drift.planted import on_ios, spoilt
from tests.publish.stack import get

pytestmark = pytest.mark.deploy
DAG, DAY, DAYS, WINDOW = "recdq_shop_nightly", dt.timedelta(1), 42, 30
# Yesterday is a closed day. Its scheduled run keeps the dataset from being stale during the replay.
FAULTY = [YESTERDAY - back * DAY for back in range(10, 0, -1)]
PAGE_SECONDS = 60  # in place of 12 hours, so that the page could come again on the later nights
USERS_OWN_DAG = """
import shutil
from airflow.sdk import DAG, task
from recdq.airflow import clean_asset

with DAG("retrain", schedule=[clean_asset("shop")], max_active_runs=1):
    @task
    def fit(triggering_asset_events):
        event = max(triggering_asset_events[clean_asset("shop")], key=lambda e: e.timestamp)
        shutil.copy(event.extra["path"], {trained_on!r})
    fit()
"""


def sound_log():
    monday = dt.date(2024, 1, 1)
    rows = shop_log(monday, DAYS, seed=11, visitors=200, items=400)
    rows = with_tracker_columns(rows, "user_id", "timestamp", 11)
    rows["timestamp"] += YESTERDAY - DAYS * DAY - monday
    return rows.assign(n=[f"row-{n}" for n in range(len(rows))])


def write(home, rows):
    for date, own in rows.groupby(rows["timestamp"].dt.date):
        own.to_parquet(home / "log" / f"{date}.parquet", index=False)


def set_up(home, rows):
    for folder in ("log", "dags"):
        (home / folder).mkdir(parents=True)
    write(home, rows)
    settings = {
        "dataset": "shop",
        "log": "../log",
        "store": "../store",
        "timezone": ZONE,
        "window_days": WINDOW,
        "skip": ["structure", "benchmark"],
        "drift": {"closed_days": [YESTERDAY]},
        "airflow": {"clean": "../clean/{date}.parquet"},
    }
    (config := home / "dags" / "recdq.yaml").write_text(yaml.safe_dump(settings))
    trained_on = str(home / "trained-on.parquet")
    (home / "dags" / "retrain.py").write_text(USERS_OWN_DAG.format(trained_on=trained_on))
    assert run_night(load_settings(config), FAULTY[0] - DAY).status == "ok"


def test_ten_faulty_nights_page_once_stay_out_of_training_and_close_when_mended(tmp_path, stack):
    home, sound = tmp_path / "airflow", sound_log()
    dates = sound["timestamp"].dt.date
    is_bad = on_ios(sound) & (dates >= FAULTY[0])
    set_up(home, spoilt(sound, is_bad, item_id="x_" + sound["item_id"]))
    usable = sound["user_id"].notna() & (dates > FAULTY[-1] - WINDOW * DAY)

    def run(date):
        assert airflow.ended(DAG, airflow.trigger(DAG, date=str(date))) == "success"

    def trained_on():
        """The rows that the user's own DAG took from the latest event of the asset."""
        latest = airflow.api("/assets/events?order_by=-timestamp&name_pattern=clean")
        [started_run] = latest["asset_events"][0]["created_dagruns"] or [None]
        if not started_run:
            return None
        assert airflow.ended("retrain", started_run["run_id"]) == "success"
        return set(pd.read_parquet(home / "trained-on.parquet").dropna(subset="user_id")["n"])

    with started(home) as airflow:
        assert airflow.ended(DAG, airflow.scheduled_run(DAG)) == "success"
        airflow.unpause("retrain")
        alertmanager, webhook = stack.alertmanager()
        exporter = stack.serve(home / "store")
        prometheus = stack.prometheus({"recdq": [exporter]}, alertmanager, PAGE_SECONDS)
        prometheus.settle()
        assert not prometheus.firing()

        page, ticket = (("pager", "RecdqIncident", "shop"), ("tickets", "RecdqIncident", "shop"))
        run(FAULTY[0])
        wait_for(lambda: page in webhook.alerts("resolved"), "the page to come and go")
        said = webhook.annotations("RecdqIncident")
        assert (said["kind"], said["place"]) == ("changed_item_ids", "platform = ios")
        for date in FAULTY[1:]:
            run(date)
        lasted = f'recdq_incident_nights{{since="{FAULTY[0]}"}} == 10'
        wait_for(lambda: prometheus.query(lasted), "the tenth night")
        prometheus.settle()
        assert webhook.alerts() == [page, ticket]
        assert webhook.alerts("resolved") == [page]
        assert wait_for(trained_on, "the retraining") == set(sound["n"][usable & ~is_bad])

        write(home, sound)
        rerun = f"recdq backfill --dataset shop --from {FAULTY[0]} --to {FAULTY[-2]}"
        subprocess.run([BIN / "recdq", *shlex.split(rerun)[1:]], cwd=home / "dags", check=True)
        prometheus.settle()
        assert prometheus.firing() == {("RecdqIncident", "shop")}  # until its last night is rerun
        run(FAULTY[-1])
        wait_for(lambda: ticket in webhook.alerts("resolved"), "the ticket to close")
        assert webhook.alerts() == [page, ticket]
        assert wait_for(trained_on, "the retraining") == set(sound["n"][usable])
        assert 'recdq_open_incidents{dataset="shop"} 0' in get(exporter, "/metrics")
