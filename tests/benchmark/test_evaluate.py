import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

from benchmarks.evaluate import Market
from recdq.benchmark.evaluate import evaluate
from recdq.benchmark.evaluate.decision import leading, users_needed
from recdq.benchmark.segments import usual_values, value_masks
from recdq.errors import InputError, TooSmallError
from tests.benchmark.shop import events_of, settings_of, shop_columns

FOLLOWED = [("0", "a"), ("0", "b"), ("1", "a"), ("2", "a"), ("new", "a")]


def judge(lists, followed=FOLLOWED, users=300):
    past = pd.DataFrame(shop_columns(users))[["user", "item"]].astype(str)
    log = pd.concat([past, pd.DataFrame(followed, columns=["user", "item"])])
    events, before = events_of(**log), np.arange(len(log)) < len(past)
    table = pa.Table.from_pandas(pd.DataFrame(lists, columns=["user", "item", "rank"]))
    found = evaluate({"ours": table}, events.take(before), events.take(~before), settings_of())
    return found.comparison, found.summary, found.users.to_pandas().set_index("user")


@pytest.mark.parametrize("first", [0, 1])
def test_lists_are_judged_on_everyone_who_came(first):
    lists = [("0", "a", 1), ("0", "unheard-of", 0), ("0", "a", 2), ("1", "a", 14), ("7", "a", 0)]
    table, summary, users = judge([(user, item, rank + first) for user, item, rank in lists])
    assert (summary.users, summary.users_without_list, summary.cold_users) == (4, 2, 1)
    assert summary.lists_without_events == 1
    assert summary.metrics["recall@10"] == pytest.approx(0.5 / 4)
    assert summary.metrics["mrr@20"] == pytest.approx((1 / 2 + 1 / 15) / 4)
    rows = table.to_pandas().query("metric == 'ndcg@10' and segment not in ('all', 'cold')")
    assert rows.users.sum() == 3
    assert [v for v in summary.ndcg_by_decile if v is not None] == rows.value.tolist()
    assert (summary.list_coverage, summary.catalogue_coverage) == (2 / 4, pytest.approx(1 / 242))
    assert (summary.unknown_item_share, summary.repeated_item_share) == (1 / 5, 1 / 5)
    own = users[["list_length", "unknown_items", "repeated_items", "mrr@20"]]
    expected = {"0": [3, 1, 1, 1 / 2], "1": [1, 0, 0, 1 / 15], "2": [0] * 4, "new": [0] * 4}
    assert own.T.to_dict("list") == expected


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([], "no rows"),
        ([("0.0", "a", 1)], "No user of the lists, such as '0.0'"),
        ([("0", "A", 1)], "ours: No item"),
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


@pytest.fixture(scope="module")
def market():
    return Market(5_000, seed=0)


def test_lists_that_differ_by_noise_seldom_get_a_verdict_anywhere():
    market = Market(600, seed=1)
    tables = (market.compare(market.lists(), market.lists())[1] for _ in range(60))
    assert sum(bool(verdicts & {"better", "worse"}) for verdicts in tables) <= 3


@pytest.mark.parametrize(
    ("segment", "metric", "alpha"),
    [("all", "ndcg@10", 1 / 4), ("platform=ios", "ndcg@10", 1 / 12), ("all", "mrr@10", 1 / 232)],
)
def test_each_row_has_its_share_of_the_error_rate(market, segment, metric, alpha):
    old, new = (market.judged.score(name, market.table(market.lists())) for name in "ab")
    market.judged.compare(new, old, challengers=2)
    users = [each.by_user.to_pandas() for each in (new, old)]
    pair = (each[metric][(each.platform == "ios") | (segment == "all")] for each in users)
    expected = np.ptp(stats.ttest_rel(*pair).confidence_interval(1 - 0.05 * alpha / 2))
    row = new.rows[segment, metric]
    assert row["difference_high"] - row["difference_low"] == pytest.approx(expected, rel=0.015)


def test_a_loss_of_a_tenth_on_one_platform_is_named(market):
    found, _ = market.compare(market.lists(), market.spoilt_for_ios(market.lists(), 0.1))
    assert found.decision == "keep"
    assert "platform=ios" in found.sentence
    assert [segment for segment in found.segments if "=" in segment] == ["platform=ios"]
    assert found.segments["platform=ios"].rpa_low < -10 < found.segments["platform=ios"].rpa_high


def test_a_gain_ships_unless_it_costs_a_segment_dearly(market):
    good = market.lists()
    poor = good[:, ::-1]
    better, harmful, level, worse = (
        market.compare(*pair)[0]
        for pair in (
            (poor, good),
            (poor, market.spoilt_for_ios(good, 1)),
            (good, good),
            (good, poor),
        )
    )
    assert (better.decision, better.sentence[:9]) == ("ship", "Ship new:")
    for found, verdict in ((harmful, "better"), (level, "level"), (worse, "worse")):
        assert (found.overall.verdict, found.sentence[:9]) == (verdict, "Keep old:")
    assert "worse for platform=ios, at -9" in harmful.sentence
    assert leading([level, better, harmful]) is better


def test_the_users_that_are_asked_for_are_enough_to_tell():
    def compare(users, seed):
        market = Market(users, seed)
        return market.compare(market.lists(), market.lists())[0]

    undecided = [found for seed in range(10) if (found := compare(200, seed)).users_needed]
    assert len(undecided) >= 8
    assert f"about {undecided[0].users_needed:,} more users" in undecided[0].sentence
    asked = int(np.median([found.users_needed for found in undecided]))
    settled = (
        np.mean([compare(200 + more, seed).decision != "undecided" for seed in range(10, 30)])
        for more in (asked // 4, asked)
    )
    assert next(settled) < 0.6 < next(settled)


@pytest.mark.parametrize(("users", "with_a_hit", "more"), [(20, 15, 10), (100, 4, 150)])
def test_without_an_interval_the_least_that_gives_one_is_asked_for(users, with_a_hit, more):
    assert users_needed({"users": users, "difference_low": None}, with_a_hit, 0.05, 5) == more


def test_faults_in_lists_are_put_down_to_the_segment_that_has_them(market):
    lists = market.table(market.lists()).to_pandas().astype({"user": str, "item": str})
    platform = np.repeat(market.platform, 20)
    lists.loc[platform == 1, "item"] = "gone-" + lists["rank"].astype(str)
    dropped = (platform == 0) & (lists.index // 20 % 2 == 0)
    summary = market.judged.score("lists", pa.table(lists[~dropped])).summary
    without, unknown, shared = summary["findings"]
    assert f"{dropped.sum() // 20:,} of 5,000 active users have no list" in without
    assert "for platform=android, against 0%" in without
    assert "no event in the window: 100% for platform=ios, against 0%" in unknown
    assert shared.startswith(f"{(market.platform == 1).sum():,} users") and "ios" in shared
    assert summary["worst_served"][0] == "platform=ios"
    assert market.judged.score("sound", market.table(market.lists())).summary["findings"] == []


def test_a_user_has_their_commonest_value_and_rare_values_are_no_segments():
    user = np.array([0, 0, 0, 1, 1, 2, *range(3, 61)])
    values = pa.array(["web", "ios", "ios", None, None, "web", *["ios"] * 29, *["tv"] * 29])
    usual = usual_values(user, values.dictionary_encode(), np.arange(61))
    assert usual[:3].to_pylist() == ["ios", None, "web"]
    assert {name: mask.sum() for name, mask in value_masks({"os": usual}).items()} == {"os=ios": 30}
