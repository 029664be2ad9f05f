"""A commented recdq.yaml, from what a log holds."""

import json
from pathlib import Path

import numpy as np

from recdq.errors import InputError
from recdq.events.read import Log, read_log, require_sound
from recdq.events.rows import nights_of, to_events
from recdq.settings import Settings
from recdq.settings.dataset import WEEKDAYS
from recdq.sources.files import to_date

WEEKS_TO_CALL_A_DAY_CLOSED = 4


def write_config(settings: Settings, path: Path, replace: bool) -> Log:
    if path.exists() and not replace:
        raise InputError(f"{path} is already there; edit it, or pass --force to replace it.")
    log = require_sound(read_log(settings), settings)
    path.write_text(_config(settings, log, path), encoding="utf-8")
    return log


def _config(settings: Settings, log: Log, path: Path) -> str:
    def line(key: str, value: object, comment: str, on: bool = True, indent: str = "") -> str:
        # JSON is YAML, and its quotes keep any name text.
        setting = f"{indent}{'' if on else '# '}{key}: {json.dumps(value, ensure_ascii=False)}"
        return f"{setting:<39} # {comment}" if comment else setting

    def given(key: str, comment: str, example: object = None) -> str:
        value = settings.model_dump(mode="json")[key]
        on = key in settings.model_fields_set
        return line(key, example if value is None else value, comment, on)

    def from_config(place: object) -> str:
        stays = "://" in str(place) or path.parent.resolve() == Path.cwd()
        return str(place if stays else Path(str(place)).resolve())

    columns = {role: name for role, name in settings.columns if name} | log.columns
    closed, benchmark, drift = _closed_weekdays(log), settings.benchmark, settings.drift
    lines = [
        "# A commented-out line shows a default or an example. Paths start from this folder.",
        line("dataset", settings.dataset, "its label in Prometheus"),
        line("log", from_config(settings.log), "a file, a glob or a folder of daily files"),
        *(given(key, "") for key in ("table", "query") if getattr(settings, key)),
        line("store", from_config(settings.store), "where the nights are kept"),
        "columns:",
        *(line(role, name, "", indent="  ") for role, name in columns.items()),
        "events:",
        *_event_types(settings),
        given("where", "only the rows that meet this count", "quantity > 0"),
        given("timezone", "whose midnight ends a night"),
        given("time_format", "only for times that are not ISO or Unix", "%d/%m/%Y %H:%M"),
        given("encoding", "only for text that is not UTF or Windows-1252", "cp1251"),
        given("window_days", "days of events that are scored together"),
        given("positive_above", "a rating over this is a positive", settings.positive_threshold),
        given("min_core", "users and items with fewer entries are not scored"),
        given("seed", "of everything random"),
        given("device", "auto, cpu or cuda"),
        given("schedule", "when Airflow runs the night before"),
        "drift:",
        line(
            "slices",
            drift.slices or ["country"],
            "columns to watch by value",
            bool(drift.slices),
            "  ",
        ),
        line(
            "closed_days",
            closed or ["sunday"],
            "weekdays and dates with no traffic",
            bool(closed),
            "  ",
        ),
        "benchmark:",
        line("models", benchmark.models, "", False, "  "),
        line("recipes", benchmark.recipes, "", False, "  "),
        "checks:",
        "  # expectations:                       # Great Expectations, on any column of the log",
        "  #   - type: expect_column_values_to_be_between",
        "  #     kwargs: {column: price, min_value: 0, mostly: 0.99}",
    ]
    return "\n".join(lines) + "\n"


def _event_types(settings: Settings) -> list[str]:
    if settings.events.given:
        return [f"  {key}: {json.dumps(names)}" for key, names in settings.events if names]
    return [
        "  # positive: [purchase, like]          # values of the event type column; unset, every",
        "  # negative: [return, unlike]          # row counts",
    ]


def last_whole_day(log: Log) -> int | None:
    """An export often stops in the middle of its last day, which then looks like lost data."""
    if (last := log.last_day()) is None:
        return None
    nights = nights_of(log.rows)
    days, rows = np.unique_counts(nights[(nights > last - 15) & (nights <= last)])
    return int(days[-2]) if len(days) > 1 and rows[-1] < 0.7 * np.median(rows[:-1]) else last


def _closed_weekdays(log: Log) -> list[str]:
    """The weekdays that never have an event, in a log long enough to tell."""
    days = to_events(log.rows).day
    if days is None or len(active := np.unique(days)) < 5 * WEEKS_TO_CALL_A_DAY_CLOSED:
        return []
    open_days = {to_date(day).weekday() for day in active}
    return [name for weekday, name in enumerate(WEEKDAYS) if weekday not in open_days]
