import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from recdq.benchmark import stages
from recdq.benchmark.plan import benchmark_rows
from recdq.benchmark.summary import BenchmarkSummary
from recdq.errors import InputError, TooSmallError
from recdq.events.keys import id_keys
from recdq.models.builtin.ease import EASE
from recdq.models.saved import load_model
from tests.benchmark.shop import (
    QUICK_BPR,
    arms_of,
    benchmark,
    events_of,
    settings_of,
    shop,
    shop_columns,
    untimed,
)


def test_importing_the_stages_loads_neither_torch_nor_optuna():
    code = "import sys, recdq.benchmark.stages; print({'torch', 'optuna'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"models": "easy"}, "easy"),
        ({"recipes": "sc_low"}, "sc_low"),
        ({"params": {"easy": {}}}, "easy"),
        ({"params": {"ease": {"depth": 2}}}, "depth"),
    ],
)
def test_unknown_names_are_refused(options, named):
    with pytest.raises(InputError, match=named):
        stages.check_names(settings_of(**options))


def test_the_table_and_the_summary_agree(tmp_path):
    settings = settings_of(models="mostpop,ease", recipes="coherent,sc-low,routed", shares=0.1)
    table, summary = benchmark(shop(users=500), settings, tmp_path)
    assert BenchmarkSummary.model_validate_json(summary.model_dump_json()) == summary
    assert [arm.recipe for arm in summary.arms] == [
        *["vanilla", "coherent", "sc-low"] * 2,
        "routed",
    ]
    assert len(table) == 7 * 11 * 8
    assert ((table.low <= table.value) & (table.value <= table.high)).all()
    assert (table.verdict.isna() == (table.recipe == "vanilla")).all()
    ndcg = table[table.metric == "ndcg@10"].set_index(["model", "recipe", "segment"])
    for arm in summary.arms:
        assert ndcg.value[arm.model, arm.recipe, "all"] == arm.metrics["ndcg@10"]
        if arm.recipe != "vanilla":
            row, old = (ndcg.loc[arm.model, r, arm.judged_on] for r in (arm.recipe, "vanilla"))
            assert (row.verdict, row.share, row.users) == (arm.verdict, arm.share, arm.judged_users)
            assert arm.rpa == row.rpa == pytest.approx(100 * (row.value / old.value - 1))


@pytest.mark.parametrize("size", [{"users": 8}, {"per_user": 2}, {"users": 0}])
def test_too_little_data_is_refused(tmp_path, size):
    with pytest.raises(TooSmallError):
        stages.split(shop(**size), settings_of(), tmp_path)


@pytest.mark.parametrize("straddlers", [0, 12])
def test_a_log_of_sessions_gets_a_protocol_that_works_and_says_so(tmp_path, straddlers):
    log = shop_columns(users=3000, per_user=10)
    del log["rating"]
    log["day"] = 19_000 + log["user"] % 70
    log["day"][: 10 * straddlers : 10] = 19_069
    _, summary = benchmark(events_of(**log), settings_of(recipes="trending"), tmp_path)
    assert (summary.protocol, summary.cold_users) == ("last-event", 0)
    assert f"only {straddlers} of" in summary.split and "sessions" in summary.split
    assert summary.arms[0].metrics["recall@20"] > 2 * 20 / 240
    assert summary.notes == ["trending was left out, because only a time cut can test it."]


def test_a_split_column_whose_test_users_are_strangers_is_refused(tmp_path):
    log = shop_columns()
    with pytest.raises(TooSmallError, match="has 0 of"):
        stages.split(events_of(**log, part=2 * (log["user"] < 50)), settings_of(), tmp_path)


