"""`recdq.score`: a log's measures as frames."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from recdq.api.inputs import Rows, read_sound, settings_for
from recdq.events.rows import to_events
from recdq.night.scoring import score_events, summary_of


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
    settings = settings_for(log, options)
    read = read_sound(log, settings)
    scored = score_events(to_events(read.rows), settings)
    interactions = None
    if scored.interactions is not None:
        interactions = scored.interactions.to_pandas().astype({"user": "str", "item": "str"})
    return Scores(scored.users.to_pandas(), interactions, summary_of(read, scored, settings))
