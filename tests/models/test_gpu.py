import numpy as np
import pyarrow as pa
import pytest
import torch

from recdq.models.kernels.selection import largest, tie_salts
from recdq.models.registry import model_names
from recdq.models.saved import load_model, save_model
from tests.models.samples import fitted, lists_of, random_matrix, scores_of

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU"),
]
TRAIN = random_matrix(300, 200)


def assert_alike(actual, expected, share_of_spread):
    assert np.abs(actual - expected).mean() <= share_of_spread * expected.std()


@pytest.mark.parametrize("name", model_names())
def test_a_fit_on_the_gpu_matches_one_on_the_cpu(name):
    on_gpu = fitted(name, TRAIN, device="cuda")
    assert on_gpu.score(np.arange(3), TRAIN[:3]).is_cuda
    assert_alike(scores_of(on_gpu, TRAIN), scores_of(fitted(name, TRAIN), TRAIN), 0.02)


@pytest.mark.parametrize(("rows", "exact_up_to"), [(100, 150), (300, 150)])
def test_the_other_forms_of_ease_match(rows, exact_up_to):
    train = TRAIN[:rows]
    gpu, cpu = (fitted("ease", train, device=d, exact_up_to=exact_up_to) for d in ("cuda", "cpu"))
    assert_alike(scores_of(gpu, train), scores_of(cpu, train), 1e-3)


@pytest.mark.parametrize("name", model_names())
@pytest.mark.parametrize(("source", "target"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_model_saved_on_one_device_recommends_on_the_other(name, source, target, tmp_path):
    model = fitted(name, TRAIN, device=source)
    save_model(tmp_path, name, model, TRAIN, *(pa.array(map(str, range(n))) for n in TRAIN.shape))
    assert (
        lists_of(load_model(tmp_path, target).model, TRAIN) == lists_of(model, TRAIN)
    ).mean() > 0.98


def test_ties_fall_the_same_way():
    block = torch.tensor(np.random.default_rng(0).integers(-3, 3, (200, 500))).float()
    salts = tie_salts(np.arange(200), 1)
    np.testing.assert_array_equal(largest(block.cuda(), 20, salts), largest(block, 20, salts))
