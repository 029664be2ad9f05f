"""The one recommendation that a benchmark ends in, and the model that it saves."""

import shutil

import numpy as np
import pandas as pd
import pytest

from recdq.benchmark import stages
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.selection import compare_models, recommend
from recdq.benchmark.summary import ArmSummary
from recdq.models.saved import load_model
from recdq.settings.benchmark import BenchmarkSettings
from tests.benchmark.shop import arms_of, benchmark, events_of, settings_of, shop, shop_columns

USERS = 600
HITS = np.random.default_rng(0).random(USERS)
MASKS = {"all": HITS < 2, "cold": np.arange(USERS) < 100, "decile-1": np.arange(USERS) >= 100}


def outcome(key, on_validation, on_test):
    model, recipe = key.split(".")
    arm = ArmSummary(key=key, model=model, recipe=recipe, share=1)
    served = on_test * (HITS * np.where(MASKS["cold"], 0.5, 1))[None]
    return Outcome(arm, served=served, served_validation=on_validation)


@pytest.mark.parametrize(
    ("rival", "advice", "reason"),
    [
        (("ease.trending", 0.3, 0.3), "Use EASE with trending.", "+50%"),
        (("mostpop.trending", 0.3, 0.3), "Use MostPop with trending.", "+50%"),
        (("ease.trending", 0.3, 0.2), "Keep EASE on all the data.", "Nothing else"),
        (("mostpop.trending", 0.15, 0.15), "Keep EASE on all the data.", "Nothing else"),
        (("ease.trending", 0.1, 0.3), "Keep EASE on all the data.", "not on validation"),
        (("bpr.vanilla", 0.1, 0.3), "Keep EASE on all the data.", "BPR beat it on the test"),
    ],
)
def test_a_challenger_must_beat_the_best_model_on_validation_and_test(rival, advice, reason):
    outcomes = [outcome("mostpop.vanilla", 0.1, 0.1), outcome("ease.vanilla", 0.2, 0.2)]
    titles = {"mostpop": "MostPop", "ease": "EASE", "bpr": "BPR"}
    found = recommend([*outcomes, outcome(*rival)], MASKS, titles, BenchmarkSettings())
    assert (found.advice, found.worst_served) == (advice, "cold")
    assert reason in found.reason


def test_models_are_set_against_the_one_that_won_validation():
    sizes = {"a.vanilla": (0.1, 0.4), "b.vanilla": (0.3, 0.2), "c.vanilla": (0.2, 0.1)}
    best, *others = compare_models([outcome(k, *v) for k, v in sizes.items()], BenchmarkSettings())
    assert (best.model, best.against_best) == ("b", None)
    found = {m.model: (round(m.against_best.rpa), m.against_best.verdict) for m in others}
    assert found == {"a": (100, "better"), "c": (-50, "worse")}


def test_a_planted_fashion_is_followed_recommended_and_saved_with_the_last_day(tmp_path):
    log = pd.DataFrame(shop_columns(users=600, fashions=True)).drop(columns="rating")
    log = log.astype({"user": str, "item": str})
    launch = {"user": [str(n) for n in range(0, 600, 2)], "item": "launch", "day": 19_069}
    log = pd.concat([log, pd.DataFrame(launch)])
    settings = settings_of(models="mostpop,ease", recipes="trending")
    _, summary = benchmark(events_of(**log), settings, tmp_path / "scratch", keep=tmp_path)
    assert arms_of(summary)["ease.trending"].verdict == "better"
    assert (summary.recommendation.arm, summary.recommendation.saved) == ("ease.trending", True)

    rows = pd.read_parquet(tmp_path / "recommended" / "rows.parquet")
    assert set(zip(rows.user, rows.item, strict=True)) == set(zip(log.user, log.item, strict=True))
    lists = load_model(tmp_path / "recommended").recommend(["1", "stranger"], k=5)
    week = log[log.day >= 19_063].groupby("item").user.nunique()
    strangers = lists[lists.fallback]
    assert strangers.user.tolist() == ["stranger"] * 5
    assert week[strangers.item].tolist() == week.nlargest(5).tolist()
    assert "launch" in lists.item[~lists.fallback].tolist()


def test_trending_is_not_credited_for_best_sellers_that_vanilla_would_serve_too(tmp_path):
    log = shop_columns()
    is_new = (log["day"] >= 19_056) & (log["user"] % 2 == 0)
    log["user"] = np.where(is_new, log["user"] + 1000 * ((log["day"] - 19_000) // 7), log["user"])
    _, summary = benchmark(events_of(**log), settings_of(recipes="trending"), tmp_path)
    assert [arm.cold_ndcg for arm in summary.arms] == [0, 0]
    assert summary.models[0].ndcg > summary.arms[0].metrics["ndcg@10"]
    assert summary.recommendation.advice == "Keep EASE on all the data."


def test_the_refit_goes_where_it_is_told_or_says_why_it_did_not(tmp_path):
    settings, scratch = settings_of(), tmp_path / "scratch"
    assert benchmark(shop(), settings, scratch)[1].recommendation.saved_note is None
    benchmark(shop(), settings, scratch, keep=tmp_path / "gone")
    shutil.rmtree(tmp_path / "gone")
    lost = stages.compare(settings, scratch)[1].recommendation
    assert not lost.saved and "out of reach" in lost.saved_note
    assert stages.compare(settings, scratch, tmp_path / "here")[1].recommendation.saved
    assert len(load_model(tmp_path / "here" / "recommended").users) == 300
    (tmp_path / "file").touch()
    failed = stages.compare(settings, scratch, tmp_path / "file")[1].recommendation
    assert not failed.saved and "failed" in failed.saved_note
