"""Each interval and verdict is as sure as `confidence` says, and no surer."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from recdq.analysis.analyze import analyze
from recdq.analysis.studies import predictability, sampling, sensitivity
from recdq.analysis.studies.summary import METRICS, MIN_LOGS, SampleScore
from recdq.analysis.summary import MEASURES, Interval
from recdq.benchmark import metrics
from recdq.benchmark.outcome import Outcome
from recdq.publish.report.analysis import analysis_page
from tests.benchmark.shop import settings_of, shop

Z_80, Z_95 = stats.norm.ppf([0.9, 0.975])


@pytest.fixture(scope="module")
def at_80():
    """With so few users that the description's sample has them all."""
    return analyze(shop(users=400), settings_of(confidence=0.8))


def reach(interval):
    return (interval.high - interval.low) / 2


def test_recalls_and_their_gap(at_80):
    (found,) = at_80.recalls
    counts = [(round(d.recall.value * d.users), d.users) for d in found.deciles]
    for (hits, users), decile in zip(counts, found.deciles, strict=True):
        exact = stats.binomtest(hits, users).proportion_ci(0.8, "wilson")
        assert reach(decile.recall) == pytest.approx(reach(exact), rel=0.2)
    expected = confint_proportions_2indep(*counts[0], *counts[-1], "agresti-caffo", alpha=0.2)
    assert (found.gap.low, found.gap.high) == pytest.approx(expected)


def test_the_line_of_cs_on_s_allows_for_an_uneven_spread(at_80):
    s, cs = np.transpose(at_80.description.sample)
    line, centred = stats.linregress(s, cs), s - s.mean()
    parts = centred * (cs - line.intercept - line.slope * s) / (centred @ centred)
    error = (parts @ parts * 400 / 398) ** 0.5
    assert error != pytest.approx(line.stderr, rel=0.005)
    assert reach(at_80.description.slope) == pytest.approx(Z_80 * error, rel=0.001)


def test_reproduction_has_fisher_s_intervals(at_80):
    (found,) = at_80.reproductions
    for r in map(found.correlations.get, MEASURES):
        expected = np.tanh(np.arctanh(r.value) + np.array([-Z_80, Z_80]) / (found.users - 3) ** 0.5)
        assert (r.low, r.high) == pytest.approx(expected)


def test_effects_follow_the_confidence_and_are_corrected_for_error(at_80):
    at_95 = analyze(shop(users=400), settings_of())
    for narrow, wide in zip(at_80.regressions, at_95.regressions, strict=True):
        ratios = [reach(narrow.effects[name]) / reach(wide.effects[name]) for name in MEASURES]
        assert ratios == pytest.approx([Z_80 / Z_95] * 2)
    profile, name = at_80.regressions[1], "conditional_surprise"
    assert profile.reliability[name] < 0.95
    assert reach(profile.effects[name]) > 1.05 * reach(profile.plain_effects[name])


@pytest.mark.parametrize(
    ("high", "said"), [(-0.01, "more CS goes with"), (0.01, "no clear effect")]
)
def test_the_report_claims_an_effect_only_if_its_interval_excludes_zero(at_80, high, said):
    summary = at_80.model_copy(deep=True)
    effect = Interval(value=-0.1, low=-0.2, high=high)
    summary.regressions[1].effects["conditional_surprise"] = effect
    assert said in analysis_page(summary).findings[1]


def test_unrelated_logs_get_a_verdict_one_time_in_twenty():
    rng, logs, verdicts = np.random.default_rng(0), [*map(str, range(MIN_LOGS))], []
    rest = {
        "sample": 0,
        "entries": 1,
        "split": "random",
        "best_model": "",
        "rmse_sc": 1,
        "d_spec": 1,
    }
    for _ in range(400):
        scores = [
            SampleScore(dataset=log, metric=metric, accuracy=rng.normal(), **rest)
            for log in logs
            for metric in METRICS
        ]
        by_log = {log: rng.normal() for log in logs}
        found = predictability.associate("rmse_sc", by_log, scores, 0.1, 0.7, 0.95)
        verdicts += [each.verdict != "inconclusive" for each in found]
    assert np.mean(verdicts) == pytest.approx(0.05, abs=0.016)  # three standard errors


@pytest.mark.parametrize(
    ("module", "study"),
    [(predictability, "study_predictability"), (sensitivity, "study_sensitivity")],
)
def test_the_studies_across_logs_follow_the_confidence(monkeypatch, tmp_path, module, study):
    pairs = np.random.default_rng(0).random((5, 2))

    def visit_samples(logs, target, checkpoints, visit):
        for log, (complexity, accuracy) in zip(logs, pairs, strict=True):
            sample = SimpleNamespace(dataset=log.dataset, number=0, timed=False, entries=shop())
            sample.complexity = lambda *_, c=complexity: {"rmse_sc": c, "d_spec": c}
            sample.best_accuracy = lambda _, a=accuracy: dict.fromkeys(METRICS, ("ease", a))
            visit(sample)
        return []

    monkeypatch.setattr(module, "visit_samples", visit_samples)
    logs = [settings_of(confidence=0.8).model_copy(update={"dataset": name}) for name in "abcde"]
    r = getattr(module, study)(logs, tmp_path).associations[0].r
    assert (r.low, r.high) == pytest.approx(stats.pearsonr(*pairs.T).confidence_interval(0.8))


def test_the_sampling_study_allows_for_its_many_comparisons(monkeypatch, tmp_path):
    """Every arm is the same but for two of sc-low's: one is well ahead, and one a lucky winner."""
    usual = 1.0 * (np.arange(300) < 100)
    lucky, ahead = usual.copy(), usual.copy()
    lucky[:20], lucky[100:139] = 0, 1
    ahead[:20], ahead[100:160] = 0, 1
    assert 0.05 / 9 < stats.ttest_rel(lucky, usual).pvalue < 0.02
    assert stats.ttest_rel(ahead, usual).pvalue < 0.05 / 36 / 10

    def train(data, test, settings, arm):
        own = {("sc-low", 0.3): lucky, ("sc-low", 0.6): ahead}.get((arm.recipe, arm.share), usual)
        return Outcome(arm, np.tile(own[None, :, None], len(metrics.METRICS)))

    monkeypatch.setattr(sampling, "_train", train)
    points = sampling.study_sampling(shop(users=300), settings_of(), tmp_path).points
    verdicts = {
        point.share: (point.verdict, point.against_random)
        for point in points
        if (point.recipe, point.metric) == ("sc-low", metrics.HEADLINE)
    }
    assert verdicts[0.3] == ("inconclusive", "inconclusive")
    assert verdicts[0.6] == ("better", "better")
