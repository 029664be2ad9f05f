"""A window's measures as the tables and the summary that users get."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from recdq.errors import TooSmallError
from recdq.events.coded import Events
from recdq.events.read import Log
from recdq.matrix.sharded import Shard, ShardedMatrix
from recdq.matrix.shards import SHARD_ROWS as SHARD_ROWS
from recdq.matrix.shards import Loader, Window, cut_into_shards
from recdq.measures.coherence import coherence_by_shard
from recdq.measures.order_statistics import quantiles
from recdq.measures.structure import structure_bytes
from recdq.measures.window import dataset_structure, decompose, require_core
from recdq.runtime.cluster import Threads, workers
from recdq.runtime.machine import cores, free_memory
from recdq.runtime.progress import step
from recdq.runtime.scratch import Kept, Scratch
from recdq.runtime.sizing import COHERENCE_BYTES_PER_USER, SHARD_BYTES_PER_ROW, require_memory
from recdq.settings import Settings
from recdq.store.folder import INTERACTIONS, USERS
from recdq.store.records import Distribution, Scores
from recdq.store.tables import ITEMS, NIGHT_INTERACTIONS, Append, writing_tables

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def score_window(
    shards: Sequence[Loader],
    item_ids: pa.Array,
    settings: Settings,
    folder: Path,
    tonight: int | None,
) -> Scores:
    """Score the events of `shards`, which come in the order of their users' keys, and write the
    tables into `folder`. Entries with an event on the day `tonight` get a table of their own."""
    with writing_tables(folder, (USERS, INTERACTIONS, ITEMS, NIGHT_INTERACTIONS)) as append:
        return _score(shards, item_ids, settings, tonight, append, folder)


@dataclass(frozen=True)
class Scored:
    users: pa.Table
    interactions: pa.Table | None
    scores: Scores

    def write(self, folder: Path) -> None:
        with writing_tables(folder, (USERS, INTERACTIONS)) as append:
            append(USERS, self.users)
            if self.interactions is not None:
                append(INTERACTIONS, self.interactions)


def score_events(events: Events, settings: Settings) -> Scored:
    """The same for events that are in memory, with the tables in memory too."""
    parts: dict[str, list[pa.Table]] = defaultdict(list)

    def append(name: str, rows: pa.Table) -> None:
        parts[name].append(rows)

    scores = _score(cut_into_shards(events), events.item_ids, settings, None, append)
    tables = {name: pa.concat_tables(rows) for name, rows in parts.items()}
    return Scored(tables[USERS], tables.get(INTERACTIONS), scores)


def _score(
    shards: Sequence[Loader],
    item_ids: pa.Array,
    settings: Settings,
    tonight: int | None,
    append: Append,
    folder: Path | None = None,
) -> Scores:
    structured, above = "structure" not in settings.skip, settings.positive_threshold
    fitting = free_memory() // (2 * SHARD_ROWS * SHARD_BYTES_PER_ROW) if len(shards) > 1 else None
    with workers(settings.cluster, fitting, folder) as pool:
        with step("Merging repeats"):
            window = Window(shards, len(item_ids), pool, above, tonight if structured else None)
            rated = window.core(settings.min_core, None) if structured else None
            all_positive = window.positives == window.entries
            core, _ = rated if rated and all_positive else window.core(settings.min_core, above)
        require_core(window.entries, window.positives, core.shape[0], settings)
        needed = structure_bytes(rated[0], settings.structure.rank) if rated else 0
        require_memory(
            max(needed, COHERENCE_BYTES_PER_USER * core.shape[0]),
            f"Scoring {window.events:,} events of {window.users:,} users",
            "pass --skip structure, " * structured,
        )
        left_out = {
            "repeats": window.events - window.entries,
            "not_positive": window.entries - window.positives,
            "below_min_core": window.positives - core.nnz,
        }
        del window
        with step("Surprise and Conditional Surprise"):
            scores = _score_users(core, left_out, append)
        del core
        if rated is None:
            return scores
        matrix, items = rated
        try:
            with step("Structure"):
                structure = decompose(matrix, settings)
                dataset = dataset_structure(structure, settings)
                errors = structure.interactions_by_shard(settings.seed, settings.structure.repeats)
        except TooSmallError as error:
            return scores.model_copy(update={"structure_note": str(error)})
        _list_interactions(matrix, item_ids.take(items).cast(pa.string()), errors, append)
    scores.distributions["interaction_rmse_sc"] = _summarise(errors, matrix.nnz)
    return scores.model_copy(update=dataset | structure.placement.fields())


def _score_users(core: ShardedMatrix, left_out: dict[str, int], append: Append) -> Scores:
    scratch, users = Scratch(core.pool.folder), core.shape[0]
    kept: dict[str, list[Kept[np.ndarray]]] = {"surprise": [], "conditional_surprise": []}
    for measures, ids in zip(coherence_by_shard(core), core.in_turn(_user_ids), strict=True):
        for name, parts in kept.items():
            parts.append(scratch.keep(measures[name].astype(np.float32)))
        append(USERS, pa.table({"user": ids} | {n: _rounded(c) for n, c in measures.items()}))
    distributions = {name: _summarise(parts, users) for name, parts in kept.items()}
    means = np.array([[summary.mean] for summary in distributions.values()])
    centred = ([s.load(), cs.load()] - means for s, cs in zip(*kept.values(), strict=True))
    (s_s, s_cs), (_, cs_cs) = np.sum([np.inner(part, part) for part in centred], 0) / users
    varied = min(s_s, cs_cs) > 1e-12
    return Scores(
        users=users,
        items=core.columns,
        interactions=core.nnz,
        left_out=left_out,
        mean_surprise=distributions["surprise"].mean,
        mean_conditional_surprise=distributions["conditional_surprise"].mean,
        slope=s_cs / s_s if varied else None,
        r_squared=min(s_cs**2 / (s_s * cs_cs), 1) if varied else None,
        distributions=distributions,
    )


def _rounded(column: np.ndarray) -> np.ndarray:
    """Doubles with a float32's seven digits take less than half the room on disk."""
    return column.astype(np.float32).astype(float) if column.dtype == float else column


