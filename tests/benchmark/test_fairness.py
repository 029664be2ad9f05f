"""The rules that keep a comparison from flattering anyone, checked on whole benchmarks."""

import numpy as np
import pandas as pd
import pytest
import torch

from recdq.benchmark import stages
from recdq.benchmark.fitting import Trainer
from recdq.benchmark.metrics import HEADLINE, column
from recdq.benchmark.plan import make_plan
from recdq.benchmark.recipes import RECIPES
from recdq.benchmark.split import users_of
from recdq.benchmark.tuning import tune
from recdq.benchmark.verdicts import compare_paired
from recdq.models.registry import create_model
from tests.benchmark.shop import (
    QUICK_BPR,
    arms_of,
    benchmark,
    events_of,
    settings_of,
    shop,
    shop_columns,
)

EVERYTHING = {"models": "ease,bpr", "recipes": [*RECIPES, "routed"], "params": QUICK_BPR}


@pytest.mark.parametrize("by_column", [False, True])
def test_other_test_rows_change_no_training_set_segment_model_or_choice(tmp_path, by_column):
    log = pd.DataFrame(shop_columns())
    is_test = log.day >= 19_063
    if by_column:
        log["part"] = np.where(is_test, 2, log.index % 9 == 0)
    rng = np.random.default_rng(1)
    other = log[is_test].sample(frac=0.7, random_state=0)
    other = other.assign(  # with new users and items, which shift every code
        user=rng.integers(-50, 300, len(other)), item=rng.integers(-50, 240, len(other)), rating=5
    )
    settings = settings_of(**EVERYTHING, tuning={"trials": 2})
    seen = []
    for name, rows in {"a": log, "b": pd.concat([log[~is_test], other])}.items():
        events, keep = events_of(**rows), tmp_path / name
        tuned = tune(events, settings_of(recipes="coherent,sc-low", tuning={"trials": 3}))
        _, summary = benchmark(events, settings, tmp_path / "scratch", keep=keep)
        assert not any(arm.error for arm in summary.arms)
        kept = ("rows.parquet", "weights.safetensors", "items.parquet")
        files = [keep / arm.key / name for arm in summary.arms[:-1] for name in kept]
        contents = {file.relative_to(keep): file.read_bytes() for file in files}
        seen.append((tuned, [arm.choice for arm in summary.arms], contents, summary.test_rows))
    assert seen[0][:3] == seen[1][:3]
    assert seen[0][3] != seen[1][3]


@pytest.mark.parametrize("protocol", ["time-cut", "last-event", "random"])
def test_row_order_changes_nothing(tmp_path, protocol):
    events, settings = shop(), settings_of(recipes=[*RECIPES], protocol=protocol)
    shuffled = events.take(np.random.default_rng(0).permutation(len(events)))
    tables = (benchmark(e, settings, tmp_path)[0] for e in (events, shuffled))
    pd.testing.assert_frame_equal(*(table.drop(columns="fit_seconds") for table in tables))


@pytest.mark.parametrize("mask_seen", [True, False])
def test_a_sampled_ease_scores_as_a_plain_reading_of_the_rules(tmp_path, mask_seen):
    """Repeats, cold users and unknown items all count; history and mask are the full ones."""
    log = pd.DataFrame(shop_columns()).drop(columns="rating")
    strangers = {"user": [900, 901, 0], "item": [0, 1, 900], "day": 19_069}
    log = pd.concat([log, pd.DataFrame(strangers)]).astype({"user": str, "item": str})
    settings = settings_of(recipes="temporal", shares=0.5, mask_seen=mask_seen)
    table, summary = benchmark(events_of(**log), settings, tmp_path / "scratch", keep=tmp_path)

    rows = pd.read_parquet(tmp_path / "ease.temporal.0.5" / "rows.parquet")
    fitted = pd.crosstab(rows.user, rows.item)
    inverse = np.linalg.inv(fitted.T.dot(fitted) + 250 * np.eye(fitted.shape[1]))
    weights = pd.DataFrame(np.eye(len(inverse)) - inverse / inverse.diagonal())
    weights.index = weights.columns = fitted.columns
    recalls, repeats = [], []
    for _, own in log.groupby("user"):
        if wanted := set(own.item[own.day >= 19_063]):
            seen = set(own.item[own.day < 19_063])
            scores = weights[weights.index.isin(seen)].sum()
            scores = scores.drop(seen if mask_seen else [], errors="ignore")
            top = set(scores.nlargest(20).index) if seen else set()
            recalls.append(len(top & wanted) / len(wanted))
            repeats += [item in seen for item in wanted]
    assert summary.arms[1].metrics["recall@20"] == pytest.approx(np.mean(recalls), abs=1e-6)
    assert (summary.test_users, summary.cold_users) == (len(recalls), 2)
    assert (summary.arms[1].cold_ndcg, table.users[table.segment == "cold"].max()) == (0, 2)
    assert summary.repeat_share == pytest.approx(np.mean(repeats))
    assert summary.unservable_share == pytest.approx(3 / len(repeats))


