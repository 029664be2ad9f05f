"""The settings of one dataset. Each default is written here and nowhere else."""

import datetime as dt
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, field_validator, model_validator

from recdq.settings.benchmark import BenchmarkSettings
from recdq.settings.filters import Condition, EventTypes, parse_conditions
from recdq.settings.scheduling import AirflowSettings
from recdq.settings.secrets import split_password
from recdq.settings.section import CommaList, Section, Share
from recdq.settings.storage import DEFAULT_STORE, PrivacySettings, StoreLocation

STAR_SCALE = (0.0, 5.0)
POSITIVE_STARS_ABOVE = 3.0
DATASET_NAME = r"^\w[\w.-]{0,99}$"  # it names a folder, a DAG and a label

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS = get_args(Weekday)


class Columns(Section):
    """Names in the log's header. Unset ones are found; `none` ignores a time or rating column."""

    user: str | None = None
    item: str | None = None
    time: str | None = None
    rating: str | None = None
    event: str | None = None
    split: str | None = None


class Expectation(Section):
    """A Great Expectations expectation on the log's own columns."""

    type: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    name: str | None = None


class Checks(Section):
    max_anonymous_share: Share = 0.95
    max_bad_share: Share = 0.01
    max_repeated_share: Share = 0.9
    min_volume_share: Share = 0.1
    rating_range: tuple[float, float] | None = None
    expectations: Annotated[tuple[Expectation, ...], Field(max_length=30)] = ()


class StructureSettings(Section):
    rank: Annotated[int, Field(ge=1, le=500)] = 50
    p: Annotated[float, Field(gt=0, lt=1)] = 0.1
    alpha: Share = 0.7
    repeats: Annotated[int, Field(ge=1, le=100)] = 1


class DriftSettings(Section):
    slices: Annotated[CommaList[str], Field(max_length=5)] = ()
    max_slices: Annotated[int, Field(ge=1, le=50)] = 6
    closed_days: CommaList[Weekday | dt.date] = ()
    false_alarm_rate: Annotated[float, Field(gt=0, le=0.2)] = 0.01
    baseline_nights: Annotated[int, Field(ge=14, le=365)] = 56
    min_baseline_nights: Annotated[int, Field(ge=7, le=365)] = 14
    min_events: Annotated[int, Field(ge=1)] = 30
    accept_after_nights: Annotated[int, Field(ge=3, le=365)] = 7

    def is_closed(self, date: dt.date) -> bool:
        return date in self.closed_days or WEEKDAYS[date.weekday()] in self.closed_days


class Export(Section):
    """Where to send the metrics after each run, for those who do not scrape `recdq serve`."""

    textfile: Path | None = None
    pushgateway: str | None = None


class Settings(Section):
    dataset: Annotated[str, Field(pattern=DATASET_NAME)]
    log: str | None = None
    table: str | None = None  # in a PostgreSQL log
    query: str | None = None
    store: StoreLocation = DEFAULT_STORE
    columns: Columns = Columns()
    events: EventTypes = EventTypes()
    where: Annotated[str, Field(max_length=10_000)] | None = None
    timezone: str = "UTC"
    time_format: str | None = None
    window_days: Annotated[int, Field(ge=1, le=36_500)] = 90
    positive_above: float | None = None
    min_core: Annotated[int, Field(ge=1)] = 5
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    cluster: str | None = None  # the address of a Dask scheduler
    skip: CommaList[Literal["structure", "benchmark"]] = ()
    schedule: str = "0 2 * * *"
    checks: Checks = Checks()
    structure: StructureSettings = StructureSettings()
    drift: DriftSettings = DriftSettings()
    benchmark: BenchmarkSettings = BenchmarkSettings()
    export: Export = Export()
    privacy: PrivacySettings = PrivacySettings()
    airflow: AirflowSettings = AirflowSettings()
    _password: str | None = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _set_password_aside(cls, values: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        """Settings are stored and `log` is quoted in messages, so neither may hold it."""
        if not isinstance(values, dict) or not isinstance(values.get("log"), str):
            return build(values)
        log, password = split_password(values["log"])
        settings = build(values | {"log": log})
        settings._password = password
        return settings

    @field_validator("where")
    @classmethod
    def _conditions_parse(cls, where: str | None) -> str | None:
        parse_conditions(where or "")
        return where

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones():
            raise ValueError("it should be a time zone name such as Europe/London")
        return zone

    @model_validator(mode="after")
    def _scale_has_threshold(self) -> Self:
        low, high = self.rating_range
        if low > high:
            raise ValueError("checks.rating_range should be [lowest, highest]")
        if self.positive_above is None and not STAR_SCALE[0] <= low <= high <= STAR_SCALE[1]:
            raise ValueError("a rating_range outside 0 to 5 needs positive_above as well")
        return self

    @model_validator(mode="after")
    def _one_way_to_say_each_thing(self) -> Self:
        if self.table and self.query:
            raise ValueError("a log is a `table` or a `query`, not both")
        rated = self.columns.rating not in (None, "none") or self.checks.rating_range
        if self.events.negative and (rated or self.positive_above is not None):
            raise ValueError(
                "events.negative takes the place of ratings, so leave out columns.rating, "
                "positive_above and checks.rating_range"
            )
        return self

    @property
    def password(self) -> str | None:
        """The one that came in the log's address."""
        return self._password

    @property
    def conditions(self) -> list[Condition]:
        return parse_conditions(self.where or "")

    def today(self) -> dt.date:
        return dt.datetime.now(ZoneInfo(self.timezone)).date()

    def yesterday(self) -> dt.date:
        return self.today() - dt.timedelta(1)

    @property
    def positive_threshold(self) -> float:
        """An entry is positive when its rating is above this."""
        return POSITIVE_STARS_ABOVE if self.positive_above is None else self.positive_above

    @property
    def basis(self) -> str:
        """What decides which entries are measured. Nights are compared only where it is equal."""
        types = (f"{meaning} {sorted(names)}" for meaning, names in self.events if names)
        filters = filter(None, [*types, self.where and " ".join(self.where.split())])
        return ", ".join([f"above {self.positive_threshold:g}", f"{self.min_core}-core", *filters])

    @property
    def rating_range(self) -> tuple[float, float]:
        """The default threshold only means something for stars, so it brings their range."""
        if self.checks.rating_range:
            return self.checks.rating_range
        return STAR_SCALE if self.positive_above is None else (-float("inf"), float("inf"))
