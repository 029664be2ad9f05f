import numpy as np
import pytest
import pytrec_eval

from benchmarks.models.contenders.with_recdq import learning_curve
from benchmarks.models.floors import FLOORS
from benchmarks.models.logs import load_split
from benchmarks.models.scoring import ndcg
from benchmarks.models.tables import race
from recdq.models.registry import model_names
from tests.models.samples import random_matrix


@pytest.mark.floors
@pytest.mark.parametrize("name", model_names())
def test_default_settings_reach_the_floor(name, real_logs):
    job = {"model": name, "params": {}, "device": "cpu"}
    assert learning_curve(load_split("ml-100k", real_logs), job)["test"] >= FLOORS[name]


def test_the_floors_measure_agrees_with_trec_eval():
    truth = random_matrix(30, 50)
    lists = np.random.default_rng(0).random((30, 50)).argsort()[:, :20]
    lists[:5, 3:] = -1
    relevant = {str(user): dict.fromkeys(map(str, truth[[user]].indices), 1) for user in range(30)}
    run = {
        str(user): {str(item): float(-place) for place, item in enumerate(row) if item >= 0}
        for user, row in enumerate(lists)
    }
    results = pytrec_eval.RelevanceEvaluator(relevant, {"ndcg_cut.10"}).evaluate(run).values()
    assert ndcg(lists, truth) == pytest.approx(np.mean([r["ndcg_cut_10"] for r in results]))


@pytest.mark.parametrize(
    ("their_best", "capped", "ratio"),
    [(0.15, False, "10.0×"), (0.15, True, "≥ 6.0×"), (0.2, True, "≥ 2.0×"), (0.3, True, "–")],
)
def test_a_capped_peer_gives_the_least_ratio_that_it_could_end_with(their_best, capped, ratio):
    ours = [{"seconds": 2, "validation": 0.16}, {"seconds": 10, "validation": 0.2}]
    curve = [{"seconds": 20, "validating": 5, "validation": their_best}]
    assert race(ours, {"curve": curve, "capped": capped, "seconds": 60})["Ratio"] == ratio
