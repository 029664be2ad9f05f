"""When the user's own lists count as worse than they have been."""

import datetime as dt

import numpy as np
import pytest

from recdq.benchmark.summary import EvaluationSummary
from recdq.drift.results import Judgement, Marks
from recdq.publish.production import MOST, judge_lists
from recdq.store.marking import accept_new_normal, mark_dates
from recdq.store.records import Evaluation
from tests.publish.records import DAY, END_OF_FRIDAY, FRIDAY, add, read

UNUSED = ("users_without_list", "lists_without_events", "cold_users", "rows", "repeat_share")


def evaluation(day, ndcg=0.2, error=0.001, users=20_000, **more):
    interval = {} if error is None else {"ndcg_low": ndcg - error, "ndcg_high": ndcg + error}
    summary = EvaluationSummary(
        metrics={"ndcg@10": ndcg},
        ndcg_by_decile=[],
        mean_list_length=10,
        users=users,
        **dict.fromkeys(UNUSED, 0) | interval | more,
    )
    date = FRIDAY + dt.timedelta(day)
    return Evaluation(date=date, stored_at=END_OF_FRIDAY + day * DAY, summary=summary)


def low(store):
    return {name for (name,), is_low in read(store, "evaluation_low", "measure").items() if is_low}


@pytest.fixture
def steady(store):
    for day in range(-7, 0):
        store.save(evaluation(day, list_coverage=0.95, catalogue_coverage=0.4))
    return store


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, set()),
        ({"ndcg": 0.15}, {"ndcg@10"}),
        ({"ndcg": 0.15, "error": 0.05}, set()),
        ({"ndcg": 0, "error": 0, "users": 5}, set()),
        ({"ndcg": 0, "error": 0}, {"ndcg@10"}),
        ({"ndcg": 0.1, "error": None}, set()),
        ({"list_coverage": 0.7}, {"list_coverage"}),
        ({"list_coverage": 0.7, "users": 20}, set()),
        ({"catalogue_coverage": 0.01}, {"catalogue_coverage"}),
    ],
)
def test_only_a_large_and_sure_fall_is_low(steady, change, expected):
    steady.save(evaluation(0, **change))
    assert low(steady) == expected
    assert read(steady, "evaluation_limit", "measure")["ndcg@10",] == pytest.approx(0.16)


def test_six_evaluations_give_no_limit_and_the_first_releases_count(store):
    for day in range(-7, 0):
        store.save(evaluation(day, error=None))
    assert read(store, "evaluation_limit") is None
    store.save(evaluation(0, 0.1))
    assert low(store) == {"ndcg@10"}


def test_a_fall_stays_low_until_it_is_accepted(steady):
    for day in range(10):
        steady.save(evaluation(day, 0.1))
    add(steady, FRIDAY + dt.timedelta(9), (), drift=Judgement(status="ok"))
    assert low(steady) == {"ndcg@10"}
    accept_new_normal(steady, FRIDAY)
    assert low(steady) == set()


def test_a_mark_ends_the_alert_and_so_does_the_end_of_evaluations(steady):
    steady.save(evaluation(0, 0.1))
    mark_dates(steady, [FRIDAY], "a sale")
    assert low(steady) == set()
    mark_dates(steady, [FRIDAY], None)
    assert low(steady) == {"ndcg@10"}
    add(steady, FRIDAY + dt.timedelta(15))
    assert low(steady) == set()


@pytest.mark.parametrize("users", [40, 1000, 100_000])
def test_noise_weekends_and_wander_seldom_alert(users):
    rng, history = np.random.default_rng(0), []
    for day in range(365):
        usual = 0.1 * (0.7 if day % 7 in (1, 2) else 1) * rng.lognormal(0, 0.05)
        ndcg = rng.binomial(users, usual) / users
        history.append(evaluation(day, ndcg, 1.96 * (ndcg * (1 - ndcg) / users) ** 0.5, users))
    spans = (history[max(end - MOST, 0) : end + 1] for end in range(365))
    assert sum(judge_lists(span, Marks())[0].is_low for span in spans) <= 2
