"""Properties of the digests' building blocks, against plain Python and NumPy."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from recdq.digests.quarantine import FREE, NightQuarantine, quarantine_table, without_quarantined
from recdq.digests.rows import Ids, Rows, concat, order_by
from recdq.digests.segments import key_ranges, read_rows, write_segment

EVENT = st.tuples(st.sampled_from(["a", "b", "é", None]), st.sampled_from("xyz"), st.integers(0, 2))
EVENTS = st.lists(EVENT, min_size=1, max_size=30)


def rows_of(events):
    users, items, times = zip(*events, strict=True)
    known = sorted({user for user in users if user})
    user_ids, codes = Ids.of(pa.array(known, pa.string()))
    item_ids, item = Ids.of(pa.array(items))
    user = np.array([codes[known.index(each)] if each else -1 for each in users], np.int32)
    zeros, places = np.zeros(len(user), np.int32), np.arange(len(user))
    return Rows(user, item, user_ids, item_ids, zeros, np.array(times), file=zeros, row=places)


def events_in(rows):
    users, items = [*rows.users.text.to_pylist(), None], rows.items.text.to_pylist()
    return [
        (users[u], items[i], t) for u, i, t in zip(rows.user, rows.item, rows.time, strict=True)
    ]


@given(st.integers(0, 300), st.integers(0, 5), st.integers(0, 2**32))
def test_rows_are_ordered_as_by_a_stable_sort(size, groups, seed):
    rng = np.random.default_rng(seed)
    group, value = rng.integers(-1, groups, size), rng.integers(-9, 9, size)
    assert order_by(group, value).tolist() == np.lexsort((value, group)).tolist()


@given(st.lists(EVENTS, min_size=1, max_size=4))
def test_joined_parts_keep_every_event_in_order(parts):
    assert events_in(concat([*map(rows_of, parts)])) == [event for part in parts for event in part]


@given(EVENTS, st.integers(1, 30))
def test_any_number_of_shards_holds_each_event_once(tmp_path_factory, events, most):
    folder, ranges = tmp_path_factory.mktemp("digest"), key_ranges(len(events), most)
    assert (ranges[0][0], ranges[-1][1]) == (0, 2**64) and len(ranges) * most >= len(events)
    assert all(before[1] == after[0] for before, after in pairwise(ranges))
    segment = write_segment(folder, rows_of(events).in_order())
    shards = [events_in(read_rows(folder, segment, keys)) for keys in ranges]
    assert Counter(event for shard in shards for event in shard) == Counter(events)
    assert sum(len({user for user, *_ in shard}) for shard in shards) == len({e[0] for e in events})


@given(st.lists(st.tuples(EVENT, st.booleans()), min_size=1, max_size=30), st.randoms())
def test_a_quarantine_takes_the_same_events_from_a_shuffled_file(flagged, randomness):
    events = [event for event, _ in flagged]
    held_by = np.array([0 if is_bad else FREE for _, is_bad in flagged])
    held = NightQuarantine.of(quarantine_table(rows_of(events), held_by, ["one"], ["file"]))
    randomness.shuffle(events)
    left = events_in(without_quarantined(rows_of(events), {0: held}))
    assert Counter(left) == Counter(event for event, is_bad in flagged if not is_bad)
