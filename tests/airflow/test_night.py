"""A real Airflow runs the shipped DAG file on a sound log and on a broken one."""

import pytest
import yaml

from recdq.store.folder import DatasetStore
from tests.airflow.cluster import started
from tests.airflow.nights import YESTERDAY, ZONE, exported, write_shop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    write_shop(home / "sound")
    last = write_shop(home / "broken") / f"{YESTERDAY}.csv"
    last.write_text(last.read_text().replace("item_id", "colour", 1))
    settings = {
        "store": "../store",
        "timezone": ZONE,
        "benchmark": {"models": ["mostpop"], "recipes": ["vanilla", "random"]},
        "datasets": {"sound": {"log": "../sound"}, "broken": {"log": "../broken"}},
    }
    (home / "dags").mkdir()
    (home / "dags" / "recdq.yaml").write_text(yaml.safe_dump(settings))
    with started(home) as airflow:
        for dataset in settings["datasets"]:
            airflow.unpause(f"recdq_{dataset}_nightly")
        yield airflow


def test_a_broken_log_fails_the_run_at_once_and_shows_in_the_metrics(airflow):
    dag, store = "recdq_broken_nightly", DatasetStore(airflow.home / "store", "broken")
    run = airflow.scheduled_run(dag)

    assert airflow.ended(dag, run) == "failed"
    tasks = airflow.tasks(dag, run)
    assert (tasks["validate"]["state"], tasks["validate"]["try_number"]) == ("failed", 1)
    assert tasks["train"]["state"] == tasks["announce_checked"]["state"] == "upstream_failed"
    assert exported(store, "recdq_night_status") == [{"status": "failed"}]
    assert exported(store, "recdq_check_failed") == [{"check": "columns"}]
    assert exported(store, "recdq_run_failed") == []  # one incident, one alert


def test_a_scheduled_run_stores_the_day_before_and_announces_it(airflow):
    dag, store = "recdq_sound_nightly", DatasetStore(airflow.home / "store", "sound")
    run = airflow.scheduled_run(dag)

    assert airflow.ended(dag, run) == "success"
    assert set(airflow.states(dag, run).values()) == {"success"}
    assert store.dates() == [YESTERDAY]
    night = store.night(YESTERDAY)
    assert [(arm.key, arm.error) for arm in night.benchmark.arms] == [
        ("mostpop.vanilla", None),
        ("mostpop.random.0.3", None),
    ]
    passed = airflow.api(f"/dags/{dag}/dagRuns/{run}/taskInstances/pull/xcomEntries/return_value")
    assert passed["value"].endswith(f"runs/{YESTERDAY}/{night.run}")
    assert not (store.run_folder(night) / "work").exists()
    events = airflow.api("/assets/events")["asset_events"]
    assert {(event["name"], event["extra"]["date"]) for event in events} == {
        ("recdq.sound.checked", str(YESTERDAY)),
        ("recdq.sound.steady", str(YESTERDAY)),
    }
