"""Models on a GPU give the CPU's results, stay within their estimates, and draw where they run."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import stats
from torch.overrides import TorchFunctionMode

from recdq.models import autoencoder, sampling
from recdq.models.kernels.gradients import paired_dots
from recdq.models.kernels.selection import largest, tie_salts
from recdq.models.network import NetworkParams
from recdq.models.registry import create_model, model_class, model_names
from recdq.models.saved import load_model, save_model
from tests.models.samples import binary, fitted, lists_of, random_matrix, scores_of
from tests.models.test_ease import weights_by_regression, weights_of
from tests.models.test_kernels import assert_same_value_and_gradients, normal
from tests.models.test_memory import generated

pytestmark = pytest.mark.gpu
TRAIN = random_matrix(60, 40)
ON_A_GPU = [name for name in model_names() if model_class(name).uses_gpu]
NETWORKS = [name for name in ON_A_GPU if issubclass(model_class(name).Params, NetworkParams)]


def assert_alike(actual, expected, share_of_spread):
    assert np.abs(actual - expected).mean() <= share_of_spread * expected.std()


class DrawingOnTheCpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.rand, torch.randn, torch.randperm) and "device" in (kwargs or {}):
            return function(*args, **kwargs | {"device": "cpu"}).to(kwargs["device"])
        return function(*args, **kwargs or {})


@pytest.fixture
def same_draws(gpu, monkeypatch):
    """Gives the GPU the CPU's random numbers. Its own draws have their tests below."""

    def entry_epochs(train, batch_size, negatives, rng, device):
        return lambda: (
            sampling.Examples(*(torch.tensor(part).long().to(device) for part in batch))
            for batch in sampling.entry_batches(train, batch_size, negatives, rng)
        )

    for module in ("embedding", "entries"):
        monkeypatch.setattr(f"recdq.models.{module}.entry_epochs", entry_epochs)
    monkeypatch.setattr(autoencoder, "corrupted", lambda rows, *_: autoencoder.at_unit_length(rows))
    with DrawingOnTheCpu():
        yield


@pytest.mark.parametrize("name", model_names())
def test_the_devices_fit_alike_and_open_each_other_s_models(same_draws, name, tmp_path):
    models = {device: fitted(name, TRAIN, device=device) for device in ("cuda", "cpu")}
    assert models["cuda"].score(np.arange(3), TRAIN[:3]).is_cuda == (name in ON_A_GPU)
    assert_alike(*(scores_of(model, TRAIN) for model in models.values()), 0.02)
    ids = [pa.array(map(str, range(count))) for count in TRAIN.shape]
    for model, other_device in zip(models.values(), ("cpu", "cuda"), strict=True):
        save_model(tmp_path, name, model, TRAIN, *ids)
        moved = load_model(tmp_path, other_device).model
        assert (lists_of(moved, TRAIN) == lists_of(model, TRAIN)).mean() > 0.98


@pytest.mark.parametrize(
    ("shape", "exact_up_to"), [((60, 40), 99), ((20, 50), 99), ((60, 40), 10)], ids=str
)
def test_each_form_of_ease_is_a_ridge_regression(gpu, monkeypatch, shape, exact_up_to):
    monkeypatch.setattr("recdq.models.inverse.DENSE_CELLS_AT_ONCE", 900)
    train = random_matrix(*shape)
    model = fitted("ease", train, device="cuda", regularisation=5, exact_up_to=exact_up_to)
    expected = weights_by_regression(train, 5)
    np.testing.assert_allclose(weights_of(model, shape[1]), expected, atol=1e-5)


def test_ties_fall_the_same_way(gpu):
    block = torch.tensor(np.random.default_rng(0).integers(-3, 3, (200, 500))).float()
    salts = tie_salts(np.arange(200), 1)
    np.testing.assert_array_equal(largest(block.to("cuda"), 20, salts), largest(block, 20, salts))


def test_paired_dots_have_their_gradient_in_pieces(gpu, monkeypatch):
    monkeypatch.setattr("recdq.kernels.tensors.GATHERED_AT_ONCE", 200)
    rng = np.random.default_rng(0)
    left, right = (torch.tensor(normal(count, 5), requires_grad=True) for count in (9, 7))
    rows, columns = rng.integers(9, size=50), rng.integers(7, size=(50, 3))
    dots = paired_dots(left.to("cuda"), right.to("cuda"), rows, columns).cpu()
    assert_same_value_and_gradients(dots, (left @ right.T)[rows[:, None], columns], [left, right])


