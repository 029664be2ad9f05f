import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

from recdq.analysis.analyze import analyze, effects_table
from recdq.analysis.explain import explain_benchmark
from recdq.analysis.reproduction import reproduce_given
from recdq.analysis.summary import VARIABLES
from recdq.errors import InputError, TooSmallError
from tests.benchmark.shop import benchmark, events_of, settings_of, shop, shop_columns, untimed


@pytest.fixture(scope="module")
def summary():
    return analyze(shop(users=700), settings_of(models="ease,mostpop"))


def test_users_who_stray_from_their_aisle_are_found_to_be_harder(summary):
    oracle, ease, _ = summary.regressions
    assert oracle.effects["conditional_surprise"].high < 0
    assert ease.effects["conditional_surprise"].high < 0
    assert oracle.mcfadden_r2 > ease.mcfadden_r2
    first, *_, last = summary.recalls[0].deciles
    assert 0 < summary.recalls[0].gap.low < first.recall.value - last.recall.value
    assert first.conditional_surprise < last.conditional_surprise


def test_the_table_has_a_row_for_each_effect(summary):
    table = effects_table(summary).to_pandas()
    assert [*table.columns[:6]] == ["regression", "model", "variable", "effect", "low", "high"]
    fits = [("oracle", "all"), ("profile", "ease"), ("profile", "mostpop")]
    assert table.iloc[:, :3].to_numpy().tolist() == [[*f, v] for f in fits for v in VARIABLES]
    assert ((table.low < table.effect) & (table.effect < table.high)).all()


def test_row_order_changes_nothing(summary):
    events = shop(users=700)
    shuffled = events.take(np.random.default_rng(0).permutation(len(events)))
    assert analyze(shuffled, settings_of(models="ease,mostpop")) == summary


def test_a_small_log_gets_reasons_in_place_of_effects():
    found = analyze(shop(users=25, items=40), settings_of(min_core=2))
    assert all(r.problem.startswith("Too few") for r in (*found.regressions, *found.reproductions))
    assert effects_table(found).num_rows == 0


def test_a_log_without_times_is_split_at_random():
    found = analyze(untimed(shop()), settings_of())
    assert found.split.protocol == "random"
    assert found.regressions[0].effects["conditional_surprise"].high < 0


def test_bad_calls_are_refused():
    with pytest.raises(TooSmallError):
        analyze(shop(users=4), settings_of())
    with pytest.raises(InputError, match="no model 'eas'"):
        analyze(shop(), settings_of(models="eas"))


def test_a_benchmark_is_explained_from_what_it_left(tmp_path):
    events, settings = shop(users=700), settings_of(recipes="random", protocol="last-event")
    benchmark(events, settings, tmp_path)
    found, whole = explain_benchmark(settings, tmp_path), analyze(events, settings)
    assert found.reproductions == whole.reproductions
    assert found.regressions[0].plain_effects == whole.regressions[1].plain_effects
    for record in (tmp_path / "results").glob("*.json"):
        record.unlink()
    assert explain_benchmark(settings, tmp_path) is None


def test_given_lists_are_measured_against_their_own_users():
    log = pd.DataFrame(shop_columns(users=80))[["user", "item"]].drop_duplicates().astype(str)
    events, settings = events_of(**log), settings_of(min_core=1)
    lists = log.assign(rank=log.groupby("user").cumcount()).query("rank < 5")
    found = reproduce_given(pa.Table.from_pandas(lists), events, settings)

    counts = log.item.map(log.item.value_counts())
    own = -np.log(counts / 80).groupby(log.user).mean()
    listed = -np.log((counts[lists.index] + 0.5) / 81).groupby(lists.user).mean()
    assert found.correlations["surprise"].value == pytest.approx(stats.pearsonr(own, listed)[0])
    assert found.listed["surprise"].mean == pytest.approx(listed.mean())
    assert (found.users, found.unseen_pair_share) == (80, 0)

    strangers = pa.Table.from_pandas(lists.assign(user="new-" + lists.user))
    assert reproduce_given(strangers, events, settings).problem.endswith("there are 0.")