def _list_interactions(
    matrix: ShardedMatrix, item_ids: pa.Array, errors: list[Kept[np.ndarray]], append: Append
) -> None:
    counts, sums = np.zeros(matrix.columns, np.int64), np.zeros(matrix.columns)
    for shard, kept in zip(matrix.in_turn(_without_values), errors, strict=True):
        error, item = kept.load(), shard.indices.view(np.int32)
        user = np.arange(len(shard.lengths), dtype=np.int32).repeat(shard.lengths)
        ids = {"user": (user, shard.user_ids), "item": (item, item_ids)}
        columns = {name: pa.DictionaryArray.from_arrays(*ids[name], safe=False) for name in ids}
        append(INTERACTIONS, pa.table(columns | {"rmse_sc": error}))
        if shard.tonight is not None:
            own = np.flatnonzero(shard.tonight)
            columns = {
                name: column.take(own).dictionary_decode() for name, column in columns.items()
            }
            append(NIGHT_INTERACTIONS, pa.table(columns | {"rmse_sc": error[own]}))
        counts += np.bincount(item, minlength=matrix.columns)
        sums += np.bincount(item, error, matrix.columns)
    append(ITEMS, pa.table({"item": item_ids, "users": counts, "rmse_sc": _rounded(sums / counts)}))


def _user_ids(shard: Shard) -> pa.Array:
    return shard.user_ids


def _without_values(shard: Shard) -> Shard:
    return Shard(shard.indptr, shard.indices, tonight=shard.tonight, user_ids=shard.user_ids)


def _summarise(parts: list[Kept[np.ndarray]], count: int) -> Distribution:
    found = quantiles(Threads(cores()), parts, count, QUANTILES).tolist()
    mean = sum(part.load().sum(dtype=float) for part in parts) / count
    return Distribution(
        count=count, mean=mean, quantiles=dict(zip(map(str, QUANTILES), found, strict=True))
    )


def summary_of(log: Log, scored: Scored, settings: Settings) -> dict[str, Any]:
    """The content of summary.json."""
    used = settings.model_dump(mode="json", include={"seed", "min_core", "structure"})
    used["positive_above"] = settings.positive_threshold
    return log.intake().model_dump() | scored.scores.model_dump() | {"settings": used}
