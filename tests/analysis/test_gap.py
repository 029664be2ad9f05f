"""Whether the most and the least coherent users differ is a test of their difference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep, power_proportions_2indep

from recdq.analysis import analyze as analysis
from recdq.analysis.statistics import difference
from recdq.benchmark.metrics import column
from recdq.benchmark.split import users_of
from recdq.publish.report.analysis import analysis_page
from tests.benchmark.shop import settings_of, shop


def hits(count, users):
    return 1.0 * (np.arange(users) < count)


@pytest.mark.parametrize(
    ("first", "last", "verdict"),
    [
        (20, 9, "Users with less coherent tastes get worse"),
        (9, 20, "Here the most coherent users get the worse"),
        (20, 12, "No clear gap"),
    ],
)
def test_28_against_13_per_cent_is_a_gap_though_the_intervals_overlap(
    monkeypatch, first, last, verdict
):
    """The hits of the two deciles' 70 users are set. Fisher's exact test says which differ."""
    train = analysis.first_fit

    def with_set_hits(data, test, *others):
        outcome, decile = train(data, test, *others), data.segments.decile[users_of(test)]
        for number, count in ((1, first), (10, last)):
            column(outcome.test, "recall@20")[0, decile == number] = hits(count, 70)
        return outcome

    monkeypatch.setattr(analysis, "first_fit", with_set_hits)
    monkeypatch.setattr(analysis, "SIMEX_DRAWS", 1)
    summary = analysis.analyze(shop(users=700), settings_of(models="mostpop"))
    ends = [summary.recalls[0].deciles[end].recall for end in (0, -1)]
    assert [end.value for end in ends] == pytest.approx([first / 70, last / 70])
    assert max(end.low for end in ends) < min(end.high for end in ends)
    exact = stats.fisher_exact([[first, 70 - first], [last, 70 - last]])
    assert (exact.pvalue > 0.05) == (verdict == "No clear gap")
    assert analysis_page(summary).verdict.startswith(verdict)


@given(st.integers(1, 200), st.integers(1, 200), st.data())
def test_the_interval_agrees_with_statsmodels(first, second, data):
    counts = [data.draw(st.integers(0, users)) for users in (first, second)]
    found = difference(hits(counts[0], first), hits(counts[1], second), 0.9)
    expected = confint_proportions_2indep(
        counts[0], first, counts[1], second, "agresti-caffo", alpha=0.1
    )
    assert (found.low, found.high) == pytest.approx(np.clip(expected, -1, 1))
    assert found.value == pytest.approx(counts[0] / first - counts[1] / second)


def chance_of_a_gap(users, first, last):
    """Exactly, by summing over every pair of counts."""
    counts = range(users + 1)
    signs = [
        [difference(hits(a, users), hits(b, users), 0.95).sign for b in counts] for a in counts
    ]
    chances = [stats.binom.pmf(counts, users, recall) for recall in (first, last)]
    return chances[0] @ np.abs(signs) @ chances[1]


@pytest.mark.parametrize(("users", "recall"), [(3, 0.3), (10, 0.2), (30, 0.05), (70, 0.2)])
def test_equal_deciles_are_seldom_said_to_differ(users, recall):
    assert chance_of_a_gap(users, recall, recall) <= 0.05


def test_a_real_gap_is_found_about_as_often_as_any_test_could():
    most = power_proportions_2indep(0.15, 0.13, 70).power
    assert chance_of_a_gap(70, 0.28, 0.13) == pytest.approx(most, abs=0.03)
