from fractions import Fraction
from math import ceil

import numpy as np
import pandas as pd
import pytest

from recdq.benchmark.evaluator import history
from recdq.benchmark.fitting import Trainer, surest_gain
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.plan import make_plan
from recdq.benchmark.recipes import RECIPES, training_mask
from recdq.benchmark.recipes.trending import trend, visits
from recdq.benchmark.selection import route
from recdq.benchmark.summary import ArmSummary
from recdq.errors import InputError
from tests.benchmark.shop import DAY, events_of, settings_of, shop, shop_columns, untimed

SETTINGS = settings_of(recipes="sc-low")


@pytest.fixture(scope="module")
def data():
    return make_plan(shop(), SETTINGS)[1]


def kept(data, recipe, share=0.3, repeat=0):
    return [v.rows for v in RECIPES[recipe].variants(data, SETTINGS.benchmark, share, repeat)]


@pytest.mark.parametrize("recipe", ["sc-low", "sc-high", "random", "temporal"])
@pytest.mark.parametrize("share", ["1e-9", "0.1", "0.28", "1"])
def test_each_user_keeps_their_share_rounded_up(data, recipe, share):
    [rows] = kept(data, recipe, float(share))
    expected = [ceil(Fraction(share) * int(n)) for n in np.bincount(data.train.user)]
    assert np.bincount(data.train.user[rows]).tolist() == expected


def test_each_recipe_keeps_the_end_that_it_is_named_for(data):
    orders = {"sc-low": data.errors, "sc-high": -data.errors, "temporal": -data.train.time}
    for recipe, key in orders.items():
        [rows] = kept(data, recipe)
        chosen, dropped = (pd.Series(key[m]).groupby(data.train.user[m]) for m in (rows, ~rows))
        assert (chosen.max() <= dropped.min()).all()


def test_random_is_drawn_afresh_for_each_seed(data):
    [first], [second] = kept(data, "random"), kept(data, "random", repeat=1)
    assert second[first].mean() == pytest.approx(first.mean(), abs=0.05)


def test_coherent_keeps_whole_users_of_lowest_training_cs(data):
    liked = data.train.to_csr().toarray().astype(float)
    together = liked.T @ liked
    cs = [
        -np.log(together[np.ix_(items, items)] / together.diagonal()[items]).mean()
        for items in map(np.flatnonzero, liked)
    ]
    for rows, count in zip(kept(data, "coherent"), (90, 60, 30), strict=True):
        assert (rows == np.isin(data.train.user, np.argsort(cs)[:count])).all()
    assert (data.segments.decile[np.argsort(cs)] == np.arange(1, 11).repeat(30)).all()


def test_recency_halves_a_weight_every_half_life(data):
    weights = history(data, SETTINGS, half_life=2)
    times = data.training_rows.positives(3).time
    own = slice(*weights.indptr[:2])
    newest_first = np.argsort(-weights.data[own])
    assert weights.data[own][newest_first][[0, 2, 4]] == pytest.approx([1, 0.5, 0.25])
    assert (np.diff(times[own][newest_first]) <= 0).all()


