"""One dataset's night. Tasks pass each other the run's folder, and nothing that is in it."""

import datetime as dt
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, Param, chain, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from recdq.airflow.assets import checked_asset, clean_asset, steady_asset
from recdq.airflow.common import (
    attempt,
    connected,
    date_of_run,
    end_with_finish,
    new_dag,
    training_task,
)
from recdq.settings import Settings
from recdq.storage.paths import Place, locate

MONITORING = ("validate", "drift", "publish", "score")
STEADY = ("ok", "warming_up")
CHECKED = (*STEADY, "drift", "too_small")


def nightly_dag(
    settings: Settings, default_args: Mapping[str, Any], training_args: Mapping[str, Any]
) -> DAG:
    with new_dag(settings, "nightly", settings.schedule, default_args) as dag:
        dag.params["replace"] = Param(
            False,
            type="boolean",
            description="As --replace: store it even if it has lost something.",
        )
        folder, published = _monitoring(settings)
        published >> _announcing(settings, folder, checked_asset(settings.dataset), CHECKED)
        published >> _announcing(settings, folder, steady_asset(settings.dataset), STEADY)
        if settings.airflow.clean:
            published >> _exporting(settings, folder)
        if "benchmark" not in settings.skip:
            published >> _retraining(settings, folder, training_args)
        if settings.airflow.lists:
            published >> _evaluating(settings, folder)
        end_with_finish(dag, settings, folder)
    return dag


def _monitoring(settings: Settings) -> tuple[Any, Any]:
    """The first and the last task after the wait."""

    # Giving up is a skip, so that the night is still stored, as no_data, for Prometheus to see.
    @task.sensor(
        mode="reschedule",
        soft_fail=True,
        poke_interval=60 * settings.airflow.poll_minutes,
        timeout=60 * settings.airflow.wait_minutes,
    )
    def wait() -> bool:
        from recdq.night.waiting import is_awaited

        with connected(settings):
            return not is_awaited(settings, date_of_run(settings))

    @task(trigger_rule="none_failed")
    def pull() -> str:
        from recdq.night import monitoring
        from recdq.night.reading import open_night
        from recdq.night.run import REPLACING

        flags = [REPLACING] * get_current_context()["params"]["replace"]
        with attempt(settings):
            return str(monitoring.pull(settings, date_of_run(settings), open_night, *flags))

    def monitor(stage: str, folder: str) -> None:
        from recdq.night import monitoring

        with _continuing(settings, folder) as path:
            getattr(monitoring, stage)(settings, path)

    waited, folder = wait(), pull()
    stages = [task(task_id=stage)(monitor)(stage, folder) for stage in MONITORING]
    chain(waited, folder, *stages)
    return folder, stages[-1]


def _announcing(settings: Settings, folder: Any, asset: Asset, statuses: tuple[str, ...]) -> Any:
    @task(task_id=f"announce_{asset.name.rpartition('.')[2]}", outlets=[asset])
    def announce(folder: str) -> None:
        get_current_context()["outlet_events"][asset].extra = _news(settings, folder, statuses)

    return announce(folder)


def _exporting(settings: Settings, folder: Any) -> Any:
    asset = clean_asset(settings.dataset)

    @task(outlets=[asset])
    def clean(folder: str) -> None:
        from recdq.operations import exports

        news = _news(settings, folder, CHECKED)
        path = str(settings.airflow.clean).replace("{date}", news["date"])
        with attempt(settings):
            rows = exports.clean(settings, dt.date.fromisoformat(news["date"])).write(
                path, settings
            )
        get_current_context()["outlet_events"][asset].extra = news | {"path": path, "rows": rows}

    return clean(folder)


def _news(settings: Settings, folder: str, statuses: tuple[str, ...]) -> dict[str, Any]:
    """What an asset's event carries. The task is skipped if there is nothing to announce."""
    from recdq.night.scheduled import newest_night

    if not (night := newest_night(settings, locate(folder))):
        raise AirflowSkipException("A later night is stored.")
    if night.status not in statuses:
        raise AirflowSkipException(f"The night's status is {night.status}.")
    return {"date": str(night.date), "status": night.status, "folder": folder}


def _retraining(settings: Settings, folder: Any, training_args: Mapping[str, Any]) -> Any:
    """The first of its tasks."""

    @task
    def split(folder: str) -> list[str]:
        from recdq.night import retraining

        with _continuing(settings, folder) as path:
            return retraining.split(settings, path)

    minutes = settings.airflow.train_timeout_minutes

    @training_task(settings, minutes, training_args, map_index_template="{{ arm }}")
    def train(folder: str, arm: str) -> None:
        from recdq.night import retraining

        get_current_context()["arm"] = arm
        with _continuing(settings, folder) as path:
            retraining.train(settings, path, arm)

    # It refits the recommended model. One dead model must not discard the others' results.
    @training_task(settings, minutes, training_args, trigger_rule="all_done")
    def compare(folder: str, arms: list[str] | None) -> None:
        from recdq.night import retraining

        if arms is None:
            raise AirflowSkipException("The night stopped before it was split.")
        with _continuing(settings, folder) as path:
            retraining.compare(settings, path)

    arms = split(folder)
    train.partial(folder=folder).expand(arm=arms) >> compare(folder, arms)
    return arms


def _evaluating(settings: Settings, folder: Any) -> Any:
    @task
    def evaluate(folder: str) -> None:
        from recdq.night.run import Run
        from recdq.operations.evaluation import evaluate_lists

        run, days = Run(locate(folder)), settings.airflow.lists_days
        if not ((night := run.stored(settings)) and night.succeeded):
            raise AirflowSkipException("The night has no events to judge the lists by.")
        first = run.date - dt.timedelta(days - 1)
        lists = Path(str(settings.airflow.lists).replace("{date}", str(first)))
        with attempt(settings):
            evaluate_lists(settings, lists, first, days)

    return evaluate(folder)


@contextmanager
def _continuing(settings: Settings, folder: str) -> Iterator[Place]:
    from recdq.night.run import Run

    if not Run(path := locate(folder)).is_under_way():
        raise AirflowFailException(
            f"{folder} holds no run in progress. If the run has ended, clear it from `pull`; "
            "otherwise give every worker the same store."
        )
    with attempt(settings):
        yield path
