"""What the nightly and the weekly DAG share: their date, their retries and their ending."""

import datetime as dt
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from airflow.sdk import DAG, Connection, CronTriggerTimetable, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException

from recdq.errors import ChecksFailedError, InputError
from recdq.runtime.machine import respect_cpu_limit
from recdq.settings import Settings
from recdq.storage.paths import locate


def new_dag(settings: Settings, kind: str, cron: str, default_args: Mapping[str, Any]) -> DAG:
    airflow = settings.airflow
    date = Param(
        None,
        type=["null", "string"],
        format="date",
        description="The day whose events are judged. Empty means the day before the run.",
    )
    return DAG(
        f"recdq_{settings.dataset}_{kind}",
        schedule=CronTriggerTimetable(
            cron, timezone=settings.timezone, run_immediately=kind == "nightly"
        ),
        catchup=False,
        max_active_runs=1,  # each night is judged against the ones before it
        params={"date": date},
        tags={"recdq", settings.dataset},
        default_args={
            "retries": airflow.retries,
            "retry_delay": dt.timedelta(minutes=airflow.retry_minutes),
            "execution_timeout": dt.timedelta(minutes=airflow.timeout_minutes),
            **default_args,
        },
    )


def training_task(settings: Settings, minutes: float, given: Mapping[str, Any], **own: Any) -> Any:
    """The decorator of a task that may want a GPU."""
    places = {"queue": settings.airflow.train_queue, "pool": settings.airflow.train_pool}
    chosen = {key: value for key, value in places.items() if value}
    return task(**{"execution_timeout": dt.timedelta(minutes=minutes), **own, **chosen, **given})


def date_of_run(settings: Settings) -> dt.date:
    """A manual run may have no logical date."""
    from recdq.night.scheduled import night_before

    context = get_current_context()
    if named := context["params"].get("date"):
        return dt.date.fromisoformat(named)
    run = context["dag_run"]
    return night_before(run.logical_date or run.run_after, settings)


def connected(settings: Settings) -> AbstractContextManager[None]:
    """The connection is for the log alone: the store keeps the environment's credentials."""
    from recdq.sources.access import Credentials, credentials_from

    def fetch() -> Credentials:
        if not (name := settings.airflow.connection):
            return Credentials()
        try:
            found = Connection.get(name)
        except AirflowNotFoundException:
            raise InputError(
                f"Airflow has no connection {name!r}; see airflow.connection."
            ) from None
        where = (found.host, found.port, found.schema)
        return Credentials(found.login, found.password, *where, found.extra_dejson)

    return credentials_from(fetch)


@contextmanager
def attempt(settings: Settings) -> Iterator[None]:
    """One try of a task. Bad data is not tried again; an outage is, and is reported only last."""
    from recdq.digests.segments import DigestLostError
    from recdq.night.run import ReplacedError, retrying, store_of

    respect_cpu_limit()
    instance = get_current_context()["ti"]
    store_of(settings).create()  # or a first night's failure would have nowhere to be recorded
    try:
        with retrying(instance.try_number <= instance.max_tries), connected(settings):
            yield
    except (InputError, ChecksFailedError, ReplacedError, DigestLostError) as error:
        raise AirflowFailException(str(error)) from None


def end_with_finish(dag: DAG, settings: Settings, folder: Any = None) -> None:
    """Add the only leaf. A leaf decides the run's state, so it fails if any task did."""

    @task(trigger_rule="all_done")
    def finish(folder: str | None) -> None:
        from recdq.night.run import Run
        from recdq.night.scheduled import report_failed_task
        from recdq.night.sequence import tidy_up

        context = get_current_context()
        ended = context["ti"].get_task_breadcrumbs(dag.dag_id, context["run_id"])
        failed = [each["task_id"] for each in ended if each["state"] == "failed"]
        path = locate(folder) if folder else None
        if failed:
            since = context["dag_run"].start_date
            report_failed_task(settings, date_of_run(settings), failed[0], path, since)
        if path:
            Run(path).end(settings)
        tidy_up(settings)
        if failed:
            raise AirflowFailException(f"These tasks failed: {', '.join(dict.fromkeys(failed))}.")

    leaves = dag.leaves
    leaves >> finish(folder)
