"""Bands on made-up nights, whose right answer is known from how they were made."""

import numpy as np
import pytest

from recdq.drift.bands import HIGH, LOW, Baseline
from recdq.drift.detectors import signals
from recdq.drift.forecast import forecast
from recdq.drift.monitor import Monitor
from recdq.drift.signals import Signal
from tests.site import NIGHT

SHARE = Signal("share", "a share", "share", tails=60)


def baseline(nights=56, rate=0.05, accepted=None):
    return Baseline(np.arange(nights), nights, accepted, rate)


@pytest.mark.parametrize(("users", "wander"), [(100, 0), (10**6, 0.1)])
def test_false_alarms_keep_to_the_rate_however_many_groups_share_it(users, wander):
    """Without the correction for groups, about half of these nights would alarm."""
    rng, false, true = np.random.default_rng(0), [], []
    for _ in range(400):
        shares = rng.binomial(users, 0.3 * rng.lognormal(0, wander, (57, 30))) / users
        for alarms in (false, true):
            band = baseline().band(SHARE, HIGH, shares, np.full(57, users))
            alarms.append(band.reading().drifting)
            shares[-1, 0] += 0.3  # six deviations or more
    assert np.mean(false) <= 0.05 and np.mean(true) >= 0.95


def test_the_signals_of_a_night_share_one_budget(site):
    from recdq.drift.past import Past
    from recdq.drift.tallies import Tallies
    from recdq.drift.trends import PART_OF_BUDGET, TRENDS
    from recdq.night.reading import open_night

    log = open_night(settings := site.settings(), NIGHT, Past())
    each = (
        Monitor(log, Past(), settings, Tallies(log.place))
        .tonight()
        .counted.baseline.false_alarm_rate
    )
    of_window = sum(
        0.01 * PART_OF_BUDGET * trend.weight for trend in TRENDS.values() if trend.cumulative
    )
    assert sum(each * signal.weight for signal in signals().values()) + of_window == pytest.approx(
        0.01
    )


def test_a_huge_log_needs_a_change_that_matters():
    shares = np.append(np.full(56, 0.3), 0.29)
    bands = [
        baseline().band(SHARE, LOW, shares, np.full(57, 10**8), ratio=ratio) for ratio in (1, 0.8)
    ]
    assert [band.reading().drifting for band in bands] == [True, False]
    assert bands[1].reading().low == pytest.approx(0.24, rel=1e-3)


def test_a_thin_night_is_allowed_more_noise():
    shares = np.append(np.random.default_rng(0).binomial(400, 0.3, 56) / 400, 0.45)
    drifts = [
        baseline().band(SHARE, HIGH, shares, np.append(np.full(56, 400), n)).reading().drifting
        for n in (400, 15)
    ]
    assert drifts == [True, False]


def test_a_weekday_s_own_level_is_expected_only_on_that_weekday():
    def drifts(nights):
        shares = np.append(np.where(np.arange(nights) % 7 == 0, 0.6, 0.3), 0.6)
        return (
            baseline(nights).band(SHARE, HIGH, shares, np.full(nights + 1, 5000)).reading().drifting
        )

    assert (drifts(56), drifts(55)) == (False, True)


def test_a_slow_slide_is_an_incident_for_an_anchored_signal():
    shares = np.append(np.full(35, 0.6), np.linspace(0.6, 0.5, 22))
    bands = (
        baseline().band(SHARE, LOW, shares, np.full(57, 800), anchored=each)
        for each in (True, False)
    )
    assert [band.reading().drifting for band in bands] == [True, False]


def test_an_accepted_level_is_expected_from_its_first_night():
    shares = np.append(np.full(55, 0.3), [0.6, 0.6])
    bands = (
        baseline(accepted=since).band(SHARE, HIGH, shares, np.full(57, 500)) for since in (None, 55)
    )
    assert [band.reading().drifting for band in bands] == [True, False]


@pytest.mark.parametrize("nights", range(50, 57))
def test_the_forecast_follows_weekdays_and_growth(nights):
    counts = 1000 * np.resize([1, 1, 1, 1, 1, 0.2, 0.3], nights + 1) * 1.01 ** np.arange(nights + 1)
    assert forecast(baseline(nights), counts).value == pytest.approx(counts[-1], rel=0.06)
