"""The checks on one night's rows. Earlier nights of the window had their own."""

import numpy as np
import pandas as pd
import pyarrow as pa

from recdq.events.coded import repeat_counts
from recdq.events.intake import Check, advice, tolerated
from recdq.events.read import Log
from recdq.events.rows import (
    NO_DAY,
    UNWANTED,
    extra_column,
    has_fault,
    nights_of,
    nothing_wanted,
    to_events,
    unknown_types,
    wanted_rows,
)
from recdq.events.values import parse_numbers, to_numpy
from recdq.settings import Settings
from recdq.settings.dataset import Expectation
from recdq.sources.columns import watched_columns

NIGHTS_TO_KNOW_VOLUME = 7
# The faults behind each check on values, and the column that it looks at.
_VALUE_CHECKS = {
    "user_ids": ("user", ("missing_user",)),
    "item_ids": ("item", ("missing_item",)),
    "times": ("time", ("unreadable_time", "time_out_of_range")),
    "event_types": ("event", ("unknown_event",)),
    "ratings": ("rating", ("missing_rating", "rating_out_of_range")),
}


def run_checks(log: Log, settings: Settings, closed: bool = False) -> list[Check]:
    """On a closed day a nearly empty night is no failure."""
    rows = log.tonight()
    checks = _file_checks(log, len(rows), settings)
    if not len(rows) or not all(check.passed for check in checks):
        return checks
    from recdq.validation.expectations import run_suite

    source = log.source
    if len(files := [file for file in log.malformed if log.is_tonights(file)]) == 1:
        source = files[0].path
    if not len(wanted := wanted_rows(rows)):
        message = None if closed else nothing_wanted(rows, source)
        return [*checks, Check(name="volume", passed=closed, message=message)]
    rows = wanted
    frame = pd.DataFrame(index=pd.RangeIndex(len(rows)))
    suite: dict[str, Expectation] = {}
    messages: dict[str, str] = {}

    def expect(name: str, kind: str, message: str, **kwargs: object) -> None:
        suite[name], messages[name] = Expectation(type=kind, kwargs=kwargs), message

    def expect_usable(name: str, unusable: np.ndarray, fault: str, among: int) -> None:
        frame[f"recdq:{name}"] = pd.Categorical.from_codes(-unusable.view(np.int8), ["usable"])
        message = advice(fault, int(unusable.sum()), among, source, log.columns, settings)
        message += unknown_types(rows) if fault == "unknown_event" else ""
        # Half a row of slack keeps a count that is just at the limit clear of rounding.
        mostly = max(1 - (tolerated(fault, among, settings) + 0.5) / len(rows), 0)
        kind = "expect_column_values_to_not_be_null"
        expect(name, kind, message, column=f"recdq:{name}", mostly=mostly)

    for name, (role, faults) in _VALUE_CHECKS.items():
        if role in log.columns:
            commonest = max(faults, key=lambda fault: has_fault(rows, fault).sum())
            expect_usable(name, has_fault(rows, *faults), commonest, len(rows))
    for name, fault in (("exact_ids", "rounded_id"), ("filter", "not_a_number")):
        if (unusable := has_fault(rows, fault)).any():
            expect_usable(name, unusable, fault, len(rows))
    if "time" in log.columns:
        repeated, among = _repeats(rows)
        expect_usable("repeats", repeated, "repeated", among)
    if not closed and (quiet := _quiet_night(log)):
        message = (
            f"{source} has {len(rows):,} rows for the night, and even a quiet night has "
            f"{quiet:,.0f}; check the export, or list the day under drift.closed_days."
        )
        least = int(settings.checks.min_volume_share * quiet)
        expect("volume", "expect_table_row_count_to_be_between", message, min_value=least)

    for name in watched_columns(settings) if settings.checks.expectations else ():
        frame[name] = _typed(extra_column(rows, name), name, log)
    for expectation in settings.checks.expectations:
        column = expectation.kwargs.get("column")
        name = expectation.name or ":".join(filter(None, (expectation.type, column)))
        while name in suite or name in ("columns", "readable"):
            name += "+"
        suite[name] = expectation

    for name, finding in run_suite(frame, suite).items():
        message = messages.get(name) or (
            f"In {source}, {name} fails ({finding}); fix the export or checks.expectations."
        )
        checks.append(Check(name=name, passed=not finding, message=finding and message))
    return checks


def _file_checks(log: Log, rows_tonight: int, settings: Settings) -> list[Check]:
    """What the reader found before there was a frame to give to Great Expectations."""
    problems: dict[str, str | None] = {"columns": None, "readable": None}
    for file, problem in log.broken.items():
        if log.is_tonights(file):
            problems["columns" if problem.lacks_column else "readable"] = problem.message
    # Rows with no night are judged against all the rows of the files that they came from.
    undated = int((log.rows["file_day"].to_numpy() == NO_DAY).sum())
    malformed = sum(count for file, count in log.malformed.items() if log.is_tonights(file))
    rows = max(undated + log.rows_outside, rows_tonight) + malformed
    homeless = (nights_of(log.rows) == NO_DAY) & (log.days is not None)
    counts = {"malformed": malformed} | {
        fault: int((homeless & has_fault(log.rows, fault)).sum())
        for fault in _VALUE_CHECKS["times"][1]
    }
    checks = [Check(name=name, passed=not text, message=text) for name, text in problems.items()]
    for fault, count in counts.items():
        if count > tolerated(fault, rows, settings):
            message = advice(fault, count, rows, log.source, log.columns, settings)
            name = "fields" if fault == "malformed" else "times"
            return [*checks, Check(name=name, passed=False, message=message)]
    return [*checks, Check(name="fields", passed=True)]


def _repeats(rows: pa.Table) -> tuple[np.ndarray, int]:
    """A mask with as many rows as have a twin, and how many rows could have one."""
    counts = repeat_counts(to_events(rows.select(["user", "item", "time", "day", "fault"])))
    repeated = np.zeros(len(rows), bool)
    repeated[: counts[counts > 1].sum()] = True
    return repeated, int(counts.sum())


def _quiet_night(log: Log) -> float | None:
    """The rows of the window's quieter nights: the fifth percentile of those that have any."""
    if log.days is None:
        return None
    nights = nights_of(log.rows)
    earlier = (nights != NO_DAY) & (nights < log.days[1]) & ~has_fault(log.rows, *UNWANTED)
    counts = np.bincount(nights[earlier] - log.days[0])
    counts = counts[counts > 0]
    return float(np.quantile(counts, 0.05)) if len(counts) >= NIGHTS_TO_KNOW_VOLUME else None


def _typed(column: pa.DictionaryArray, name: str, log: Log) -> np.ndarray:
    """Numbers if most of tonight's values are, so that one stray word does not change the type."""
    numbers = to_numpy(parse_numbers(column.dictionary).take(column.indices), np.nan)
    is_id = name in (log.columns["user"], log.columns["item"])
    if not is_id and 2 * np.isfinite(numbers).sum() >= len(column) - column.null_count:
        return numbers
    return column.dictionary_decode().to_numpy(False)
