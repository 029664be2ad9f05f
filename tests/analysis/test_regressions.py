import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from marginaleffects import avg_slopes
from scipy import stats
from scipy.special import expit
from threadpoolctl import threadpool_limits

from recdq.analysis.logit import fit_logit
from recdq.analysis.regressions import oracle_regression, profile_regression
from recdq.analysis.statistics import correlation
from recdq.analysis.summary import VARIABLES

PRODUCTS = " * ".join(VARIABLES)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1, "blas"):
        yield


def simulate(rng, users=1500):
    """Users' measures, their chance of a hit, and its slope in each measure."""
    length = rng.integers(5, 60, users)
    s, cs = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], users).T
    chance = expit(-0.6 + 0.01 * length + 0.3 * s - 0.8 * cs + 0.2 * s * cs)
    slopes = chance * (1 - chance) * np.array([0.3 + 0.2 * cs, -0.8 + 0.2 * s])
    return dict(zip(VARIABLES, (length, s, cs), strict=True)), chance, slopes


def profile(hits, measures, covariance=None, draws=1):
    covariance = np.zeros((len(hits), 2, 2)) if covariance is None else covariance
    return profile_regression("ease", hits * 1.0, measures, covariance, 0.95, draws, 0)


def standardised(measures, cap):
    frame = pd.DataFrame(measures).assign(n_items=lambda f: f.n_items.clip(upper=cap))
    return (frame - frame.mean()) / frame.std(ddof=0)


def assert_agrees(found, formula, frame, **fit_options):
    model = smf.logit(formula, frame).fit(disp=False, **fit_options)
    slopes = avg_slopes(model, variables=list(VARIABLES), newdata=pl.from_pandas(frame))
    assert set(slopes["term"]) == set(found.effects)
    for row in slopes.iter_rows(named=True):
        effect = found.effects[row["term"]]
        expected = row["estimate"], row["conf_low"], row["conf_high"]
        assert (effect.value, effect.low, effect.high) == pytest.approx(expected, abs=1e-4)
    assert (found.mcfadden_r2, found.aic) == pytest.approx((model.prsquared, model.aic))


def test_profile_effects_agree_with_marginaleffects():
    rng = np.random.default_rng(0)
    measures, chance, _ = simulate(rng)
    hits = rng.binomial(1, chance)
    found = profile(hits, measures)  # with no error, SIMEX must change nothing
    frame = standardised(measures, found.cap).assign(hit=hits)
    assert_agrees(found, f"hit ~ {PRODUCTS}", frame, cov_type="HC0")


def test_oracle_effects_agree_with_marginaleffects_with_users_as_clusters():
    rng = np.random.default_rng(1)
    measures, chance, _ = simulate(rng)
    luck = rng.random(len(chance))
    recalls = {"a": 1.0 * (luck < chance), "b": 1.0 * (luck < chance / 2), "never": 0 * luck}
    found = oracle_regression(recalls, measures, 0.95)
    users = standardised(measures, found.cap)
    frame = pd.concat([users.assign(hit=recalls[m], b=float(m == "b")) for m in "ab"])
    clusters = {"groups": frame.index.to_numpy(), "use_correction": False}
    frame = frame.reset_index(drop=True)
    assert_agrees(found, f"hit ~ b + {PRODUCTS}", frame, cov_type="cluster", cov_kwds=clusters)


