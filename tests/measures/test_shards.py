"""A window's tables and summary, for any number of shards."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import recdq
from recdq.errors import TooSmallError
from recdq.events.keys import id_keys
from recdq.matrix import shards as sharding
from recdq.matrix.shards import cut_into_shards
from recdq.measures import draws
from recdq.night.scoring import score_events
from recdq.runtime import cluster, scratch, sizing
from recdq.settings import Settings
from tests import oracles
from tests.measures import windows


def frame(events):
    ids = {"user": events.user_ids.take(events.user), "item": events.item_ids.take(events.item)}
    columns = {name: column.to_pylist() for name, column in ids.items()}
    return pd.DataFrame(columns | {"time": events.time, "day": events.day, "rating": events.rating})


def core_of(entries, k=5):
    while True:
        sizes = [entries.groupby(side)[side].transform("size") for side in ("user", "item")]
        if (kept := (sizes[0] >= k) & (sizes[1] >= k)).all():
            return entries
        entries = entries[kept]


@pytest.fixture
def tight(monkeypatch):
    """What only a very large window would meet: files, groups of items, and many lots of cells."""
    monkeypatch.setattr(scratch, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(sizing, "PAIR_ENTRIES_AT_ONCE", 1500)
    monkeypatch.setattr(sizing, "PAIR_ENTRIES_AT_ONCE_PER_USER", 0)
    monkeypatch.setattr(draws, "CELLS_IN_A_LOT", 50)


@pytest.mark.parametrize("rated", [True, False])
def test_shards_and_threads_change_no_result(tight, tmp_path, monkeypatch, rated):
    events = windows.events(rated)
    whole = windows.score(events, cut_into_shards(events, 1), tmp_path)
    empty = partial(replace, events.take(np.arange(0)), user_ids=events.user_ids[:0], rating=None)
    many = cut_into_shards(events, 13)
    many = [empty, *many[:4], empty, *many[4:], empty]
    windows.assert_alike(windows.score(events, many, tmp_path), whole)

    monkeypatch.setattr(cluster, "cores", lambda: 5)
    monkeypatch.setattr(sharding, "ENTRIES_WORTH_THREADS", 0)
    windows.assert_alike(windows.score(events, cut_into_shards(events, 2), tmp_path), whole)


def test_the_tables_and_the_summary_follow_from_the_rows(tight, tmp_path):
    events = windows.events(users=150, items=90)
    result = windows.score(events, cut_into_shards(events, 4), tmp_path, structure={"repeats": 2})
    rows, (scores, tables) = frame(events), vars(result).values()
    by_pair = rows.sort_values("time").groupby(["user", "item"], as_index=False)
    entries = by_pair.agg(time=("time", "min"), rating=("rating", "last"), day=("day", "max"))
    positives = entries[entries.rating > 3]

    profiles = core_of(positives).groupby("user").item.agg(set)
    expected = pd.DataFrame(oracles.coherence(list(profiles)), profiles.index).iloc[:, :5]
    users = tables["users"].set_index("user")
    pd.testing.assert_frame_equal(users.sort_index()[expected.columns], expected, rtol=1e-6)
    assert [scores[f"left_out.{why}"] for why in ("repeats", "not_positive", "below_min_core")] == [
        len(rows) - len(entries),
        len(entries) - len(positives),
        len(positives) - profiles.map(len).sum(),
    ]
    assert (scores["users"], scores["items"]) == (len(profiles), len(set().union(*profiles)))
    s, cs = expected.surprise, expected.conditional_surprise
    line = np.polyfit(s, cs, 1)[0], s.corr(cs) ** 2, cs.mean()
    names = "slope", "r_squared", "mean_conditional_surprise"
    assert [scores[name] for name in names] == pytest.approx(line, rel=1e-5)

    listed = tables["interactions"].merge(core_of(entries), how="left", validate="1:1")
    assert len(listed) == listed.rating.count() == len(core_of(entries))
    cells = listed.user.factorize()[0], listed.item.factorize(sort=True)[0]
    matrix = sparse.coo_array((listed.rating, cells))
    np.testing.assert_allclose(
        listed.rmse_sc, recdq.interaction_complexity(matrix, repeats=2), atol=1e-3
    )
    for name, values in {"surprise": s, "interaction_rmse_sc": listed.rmse_sc}.items():
        found = scores[f"distributions.{name}.quantiles.0.25"]
        assert found == pytest.approx(values.quantile(0.25), rel=1e-6)
    tonight = tables["interactions"][listed.day == windows.TONIGHT].reset_index(drop=True)
    assert len(tonight)
    pd.testing.assert_frame_equal(tables["night_interactions"], tonight)
    items = listed.groupby("item", as_index=False).rmse_sc.agg(users="size", rmse_sc="mean")
    pd.testing.assert_frame_equal(tables["items"], items.astype({"rmse_sc": float}), rtol=1e-6)


def test_events_in_memory_give_a_night_s_tables(tmp_path):
    events = windows.events()
    night = windows.score(events, cut_into_shards(events, 3), tmp_path / "night")
    score_events(events, Settings(dataset="log")).write(tmp_path)
    for name in ("users", "interactions"):
        found = pd.read_parquet(tmp_path / f"{name}.parquet")
        pd.testing.assert_frame_equal(found, night.tables[name], atol=1e-3)
    types = [str(f.type) for f in pq.read_schema(tmp_path / "night" / "interactions.parquet")]
    assert types == ["string", "string", "float"]


def test_shards_follow_the_keys_and_travel_without_the_other_shards():
    events = windows.events()
    loaders = cut_into_shards(events, 8)
    shards = [pickle.loads(pickle.dumps(load))() for load in loaders]
    keys = np.concatenate([id_keys(shard.user_ids) for shard in shards])
    assert keys.tolist() == sorted(id_keys(events.user_ids).tolist())
    rows = [frame(part).sort_values("time", ignore_index=True) for part in (events, *shards)]
    pd.testing.assert_frame_equal(
        pd.concat(rows[1:]).sort_values("time", ignore_index=True), rows[0]
    )
    assert len(pickle.dumps(loaders[0])) < len(pickle.dumps(events)) / 4


def test_a_folder_holds_only_the_tables_of_the_last_call(tmp_path):
    events = windows.events(users=150, items=90)
    score = partial(windows.score, events, cut_into_shards(events, 2), tmp_path)
    assert score(tonight=99).tables["night_interactions"].empty
    assert score(tonight=None).tables.keys() == {"users", "interactions", "items"}
    assert score(skip="structure").tables.keys() == {"users"}
    with pytest.raises(TooSmallError, match="too small to measure"):
        score(min_core=500)
    assert not list(tmp_path.glob("*.parquet"))


@pytest.mark.parametrize("shards", [0, 2])
def test_a_window_with_no_events_is_too_small(tmp_path, shards):
    events = windows.events().take(np.arange(0)).compact()
    with pytest.raises(TooSmallError, match="of its 0 positive entries"):
        windows.score(events, [partial(replace, events)] * shards, tmp_path)