def test_a_trend_is_recent_visits_over_those_expected():
    # Ten users had item 0 two days ago and again today, when one of them also hammered item 1.
    events = events_of([*range(10)] * 2 + [0] * 50, [0] * 20 + [1] * 50, [0] * 10 + [2] * 60)
    item, time = visits(events)
    assert sorted(zip(item, time // DAY, strict=True)) == [(0, 0)] * 10 + [(0, 2)] * 10 + [(1, 2)]
    pace = (10 * 0.25 + 11) / 21
    expected = [(12.5 + 10) / (20 * pace + 10), (1 + 10) / (pace + 10), 1]
    assert trend(item, time, 3, half_life_days=1) == pytest.approx(expected)


def test_weights_fall_as_rmse_sc_rises_and_reach_the_model(data):
    variant = RECIPES["sc-weighted"].variants(data, SETTINGS.benchmark, 1, 0)[1]
    own = variant.weights[data.train.user == 0][np.argsort(data.errors[data.train.user == 0])]
    assert own / own[0] == pytest.approx(np.linspace(1, 0.5, len(own)))
    arm = ArmSummary(key="", model="ease", recipe="sc-weighted", share=1)
    fit = Trainer(data, SETTINGS, arm, {}).refit(1, [])
    rows = np.zeros(data.train.shape)
    rows[data.train.user, data.train.item] = variant.weights
    inverse = np.linalg.inv(rows.T @ rows + 250 * np.eye(rows.shape[1]))
    expected = np.eye(len(inverse)) - inverse / inverse.diagonal()
    assert fit.model.state()["weights"].numpy() == pytest.approx(expected, abs=1e-5)


def test_a_noisy_gain_does_not_move_a_choice_and_a_steady_one_does():
    plain, noise = np.full(100, 0.5), np.tile([0.3, -0.28], 50)
    assert surest_gain([plain, plain + noise]) == 0
    assert surest_gain([plain, plain + noise, plain + 0.005]) == 2


@pytest.mark.parametrize("recipe", ["sc-low", "coherent", "temporal"])
def test_a_training_mask_keeps_whole_entries_of_the_whole_window(recipe):
    log = pd.DataFrame(shop_columns()).drop(columns="rating")
    log["kept"] = training_mask(events_of(**log), recipe, 0.3, SETTINGS)
    entries = log.groupby(["user", "item"]).agg(kept=("kept", "mean"), day=("day", "min"))
    assert set(entries.kept) == {0, 1}
    by_user = entries.kept.groupby("user")
    if recipe == "coherent":
        assert by_user.mean().value_counts().to_dict() == {0: 210, 1: 90}
    else:
        assert (by_user.sum() == -(-3 * by_user.size() // 10)).all()
    if recipe == "temporal":
        kept_, dropped = (entries.day[entries.kept == side].groupby("user") for side in (1, 0))
        assert (kept_.min() >= dropped.max()).all()
    shuffled = log.sample(frac=1, random_state=0)
    again = training_mask(events_of(**shuffled.drop(columns="kept")), recipe, 0.3, SETTINGS)
    assert (again == shuffled.kept).all()


@pytest.mark.parametrize(
    ("recipe", "share", "says"),
    [
        *((name, 0.3, "chooses no rows") for name in ("vanilla", "trending", "routed")),
        ("sc_low", 0.3, "no recipe `sc_low`; .* coherent, sc-low"),
        ("sc-low", 30, "at most 1"),
        ("temporal", 0.3, "needs a log with times"),
    ],
)
def test_a_training_mask_is_refused_where_there_is_none(recipe, share, says):
    with pytest.raises(InputError, match=says):
        training_mask(untimed(shop()), recipe, share, SETTINGS)


def test_routes_follow_validation_even_where_the_test_disagrees():
    deciles = np.repeat([1, 2, 3], [40, 40, 5])

    def vanilla(model, on_validation, on_test, seeds):
        arm = ArmSummary(key=model, model=model, recipe="vanilla", share=1, fit_seconds=1)
        validation = np.array(on_validation)[deciles - 1, None].repeat(8, 1)
        return Outcome(arm, np.full((seeds, len(deciles), 8), on_test), validation)

    cheap, dear = vanilla("cheap", [0.1, 0.3, 0.9], 0.25, 1), vanilla("dear", [0.8, 0.2, 0], 0.5, 3)
    routed = route([cheap, dear], deciles, deciles)
    assert routed.arm.model == "dear"
    # Five users are too few to take decile 3 from the overall winner.
    assert (routed.test[:, :, 0] == np.repeat([0.5, 0.25, 0.5], [40, 40, 5])).all()
    assert len(routed.test) == 3
    assert route([cheap], deciles, deciles) is None
