"""Running a Great Expectations suite on a frame: in memory, silently, with no ids in results."""

import functools
import logging
import warnings
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
import pyarrow as pa
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from recdq.digests.digesting import Digester
from recdq.digests.source_rows import runs_of
from recdq.digests.window import Window
from recdq.errors import InputError
from recdq.events.raw import request_for
from recdq.events.reasons import ABSENT, UNWANTED
from recdq.events.rows import dropped_for, nights_of
from recdq.events.values import parse_numbers, to_numpy
from recdq.settings import Settings
from recdq.settings.dataset import Expectation
from recdq.sources.columns import EXTRA, named_columns
from recdq.sources.parts import list_parts


def check_counts(counts: dict[str, tuple[int, int | None, int | None]]) -> set[str]:
    """The names of the counts that are not between their least and their most."""
    frame = pd.DataFrame({name: [count] for name, (count, _, _) in counts.items()})
    suite = {
        name: Expectation(
            type="expect_column_max_to_be_between",
            kwargs={"column": name, "min_value": least, "max_value": most},
        )
        for name, (_, least, most) in counts.items()
    }
    return {name for name, finding in _run_suite(frame, suite).items() if finding}


def check_rows(
    window: Window, settings: Settings, suite: dict[str, Expectation]
) -> dict[str, str | None]:
    """Run the user's expectations on the night's rows, read again for the columns they name."""
    days = window.days and (window.days[1], window.days[1])
    having = {f.path for f in window.files if any(not days or c.night == days[0] for c in f.counts)}
    digester = Digester(settings, list_parts(settings, window.days), days)
    digester.request = request_for(settings)
    names, tables = named_columns(settings), []
    for raw in runs_of(digester, [part for part in digester.listing.parts if part.path in having]):
        rows = digester.cleaner.clean([raw], [*raw.names])
        tonight = ~dropped_for(rows, *ABSENT, *UNWANTED) & (
            nights_of(rows) == days[0] if days else True
        )
        if names:
            tables.append(rows.select([EXTRA + name for name in names]).filter(tonight))
    table = pa.concat_tables(tables) if tables else pa.table({})
    ids = (window.columns["user"], window.columns["item"])
    columns = {name: _typed(table[EXTRA + name].combine_chunks(), name in ids) for name in names}
    return _run_suite(
        pd.DataFrame(columns, pd.RangeIndex(len(table) if names else window.tonight().wanted)),
        suite,
    )


def _typed(column: pa.DictionaryArray, is_id: bool) -> np.ndarray:
    """Numbers if most of tonight's values are, so that one stray word does not change the type."""
    numbers = to_numpy(parse_numbers(column.dictionary).take(column.indices), np.nan)
    if not is_id and 2 * np.isfinite(numbers).sum() >= len(column) - column.null_count:
        return numbers
    return column.dictionary_decode().to_numpy(False)


def _run_suite(frame: pd.DataFrame, expectations: dict[str, Expectation]) -> dict[str, str | None]:
    """For each named expectation, None if it holds, or else what was found."""
    batches = _batches()
    suite = gx.ExpectationSuite("night", [_build(n, e) for n, e in expectations.items()])
    with warnings.catch_warnings(action="ignore"):
        results = batches.get_batch({"dataframe": frame}).validate(
            suite, result_format={"result_format": "BASIC", "partial_unexpected_count": 0}
        )
        batches.get_batch({"dataframe": pd.DataFrame()})  # or the engine would keep the rows
    found = {r.expectation_config.meta["name"]: _finding(r) for r in results.results}
    return {name: found[name] for name in expectations}


@functools.cache
def _batches() -> Any:
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    source = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("recdq")
    return source.add_dataframe_asset("log").add_batch_definition_whole_dataframe("night")


def _build(name: str, expectation: Expectation) -> Any:
    try:
        meta = {"name": name}
        return ExpectationConfiguration(expectation.type, expectation.kwargs, meta).to_domain_obj()
    except Exception as error:  # an unknown type and bad arguments share no other base class
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        raise InputError(
            f"Great Expectations refuses {expectation.type} ({cause}); "
            "correct it under checks.expectations."
        ) from None


def _finding(result: Any) -> str | None:
    if result.success:
        return None
    # A fault in the expectation itself is also "no success", with the details one level down.
    for info in (result.exception_info, *result.exception_info.values()):
        if hasattr(info, "get") and info.get("raised_exception"):
            return f"it could not be evaluated: {info['exception_message'].strip()[:200]}"
    if "unexpected_count" in result.result:
        counts = result.result
        return f"{counts['unexpected_count']:,} of {counts['element_count']:,} rows break it"
    observed = result.result.get("observed_value")
    return f"the value is {observed:g}" if isinstance(observed, int | float) else "it does not hold"
