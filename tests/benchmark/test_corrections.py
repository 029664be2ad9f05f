"""Many verdicts at once: each interval is as wide as its share of the error rate asks."""

import numpy as np
import pytest
from scipy import stats

from recdq.benchmark.comparison import compare_outcomes
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.segments import Segments
from recdq.benchmark.selection import compare_models, recommend
from recdq.benchmark.summary import ArmSummary
from recdq.settings.benchmark import BenchmarkSettings

USERS, SETTINGS = 20_000, BenchmarkSettings()
SEGMENTS = Segments(np.arange(USERS), np.ones(USERS))


def outcome(rng, model, recipe, judged_on="all"):
    arm = ArmSummary(key=model + recipe, model=model, recipe=recipe, share=1, judged_on=judged_on)
    results = rng.random((1, USERS, 1)).repeat(8, 2)
    return Outcome(arm, results, served=results[..., 0], served_validation=0.5)


def students_reach(new, old, alpha, users=slice(None)):
    interval = stats.ttest_rel(new.served[0, users], old.served[0, users]).confidence_interval
    return pytest.approx(np.ptp(interval(1 - alpha)), rel=0.005)


def test_quoted_verdicts_are_one_family_and_the_other_rows_another():
    rng = np.random.default_rng(0)
    recipes = [("vanilla",), ("coherent", "decile-1"), ("sc-low",), ("random",)]
    vanilla, coherent, *_ = outcomes = [outcome(rng, "m", *recipe) for recipe in recipes]
    table = compare_outcomes(outcomes, np.arange(USERS), SEGMENTS, SETTINGS)[0].to_pandas()
    rows = table[table.recipe == "coherent"].set_index(["segment", "metric"])
    reach = rows.difference_high - rows.difference_low
    assert reach["all", "ndcg@10"] == students_reach(coherent, vanilla, 0.05 / 4)
    assert reach["decile-1", "ndcg@10"] == students_reach(coherent, vanilla, 0.05 / 4, slice(2000))
    assert reach["all", "mrr@10"] == students_reach(coherent, vanilla, 0.05 / (3 * 11 * 8))


def test_comparisons_of_models_are_a_family():
    rng = np.random.default_rng(1)
    outcomes = [outcome(rng, model, "vanilla") for model in "abcde"]
    found = compare_models(outcomes, SETTINGS)[1].against_best
    reach = (found.rpa_high - found.rpa_low) / 100 * outcomes[1].served.mean()
    assert reach == students_reach(outcomes[1], outcomes[0], 0.05 / 4)


def test_among_many_recipes_that_change_nothing_one_is_seldom_recommended():
    rng, switched = np.random.default_rng(2), 0
    arms = [ArmSummary(key=r, model="m", recipe=r, share=1) for r in ["vanilla", *"abcdefghijkl"]]
    for _ in range(200):
        outcomes = [
            Outcome(arm, served=rng.random((1, 300)), served_validation=float(at > 0))
            for at, arm in enumerate(arms)
        ]
        switched += recommend(outcomes, {}, {"m": "M"}, SETTINGS).arm != "vanilla"
    assert switched <= 10
