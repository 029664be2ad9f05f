"""A tiny matrix, and what the tests of the models' equations share."""

import numpy as np
import torch
from scipy import special

from recdq.models.registry import create_model
from recdq.models.sampling import entry_batches
from recdq.models.training import seeded
from tests.models.samples import random_matrix

TRAIN = random_matrix(30, 24, density=0.3)
X = TRAIN.toarray().astype(float)
UNIT = X / np.linalg.norm(X, axis=1, keepdims=True)
(BATCH,) = entry_batches(TRAIN, 1000, 1, np.random.default_rng(0))


def assert_close(actual, expected, tolerance=1e-4):
    actual = actual.detach() if torch.is_tensor(actual) else actual
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def arrays_of(model):
    return {name: tensor.double().numpy() for name, tensor in model.state().items()}


def misfit(logits):
    return -np.sum(X * special.log_softmax(logits, axis=1), axis=1)


def layer(weights, name, inputs):
    matrix = weights[f"{name}.weight"]
    return inputs @ (matrix if inputs is UNIT else matrix.T) + weights.get(f"{name}.bias", 0)


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def shaken(network):
    """Gives the network large random weights, so that every part counts, and returns them."""
    rng = np.random.default_rng(0)
    with torch.no_grad():
        for weight in network.parameters():
            weight.copy_(torch.tensor(rng.normal(0, 0.6, weight.shape)))
    return {name: tensor.double().numpy() for name, tensor in network.state_dict().items()}


def built(name, **params):
    """An embedding model, its network with random weights, and those weights."""
    model = create_model(name, {"factors": 6} | params, "cpu", 0)
    network = model.build(TRAIN)
    return model, network, shaken(network)


def all_scores(network):
    users, items = network.eval()()
    return users @ items.T


def training_loss(model, network):
    with seeded(0, "cpu"):
        return model.loss(network.train(), BATCH)


def uniform_draws(*shapes):
    """What `training_loss` draws, where it asks for these shapes in turn."""
    with seeded(0, "cpu"):
        return [torch.rand(shape).numpy() for shape in shapes]


def in_batch(scores):
    """The scores of the batch's positives, and of its negatives."""
    return scores[BATCH.users[:, None], BATCH.items].T


def bpr(scores):
    liked, other = in_batch(scores)
    return np.log1p(np.exp(other - liked)).mean()


def cross_entropy(logits):
    liked, other = in_batch(logits)
    return -special.log_expit([liked, -other]).mean()
