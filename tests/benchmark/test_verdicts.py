import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recdq.benchmark.verdicts import compare_paired, estimate

ALPHA, MARGIN = 0.05, 5.0


def hits(rng, ease, seed_noise=0.0, gain=0.0, seeds=3):
    """A row of hits for each seed, where a seed lifts or lowers every user's chance."""
    luck = 1 + gain + rng.normal(0, seed_noise, (seeds, 1))
    return (rng.random((seeds, len(ease))) < ease * luck).astype(float)


@pytest.mark.parametrize(
    ("users", "seeds", "seed_noise"),
    [(40, 1, 0), (2000, 1, 0), (40, 3, 0.3), (2000, 3, 0.03), (2000, 3, 0.08), (2000, 3, 0.3)],
)
def test_a_model_against_itself_is_rarely_better_or_worse(users, seeds, seed_noise):
    """With one seed only the users' variance guards it, and with several mostly the seeds'."""
    rng = np.random.default_rng(0)
    false = 0
    for _ in range(1000):
        ease = rng.beta(1, 4, users)
        runs = (hits(rng, ease, seed_noise, seeds=seeds) for _ in range(2))
        false += compare_paired(*runs, ALPHA, MARGIN).verdict in ("better", "worse")
    # One seed makes it an exact 5% test, whose count in 1,000 varies around 50.
    assert false <= (stats.binom.ppf(0.99, 1000, ALPHA) if seeds == 1 else 50)


def test_a_models_own_interval_covers_its_mean_through_seed_noise():
    rng = np.random.default_rng(3)
    found = (estimate(hits(rng, rng.beta(1, 4, 2000), 0.1), ALPHA) for _ in range(300))
    assert sum(each.low <= 0.2 <= each.high for each in found) >= 270


@pytest.mark.parametrize(("gain", "verdict"), [(0.25, "better"), (-0.25, "worse")])
def test_a_planted_change_is_found_through_seed_noise_and_its_size_is_covered(gain, verdict):
    rng = np.random.default_rng(1)
    found = covered = 0
    for _ in range(200):
        ease = rng.beta(1, 4, 2000).clip(max=0.7)
        result = compare_paired(hits(rng, ease, 0.03, gain), hits(rng, ease, 0.03), ALPHA, MARGIN)
        found += result.verdict == verdict
        covered += result.rpa.low <= 100 * gain <= result.rpa.high
    assert found >= 180
    assert covered >= 190


def test_with_many_hits_and_no_seeds_the_intervals_are_students():
    rng = np.random.default_rng(2)
    old = rng.random(20_000)
    new = old * 0.9 + 0.1 * rng.random(20_000)
    ours = compare_paired(new[None], old[None], ALPHA, MARGIN).difference
    theirs = stats.ttest_rel(new, old).confidence_interval()
    assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.01)
    mean = estimate(old[None], ALPHA)
    expected = stats.ttest_1samp(old, 0).confidence_interval()
    assert (mean.low, mean.high) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("users", "with_a_hit", "verdict"),
    [(5000, 0, "inconclusive"), (5000, 20, "inconclusive"), (20, 20, "inconclusive"),
     (5000, 500, "level")],
)  # fmt: skip
def test_equal_results_are_level_only_on_enough_evidence(users, with_a_hit, verdict):
    results = (np.arange(users) < with_a_hit)[None].astype(float)
    assert compare_paired(results, results, ALPHA, MARGIN).verdict == verdict


def test_a_clean_sweep_of_a_few_users_is_not_better():
    result = compare_paired(np.ones((1, 29)), np.zeros((1, 29)), ALPHA, MARGIN)
    assert (result.verdict, result.rpa.value) == ("inconclusive", None)


def test_a_clean_sweep_by_a_few_hits_is_not_better():
    new = (np.arange(5000) < 9)[None].astype(float)
    assert compare_paired(new, 0 * new, ALPHA, MARGIN).verdict == "inconclusive"


@pytest.mark.parametrize("change", [-0.03, 0.03])
def test_an_interval_that_passes_the_margin_on_either_side_is_not_level(change):
    old = np.ones((1, 400))
    result = compare_paired(old + change + np.tile([0.4, -0.4], 200), old, ALPHA, MARGIN)
    assert min(-result.rpa.low, result.rpa.high) < MARGIN < max(-result.rpa.low, result.rpa.high)
    assert result.verdict == "inconclusive"


def test_no_hits_do_not_look_certain():
    assert estimate(np.zeros((1, 50)), ALPHA).high > 0.03


@given(st.integers(0, 10**6), st.floats(-0.5, 0.5), st.sampled_from([1, 3]))
def test_the_verdict_and_both_intervals_tell_one_story(seed, gain, seeds):
    rng = np.random.default_rng(seed)
    ease = rng.beta(2, 4, 400)
    new, old = hits(rng, ease, 0.02, gain, seeds), hits(rng, ease, 0.02, seeds=1)
    result = compare_paired(new, old, ALPHA, MARGIN)
    assert result.rpa.low <= result.rpa.value <= result.rpa.high
    assert (result.verdict == "better") == (result.rpa.low > 0) == (result.difference.low > 0)
    assert (result.verdict == "worse") == (result.rpa.high < 0) == (result.difference.high < 0)
    swapped = compare_paired(old, new, ALPHA, MARGIN)
    assert swapped.difference.low == pytest.approx(-result.difference.high)