def test_a_large_log_is_benchmarked_on_a_stable_sample_of_users(tmp_path):
    events, settings = shop(users=600), settings_of(max_events=12_000)
    assert benchmark_rows(settings) == len(events) // 2
    sampled = events.user_ids.filter(id_keys(events.user_ids) < 2**63).to_pylist()
    table, summary = benchmark(events, settings, tmp_path / "scratch", keep=tmp_path)
    assert set(load_model(tmp_path / "recommended").users) == set(sampled)
    assert summary.user_share == 0.5 and "50% of the users" in summary.notes[0]
    assert "only on the sampled 50% of users" in summary.recommendation.saved_note

    given = events.take(np.isin(events.user_ids.to_numpy(False)[events.user], sampled)).compact()
    smaller = settings_of(max_events=1000)  # a sample that is given is not sampled again
    stages.train(smaller, tmp_path, stages.split(given, smaller, tmp_path, 0.5), {}, None)
    again, told = stages.compare(smaller, tmp_path)
    assert (told.notes, again["value"].to_pylist()) == (summary.notes, table.value.tolist())


def test_only_one_full_model_is_in_memory_at_a_time(tmp_path, monkeypatch):
    alive, most, fit = weakref.WeakSet(), [], EASE.fit

    def counted(model, *given):
        alive.add(model)
        most.append(len(alive))
        fit(model, *given)

    monkeypatch.setattr(EASE, "fit", counted)
    benchmark(shop(), settings_of(recipes="trending,random"), tmp_path / "scratch", keep=tmp_path)
    assert most == [1] * (2 + 2 + 4 + 1)


def test_a_model_too_large_and_a_dead_process_stop_nobody_else(tmp_path):
    huge = {"bpr": {"factors": 10**11}}
    settings = settings_of(models="bpr,mostpop,ease", recipes="random", params=huge)
    for arm in stages.split(shop(), settings, tmp_path):
        if arm != "mostpop.vanilla":
            stages.train(settings, tmp_path, [arm], {}, None)
    table, summary = stages.compare(settings, tmp_path)
    arms = arms_of(summary)
    assert "GB is free" in arms["bpr.vanilla"].error
    assert "no result" in arms["mostpop.vanilla"].error
    assert arms["bpr.vanilla"].metrics == {}
    assert arms["mostpop.random.0.3"].verdict is None
    assert arms["ease.random.0.3"].verdict is not None
    assert set(table["model"].to_pylist()) == {"mostpop", "ease"}


def test_without_validation_rows_only_arms_that_need_none_run(tmp_path):
    events = shop()
    events = replace(events, part=np.where(events.day >= 19_063, 2, 0))
    settings = settings_of(models="ease,bpr", recipes="coherent", params=QUICK_BPR)
    working, *others = benchmark(events, settings, tmp_path)[1].arms
    assert working.error is None
    assert ["no positive validation rows" in arm.error for arm in others] == [True] * 3


def test_recipes_that_cannot_apply_are_left_out_with_a_note(tmp_path):
    settings = settings_of(recipes="temporal,recency,routed")
    _, summary = benchmark(untimed(shop()), settings, tmp_path)
    assert list(arms_of(summary)) == ["ease.vanilla"]
    assert [note.split()[0] for note in summary.notes] == ["temporal", "recency", "routed"]
    settings = settings_of(models="bpr,ease,ease", recipes="recency")
    assert stages.split(shop(), settings, tmp_path) == [
        "bpr.vanilla",
        "ease.vanilla",
        "ease.recency",
    ]


def test_a_kept_model_gives_the_lists_that_were_judged(tmp_path):
    log = pd.DataFrame(shop_columns(fashions=True)).astype({"user": str, "item": str})
    log = log.drop_duplicates(["user", "item"])
    settings = settings_of(
        models="ease,itemknn", recipes="sc-low,recency,coherent,trending,sc-weighted"
    )
    _, summary = benchmark(events_of(**log), settings, tmp_path / "scratch", keep=tmp_path)
    test = log[(log.day >= 19_063) & (log.rating > 3)]
    for arm in summary.arms:
        lists = load_model(tmp_path / arm.key).recommend(test.user.unique(), k=10)
        lists = lists[~lists.fallback]
        hits = len(lists.merge(test, on=["user", "item"]))
        assert hits / 10 / test.user.nunique() == pytest.approx(
            arm.metrics["precision@10"], rel=0.02
        )
        rows = pd.read_parquet(tmp_path / arm.key / "rows.parquet").merge(log, on=["user", "item"])
        assert len(rows) == round(arm.data_share * summary.train_rows)
        assert rows.day.max() == 19_062
