"""Retention has a DAG of its own, so that it goes on while nights fail or are paused."""

from collections.abc import Mapping
from typing import Any

from airflow.sdk import DAG, task

from recdq.airflow.common import attempt, end_with_finish, new_dag
from recdq.settings import Settings


def pruning_dag(settings: Settings, days: int, default_args: Mapping[str, Any]) -> DAG:
    @task
    def prune() -> None:
        from recdq.operations import privacy

        with attempt(settings):
            privacy.prune(settings, days)

    with new_dag(settings, "prune", "0 0 * * *", default_args) as dag:
        prune()
        end_with_finish(dag, settings)
    return dag
