from fractions import Fraction
from math import ceil

import numpy as np
import pandas as pd
import pytest

from recdq.benchmark.evaluator import history
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.plan import make_plan
from recdq.benchmark.recipes import RECIPES
from recdq.benchmark.selection import route
from recdq.benchmark.summary import ArmSummary
from tests.benchmark.shop import settings_of, shop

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
