from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from recdq.events.keys import id_keys
from recdq.publish.report import rankings


def stored(folder, seed, users, as_released):
    """A night's tables, with items.parquet and in key order, or as the first release wrote them."""
    rng, ids = np.random.default_rng(seed), pa.array([f"u{n:03}" for n in users], pa.string())
    cs = rng.random(len(ids), np.float32).astype(float)
    table = pd.DataFrame({"user": ids, "n_items": rng.integers(5, 99, len(ids)), "surprise": 1.0})
    table["conditional_surprise"] = cs
    item = (rng.random(3000) ** (1 + seed) * 40).astype(int).astype(str)
    interactions = pd.DataFrame({"item": item, "rmse_sc": rng.random(3000)})
    items = interactions.groupby("item").rmse_sc.agg(users="size", rmse_sc="mean")
    folder.mkdir()
    if as_released:
        table.to_parquet(folder / "users.parquet", index=False)
        interactions.to_parquet(folder / "interactions.parquet")
    else:
        table.iloc[np.argsort(id_keys(ids))].to_parquet(folder / "users.parquet", index=False)
        items.reset_index().to_parquet(folder / "items.parquet")
    return table.set_index("user"), items


def listed(folder):
    store = SimpleNamespace(run_folder=lambda night: folder / night.date)
    nights = (SimpleNamespace(date=name) for name in ("now", "before"))
    return {table.title: table.rows for table in rankings.rankings_section(store, *nights).tables}


@pytest.mark.parametrize("as_released", [True, False])
def test_the_extremes_are_found_across_batches_and_releases(tmp_path, monkeypatch, as_released):
    monkeypatch.setattr(rankings, "BATCH_ROWS", 70)
    before, items_before = stored(tmp_path / "before", 0, range(300), as_released)
    now, items = stored(tmp_path / "now", 1, range(100, 400), as_released=False)
    tables = listed(tmp_path)

    cs, cs_before = now.conditional_surprise, before.conditional_surprise
    assert [row[0] for row in tables["Hardest users"]] == [*cs.nlargest(10).index]
    assert tables["Most changed users since before"] == [
        (u, f"{cs_before[u]:.2f} → {cs[u]:.2f}", f"{before.n_items[u]} → {now.n_items[u]}")
        for u in (cs - cs_before).abs().nlargest(10).index
    ]
    assert [row[0] for row in tables["Hardest items"]] == [*items.rmse_sc.nlargest(10).index]
    counts = f"{items_before.users['0']} → {items.users['0']}"
    assert tables["Most changed items since before"][0] == ("0", counts)


@pytest.mark.parametrize("emptied", ["now", "before"])
def test_a_night_whose_users_were_all_forgotten_has_no_changed_users(tmp_path, emptied):
    for seed, name in enumerate(("before", "now")):
        stored(tmp_path / name, seed, range(0 if name == emptied else 50), as_released=False)
    assert listed(tmp_path)["Most changed users since before"] == []
