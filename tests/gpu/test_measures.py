import pytest
import torch
from scipy import stats

from benchmarks.generated import skewed_matrix
from benchmarks.gpu import table
from recdq.measures import structure
from recdq.measures.structure import Structure
from tests.measures.test_structure import ratings

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("rated", [True, False])
def test_the_gpu_gives_the_cpu_s_scores(gpu, rated):
    matrix = ratings() if rated else ratings().sign()
    on_gpu, on_cpu = (Structure(matrix, 20, device) for device in ("cuda", "cpu"))
    assert stats.spearmanr(on_gpu.interactions(0), on_cpu.interactions(0)).statistic > 0.999
    measures = [vars(each.dataset(0, 0.1, 0.7)[0]) for each in (on_gpu, on_cpu)]
    assert measures[0] == pytest.approx(measures[1], rel=0.01)


@pytest.mark.parametrize("size", [(3000, 300, 100_000), (3000, 3000, 30_000)], ids=str)
def test_rmse_sc_stays_within_what_it_asks_of_the_card(card, monkeypatch, size):
    asked = []
    monkeypatch.setattr(structure, "require_gpu_memory", lambda needed, _: asked.append(needed))
    Structure(skewed_matrix(*size, seed=0), 50, "cuda").dataset(0, 0.1, 0.7)
    assert 0 < torch.cuda.max_memory_allocated() <= asked[0]


def test_the_benchmark_of_the_goal_runs(gpu):
    *_, rmse_sc, ease, lightgcn, verdict = table(ratings(200, 100), epochs=1)
    assert all(float(row.split("|")[-2]) > 0.99 for row in (rmse_sc, ease))
    assert "`lightgcn`" in lightgcn and "The goal is 60 s" in verdict
