"""What parsing the DAG file gives, with no Airflow running."""

import json
import runpy
import subprocess
import sys

import pytest
import yaml

from recdq.errors import InputError
from tests.airflow.cluster import environment
from tests.deploy.processes import REPOSITORY

DAG_FILE = REPOSITORY / "dags" / "recdq_dags.py"
HEAVY = {"duckdb", "great_expectations", "numba", "optuna", "pyarrow", "scipy", "torch"}


@pytest.fixture(autouse=True)
def airflow_home(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))


def parse(folder, settings, **arguments):
    from recdq.airflow import build_dags

    (folder / "recdq.yaml").write_text(yaml.safe_dump(settings))
    return {dag.dag_id: dag for dag in build_dags(**arguments)}


def test_parsing_reads_no_data_and_imports_nothing_heavy(tmp_path):
    (tmp_path / "recdq.yaml").write_text("dataset: shop\nlog: nowhere\n")
    script = (
        "import json, runpy, sys; dags = runpy.run_path(sys.argv[1])['dags'];"
        "print(json.dumps([[dag.dag_id for dag in dags], list(sys.modules)]))"
    )
    command = [sys.executable, "-c", script, DAG_FILE]
    printed = subprocess.check_output(command, env=environment(tmp_path / "airflow"), text=True)

    dags, modules = json.loads(printed.splitlines()[-1])
    assert dags == ["recdq_shop_nightly", "recdq_shop_weekly"]
    assert not HEAVY & set(modules)
    assert not (tmp_path / "recdq-store").exists()


def test_no_settings_is_an_import_error_that_says_what_to_do():
    with pytest.raises(InputError, match=r"no settings at .*recdq init.*RECDQ_CONFIG"):
        runpy.run_path(DAG_FILE)


def test_a_dataset_without_a_log_is_an_import_error(tmp_path):
    with pytest.raises(InputError, match="shop needs a `log`"):
        parse(tmp_path, {"dataset": "shop"})


def test_each_dataset_gets_the_tasks_that_its_settings_ask_for(tmp_path):
    datasets = {
        "full": {"log": "a", "airflow": {"lists": "lists.csv"}},
        "lean": {"log": "b", "skip": ["benchmark"], "schedule": "30 4 * * *"},
    }
    dags = parse(tmp_path, {"timezone": "Asia/Tokyo", "datasets": datasets})

    assert list(dags) == ["recdq_full_nightly", "recdq_full_weekly", "recdq_lean_nightly"]
    full, weekly, lean = dags.values()
    assert set(full.task_ids) - set(lean.task_ids) == {"split", "train", "compare", "evaluate"}
    assert set(weekly.task_ids) == {"tune", "analyze", "finish"}
    assert (lean.timetable.expression, lean.timetable.timezone) == ("30 4 * * *", "Asia/Tokyo")
    for dag in dags.values():
        assert [leaf.task_id for leaf in dag.leaves] == ["finish"]
        assert dag.max_active_runs == 1
        assert all(task.execution_timeout and task.retries for task in dag.tasks)


def test_only_training_goes_to_the_gpu(tmp_path):
    settings = {"log": "shop", "airflow": {"train_queue": "gpu", "train_pool": "cards"}}
    pod = {"pod_template_file": "gpu.yaml"}
    dags = parse(tmp_path, settings, training_args={"executor_config": pod})

    tasks = [task for dag in dags.values() for task in dag.tasks]
    for sent in (
        [task for task in tasks if task.queue == "gpu"],
        [task for task in tasks if task.pool == "cards"],
        [task for task in tasks if task.executor_config == pod],
    ):
        assert [task.task_id for task in sent] == ["train", "compare", "tune", "analyze"]
