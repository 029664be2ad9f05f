"""Crawlers, universal items, and logs that are too large."""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import recdq
from recdq.errors import InputError
from recdq.operations.shop import shop_log
from recdq.runtime import cgroups
from tests.night.calling import call  # noqa: F401

CRAWLED = 100_000


def test_a_crawler_and_an_item_that_everyone_has_are_scored_and_counted(call):  # noqa: F811
    log = shop_log(dt.date(2025, 3, 1), 10, visitors=80, items=150).dropna(subset="user_id")
    log = log[["user_id", "item_id", "timestamp"]].astype({"user_id": str, "item_id": str})
    tonight, catalogue = log["timestamp"].max(), log["item_id"].unique()
    crawled = [*catalogue, *(f"page-{n}" for n in range(CRAWLED - len(catalogue)))]
    crawler = pd.DataFrame({"user_id": "crawler", "item_id": crawled, "timestamp": tonight})
    log = pd.concat([log, crawler, log.drop_duplicates("user_id").assign(item_id="home")])
    log.to_parquet("shop.parquet")

    options = ("--date", "2025-03-10", "--store", "store", "--models", "ease", "--json")
    night = json.loads(call("run", "shop.parquet", *options))
    scores = night["scores"]
    assert night["intake"]["rows_read"] == len(log)
    assert scores["interactions"] + sum(scores["left_out"].values()) == len(log)
    assert scores["left_out"]["below_min_core"] >= CRAWLED - len(catalogue)
    users = pd.read_parquet(next(Path("store").rglob("users.parquet"))).set_index("user")
    assert users["n_items"].idxmax() == "crawler"
    assert not [arm["error"] for arm in night["benchmark"]["arms"] if arm["error"]]


def test_a_crawler_in_the_core_costs_nobody_precision():
    """Everyone has item 0, user u has u's own block of four as well, and the crawler has all."""
    users = 10_000
    items = np.column_stack((np.zeros(users, int), 1 + np.arange(4 * users).reshape(users, 4)))
    shoppers = sparse.csr_array((np.ones(5 * users), items.ravel(), 5 * np.arange(users + 1)))
    matrix = sparse.vstack([shoppers, sparse.csr_array(np.ones((1, 4 * users + 1)))], "csr")
    found = recdq.user_coherence(matrix)["conditional_surprise"].to_numpy()

    own_given_universal, across_blocks = np.log((users + 1) / 2), np.log(2)
    np.testing.assert_allclose(found[:-1], 4 * own_given_universal / 25, atol=1e-10)
    total = 4 * users * (own_given_universal + (4 * users - 4) * across_blocks)
    assert found[-1] == pytest.approx(total / (4 * users + 1) ** 2, abs=1e-8)


def test_too_many_pairs_are_refused_before_any_is_counted():
    with pytest.raises(InputError, match="longest profile has 3,000,000 items"):
        recdq.user_coherence(sparse.csr_array(np.ones((2, 3_000_000), np.float32)))


@pytest.mark.parametrize(
    ("file", "bytes_a_row", "work"),
    [("shop.parquet", 10, "Reading"), ("shop.csv", 10, "Reading"), ("shop.csv", 50, "Scoring")],
)
def test_a_log_that_cannot_fit_is_refused_with_an_estimate(
    call,  # noqa: F811
    monkeypatch,
    file,
    bytes_a_row,
    work,
):
    log = shop_log(dt.date(2025, 3, 1), 10, visitors=80, items=150)
    log.to_parquet("shop.parquet")
    log.to_csv("shop.csv", index=False)
    monkeypatch.setattr(cgroups, "memory_left", lambda: bytes_a_row * len(log))
    # A night reads its log a part at a time, but `score` holds it all.
    command = ("run", "--store") if work == "Scoring" else ("score", "--out")
    message = call(command[0], file, command[1], "store", code=1)
    assert message.startswith(f"recdq: {work} ")
    assert "GB more memory" in message
    stored = [json.loads(night.read_bytes()) for night in Path().glob("store/*/nights/*")]
    assert [night["scores"] for night in stored] == [None] * (work == "Scoring")  # its verdict


def test_a_benchmark_that_cannot_fit_is_refused_and_the_scores_stand(call, monkeypatch):  # noqa: F811
    log = shop_log(dt.date(2025, 3, 1), 10, visitors=80, items=150).dropna(subset="user_id")
    log.to_parquet("shop.parquet")
    monkeypatch.setattr(cgroups, "memory_left", lambda: 100 * len(log))
    message = call("run", "shop.parquet", "--store", "store", "--skip", "structure", code=1)
    assert "recdq: A benchmark on " in message
    assert "--skip benchmark" in message
    [night] = Path().glob("store/*/nights/*")
    assert json.loads(night.read_bytes())["scores"]["users"] > 0