def test_simex_removes_most_of_the_bias_and_its_intervals_cover():
    """A fifth of each measure's variance is error, which differs by user and correlates at 0.7."""
    rng = np.random.default_rng(2)
    truth = simulate(rng, 1_000_000)[2].mean(1)[1]
    errors, covered = {"plain_effects": [], "effects": []}, {"plain_effects": [], "effects": []}
    reaches = []
    for _ in range(100):
        measures, chance, _ = simulate(rng)
        size = rng.uniform(0.1, 0.4, len(chance))
        shape = np.array([[1, 0.7], [0.7, 1]])
        noise = rng.multivariate_normal([0, 0], shape, len(chance)).T * size**0.5
        measures["surprise"] += noise[0]
        measures["conditional_surprise"] += noise[1]
        found = profile(rng.binomial(1, chance), measures, size[:, None, None] * shape, draws=3)
        expected = truth * measures["conditional_surprise"].std()
        for kind in errors:
            effect = getattr(found, kind)["conditional_surprise"]
            errors[kind].append(effect.value / expected - 1)
            covered[kind].append(effect.low <= expected <= effect.high)
        reaches.append((effect.high - effect.value) / -expected)
    bias, coverage = ({k: np.mean(v) for k, v in d.items()} for d in (errors, covered))
    print(f"bias {bias}, coverage {coverage}")
    assert bias["plain_effects"] < -0.1
    assert abs(bias["effects"]) < abs(bias["plain_effects"]) / 4
    assert coverage["plain_effects"] < 0.8
    assert 0.88 <= coverage["effects"] <= 0.99
    # Coverage alone hardly tells an interval that is too wide.
    assert np.mean(reaches) == pytest.approx(1.96 * np.std(errors["effects"]), rel=0.14)
    assert found.reliability["conditional_surprise"] == pytest.approx(0.8, abs=0.03)


def test_the_cap_is_found_where_length_stops_mattering():
    rng = np.random.default_rng(3)
    measures = simulate(rng, 6000)[0]
    hits = rng.binomial(1, expit(0.2 * measures["n_items"].clip(max=24) - 4))
    assert 20 <= profile(hits, measures).cap <= 28


@pytest.mark.parametrize(
    ("hits_of", "problem"),
    [
        (lambda m: m["surprise"] > 0.3, "Separation"),
        (lambda m: m["surprise"] * m["conditional_surprise"] > 0.3, "Separation"),
        (lambda m: np.arange(1500) < 12, "Too few hits"),
        (lambda m: np.zeros(1500), "Too few hits"),
        (lambda m: np.ones(1500), "Too few misses"),
    ],
)
def test_a_fit_that_cannot_be_trusted_gives_a_reason_and_no_number(hits_of, problem):
    measures = simulate(np.random.default_rng(4))[0]
    hits = hits_of(measures) * 1.0
    for found in (profile(hits, measures), oracle_regression({"ease": hits}, measures, 0.95)):
        assert found.problem.startswith(problem)
        assert (found.effects, found.aic, found.mcfadden_r2) == ({}, None, None)


def test_a_constant_variable_is_left_out_and_a_copied_one_fails():
    rng = np.random.default_rng(5)
    measures, chance, _ = simulate(rng)
    hits = rng.binomial(1, chance)
    assert list(profile(hits, measures | {"n_items": np.full(1500, 7)}).effects) == [*VARIABLES[1:]]
    copied = measures | {"surprise": 2 * measures["conditional_surprise"]}
    assert "a mix of the others" in profile(hits, copied).problem


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0.1, 10), st.floats(-3, 3))
def test_effects_follow_a_change_of_units(seed, scale, shift):
    rng = np.random.default_rng(seed)
    variables = rng.standard_normal((400, 3))
    shares = rng.binomial(3, expit(variables[:, 0])) / 3
    moved = fit_logit(shares, scale * (variables + shift)).effects
    assert moved * scale == pytest.approx(fit_logit(shares, variables).effects, abs=1e-6)


@given(st.integers(0, 1000), st.integers(4, 50))
def test_correlations_agree_with_scipy(seed, size):
    first, second = np.random.default_rng(seed).standard_normal((2, size))
    found, expected = correlation(first, second, 0.9), stats.pearsonr(first, second)
    bounds = expected.confidence_interval(0.9)
    assert (found.value, found.low, found.high) == pytest.approx((expected.statistic, *bounds))
    assert correlation(first, np.full(size, 0.1), 0.9) is None
