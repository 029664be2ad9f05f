from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recdq.benchmark import protocols
from recdq.benchmark.ties import Ties
from recdq.errors import TooSmallError
from recdq.matrix.entries import merge_repeats
from recdq.matrix.splits import TEST, TRAIN, VALIDATION, cut_by_time, place_in_user
from tests.benchmark.shop import DAY, events_of, pairs, settings_of, shop, shop_columns, untimed


def parts_of(events, seed=0, **options):
    return protocols.split_events(events, Ties.of(events, seed), settings_of(**options))


def frame(entries):
    return pd.DataFrame({"user": entries.user, "item": entries.item, "time": entries.time})


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3), st.integers(0, 99)), unique=True))
def test_places_are_those_of_a_plain_sort(rows):
    rows = sorted(rows, key=lambda row: row[0])
    user, key, ties = np.array(rows, np.int64).reshape(-1, 3).T
    expected = [sum(other[0] == row[0] and other < row for other in rows) for row in rows]
    assert place_in_user(user, key, ties).tolist() == expected


@given(st.lists(st.integers(0, 400 * 24), min_size=3, unique=True), st.sampled_from([1, 30]))
def test_a_time_cut_leaves_three_parts_in_order(hours, copies):
    time = np.repeat(hours, copies)
    part = cut_by_time(time, time // 24, None)
    assert time[part == TRAIN].max() < time[part == VALIDATION].min()
    assert time[part == VALIDATION].max() < time[part == TEST].min()


@pytest.mark.parametrize(("span", "asked", "days"), [(90, None, 7), (1000, None, 100), (90, 2, 2)])
def test_the_test_stretch_is_a_week_a_tenth_or_as_asked(span, asked, days):
    day = np.arange(span).repeat(5)
    assert set(day[cut_by_time(day * DAY, day, asked) == TEST]) == set(range(span - days, span))


def test_one_days_events_are_cut_by_the_clock():
    part = cut_by_time(np.arange(1000), np.zeros(1000, int), None)
    assert np.bincount(part).tolist() == [810, 90, 100]


def test_test_days_that_swallow_the_window_are_refused():
    with pytest.raises(TooSmallError, match="test_days"):
        parts_of(shop(), test_days=35)


def test_the_time_cut_takes_the_core_of_training_rows_and_keeps_every_test_row():
    columns = shop_columns(per_user=10)
    del columns["rating"]
    events = events_of(**columns)
    log = pd.DataFrame({"user": events.user, "item": events.item, "day": events.day - 19_000})
    core, size = log[log.day < 56].drop_duplicates(["user", "item"]), None
    while size != len(core):
        size = len(core)
        for side in ("user", "item"):
            core = core[core.groupby(side).day.transform("size") >= 5]
    parts = parts_of(events)
    assert 0 < len(core) < len(parts.training_rows)
    assert pairs(parts.train) == pairs(core)
    assert pairs(parts.test) == pairs(log[log.day >= 63])


@pytest.mark.parametrize("protocol", ["last-event", "ordered", "random"])
def test_per_user_protocols_share_out_the_core(protocol):
    events = shop()
    parts = parts_of(events, protocol=protocol)
    core = merge_repeats(events).positives(3).core(5)
    three = parts.train, parts.validation, parts.test
    assert sum(map(len, three)) == len(core)
    assert set.union(*map(pairs, three)) == pairs(core)
    held_out = 1 if protocol == "last-event" else np.maximum(np.bincount(core.user) // 10, 1)
    for part in (parts.validation, parts.test):
        assert (np.bincount(part.user) == held_out).all()
    assert "taken first" in parts.sentence
    in_order = all(
        (frame(before).groupby("user").time.max() <= frame(after).groupby("user").time.min()).all()
        for before, after in [(parts.training_rows, parts.validation), three[1:]]
    )
    assert in_order == (protocol != "random")


def test_last_event_caps_its_test_users(monkeypatch):
    monkeypatch.setattr(protocols, "MAX_LAST_EVENT_USERS", 50)
    parts = parts_of(shop(), protocol="last-event")
    assert len(parts.test) == len(parts.validation) == 50
    assert len(set(parts.train.user)) == 300


def test_tied_times_break_by_the_seed_and_not_by_id_or_by_other_rows():
    user, item = np.divmod(np.arange(400 * 20), 20)
    day = (user == 0).astype(int)
    events = events_of(user, item, day)

    def last_items(events, seed=0):
        test = parts_of(events, seed, protocol="last-event").test
        ids = events.user_ids.take(test.user), events.item_ids.take(test.item)
        return dict(zip(*(column.to_pylist() for column in ids), strict=True))

    chosen = last_items(events)
    assert pd.Series(chosen).value_counts().max() < 40  # 20 each, if even
    assert sum(chosen[u] == i for u, i in last_items(events, seed=1).items()) < 40
    half = events.take(user % 2 == 0).compact()
    assert last_items(half).items() <= chosen.items()


@pytest.mark.parametrize("protocol", ["time-cut", "last-event", "ordered"])
def test_a_log_without_times_gets_the_random_split_and_says_so(protocol):
    timed = shop()
    for events in (untimed(timed), replace(timed, time=timed.time * 0, day=timed.day * 0)):
        parts = parts_of(events, protocol=protocol)
        assert parts.protocol == "random"
        assert "no distinct times" in parts.sentence


def test_a_split_column_beats_the_protocol():
    columns = shop_columns()
    events = events_of(**columns, part=np.arange(len(columns["user"])) % 3)
    parts = parts_of(replace(events, rating=None), protocol="last-event", min_core=1)
    assert parts.protocol == "column"
    for number, part in enumerate((parts.train, parts.validation, parts.test)):
        assert pairs(part) == pairs(events.take(events.part == number))
