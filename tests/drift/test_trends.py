"""Trends on made-up histories, whose right answer is known from how they were made."""

import datetime as dt

import numpy as np
import pytest

from recdq.drift.results import Marks, NewNormal, Reading
from recdq.drift.trends import TRENDS, judge_trends
from recdq.settings.dataset import DriftSettings

MONDAY = dt.date(2024, 1, 1)


def day(n):
    return MONDAY + dt.timedelta(n)


def replay(match=None, volume=None, samples=None, marks=None, **settings):
    nights = len(match if volume is None else volume)
    match = steady(nights) if match is None else match
    past = {}
    for n in range(nights):
        sample = 2500 if samples is None else samples[n]
        readings = [
            Reading(name="vanilla_ndcg", value=match[n], sample=sample),
            Reading(name="volume", value=1000 if volume is None else volume[n], sample=400),
        ]
        past[day(n)] = judge_trends(
            day(n), readings, past, marks or Marks(), DriftSettings(**settings)
        )
    return list(past.values())


def steady(nights, seed=0):
    return np.random.default_rng(seed).normal(0.88, 0.01, nights)


def drifting(verdicts):
    return [n for n, verdict in enumerate(verdicts) if verdict.status == "drift"]


def test_too_little_history_is_not_ok():
    assert [verdict.status for verdict in replay(steady(16))] == ["warming_up"] * 14 + ["ok"] * 2


def test_the_trends_of_a_night_share_its_false_alarm_rate():
    """The noise is above every floor, so that only the budget keeps it inside the bands."""
    names = [name for name, trend in TRENDS.items() if trend.cumulative]
    rng, past, settings = np.random.default_rng(0), {}, DriftSettings(false_alarm_rate=0.2)
    values = np.cumsum(rng.standard_normal((314, len(names))), 0)
    for n, own in enumerate(values):
        readings = [
            Reading(name=name, value=value, sample=400)
            for name, value in zip(names, own, strict=True)
        ]
        past[day(n)] = judge_trends(
            day(n), readings, dict(list(past.items())[-56:]), Marks(), settings
        )
    assert len(drifting(past.values())) <= 0.2 * 0.06 * 300


def test_time_never_accepts_a_fault_of_a_whole_log():
    volume = np.where(np.arange(100) < 30, 1000.0, 100.0)
    assert drifting(replay(volume=volume)) == [*range(30, 100)]


def test_a_fall_is_explained_and_a_rise_is_no_incident():
    match = steady(50)
    match[40], match[45] = 0.7, 0.99
    verdicts = replay(match)
    assert drifting(verdicts) == [40]
    (alert,) = verdicts[40].alerts
    assert "NDCG@10 fell to 0.7 where 0.88" in alert.message
    assert "harder to predict" in alert.message


def test_weekday_and_growth_are_expected_and_their_absence_is_not():
    rhythm = np.tile([1, 1, 1, 1, 1, 0.2, 0.3], 10)
    volume = 1000 * rhythm * 1.02 ** np.arange(70) * np.random.default_rng(0).lognormal(0, 0.03, 70)
    assert drifting(replay(volume=volume)) == []
    volume[64] *= 0.3  # a Tuesday as quiet as a Sunday
    assert drifting(replay(volume=volume)) == [64]


def test_a_thin_night_is_allowed_more_noise():
    match = np.append(steady(40), 0.8)
    assert drifting(replay(match)) == [40]
    assert drifting(replay(match, samples=[2500] * 40 + [20])) == []


def test_a_lasting_change_alarms_for_a_week_and_is_then_accepted_in_the_open():
    match = steady(80) - 0.15 * (np.arange(80) >= 40)
    match[70] -= 0.15
    verdicts = replay(match)
    assert drifting(verdicts) == [*range(40, 47), 70]
    assert [verdicts[n].streak for n in (40, 41, 46, 70)] == [1, 2, 7, 1]
    assert verdicts[47].new_normal == NewNormal(since=day(40), until=day(46), by="time")


def test_an_incident_does_not_blunt_the_next():
    match = steady(60)
    match[40:46], match[48] = 0.5, 0.8
    assert drifting(replay(match)) == [*range(40, 46), 48]


def test_a_slow_slide_is_not_taken_for_a_trend():
    assert drifting(replay(steady(80) - 0.008 * np.maximum(np.arange(80) - 50, 0)))


def test_a_new_normal_ends_the_alarm_without_a_new_warm_up():
    match = steady(50) - 0.15 * (np.arange(50) >= 40)
    match[46] -= 0.15
    marks = Marks(new_normals=[NewNormal(since=day(40), until=day(41), by="user")])
    statuses = [verdict.status for verdict in replay(match, marks=marks)]
    assert statuses[41:48] == ["ok"] * 5 + ["drift", "ok"]


@pytest.mark.parametrize("closed", [False, True])
def test_marked_and_closed_days_neither_alarm_nor_enter_the_baseline(closed):
    volume = np.full(40, 1000.0)
    volume[20:30] = volume[31] = 100
    days = [day(n) for n in range(20, 30)]
    options = {"closed_days": days} if closed else {"marks": Marks(dates=dict.fromkeys(days, ""))}
    verdicts = replay(volume=volume, **options)
    assert drifting(verdicts) == [31]
    assert verdicts[25].status != "ok"
