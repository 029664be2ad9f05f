"""A small window of events, and its scores however it is cut."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.generated import skewed_matrix
from recdq.events.coded import Events
from recdq.night.scoring import score_window
from recdq.settings import Settings

TONIGHT, DAY = 29, 86_400_000_000


def events(rated=True, users=600, items=400):
    """With repeats, users and items outside the core, and unused item ids, in no order."""
    rng, cells = np.random.default_rng(0), skewed_matrix(users, items, 20 * users, seed=2).tocoo()
    rows = rng.integers(cells.nnz, size=3 * cells.nnz // 2)
    time = rng.integers(30 * DAY, size=len(rows))
    rating = np.clip(cells.data[rows] + rng.integers(-1, 2, len(rows)), 0, 5).astype("f4")
    user_ids = pa.array([f"u{n:05}" for n in range(users)])
    item_ids = pa.array([f"i{n:05}" for n in range(2 * items)])
    columns = time, (time // DAY).astype("i4"), rating if rated else None
    return Events(cells.row[rows], 2 * cells.col[rows], user_ids, item_ids, *columns)


@dataclass
class Result:
    scores: dict
    tables: dict


def score(events, shards, folder, tonight=TONIGHT, **options):
    folder.mkdir(exist_ok=True)
    settings = Settings(dataset="log", **options)
    scores = score_window(shards, events.item_ids, settings, folder, tonight)
    tables = {file.stem: pd.read_parquet(file) for file in folder.glob("*.parquet")}
    numbers = scores.model_dump(exclude={"device", "gpu_problem"}, exclude_none=True)
    return Result(pd.json_normalize(numbers).iloc[0].to_dict(), tables)


def assert_alike(found, expected):
    assert found.scores == pytest.approx(expected.scores, rel=1e-4, abs=1e-5)
    assert found.tables.keys() == expected.tables.keys()
    for name, table in expected.tables.items():
        error = 1e-6 if name == "users" else 1e-3
        pd.testing.assert_frame_equal(found.tables[name], table, rtol=0, atol=error)


def noting_pid(file, load):
    with file.open("a") as notes:
        print(os.getpid(), file=notes)
    return load()
