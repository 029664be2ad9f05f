"""Any other warehouse, as a function of the user's that returns Arrow."""

import pkgutil
from typing import Any

import pyarrow as pa

from recdq.errors import InputError, RecdqError
from recdq.events.times import Span
from recdq.settings import Settings
from recdq.sources.access import cause_of, outage
from recdq.sources.raw import Raw, read_stream


def read_plugin(settings: Settings, span: Span | None, source: str) -> Raw:
    """Whatever the function raises is an outage, unless it is one of recdq's own errors."""
    try:
        function = pkgutil.resolve_name(source.partition("://")[2])
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{source} did not load ({cause_of(error)}); write it as python://module:function, "
            "with the module installed or on PYTHONPATH."
        ) from None
    try:
        return read_stream(as_stream(function(*span or (None, None)), source), settings, source)
    except RecdqError:
        raise
    except Exception as error:
        raise outage(source, f"{type(error).__name__}: {cause_of(error)}") from None


def as_stream(rows: Any, source: str) -> pa.RecordBatchReader:
    """From a pandas frame, or anything that offers Arrow's stream interface."""
    import pandas as pd

    if isinstance(rows, pd.DataFrame):
        # Arrow refuses a column of mixed Python objects, such as ids that are numbers or text.
        columns = [c.astype("str") if c.dtype == object else c for _, c in rows.items()]
        rows = pa.table([pa.array(c) for c in columns], [str(name) for name in rows.columns])
    if not hasattr(rows, "__arrow_c_stream__"):
        raise InputError(
            f"recdq cannot read a {type(rows).__name__} from {source}; "
            "give it an Arrow table or stream, or a data frame."
        )
    return (
        rows if isinstance(rows, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(rows)
    )
