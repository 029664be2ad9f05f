import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recdq.analysis.studies.predictability import associate, study_predictability
from recdq.analysis.studies.sampling import STRATEGIES, study_sampling
from recdq.analysis.studies.sensitivity import study_sensitivity
from recdq.analysis.studies.subsample import subsample
from recdq.analysis.studies.summary import METRICS, SampleScore
from recdq.benchmark.ties import Ties
from recdq.errors import InputError, TooSmallError
from recdq.matrix.entries import merge_repeats
from tests.benchmark.shop import benchmark, events_of, pairs, settings_of, shop, shop_columns


def written(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.json")}


def write_logs(folder, *options):
    logs = []
    for number, own in enumerate(options):
        log = pd.DataFrame(shop_columns(**own))
        log.assign(timestamp=log.pop("day") * 86_400).to_csv(folder / f"{number}.csv", index=False)
        where = {"dataset": f"shop-{number}", "log": str(folder / f"{number}.csv")}
        logs.append(settings_of(models="mostpop,ease").model_copy(update=where))
    return logs


def test_curves_end_at_all_the_data_and_score_from_the_sampled_history(tmp_path):
    points = study_sampling(shop(), settings_of(), tmp_path / "study", (0.1, 0.5, 1)).points
    curves = pd.DataFrame(p.model_dump() for p in points).query("metric == 'ndcg@10'")
    for strategy in STRATEGIES:
        assert [*curves.share[curves.recipe == strategy]] == [0.1, 0.5, 1]
    settings = settings_of(protocol="last-event", recipes="random", shares="0.1")
    vanilla, whole_history = benchmark(shop(), settings, tmp_path)[1].arms
    baseline = vanilla.metrics["ndcg@10"]
    assert [*curves.rpa] == pytest.approx([*(100 * (curves.value / baseline - 1))])
    assert ((curves.rpa_low <= curves.rpa) & (curves.rpa <= curves.rpa_high)).all()
    sampled = curves.query("recipe == 'random' and share == 0.1").value.item()
    assert sampled < whole_history.metrics["ndcg@10"]


def test_a_stopped_study_resumes_and_another_log_or_seed_starts_afresh(tmp_path):
    whole = study_sampling(shop(), settings_of(), tmp_path, [0.5])
    lost, *kept = before = written(tmp_path)
    lost.unlink()
    assert study_sampling(shop(), settings_of(), tmp_path, [0.5]) == whole
    assert all(written(tmp_path)[path] == before[path] for path in kept)
    assert study_sampling(shop(seed=1), settings_of(), tmp_path, [0.5]).points != whole.points
    assert study_sampling(shop(), settings_of(seed=1), tmp_path, [0.5]).points != whole.points


def test_sampling_needs_something_to_compare(tmp_path):
    with pytest.raises(InputError, match="a share below 1"):
        study_sampling(shop(), settings_of(), tmp_path, [1])


@given(st.integers(0, 1000), st.integers(300, 1500))
def test_a_sample_is_near_its_target_and_other_draws_differ(seed, target):
    events = shop(users=200, items=48, per_user=30, seed=seed)
    entries, ties = merge_repeats(events), Ties.of(events, 0)
    first, second = (subsample(entries, ties, draw, target) for draw in (0, 1))
    assert 0.7 * target <= len(first) <= target
    assert pairs(second) != pairs(first) <= pairs(entries)


def test_a_sample_drops_thin_users_and_lone_items_and_leaves_each_user_an_unseen_item():
    def sampled(**profiles):
        events = events_of(*zip(*((u, i) for u, own in profiles.items() for i in own), strict=True))
        entries = subsample(merge_repeats(events), Ties.of(events, 0), 0)
        users, items = events.user_ids.take(entries.user), events.item_ids.take(entries.item)
        return pd.Series(items.to_pylist()).groupby(users.to_pylist()).agg("".join).to_dict()

    three = {"u": "abcde", "v": "bcdef", "w": "acdef"}
    assert sampled(**three | {"w": "acdefz", "thin": "abcd"}) == three
    assert sampled(**three, full="abcdef") == three
    rescued = three | {"w": "acdefz", "full": "abcdef"}
    assert sampled(**rescued) == rescued


@pytest.mark.parametrize(("logs", "verdict"), [(5, "inconclusive"), (12, "negative")])
def test_intervals_are_over_logs_and_a_handful_is_inconclusive(logs, verdict):
    complexity = 1 + np.arange(logs) / 10
    accuracy = 3 - complexity + np.random.default_rng(0).normal(0, 0.01, logs)
    rest = {"entries": 1, "split": "random", "best_model": "ease", "rmse_sc": 1, "d_spec": 1}
    scores = [
        SampleScore(dataset=str(log), sample=n, metric=metric, accuracy=value + n - 1, **rest)
        for log, value in enumerate(accuracy)
        for n in range(3)
        for metric in METRICS
    ]
    by_log = {str(log): value for log, value in enumerate(complexity)}
    found = associate("rmse_sc", by_log, scores, 0.1, 0.7, 0.95)[0]
    assert (found.logs, found.verdict) == (logs, verdict)
    expected = stats.pearsonr(complexity, accuracy).confidence_interval()
    assert (found.r.low, found.r.high) == pytest.approx(expected)


def test_the_studies_across_logs_share_their_work(tmp_path):
    logs = write_logs(tmp_path, {"items": 80}, {"items": 160}, {"items": 320})
    found = study_predictability(logs, tmp_path / "study", target=4000)
    scores = pd.DataFrame(s.model_dump() for s in found.scores)
    assert len(scores) == 3 * 3 * 2 * 4
    assert (scores.best_model == "ease").all()  # the shop's aisles are equally popular
    assert scores.groupby("dataset").rmse_sc.nunique().tolist() == [3, 3, 3]
    assert {a.verdict for a in found.associations} == {"inconclusive"}

    before = written(tmp_path / "study")
    grid = study_sensitivity(logs, tmp_path / "study", target=4000)
    assert before.items() < written(tmp_path / "study").items()
    at_defaults = [a for a in grid.associations if (a.p, a.alpha) == (0.1, 0.7)]
    assert at_defaults == [a for a in found.associations if a.complexity == "rmse_sc"]
    assert len({cell.rmse_sc for cell in grid.grid}) == 3 * 3 * 20


def test_copied_and_tiny_logs_are_refused(tmp_path):
    with pytest.raises(InputError, match="shop-0 and shop-1 are the same log"):
        study_predictability(write_logs(tmp_path, {}, {}), tmp_path, target=3000)
    with pytest.raises(TooSmallError, match="shop-0 is too small"):
        study_sensitivity(write_logs(tmp_path, {"users": 3}), tmp_path)
