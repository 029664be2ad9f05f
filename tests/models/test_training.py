import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recdq.models.registry import create_model, model_class, model_names
from recdq.models.sampling import entry_batches, user_batches
from recdq.models.training import Adam, TrainingParams
from tests.models.samples import binary, random_matrix, scores_of

TRAIN = random_matrix(40, 30)
TRAINED = [name for name in model_names() if issubclass(model_class(name).Params, TrainingParams)]


def train_through(name, accuracies, **params):
    """The final scores, and the scores at each look at validation."""
    looks = []

    def validate(model):
        looks.append(scores_of(model, TRAIN))
        return accuracies[len(looks) - 1]

    model = create_model(name, {"validate_every": 1, "patience": 2} | params, "cpu", 0)
    model.fit(TRAIN, validate)
    return scores_of(model, TRAIN), looks


@pytest.mark.parametrize("name", TRAINED)
def test_training_stops_after_its_patience_and_returns_to_the_best(name):
    final, looks = train_through(name, [0.1, 0.05, 0.3, 0.2, 0.25, 0.9])
    assert len(looks) == 5
    np.testing.assert_array_equal(final, looks[2])
    assert not np.array_equal(final, looks[4])


@pytest.mark.parametrize("accuracy", [0.0, np.nan])
def test_validation_that_tells_nothing_keeps_the_last_epoch(accuracy):
    final, looks = train_through("bpr", [accuracy] * 4, epochs=10, validate_every=3)
    assert len(looks) == 4
    np.testing.assert_array_equal(final, looks[-1])


def test_adam_follows_its_equations():
    weight = torch.tensor([1.0, -2.0], requires_grad=True)
    optimiser = Adam({0.1: [weight]}, weight_decay=0.5)
    expected, mean, square = np.array([1.0, -2.0]), 0, 0
    for t in range(1, 6):
        optimiser.descend((weight**3).sum())
        slope = 3 * expected**2
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        move = mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        expected = expected * (1 - 0.1 * 0.5) - 0.1 * move
    np.testing.assert_allclose(weight.detach(), expected, rtol=1e-5)


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 50), st.integers(1, 4))
def test_an_epoch_has_each_entry_once_with_items_its_user_lacks(users, items, size, negatives):
    train = random_matrix(users, items, density=0.5)
    dense, seen = train.toarray(), np.zeros(train.shape)
    for batch in entry_batches(train, size, negatives, np.random.default_rng(0)):
        assert 0 < len(batch.users) <= size and batch.items.shape[1] == 1 + negatives
        assert not dense[batch.users[:, None], batch.items[:, 1:]].any()
        np.add.at(seen, (batch.users, batch.items[:, 0]), 1)
    np.testing.assert_array_equal(seen, dense * ~dense.all(axis=1, keepdims=True))


def test_negatives_are_uniform():
    train = binary(np.tile(np.arange(20) < 8, (500, 1)))
    (batch,) = entry_batches(train, 10_000, 3, np.random.default_rng(0))
    assert stats.chisquare(np.bincount(batch.items[:, 1:].ravel())[8:]).pvalue > 0.001


def test_an_epoch_has_each_user_once():
    batches = list(user_batches(binary(np.eye(10)), 4, np.random.default_rng(0)))
    assert [batch.shape[0] for batch in batches] == [4, 3, 3]
    assert sorted(np.concatenate([batch.indices for batch in batches])) == list(range(10))
