"""The work that is too slow for every night."""

from collections.abc import Mapping
from typing import Any

from airflow.sdk import DAG

from recdq.airflow.common import attempt, date_of_run, end_with_finish, new_dag, training_task
from recdq.settings import Settings


def weekly_dag(
    settings: Settings, default_args: Mapping[str, Any], training_args: Mapping[str, Any]
) -> DAG:
    minutes = settings.airflow.weekly_timeout_minutes

    @training_task(settings, minutes, training_args)
    def tune() -> None:
        from recdq.night import retraining

        with attempt(settings):
            retraining.tune(settings, date_of_run(settings))

    @training_task(settings, minutes, training_args)
    def analyze() -> None:
        from recdq.operations.analysis import analyze_window

        with attempt(settings):
            analyze_window(settings, date_of_run(settings))

    with new_dag(settings, "weekly", settings.airflow.weekly_schedule, default_args) as dag:
        tune()
        analyze()
        end_with_finish(dag, settings)
    return dag
