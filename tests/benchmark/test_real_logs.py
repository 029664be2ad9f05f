"""Figures from plain NumPy readings of the two papers, on public logs."""

import numpy as np
import pytest

from benchmarks.recipes import LOGS, log_settings
from recdq.benchmark.plan import make_plan
from recdq.benchmark.protocols import split_events
from recdq.benchmark.ties import Ties
from recdq.benchmark.verdicts import MIN_USERS
from recdq.events import read_events
from recdq.events.coded import Events
from recdq.matrix.splits import TEST, TRAIN
from recdq.settings.load import validate
from tests.benchmark.shop import benchmark, pairs

pytestmark = pytest.mark.slow

EASE_200 = {"models": "ease", "params": {"ease": {"regularisation": 200}}}


def last_event_out(settings):
    """The references have no validation rows, so those train here."""
    events = read_events(settings)
    paper = settings.benchmark.model_copy(update={"protocol": "last-event"})
    parts = split_events(
        events, Ties.of(events, 0), settings.model_copy(update={"benchmark": paper})
    )
    pieces = parts.training_rows, parts.validation_rows, parts.test
    columns = {
        name: np.concatenate([getattr(piece, name) for piece in pieces])
        for name in ("user", "item", "time", "rating")
        if getattr(events, name) is not None
    }
    part = np.repeat([TRAIN, TRAIN, TEST], [len(piece) for piece in pieces])
    day = np.zeros(len(part), np.int32)
    return Events(user_ids=events.user_ids, item_ids=events.item_ids, part=part, day=day, **columns)


@pytest.mark.parametrize(
    ("log", "changes"),
    [
        ("ml-100k.inter", (-39, -65, -83, -44)),
        ("ml-1m-half.dat.gz", (-24, -54, -88, -9)),
        ("amazon.tsv.gz", (-43, -78, -85, -45)),
        ("online-retail", (-38, -83, -90, -47)),
    ],
)
def test_a_tenth_of_the_data_loses_as_much_as_in_the_reference(real_logs, tmp_path, log, changes):
    recipes = "sc-low,random,sc-high,temporal"
    settings = log_settings(real_logs, log, recipes=recipes, shares=0.1, **EASE_200)
    settings = settings.model_copy(update={"min_core": 10})
    _, *arms = benchmark(last_event_out(settings), settings, tmp_path)[1].arms
    for arm, change in zip(arms, changes, strict=True):
        # The reference drew its own ties and samples, so it is as noisy again.
        assert abs(arm.rpa - change) <= 2**0.5 * (arm.rpa_high - arm.rpa_low) / 2
    low, random, high, _ = arms
    assert 0 > low.rpa > random.rpa > high.rpa
    assert {low.verdict, random.verdict, high.verdict} == {"worse"}


@pytest.mark.parametrize(
    ("log", "first", "last"),
    [
        ("ml-1m-half.dat.gz", 0.27, 0.09),
        ("amazon.tsv.gz", 0.25, 0.06),
        ("online-retail", 0.57, 0.2),
    ],
)
def test_recall_falls_from_the_most_coherent_decile_to_the_least(
    real_logs, tmp_path, log, first, last
):
    settings = log_settings(real_logs, log, recipes="vanilla", **EASE_200)
    table, _ = benchmark(last_event_out(settings), settings, tmp_path)
    recall = table[table.metric == "recall@20"].set_index("segment")
    for segment, expected in {"decile-1": first, "decile-10": last}.items():
        row = recall.loc[segment]
        assert abs(row.value - expected) <= 2**0.5 * (row.high - row.low) / 2


def test_a_split_column_gives_plain_numpys_scores(real_logs, tmp_path):
    values = {"log": str(real_logs / "ml-100k-split.csv"), "columns": {"split": "part"}}
    models = {"models": "mostpop,ease", "recipes": "vanilla"}
    settings = validate(values | {"dataset": "split", "min_core": 1, "benchmark": models})
    mostpop, ease = benchmark(read_events(settings), settings, tmp_path)[1].arms
    assert mostpop.metrics["ndcg@10"] == pytest.approx(0.1029, abs=1e-3)  # it has ties
    assert ease.metrics["ndcg@10"] == pytest.approx(0.2419, abs=1e-4)


@pytest.mark.parametrize("log", LOGS)
def test_the_default_cut_suits_every_whole_log(real_logs, log):
    settings = log_settings(real_logs, log, recipes="vanilla")
    split = make_plan(read_events(settings), settings)[0].split
    assert split.protocol == "time-cut"
    for held_out in (split.validation_rows, split.test_rows):
        assert 0.04 < held_out / split.train_rows < 0.25
    assert split.test_users - split.cold_users >= MIN_USERS


@pytest.mark.parametrize("log", ["online-retail", "deskdrop.csv.gz"])
def test_following_recent_popularity_gains_where_the_reference_found_it_to(
    real_logs, tmp_path, log
):
    settings = log_settings(real_logs, log, models="ease", recipes="trending")
    assert benchmark(read_events(settings), settings, tmp_path)[1].arms[1].verdict == "better"


def test_a_shops_night_tests_on_its_last_week_and_counts_repeats(real_logs, tmp_path):
    settings = log_settings(real_logs, "online-retail", models="ease")
    events = read_events(settings)
    age = np.datetime64("2011-06-15").astype(int) - events.day
    window = events.take((age >= 0) & (age < 90))
    summary = benchmark(window, settings, tmp_path)[1]
    assert "2011-06-09 to 2011-06-15" in summary.split
    before, week = (
        pairs(events.take((age >= 7) & (age < 90))),
        pairs(events.take((age >= 0) & (age < 7))),
    )
    assert summary.repeat_share == pytest.approx(len(week & before) / len(week))
    assert not any(arm.error for arm in summary.arms)

    settings = log_settings(real_logs, "online-retail", models="ease", mask_seen=False)
    unmasked = benchmark(window, settings, tmp_path)[1]
    assert unmasked.test_rows == summary.test_rows
    assert unmasked.arms[0].metrics["ndcg@10"] > summary.arms[0].metrics["ndcg@10"]
