"""The DAGs under CeleryExecutor, with a worker of its own for training."""

from contextlib import ExitStack

import pytest
import yaml

from recdq.store.folder import DatasetStore
from tests.airflow import cluster
from tests.airflow.nights import YESTERDAY, ZONE, write_shop
from tests.deploy.processes import BIN, free_port, running, wait_for

pytestmark = pytest.mark.deploy
NIGHTLY, WEEKLY = "recdq_shop_nightly", "recdq_shop_weekly"


@pytest.fixture
def airflow(program, tmp_path, monkeypatch):
    """With a broker, and no worker yet."""
    write_shop(tmp_path / "shop")
    benchmark = {"models": ["mostpop", "ease"], "recipes": ["vanilla"], "tuning": {"trials": 1}}
    settings = {"dataset": "shop", "log": "../shop", "store": "../store", "timezone": ZONE}
    settings |= {"benchmark": benchmark, "airflow": {"train_queue": "training", "retries": 0}}
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "recdq.yaml").write_text(yaml.safe_dump(settings))
    port, plain = free_port(), cluster.environment
    celery = {
        "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
        "AIRFLOW__CORE__PARALLELISM": "8",  # tasks that wait for a worker count too
        "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{port}/0",
        "AIRFLOW__CELERY__RESULT_BACKEND": f"redis://127.0.0.1:{port}/1",
        "AIRFLOW__CELERY__OPERATION_TIMEOUT": "60",
        "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
    }
    monkeypatch.setattr(cluster, "environment", lambda *where: plain(*where) | celery)
    broker = [program("valkey-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with running(broker, tmp_path / "broker.log"), cluster.started(tmp_path) as airflow:
        yield airflow


def worker(airflow, queue):
    """What it has run is in `QUEUE.log`."""
    command = [BIN / "airflow", "celery", "worker", "--skip-serve-logs", "--concurrency=1"]
    command += [f"--queues={queue}", f"--celery-hostname={queue}@test", f"--pid={queue}.pid"]
    return running(command, airflow.home / f"{queue}.log", airflow.env, airflow.home)


def test_only_training_waits_for_the_training_worker(airflow):
    store = DatasetStore(airflow.home / "store", "shop")

    def in_queue(dag, run, queue):
        tasks = airflow.tasks(dag, run).items()
        return {name: task["state"] for name, task in tasks if task["queue"] == queue}

    def is_held_up():
        assert "failed" not in airflow.states(NIGHTLY, night).values()
        return store.dates() and "queued" in in_queue(NIGHTLY, night, "training").values()

    with ExitStack() as workers:
        workers.enter_context(worker(airflow, "default"))
        night = airflow.scheduled_run(NIGHTLY)
        wait_for(is_held_up, "the night to be stored, and its training to be queued")
        assert store.night(YESTERDAY).scores and not store.night(YESTERDAY).benchmark

        workers.enter_context(worker(airflow, "training"))
        assert airflow.ended(NIGHTLY, night) == "success"
        airflow.unpause(WEEKLY)
        assert (
            airflow.ended(WEEKLY, week := airflow.trigger(WEEKLY, date=str(YESTERDAY))) == "success"
        )

    arms = {"mostpop.vanilla": "success", "ease.vanilla": "success"}
    assert in_queue(NIGHTLY, night, "training") == arms | {"compare": "success"}  # it refits
    assert in_queue(WEEKLY, week, "training") == {"tune": "success", "analyze": "success"}
    stored = store.night(YESTERDAY).benchmark.arms
    assert {arm.key for arm in stored if arm.metrics} == arms.keys() and store.tuning(YESTERDAY)
    for queue, trains in (("default", False), ("training", True)):
        assert ("task_id=train" in (airflow.home / f"{queue}.log").read_text()) == trains
