"""What the Python functions take: a frame or a path, and the commands' flags as keywords."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from recdq.errors import InputError
from recdq.runtime.machine import respect_cpu_limit
from recdq.settings import Settings, load_settings
from recdq.sources.plugin import lending

Rows: TypeAlias = pd.DataFrame | pa.Table | str | Path


@contextmanager
def configured(log: Rows | None, options: dict[str, Any]) -> Iterator[Settings]:
    """The settings as a command finds them. A frame can be read as their log within the block."""
    respect_cpu_limit()
    is_place = log is None or isinstance(log, str | Path)
    with nullcontext(log) if is_place else lending(log) as address:
        yield load_settings(**options, log=address)


def as_date(date: dt.date | str) -> dt.date:
    try:
        return dt.date.fromisoformat(str(date)[:10])
    except ValueError:
        raise InputError(f"{date!r} is not a date; write it like 2011-06-15.") from None
