"""`recdq.score`: a log's measures as frames."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recdq.api.inputs import Rows
from recdq.events.read import log_from_table, read_log, require_sound
from recdq.events.rows import to_events
from recdq.night.scoring import score_events, summary_of
from recdq.runtime.machine import respect_cpu_limit
from recdq.settings.load import nest, validate


@dataclass(frozen=True)
class Scores:
    """What `recdq score` writes. `interactions` is None when the structure was not measured."""

    users: pd.DataFrame
    interactions: pd.DataFrame | None
    summary: dict[str, Any]


def score(log: Rows, **options: Any) -> Scores:
    """S and CS for every user, and RMSE_SC for every interaction and for the whole log.

    The options are the command's flags, such as `user="CustomerID"` or `min_core=10`. Neither
    recdq.yaml nor the environment is read.
    """
    respect_cpu_limit()
    path = log if isinstance(log, str | Path) else None
    settings = validate(nest(options | {"log": path}) | {"dataset": "log"})
    read = read_log(settings) if settings.log else log_from_table(log, settings, "the frame")
    read = require_sound(read, settings)
    scored = score_events(to_events(read.rows), settings)
    interactions = None
    if scored.interactions is not None:
        interactions = scored.interactions.to_pandas().astype({"user": "str", "item": "str"})
    return Scores(scored.users.to_pandas(), interactions, summary_of(read, scored, settings))
