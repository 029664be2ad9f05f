"""Settings for the Airflow DAGs."""

from typing import Annotated

from pydantic import Field

from recdq.settings.section import Section

Minutes = Annotated[float, Field(gt=0, le=7 * 24 * 60)]


class AirflowSettings(Section):
    connection: str | None = None  # the id of the connection that has the log's credentials
    wait_minutes: Minutes = 240  # for the day's data
    poll_minutes: Minutes = 5
    retries: Annotated[int, Field(ge=0, le=20)] = 2
    retry_minutes: Minutes = 5
    timeout_minutes: Minutes = 60
    train_timeout_minutes: Minutes = 180
    train_queue: str | None = None
    train_pool: str | None = None
    weekly_schedule: str = "0 12 * * 0"
    weekly_timeout_minutes: Minutes = 12 * 60
    lists: str | None = None  # production top-K lists; {date} is the first day they were served
    lists_days: Annotated[int, Field(ge=1, le=365)] = 1
