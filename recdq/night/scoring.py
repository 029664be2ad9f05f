"""A window's measures as the tables and the summary that users get."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.errors import TooSmallError
from recdq.events.coded import Events
from recdq.events.read import Log
from recdq.matrix.entries import merge_repeats
from recdq.matrix.shards import SHARD_ROWS as SHARD_ROWS
from recdq.matrix.shards import Loader, cut_into_shards
from recdq.measures.window import positive_core, score_structure, score_users
from recdq.runtime.progress import step
from recdq.runtime.sizing import require_memory, scoring_bytes
from recdq.settings import Settings
from recdq.store.folder import INTERACTIONS, USERS
from recdq.store.records import Distribution, Scores
from recdq.store.tables import ITEMS, NIGHT_INTERACTIONS

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Scored:
    users: pa.Table
    interactions: pa.Table | None
    scores: Scores

    def write(self, folder: Path) -> None:
        pq.write_table(self.users, folder / USERS, use_dictionary=False)
        if self.interactions is None:
            (folder / INTERACTIONS).unlink(missing_ok=True)
        else:
            # Without Arrow's own schema in the file, the ids read back as plain text.
            options = {"use_dictionary": ["user", "item"], "store_schema": False}
            pq.write_table(self.interactions, folder / INTERACTIONS, **options)


def score_window(
    shards: Sequence[Loader],
    item_ids: pa.Array,
    settings: Settings,
    folder: Path,
    tonight: int | None,
) -> Scores:
    """Score the shards' events, and write the tables into `folder`."""
    events = _joined(shards, item_ids)
    scored = _score(events, settings)
    scored.write(folder)
    if scored.interactions is not None:
        table = scored.interactions
        codes = [table[name].combine_chunks().indices.to_numpy() for name in ("user", "item")]
        table = table.cast(pa.schema({"user": pa.string(), "item": pa.string(), "rmse_sc": "f4"}))
        items = table.group_by("item").aggregate([("rmse_sc", "count"), ("rmse_sc", "mean")])
        names = {"rmse_sc_count": "users", "rmse_sc_mean": "rmse_sc"}
        pq.write_table(items.rename_columns(names), folder / ITEMS)
        if tonight is not None and events.day is not None:
            pairs = (events.user * np.int64(len(item_ids)) + events.item)[events.day == tonight]
            own = np.isin(codes[0] * np.int64(len(item_ids)) + codes[1], pairs)
            pq.write_table(table.filter(own), folder / NIGHT_INTERACTIONS)
    return scored.scores


def _joined(shards: Sequence[Loader], item_ids: pa.Array) -> Events:
    parts = [load() for load in shards]
    firsts = np.cumsum([0, *(len(part.user_ids) for part in parts)], dtype=np.int32)
    user = np.concatenate([part.user + first for part, first in zip(parts, firsts, strict=False)])
    user_ids = pa.concat_arrays([part.user_ids for part in parts])
    filled = [part for part in parts if len(part)] or parts
    columns = {
        name: np.concatenate([getattr(part, name) for part in filled])
        for name in ("item", "time", "day", "rating")
        if getattr(filled[0], name) is not None
    }
    return Events(user=user, user_ids=user_ids, item_ids=item_ids, **columns)


def score_events(events: Events, settings: Settings) -> Scored:
    return _score(_joined(cut_into_shards(events), events.item_ids), settings)


def _score(events: Events, settings: Settings) -> Scored:
    structured = "structure" not in settings.skip
    require_memory(
        scoring_bytes(len(events), *events.shape, structured),
        f"Scoring {len(events):,} events of {events.shape[0]:,} users",
        "pass --skip structure, " * structured,
    )
    with step("Surprise and Conditional Surprise"):
        entries = merge_repeats(events)
        core = positive_core(entries, settings)
        users = score_users(core, settings.cluster)
    positives = len(entries)
    if entries.rating is not None:
        positives = int(np.count_nonzero(entries.rating > settings.positive_threshold))
    surprise, conditional = users["surprise"], users["conditional_surprise"]
    varied = min(surprise.std(), conditional.std()) > 1e-9
    correlation = float(np.corrcoef(surprise, conditional)[0, 1]) if varied else None
    scores = Scores(
        users=len(surprise),
        items=int(np.count_nonzero(np.bincount(core.item))),
        interactions=len(core),
        left_out={
            "repeats": len(events) - len(entries),
            "not_positive": len(entries) - positives,
            "below_min_core": positives - len(core),
        },
        mean_surprise=surprise.mean(),
        mean_conditional_surprise=conditional.mean(),
        slope=correlation and correlation * conditional.std() / surprise.std(),
        r_squared=correlation and correlation**2,
        distributions={n: _summarise(users[n]) for n in ("surprise", "conditional_surprise")},
    )
    table = pa.table(users | {"user": events.user_ids.take(users["user"])})
    del core
    if not structured:
        return Scored(table, None, scores)
    try:
        with step("Structure"):
            structure = score_structure(entries, settings)
    except TooSmallError as error:
        return Scored(table, None, scores.model_copy(update={"structure_note": str(error)}))
    scores.distributions["interaction_rmse_sc"] = _summarise(structure.interaction_rmse_sc)
    interactions = {
        "user": pa.DictionaryArray.from_arrays(structure.entries.user, events.user_ids),
        "item": pa.DictionaryArray.from_arrays(structure.entries.item, events.item_ids),
        "rmse_sc": structure.interaction_rmse_sc,
    }
    return Scored(table, pa.table(interactions), scores.model_copy(update=structure.dataset))


def _summarise(values: np.ndarray) -> Distribution:
    quantiles = dict(zip(map(str, QUANTILES), np.quantile(values, QUANTILES).tolist(), strict=True))
    return Distribution(count=len(values), mean=values.mean(dtype=float), quantiles=quantiles)


def summary_of(log: Log, scored: Scored, settings: Settings) -> dict[str, Any]:
    """The content of summary.json."""
    used = settings.model_dump(mode="json", include={"seed", "min_core", "structure"})
    used["positive_above"] = settings.positive_threshold
    return log.intake().model_dump() | scored.scores.model_dump() | {"settings": used}
