"""Every built-in model in the benchmark, the tuner and the study that takes them all."""

import pytest

from recdq.analysis.studies.predictability import study_predictability
from recdq.benchmark.recipes import RECIPES
from recdq.benchmark.tuning import tune
from recdq.models.registry import model_class, model_names
from recdq.settings.load import load_settings
from tests.analysis.test_studies import write_logs
from tests.benchmark.shop import benchmark, settings_of, shop

SMALL = {"users": 100, "items": 48, "per_user": 20}
BRIEF = {n: {"epochs": 1} for n in model_names() if "epochs" in model_class(n).Params.model_fields}


def test_all_names_each_built_in_model_once():
    models = load_settings(models="ease,all").benchmark.models
    assert sorted(models) == model_names() and len(models) == 25


def test_the_predictability_study_takes_all_models(tmp_path):
    (log,) = write_logs(tmp_path, SMALL)
    log = log.model_copy(update={"benchmark": settings_of(models="all", params=BRIEF).benchmark})
    assert sorted(study_predictability([log], tmp_path / "study", 600).models) == model_names()
    for name in model_names():  # three samples, each split two ways
        assert len([*tmp_path.glob(f"study/**/*.{name}.vanilla*")]) == 6


@pytest.mark.floors
@pytest.mark.parametrize("name", model_names())
def test_a_tuned_model_runs_under_every_recipe(name, tmp_path):
    choices = {"betas": [0.3], "half_lives": [5], "tuning": {"trials": 2}}
    settings = settings_of(models=name, recipes=[*RECIPES, "routed"], params=BRIEF, **choices)
    _, summary = benchmark(shop(**SMALL), settings, tmp_path, tune(shop(**SMALL), settings))
    assert [arm.error for arm in summary.arms if arm.error] == []
    kind = model_class(name)
    suited = {key for key, recipe in RECIPES.items() if kind.reads_history >= recipe.needs_history}
    suited &= {key for key, recipe in RECIPES.items() if kind.takes_weights >= recipe.needs_weights}
    assert summary.recommendation
    assert {arm.recipe for arm in summary.arms if arm.metrics} >= suited
