import json

import pytest

from recdq.benchmark import stages
from recdq.benchmark.plan import make_plan
from recdq.benchmark.tuning import search, tune
from recdq.errors import RecdqError
from tests.benchmark.shop import benchmark, settings_of, shop

SETTINGS = settings_of(models="mostpop,ease", recipes="random", tuning={"trials": 6})
ODD = {"regularisation": 0.01}


def values(tmp_path, settings=SETTINGS, tuned=None):
    _, summary = benchmark(shop(), settings, tmp_path, tuned)
    return [arm.metrics for arm in summary.arms if arm.model == "ease"], summary


def test_tuning_is_seeded_tries_the_defaults_first_and_keeps_the_best(tmp_path):
    tuned = tune(shop(), SETTINGS)
    assert json.loads(json.dumps(tuned)) == tuned == tune(shop(), SETTINGS)
    plan, data, _ = make_plan(shop(), SETTINGS)
    assert list(tuned) == list(plan.arms)
    for key in plan.keys_of("ease"):
        tried = search(data, SETTINGS, plan.arms[key], 6, None)
        assert (len(tried), tried[0][1]) == (6, {})
        assert (max(score for score, _ in tried), tuned[key]) in tried
    assert all(arm.tuned for arm in values(tmp_path, tuned=tuned)[1].arms)


def test_when_vanillas_minutes_run_out_challengers_get_no_more_trials():
    settings = settings_of(recipes="random,sc-low", tuning={"minutes": 1e-9})
    assert list(tune(shop(), settings).values()) == [{}] * 3


def test_explicit_parameters_beat_tuned_ones(tmp_path):
    fixed = settings_of(recipes="random", params={"ease": ODD}, tuning={"trials": 3})
    assert tune(shop(), fixed) == {"ease.vanilla": {}, "ease.random.0.3": {}}
    keys = ("ease.vanilla", "ease.random.0.3")
    overruled, _ = values(tmp_path, fixed, {key: {"regularisation": 900} for key in keys})
    assert overruled == values(tmp_path, tuned=dict.fromkeys(keys, ODD))[0] != values(tmp_path)[0]


def test_tuning_for_one_side_only_is_set_aside_with_a_note(tmp_path):
    results, summary = values(tmp_path, tuned={"ease.random.0.3": ODD})
    assert results == values(tmp_path)[0]
    assert not any(arm.tuned for arm in summary.arms)
    assert [note[:16] for note in summary.notes] == ["ease ran untuned"]


def test_trending_takes_vanillas_parameters_so_older_tuning_still_counts(tmp_path):
    settings = settings_of(recipes="trending", tuning={"trials": 2})
    assert list(tune(shop(), settings)) == ["ease.vanilla"]
    _, summary = values(tmp_path, settings, {"ease.vanilla": ODD})
    assert [(arm.tuned, arm.params) for arm in summary.arms] == [(True, ODD)] * 2


def test_tuning_that_lands_between_two_arms_is_refused(tmp_path):
    settings = settings_of(recipes="random")
    vanilla, challenger = stages.split(shop(), settings, tmp_path)
    stages.train(settings, tmp_path, [vanilla], {}, None)
    stages.train(settings, tmp_path, [challenger], {vanilla: ODD, challenger: ODD}, None)
    with pytest.raises(RecdqError, match="cannot be compared"):
        stages.compare(settings, tmp_path)
