"""The settings of one dataset. Each default is written here and nowhere else."""

import datetime as dt
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, field_validator, model_validator

from recdq.settings.benchmark import BenchmarkSettings
from recdq.settings.filters import EventTypes
from recdq.settings.scheduling import AirflowSettings
from recdq.settings.secrets import split_password
from recdq.settings.section import CommaList, Section, Share, setting
from recdq.settings.storage import DEFAULT_STORE, PrivacySettings, StoreLocation
from recdq.settings.where import translate

STAR_SCALE = (0.0, 5.0)
POSITIVE_STARS_ABOVE = 3.0
DATASET_NAME = r"^\w[\w.-]{0,99}$"  # it names a folder, a DAG and a label

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS = get_args(Weekday)


class Columns(Section):
    """Names or numbers of columns. Unset ones are found; `none` ignores a time or rating column."""

    user: str | None = setting(None, "The user column, if it is not found by its name.", "user")
    item: str | None = setting(None, "The item column, if it is not found by its name.", "item")
    time: str | None = setting(
        None, "The time column, or `date+time` for two, or `none` to ignore it.", "time"
    )
    rating: str | None = setting(
        None, "The rating column, or `none` to make every event a positive.", "rating"
    )
    event: str | None = setting(
        None, "The event type column, if it is not found by its name.", "event"
    )
    split: str | None = setting(
        None, "A column that says train, validation or test.", "split_column"
    )


class Expectation(Section):
    """A Great Expectations expectation on the log's own columns."""

    type: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    name: str | None = None


class Checks(Section):
    max_anonymous_share: Share = setting(0.95, "The share of a night's rows that may have no user.")
    max_bad_share: Share = setting(
        0.01,
        "The share that may fail any other check on values. One row is tolerated, unless this "
        "is 0.",
    )
    max_repeated_share: Share = setting(
        0.9, "The share that may have the same user, item and time as another row."
    )
    min_volume_share: Share = setting(0.1, "The fewest rows, as a share of a quiet night's.")
    rating_range: tuple[float, float] | None = setting(
        None, "`[lowest, highest]`. Unset, it is 0 to 5, or anything once `positive_above` is set."
    )
    expectations: Annotated[tuple[Expectation, ...], Field(max_length=30)] = setting(
        (),
        "Great Expectations on any column of the log, each with `type`, `kwargs` and an "
        "optional `name`.",
    )


class StructureSettings(Section):
    rank: Annotated[int, Field(ge=1, le=500)] = setting(
        50, "Singular vectors in the structure measures."
    )
    p: Annotated[float, Field(gt=0, lt=1)] = setting(0.1, "The share of entries that is perturbed.")
    alpha: Share = setting(
        0.7, "The share of those whose values are shuffled; the others are moved."
    )
    repeats: Annotated[int, Field(ge=1, le=100)] = setting(
        1, "Draws that each interaction's RMSE_SC is averaged over."
    )
    keep_nights: Annotated[int, Field(ge=1)] = setting(
        2, "Nights that keep the whole window's `interactions.parquet`."
    )


class DriftSettings(Section):
    slices: Annotated[CommaList[str], Field(max_length=5)] = setting(
        (), "Columns whose largest values get metrics of their own.", "slices"
    )
    max_slices: Annotated[int, Field(ge=1, le=50)] = setting(
        6, "Values that get metrics in each of those columns."
    )
    closed_days: CommaList[Weekday | dt.date] = setting(
        (), "Weekdays and dates with no traffic, which are not judged."
    )
    false_alarm_rate: Annotated[float, Field(gt=0, le=0.2)] = setting(
        0.01, "The target chance of an alert on a normal night, over all tests."
    )
    baseline_nights: Annotated[int, Field(ge=14, le=365)] = setting(
        56, "Days that a night is compared with."
    )
    min_baseline_nights: Annotated[int, Field(ge=7, le=365)] = setting(
        14, "With fewer earlier nights, a night is `warming_up`."
    )
    min_events: Annotated[int, Field(ge=1)] = setting(
        30, "A night or slice with fewer events is too small for most tests."
    )
    accept_after_nights: Annotated[int, Field(ge=3, le=365)] = setting(
        7, "Nights after which a change that spoils no row is the new normal."
    )

    def is_closed(self, date: dt.date) -> bool:
        return date in self.closed_days or WEEKDAYS[date.weekday()] in self.closed_days


