"""Any other warehouse, as a function of the user's that returns Arrow."""

import pkgutil
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pyarrow as pa

from recdq.errors import InputError, RecdqError
from recdq.settings import Settings
from recdq.sources.access import cause_of, outage
from recdq.sources.files import LogFile
from recdq.sources.listing import Days, Listing, span_of
from recdq.sources.selection import Batch, Request
from recdq.sources.typed import read_stream

_lent: ContextVar[pa.Table] = ContextVar("lent")


def plugin_listing(settings: Settings, source: str) -> Listing:
    return Listing([LogFile(source, None)], _read)


def _read(part: LogFile, request: Request, days: Days | None) -> Generator[Batch]:
    """Call the function. Whatever it raises is an outage, unless it is one of recdq's errors."""
    source, span = part.path, span_of(*days, request.settings.timezone) if days else (None, None)
    try:
        function = pkgutil.resolve_name(source.partition("://")[2])
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{source} did not load ({cause_of(error)}); write it as python://module:function, "
            "with the module installed or on PYTHONPATH."
        ) from None
    try:
        yield from read_stream(as_stream(function(*span), source), request, source)
    except RecdqError:
        raise
    except Exception as error:
        raise outage(source, f"{type(error).__name__}: {cause_of(error)}") from None


@contextmanager
def lending(rows: Any) -> Iterator[str]:
    """An address at which a frame can be read as a log, for as long as the block lasts."""
    token = _lent.set(as_stream(rows, "the frame").read_all())
    try:
        yield f"python://{__name__}:frame"
    finally:
        _lent.reset(token)


def frame(start: object, end: object) -> pa.Table:
    return _lent.get()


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
