"""What the Python functions take: a frame or a path, and the commands' flags as keywords."""

from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from recdq.events.read import Log, log_from_table, read_log, require_sound
from recdq.runtime.machine import respect_cpu_limit
from recdq.settings import Settings
from recdq.settings.load import nest, validate

Rows: TypeAlias = pd.DataFrame | pa.Table | str | Path


def settings_for(log: Rows, options: dict[str, Any]) -> Settings:
    """From the keywords alone: neither recdq.yaml nor the environment is read."""
    respect_cpu_limit()
    path = log if isinstance(log, str | Path) else None
    return validate(nest(options | {"log": path}) | {"dataset": "log"})


def read_sound(log: Rows, settings: Settings) -> Log:
    read = read_log(settings) if settings.log else log_from_table(log, settings, "the frame")
    return require_sound(read, settings)