def epoch_on_the_gpu(train, batch_size, negatives):
    torch.manual_seed(0)
    batches = sampling.entry_epochs(train, batch_size, negatives, None, "cuda")()
    return [[part.cpu().numpy() for part in batch] for batch in batches]


@pytest.mark.parametrize("shape", [(1, 1), (9, 1), (1, 9), (30, 3), (20, 20), (5, 70)], ids=str)
def test_an_epoch_has_each_entry_once_with_items_its_user_lacks(gpu, shape):
    train = random_matrix(*shape, density=0.5)
    dense, seen = train.toarray(), np.zeros(shape)
    for users, items in epoch_on_the_gpu(train, 16, 3):
        assert 0 < len(users) <= 16 and items.shape == (len(users), 4)
        assert not dense[users[:, None], items[:, 1:]].any()
        np.add.at(seen, (users, items[:, 0]), 1)
    np.testing.assert_array_equal(seen, dense * ~dense.all(axis=1, keepdims=True))


def test_batches_are_shuffled_and_negatives_are_uniform(gpu):
    owned = np.arange(20) % 5 % 3 == 1
    (users, items), _ = epoch_on_the_gpu(binary(np.tile(owned, (500, 1))), 2000, 3)
    assert stats.chisquare(np.bincount(users // 50)).pvalue > 0.001
    assert stats.chisquare(np.bincount(items[:, 1:].ravel(), minlength=20)[~owned]).pvalue > 0.001


def test_an_encoder_is_shown_unit_rows_less_a_share_of_their_entries(gpu):
    train, rng = binary(np.tile(np.arange(50) < 25, (200, 1))), np.random.default_rng(0)
    (rows,) = sampling.user_batches(train, 200, rng, "cuda")
    shown = autoencoder.corrupted(rows, 0.75, rng).cpu().numpy()
    assert not shown[:, 25:].any()
    np.testing.assert_allclose(shown[shown != 0], 1 / 5 / 0.25, rtol=1e-5)
    assert (shown[:, :25] == 0).mean() == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("name", NETWORKS)
def test_an_epoch_copies_no_negatives_or_masks_to_the_card(card, name):
    """An autoencoder sends its rows, at 12 bytes an entry, and RecVAE sends them three times."""
    model, copied = create_model(name, {"epochs": 2, "validate_every": 1}, "cuda", 0), []
    model.fit(TRAIN, lambda _: copied.append(card.copied) or 0.0)
    passes = isinstance(model, autoencoder.Autoencoder) * (3 if name == "recvae" else 1)
    assert copied[1] - copied[0] <= 12 * passes * TRAIN.nnz + 100


def test_ease_sends_its_entries_to_the_card_and_not_their_gram_matrix(card):
    fitted("ease", random_matrix(400, 400, density=0.01), device="cuda")
    assert 0 < card.copied < 400**2


def peak_on_the_gpu(work):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    return work(), torch.cuda.max_memory_allocated() - before


def assert_within_estimates(name, train, slack):
    brief = {"epochs": 1} if name in NETWORKS else {}
    model, peak = peak_on_the_gpu(lambda: fitted(name, train, device="cuda", **brief))
    assert peak - slack <= model.memory(*train.shape, train.nnz)
    weights = sum(tensor.nbytes for tensor in model.state().values())
    assert weights <= model.host_memory(*train.shape, train.nnz)
    users = train[: train.shape[0] // 10]
    _, peak = peak_on_the_gpu(lambda: lists_of(model, users))
    assert peak - slack <= model.ranking_memory(*users.shape) + 1000 * sum(users.shape)


@pytest.mark.parametrize("name", ON_A_GPU)
def test_a_model_stays_within_its_estimates(card, name):
    assert_within_estimates(name, generated(200, 300, 6000), slack=0)


@pytest.mark.floors
@pytest.mark.parametrize("name", ON_A_GPU)
@pytest.mark.parametrize("size", [(2000, 3000, 100_000), (3000, 15_000, 50_000)], ids=str)
def test_a_large_model_stays_within_its_estimates(gpu, name, size):
    assert_within_estimates(name, generated(*size), slack=64_000_000)  # for cuBLAS's workspace


def test_a_block_of_ranking_stays_within_its_estimate(card):
    train = random_matrix(500, 2000, density=0.01)
    model = fitted("mostpop", train, device="cuda")
    _, peak = peak_on_the_gpu(lambda: lists_of(model, train))
    assert peak <= model.ranking_memory(*train.shape) < 1.2 * peak