class Export(Section):
    """Where to send the metrics after each run, for those who do not scrape `recdq serve`."""

    textfile: Path | None = setting(
        None, "Write the metrics to this file after each run, for node_exporter.", "textfile"
    )
    pushgateway: str | None = setting(None, "Push the metrics to this address.", "pushgateway")


class Settings(Section):
    dataset: Annotated[str, Field(pattern=DATASET_NAME)] = setting(
        ...,
        "Its name in the store, the metrics and the DAGs. By default, the log's or the table's.",
    )
    log: str | None = setting(
        None,
        "A file, glob or folder, or an `s3://`, `gs://`, `postgresql://`, `iceberg://` or "
        "`python://` address.",
        "log",
    )
    table: str | None = setting(
        None, "The table of a database or a catalogue, or a workbook's sheet.", "table"
    )
    query: str | None = setting(None, "Or a query, which may use `:start` and `:end`.", "query")
    store: StoreLocation = setting(
        DEFAULT_STORE, "The folder, or `s3://` or `gs://` address, that keeps the nights.", "store"
    )
    columns: Columns = Columns()
    events: EventTypes = EventTypes()
    where: Annotated[str, Field(max_length=10_000)] | None = setting(
        None, "The rows to keep, as an SQL condition such as `Quantity > 0`.", "where"
    )
    timezone: str = setting(
        "UTC", "The zone whose midnight ends a night, such as `Europe/London`.", "timezone"
    )
    time_format: str | None = setting(
        None, "A strptime format, for times such as `03/04/2011`.", "time_format"
    )
    encoding: str | None = setting(
        None, "That of text files, such as `cp1251`, unless it is UTF or Windows-1252.", "encoding"
    )
    window_days: Annotated[int, Field(ge=1, le=36_500)] = setting(
        90, "Days of events that are scored together, the night's own included.", "window_days"
    )
    positive_above: float | None = setting(
        None,
        "A rating over this is a positive. Unset, it is 3, and ratings must be 0 to 5.",
        "positive_above",
    )
    min_core: Annotated[int, Field(ge=1)] = setting(
        5, "Users and items with fewer entries are not scored.", "min_core"
    )
    seed: Annotated[int, Field(ge=0, lt=2**32)] = setting(
        0, "The seed of everything random.", "seed"
    )
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "`auto`, `cpu` or `cuda`.", "device")
    cluster: str | None = setting(
        None, "The address of a Dask scheduler to spread the work over.", "cluster"
    )
    skip: CommaList[Literal["structure", "benchmark"]] = setting(
        (), "Leave out `structure`, `benchmark` or both.", "skip"
    )
    schedule: str = setting("0 2 * * *", "When Airflow runs the night, in the dataset's time zone.")
    checks: Checks = Checks()
    structure: StructureSettings = StructureSettings()
    drift: DriftSettings = DriftSettings()
    benchmark: BenchmarkSettings = BenchmarkSettings()
    export: Export = Export()
    privacy: PrivacySettings = PrivacySettings()
    airflow: AirflowSettings = AirflowSettings()
    _password: str | None = PrivateAttr(None)
    _configured: tuple[tuple[str, str], ...] = PrivateAttr(())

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
        if not where or where.isspace():
            return None
        translate(where)
        return where

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("it should be an encoding such as cp1251 or shift_jis") from None
        return encoding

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
    def datasets_in_force(self) -> list[tuple[str, str]]:
        """Its own store and name, and those in recdq.yaml that a flag has turned it away from."""
        return [*dict.fromkeys([(str(self.store), self.dataset), *self._configured])]

    @property
    def where_columns(self) -> list[str]:
        """Those that `where` names, and then its bare words, which may name one."""
        where = translate(self.where) if self.where else None
        return [*where.columns, *where.words] if where else []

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
