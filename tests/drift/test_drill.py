import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from recdq.drift.drill import faulty_copies, run_drill
from recdq.drift.faults import FAULTS
from recdq.drift.readings import Traffic, history_of, read_night
from recdq.drift.results import Alert, Marks
from recdq.drift.suspects import find_suspects
from recdq.events.read import log_from_table
from recdq.operations.shop import shop_log
from recdq.settings import Settings
from recdq.sources.files import to_day

FIRST = dt.date(2024, 1, 1)
DAYS = range(to_day(FIRST), to_day(FIRST) + 56)
SETTINGS = Settings(dataset="shop", window_days=28, drift={"slices": ["country"], "max_slices": 2})


@pytest.fixture(scope="module")
def log():
    rows = shop_log(FIRST, len(DAYS), seed=7, items=500)
    rows["rating"] = np.random.default_rng(0).integers(3, 6, len(rows))
    return log_from_table(pa.Table.from_pandas(rows), SETTINGS, "shop")


@pytest.fixture(scope="module")
def traffic(log):
    return Traffic.of(log.night(DAYS[-1], SETTINGS), SETTINGS)


def test_each_fault_is_caught_and_led_by_the_signal_that_names_it(log):
    leads = {
        "swapped-users": (0.5, "history_match"),
        "rekeyed-items": (0.3, "popularity_match"),
        "renamed-items": (0.3, "unknown_item_share"),
        "bots": (0.1, "random_pick_share"),
        "duplicates": (0.3, "repeat_share"),
        "lost-events": (0.8, "events_per_user"),
        "lost-slice": (1, "volume"),
        "popularity-spike": (0.3, "top_item_share"),
        "rating-scale": (1, "mean_rating"),
    }
    assert leads.keys() == FAULTS.keys()
    strengths = {fault: [strength] for fault, (strength, _) in leads.items()}
    results = run_drill(log, DAYS, DAYS[-3], SETTINGS, Marks(), strengths)
    found = {result.fault: result.leading_signals for result in results}
    assert found == {"clean": {}} | {fault: {lead: 3} for fault, (_, lead) in leads.items()}


def test_faults_touch_only_copies_and_only_tonight(traffic):
    def columns(each, rows):
        return np.stack([getattr(each.events, name)[rows] for name in ("user", "item", "rating")])

    before = columns(traffic, slice(None))
    for _, _, copy in faulty_copies(traffic, seed=0):
        assert np.array_equal(columns(copy, ~copy.is_tonight), before[:, ~traffic.is_tonight])
        assert not np.array_equal(columns(copy, copy.is_tonight), before[:, traffic.is_tonight])
    assert np.array_equal(columns(traffic, slice(None)), before)


def test_plain_signals_are_what_a_data_frame_gives(log, traffic):
    rows = log.night(DAYS[-1], SETTINGS).rows.to_pandas()
    known = rows.dropna(subset="user")
    tonight, before = known[known["day"] == DAYS[-1]], known[known["day"] < DAYS[-1]]
    expected = {
        "volume": len(tonight),
        "volume[country=DE]": (tonight["extra:country"] == "DE").sum(),
        "anonymous_share": rows[rows["day"] == DAYS[-1]]["user"].isna().mean(),
        "unknown_user_share": 1 - tonight["user"].isin(before["user"]).mean(),
        "unknown_item_share": 1 - tonight["item"].isin(before["item"]).mean(),
        "repeat_share": tonight.duplicated(["user", "item", "time"]).mean(),
        "top_item_share": tonight["item"].value_counts(normalize=True).max(),
    }
    readings = read_night(traffic, history_of(traffic, SETTINGS), None, SETTINGS)
    assert {r.key: r.value for r in readings if r.key in expected} == pytest.approx(expected)
    assert {reading.slice for reading in readings} == {None, "country=UK", "country=DE"}


@pytest.mark.parametrize(
    ("fault", "signal", "kind"),
    [
        ("swapped-users", "history_match", "user"),
        ("rekeyed-items", "popularity_match", "item"),
        ("bots", "random_pick_share", "user"),
    ],
)
def test_the_suspects_are_mostly_the_culprits(traffic, fault, signal, kind):
    copy = FAULTS[fault].plant(traffic, 0.3, np.random.default_rng(0))
    clean, planted = (getattr(each.events, kind) for each in (traffic, copy))
    changed = np.append(planted[: len(clean)] != clean, np.ones(len(planted) - len(clean), bool))
    touched = np.concatenate((planted[changed], clean[changed[: len(clean)]]))
    culprits = set(getattr(copy.events, f"{kind}_ids").take(touched).to_pylist())
    alert = Alert(signal=signal, slice=None, cause="", message="")
    suspects = find_suspects([alert], copy, history_of(copy, SETTINGS), SETTINGS).to_pandas()
    assert suspects[suspects["kind"] == kind]["id"].head(10).isin(culprits).mean() >= 0.7
