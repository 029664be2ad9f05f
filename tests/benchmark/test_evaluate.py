import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from recdq.benchmark.evaluate import evaluate
from recdq.errors import InputError, TooSmallError
from tests.benchmark.shop import events_of, settings_of, shop_columns

FOLLOWED = [("0", "a"), ("0", "b"), ("1", "a"), ("2", "a"), ("new", "a")]


def judge(lists, followed=FOLLOWED, users=300):
    past = pd.DataFrame(shop_columns(users))[["user", "item"]].astype(str)
    log = pd.concat([past, pd.DataFrame(followed, columns=["user", "item"])])
    events, before = events_of(**log), np.arange(len(log)) < len(past)
    table = pa.Table.from_pandas(pd.DataFrame(lists, columns=["user", "item", "rank"]))
    return evaluate(table, events.take(before), events.take(~before), settings_of())


@pytest.mark.parametrize("first", [0, 1])
def test_lists_are_judged_on_everyone_who_came(first):
    lists = [("0", "a", 1), ("0", "unheard-of", 0), ("0", "a", 2), ("1", "a", 14), ("7", "a", 0)]
    table, summary = judge([(user, item, rank + first) for user, item, rank in lists])
    assert (summary.users, summary.users_without_list, summary.cold_users) == (4, 2, 1)
    assert summary.lists_without_events == 1
    assert summary.metrics["recall@10"] == pytest.approx(0.5 / 4)
    assert summary.metrics["mrr@20"] == pytest.approx((1 / 2 + 1 / 15) / 4)
    rows = table.to_pandas().query("metric == 'ndcg@10' and segment != 'all'")
    assert rows.users.sum() == 3
    assert [v for v in summary.ndcg_by_decile if v is not None] == rows.value.tolist()


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([], "no rows"),
        ([("0.0", "a", 1)], "No user of the lists, such as '0.0'"),
        ([("0", "A", 1)], "No item"),
        ([("0", "a", 1), ("0", "b", 1)], "User '0' has two items at one rank"),
        ([("0", "a", 0.93)], "whole numbers"),
        ([("0", "a", "first")], "whole numbers"),
        ([("0", "a", 1), ("1", None, 1)], "needs its `item`"),
    ],
)
def test_bad_lists_are_refused(lists, message):
    with pytest.raises(InputError, match=message):
        judge(lists)


@pytest.mark.parametrize("lack", [{"followed": []}, {"users": 5}])
def test_too_few_events_are_refused(lack):
    with pytest.raises(TooSmallError):
        judge([("0", "a", 1)], **lack)