def test_users_that_a_segments_model_never_saw_are_misses(tmp_path):
    settings = settings_of(models="bpr", recipes="coherent", params=QUICK_BPR)
    table, summary = benchmark(shop(), settings, tmp_path)
    assert (table.groupby("segment").users.nunique() == 1).all()
    vanilla, coherent = summary.arms
    assert coherent.judged_on == "decile-1"
    assert coherent.ndcg_by_decile[3:] == [0] * 7
    own, overall = coherent.contrasts.values()
    assert (own.users, overall.users) == (
        table.users[table.segment == "decile-1"].max(),
        summary.test_users,
    )
    assert (own.verdict, overall.verdict) == ("inconclusive", "worse")
    assert coherent.ndcg_by_decile[0] > 0 < sum(vanilla.ndcg_by_decile[3:])


def test_a_real_model_against_itself_under_other_seeds():
    settings = settings_of(models="bpr", params=QUICK_BPR, seeds=60, protocol="random")
    plan, data, test = make_plan(shop(), settings)
    trainer = Trainer(data, settings, plan.arms["bpr.vanilla"], {})
    runs = [trainer.results(fit, users_of(test), test) for fit in trainer.fits()]
    runs = column(np.stack(runs), HEADLINE)
    assert len(np.unique(runs.mean(1))) == 60
    rng = np.random.default_rng(0)
    draws = (runs[rng.choice(60, (2, 3), replace=False)] for _ in range(400))
    verdicts = [compare_paired(*pair, 0.05, 5).verdict for pair in draws]
    assert np.isin(verdicts, ["better", "worse"]).mean() <= 0.05


def test_a_planted_gain_a_loss_and_no_change_get_their_verdicts(tmp_path):
    settings = settings_of(recipes="recency,random,temporal", shares="0.05,1")
    _, summary = benchmark(shop(users=900, tastes_change=True), settings, tmp_path)
    arms = arms_of(summary)
    assert arms["ease.recency"].verdict == "better"
    assert arms["ease.random.0.05"].verdict == "worse"
    assert arms["ease.temporal.1.0"].verdict == "level"
    assert (arms["ease.random.0.05"].seeds, arms["ease.recency"].seeds) == (3, 1)


def test_a_refit_stops_at_the_epoch_that_validation_chose():
    settings = settings_of(models="bpr", params={"bpr": {"epochs": 60, "validate_every": 2}})
    plan, data, _ = make_plan(shop(), settings)
    trainer = Trainer(data, settings, plan.arms["bpr.vanilla"], {})
    chosen = trainer.choose()
    best_epoch = 2 * (1 + np.argmax(chosen.curve))
    assert 2 < best_epoch < 2 * len(chosen.curve) < 60
    tested = next(trainer.fits(chosen))
    assert tested.matrix.csr.nnz > chosen.matrix.csr.nnz
    plain = create_model("bpr", {"epochs": best_epoch}, "cpu", 0)
    plain.fit(tested.matrix.csr, lambda _: 0)
    for name, tensor in plain.state().items():
        assert torch.equal(tested.model.state()[name], tensor)


def test_a_new_split_forgets_the_old_results(tmp_path):
    settings = settings_of()
    benchmark(shop(), settings, tmp_path)
    stages.split(shop(seed=1), settings, tmp_path)
    assert "no result" in stages.compare(settings, tmp_path)[1].arms[0].error
