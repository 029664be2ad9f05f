"""What a store's nights say in a scrape, on records written for the purpose."""

import datetime as dt
import time

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from recdq.benchmark.summary import ArmSummary, BenchmarkSummary, SplitSummary
from recdq.drift.results import Judgement, NewNormal, Reading
from recdq.publish.export import past_nights
from recdq.store.marking import accept_new_normal, mark_dates
from recdq.store.records import Failure
from tests.publish.records import (
    DAY,
    DRIFTING,
    END_OF_FRIDAY,
    FAILED,
    FRIDAY,
    MONDAY,
    SATURDAY,
    SUNDAY,
    THURSDAY,
    add,
    read,
)


def test_a_dataset_with_no_night_is_overdue_and_has_no_measures(store):
    assert read(store, "next_night_timestamp_seconds") == 0
    assert read(store, "last_success_timestamp_seconds") == 0
    assert read(store, "users") is None


@pytest.mark.parametrize(
    ("closed_days", "days"),
    [((), 1), (("saturday", "sunday"), 3), (("2024-01-06",), 2), (("sunday",), 1)],
)
def test_the_next_night_is_due_after_the_next_open_day(store, closed_days, days):
    add(store, FRIDAY, closed_days)
    assert read(store, "next_night_timestamp_seconds") == END_OF_FRIDAY + days * DAY


def test_a_calendar_that_is_always_closed_cannot_put_off_the_next_night_for_ever(store):
    add(store, FRIDAY, [(FRIDAY + dt.timedelta(day)).strftime("%A").lower() for day in range(7)])
    assert read(store, "next_night_timestamp_seconds") == END_OF_FRIDAY + 32 * DAY


def test_a_log_without_times_is_due_a_day_after_its_run(store):
    add(store, FRIDAY, whole_log=True, stored_at=END_OF_FRIDAY - 22 * 3600)
    assert read(store, "next_night_timestamp_seconds") == END_OF_FRIDAY + 2 * 3600


def test_closed_days_neither_count_as_missed_nor_mend_a_failure(store):
    add(store, THURSDAY)
    add(store, FRIDAY, **FAILED)
    add(store, SATURDAY, status="no_data")
    add(store, SUNDAY, status="no_data")
    assert (read(store, "missed_nights"), read(store, "checks_failed")) == (1, 1)
    add(store, MONDAY, status="no_data")
    assert (read(store, "missed_nights"), read(store, "checks_failed")) == (2, 0)
    assert read(store, "last_success_timestamp_seconds") == END_OF_FRIDAY - DAY + 7200


def test_the_last_success_is_found_however_long_ago_but_its_drift_is_not_kept(store):
    add(store, FRIDAY, (), **DRIFTING)
    for day in range(1, 21):
        add(store, FRIDAY + dt.timedelta(day), (), **FAILED)
    assert read(store, "last_success_timestamp_seconds") == END_OF_FRIDAY + 7200
    assert (read(store, "missed_nights"), read(store, "drift_strength")) == (20, None)


def test_drift_is_one_series_that_stands_through_closed_days(store):
    add(store, FRIDAY, **DRIFTING)
    add(store, SATURDAY, status="too_small", drift=Judgement(status="too_small"))
    assert read(store, "drift_strength", "family", "cause") == {("coherence", "swaps"): 3}
    add(store, MONDAY, drift=Judgement(status="ok"))
    assert (read(store, "drift_strength"), read(store, "drift_streak_nights")) == (None, 0)


@pytest.mark.parametrize(
    "settle",
    [lambda s: mark_dates(s, [FRIDAY], "sale"), lambda s: accept_new_normal(s, None)],
    ids=["mark", "rebaseline"],
)
def test_settling_a_night_ends_its_alerts_but_not_a_later_nights(store, settle):
    low = Reading(name="vanilla_ndcg", slice="ease", value=0.1, sample=99, strength=2)
    add(store, FRIDAY, accuracy=Judgement(status="drift", readings=[low]), **DRIFTING)
    assert read(store, "benchmark_accuracy_drop", "model") == {("ease",): 2}
    settle(store)
    assert (read(store, "drift_strength"), read(store, "drift_streak_nights")) == (None, 0)
    assert read(store, "benchmark_accuracy_drop") is None
    assert read(store, "night_status", "status")["drift",] == 1
    add(store, MONDAY, **DRIFTING)
    assert read(store, "drift_strength") == 3


def test_a_normal_that_time_accepted_shows_until_a_user_accepts_it(store):
    normal = NewNormal(since=THURSDAY, until=FRIDAY, by="time")
    add(store, MONDAY, drift=Judgement(status="ok", new_normal=normal))
    assert read(store, "new_normal_timestamp_seconds", "by") == {("time",): END_OF_FRIDAY}
    accept_new_normal(store, THURSDAY)
    assert list(read(store, "new_normal_timestamp_seconds", "by")) == [("user",)]


def test_a_failed_arm_gives_no_accuracy_and_nightly_choices_are_not_labels(store):
    arms = [
        ArmSummary(key="a", model="ease", recipe="vanilla", share=1, error="out of memory"),
        ArmSummary(key="b", model="bpr", recipe="coherent", share=0.2, metrics={"ndcg@10": 0.25}),
    ]
    split = dict.fromkeys(SplitSummary.model_fields, 1) | {"protocol": "", "split": "", "notes": []}
    add(store, FRIDAY, benchmark=BenchmarkSummary(margin=5, confidence=0.9, arms=arms, **split))
    assert read(store, "benchmark_failed", "model") == {("ease",): 1, ("bpr",): 0}
    assert read(store, "benchmark_accuracy", "model", "share") == {("bpr", "chosen"): 0.25}


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("nights/2024-01-04.json", "{"),
        ("nights/2024-01-04.json", '{"format_version": 99}'),
        ("evaluations/2024-01-04.json", ""),
        ("marks.json", "[]"),
    ],
)
def test_a_bad_file_is_counted_and_hides_nothing_else(store, file, content):
    add(store, FRIDAY, **DRIFTING)
    store.record_failure(Failure(date=MONDAY, stage="pull", message="", at=0))
    (store.folder / file).parent.mkdir(exist_ok=True)
    (store.folder / file).write_text(content)
    assert read(store, "damaged_records") == 1
    assert (read(store, "drift_strength"), read(store, "run_failed")) == (3, 1)


def test_past_nights_stand_at_their_own_ends_and_keep_clear_of_the_last_hours(store):
    add(store, THURSDAY, stored_at=time.time())
    add(store, FRIDAY, **FAILED)
    add(store, MONDAY, ends_at=time.time() - 3600)
    families = {f.name: f for f in text_string_to_metric_families(past_nights([store]).decode())}

    def history(name):
        return [(float(s.timestamp), s.value) for s in families[f"recdq_{name}"].samples]

    assert history("missed_nights") == [(END_OF_FRIDAY - DAY, 0), (END_OF_FRIDAY, 1)]
    assert all(stored <= at for at, stored in history("last_success_timestamp_seconds"))
