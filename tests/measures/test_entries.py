import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from recdq.events.coded import Events
from recdq.matrix.entries import merge_repeats
from tests import oracles

small = st.integers(0, 5)
rows = st.lists(st.tuples(small, small, small, small), min_size=1, max_size=60)


def entries_of(rows):
    user, item, time, rating = np.array(rows, np.int32).T
    ids = pa.array(list("abcdef"))
    return merge_repeats(Events(user, item, ids, ids, time=time, rating=rating.astype("f4")))


@given(rows)
def test_repeats_keep_the_first_time_and_the_latest_rating(rows):
    expected = []
    for pair in sorted({row[:2] for row in rows}):
        own = [row[2:] for row in rows if row[:2] == pair]
        expected.append((*pair, min(own)[0], max(own)[1]))
    for order in (rows, rows[::-1]):
        merged = entries_of(order)
        assert (
            list(zip(merged.user, merged.item, merged.time, merged.rating, strict=True)) == expected
        )


@given(rows, st.integers(1, 4))
def test_the_core_leaves_no_user_or_item_below_k(rows, k):
    matrix = entries_of(rows).core(k).to_matrix()
    users, items = matrix.csr.nonzero()
    kept = set(zip(matrix.users[users], matrix.items[items], strict=True))
    assert kept == oracles.k_core([row[:2] for row in rows], k)
