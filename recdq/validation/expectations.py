"""Running a Great Expectations suite on a frame: in memory, silently, with no ids in results."""

import functools
import logging
import warnings
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from recdq.errors import InputError
from recdq.settings.dataset import Expectation


def run_suite(frame: pd.DataFrame, expectations: dict[str, Expectation]) -> dict[str, str | None]:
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
