"""Settings for the Airflow DAGs."""

from typing import Annotated

from pydantic import Field

from recdq.settings.section import Section, setting

Minutes = Annotated[float, Field(gt=0, le=7 * 24 * 60)]


class AirflowSettings(Section):
    connection: str | None = setting(None, "The connection that has the log's credentials.")
    wait_minutes: Minutes = setting(240, "How long to wait for the day's data.")
    poll_minutes: Minutes = setting(5, "The time between looks for it.")
    retries: Annotated[int, Field(ge=0, le=20)] = setting(
        2, "Further tries of a task after an outage."
    )
    retry_minutes: Minutes = setting(5, "The time between tries.")
    timeout_minutes: Minutes = setting(60, "The limit on one try of a task.")
    train_timeout_minutes: Minutes = setting(
        180, "The limit on training one model with one recipe."
    )
    train_queue: str | None = setting(
        None, "The queue for `train`, `compare`, `tune` and `analyze`."
    )
    train_pool: str | None = setting(None, "The pool for the same tasks. Create it first.")
    weekly_schedule: str = setting("0 12 * * 0", "When tuning and the analysis run.")
    weekly_timeout_minutes: Minutes = setting(12 * 60, "The limit on each of those.")
    clean: str | None = setting(
        None,
        "Where each night writes its clean window, such as `s3://bucket/train/{date}.parquet`.",
    )
    lists: str | None = setting(
        None, "Your production top-K lists, such as `lists/{date}.parquet`."
    )
    lists_days: Annotated[int, Field(ge=1, le=365)] = setting(
        1, "Days of events that the lists are judged on."
    )
