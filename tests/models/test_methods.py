"""Each model against a plain NumPy reading of its equations."""

import numpy as np
import pytest
import torch
from scipy import sparse, special, stats

from recdq.models.graph import Graph
from recdq.models.kernels import layout
from recdq.models.losses import pointwise_loss
from recdq.models.neighbours import unit_rows
from recdq.models.sampling import entry_batches
from recdq.models.training import seeded
from tests.models.samples import binary, fitted, random_matrix, scores_of

TRAIN = random_matrix(30, 24, density=0.3)
X = TRAIN.toarray().astype(float)
UNIT = X / np.linalg.norm(X, axis=1, keepdims=True)
(BATCH,) = entry_batches(TRAIN, 1000, 1, np.random.default_rng(0))


def assert_close(actual, expected, tolerance=1e-4):
    actual = actual.detach() if torch.is_tensor(actual) else actual
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def arrays_of(model):
    return {name: tensor.double().numpy() for name, tensor in model.state().items()}


def test_mostpop_counts_users():
    assert_close(scores_of(fitted("mostpop", TRAIN), TRAIN), np.tile(X.sum(0), (30, 1)))


def test_itemknn_keeps_each_items_largest_cosines():
    cosines = X.T @ X / np.sqrt(np.outer(X.sum(0), X.sum(0))) - np.eye(24)
    kept = scores_of(fitted("itemknn", TRAIN, neighbours=5), binary(np.eye(24))).T
    assert_close(kept, cosines * (kept > 0))
    assert_close(np.sort(kept)[:, -5:], np.sort(cosines)[:, -5:])
    assert ((kept > 0).sum(1) == 5).all()


def test_userknn_sums_the_nearest_users_rows(monkeypatch):
    monkeypatch.setattr("recdq.models.neighbours.CELLS_AT_ONCE", 100)
    history = np.random.default_rng(0).random((11, 24))
    cosines = history @ UNIT.T / np.linalg.norm(history, axis=1, keepdims=True)
    expected = cosines * (cosines >= np.sort(cosines)[:, [-4]]) @ X
    model = fitted("userknn", TRAIN, neighbours=4)
    assert_close(scores_of(model, sparse.csr_array(history)), expected)


def test_itemknn_is_the_same_in_blocks(monkeypatch):
    whole = scores_of(fitted("itemknn", TRAIN, neighbours=5), TRAIN)
    monkeypatch.setattr("recdq.models.neighbours.CELLS_AT_ONCE", 100)
    np.testing.assert_array_equal(scores_of(fitted("itemknn", TRAIN, neighbours=5), TRAIN), whole)


@pytest.mark.parametrize("factors", [6, 64, 70])
def test_wmf_ends_on_the_weighted_least_squares_solution(factors):
    model = fitted("wmf", TRAIN, factors=factors, alpha=4, regularisation=2, solver_steps=80)
    users, items = arrays_of(model).values()
    for column, vector in zip(X.T, items, strict=True):
        weighted = users.T * (1 + 4 * column)
        normal = weighted @ users + 2 * np.eye(factors)
        assert_close(vector, np.linalg.solve(normal, weighted @ column), 1e-3)


def test_wmf_without_weights_shrinks_the_singular_values():
    left, values, right = np.linalg.svd(X, full_matrices=False)
    expected = left[:, :3] * (values[:3] - 1) @ right[:3]
    model = fitted("wmf", TRAIN, factors=3, alpha=0, regularisation=1, epochs=500)
    assert_close(scores_of(model, TRAIN), expected, 1e-3)


@pytest.mark.parametrize("factors", [8, 100])
def test_bpr_settles_where_its_gradient_is_zero(factors):
    """With one positive and one negative, a vanishing gradient needs √2 · σ(−margin) = λ."""
    train = binary([[1, 0]])
    params = {"regularisation": 0.1, "learning_rate": 0.3, "halving_epochs": 1e9, "epochs": 600}
    liked, other = scores_of(fitted("bpr", train, factors=factors, **params), train)[0]
    assert_close([liked, other], np.array([-0.5, 0.5]) * special.logit(0.1 / np.sqrt(2)), 1e-3)


@pytest.mark.parametrize("name", ["bpr", "wmf", "itemknn"])
def test_the_number_of_cores_changes_nothing(name, monkeypatch):
    train = random_matrix(2500, 800, density=0.21)
    threaded = scores_of(fitted(name, train), train[:20])
    monkeypatch.setattr(layout, "WORK_WORTH_THREADS", np.inf)
    np.testing.assert_array_equal(scores_of(fitted(name, train), train[:20]), threaded)


def test_lightgcn_averages_its_layers_under_the_bpr_loss():
    adjacency = np.block([[np.zeros((30, 30)), X], [X.T, np.zeros((24, 24))]])
    adjacency /= np.sqrt(np.outer(adjacency.sum(0), adjacency.sum(0)))
    start = np.random.default_rng(0).normal(size=(54, 8))
    user, (liked, other) = BATCH.users, 30 + BATCH.items.T

    def loss_at(nodes):
        final = (nodes + adjacency @ nodes + adjacency @ adjacency @ nodes) / 3
        margins = np.sum(final[user] * (final[liked] - final[other]), axis=1)
        norms = np.square(nodes[[user, liked, other]]).sum(axis=(0, 2))
        return np.mean(np.log1p(np.exp(-margins)) + 0.01 / 2 * norms)

    nodes = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    model = fitted("lightgcn", TRAIN, layers=2, regularisation=0.01)
    loss = model.loss(Graph(TRAIN, "cpu"), nodes, BATCH)
    assert_close(loss, loss_at(start))
    loss.backward()
    nudge = 1e-6 * np.random.default_rng(1).normal(size=start.shape)
    slope = (loss_at(start + nudge) - loss_at(start - nudge)) / 2
    assert np.sum(nodes.grad.numpy() * nudge) == pytest.approx(slope, rel=1e-3)


def layer(weights, name, inputs):
    matrix = weights[f"{name}.weight"]
    return inputs @ (matrix if inputs is UNIT else matrix.T) + weights[f"{name}.bias"]


def test_neumf_adds_a_perceptron_to_a_weighted_product():
    model = fitted("neumf", TRAIN, layers=(8, 4), epochs=30)
    w = arrays_of(model)
    logits = np.einsum("ud,d,id->ui", w["user_factors"], w["factor_weights"], w["item_factors"])
    hidden = np.maximum(w["user_inputs"][:, None] + w["item_inputs"], 0)
    hidden = np.maximum(layer(w, "perceptron.1", hidden), 0)
    logits += layer(w, "perceptron.3", hidden)[:, :, 0]
    assert_close(scores_of(model, TRAIN), logits)
    liked, other = special.expit(logits[BATCH.users[:, None], BATCH.items]).T
    assert_close(pointwise_loss(model.network(BATCH)), -np.log([liked, 1 - other]).mean())


def misfit(logits):
    return -np.sum(X * special.log_softmax(logits, axis=1), axis=1)


def loss_and_noise(model, epoch):
    with seeded(0, "cpu"):
        noise = torch.randn(30, model.params.latent).numpy()
    with seeded(0, "cpu"):
        return model.loss(unit_rows(TRAIN), TRAIN, epoch), noise


def test_multidae_has_a_multinomial_loss():
    model = fitted("multidae", TRAIN)
    w = arrays_of(model)
    logits = layer(w, "0", UNIT)
    for name in "246":
        logits = layer(w, name, np.tanh(logits))
    assert_close(scores_of(model, TRAIN), logits)
    assert_close(loss_and_noise(model, 1)[0], misfit(logits).mean())


@pytest.mark.parametrize(("epoch", "beta"), [(1, 0.2), (9, 0.8)])
def test_multivae_anneals_its_divergence(epoch, beta):
    model = fitted("multivae", TRAIN, beta=0.8, anneal_epochs=4)
    w = arrays_of(model)
    mean, log_variance = np.hsplit(layer(w, "encoder.2", np.tanh(layer(w, "encoder.0", UNIT))), 2)
    spread = np.exp(log_variance / 2)

    def decode(code):
        return layer(w, "decoder.2", np.tanh(layer(w, "decoder.0", code)))

    cross_entropy = (np.log(2 * np.pi) + mean**2 + spread**2) / 2
    divergence = (cross_entropy - stats.norm.entropy(mean, spread)).sum(1)
    loss, noise = loss_and_noise(model, epoch)
    assert_close(loss, np.mean(misfit(decode(mean + spread * noise)) + beta * divergence))
    assert_close(scores_of(model, TRAIN), decode(mean))


def recvae_posterior(w):
    outputs = []
    for depth in range(3):
        if outputs:
            total = layer(w, f"encoder.later.{depth - 1}", outputs[-1]) + sum(outputs)
        else:
            total = layer(w, "encoder.first", UNIT)
        swish = total * special.expit(total)
        standard = (swish - swish.mean(1)[:, None]) / np.sqrt(swish.var(1)[:, None] + 0.1)
        norm = f"encoder.norms.{depth}"
        outputs.append(standard * w[f"{norm}.weight"] + w[f"{norm}.bias"])
    mean, log_variance = np.hsplit(layer(w, "encoder.last", outputs[-1]), 2)
    return stats.norm(mean, np.exp(log_variance / 2))


def test_recvae_is_drawn_towards_its_previous_posterior():
    model = fitted("recvae", TRAIN, layers=3, gamma=0.05)
    previous = recvae_posterior(arrays_of(model))
    model.restore(fitted("recvae", TRAIN, layers=3, seed=1).state())
    w = arrays_of(model)
    posterior = recvae_posterior(w)
    loss, noise = loss_and_noise(model, 1)
    code = posterior.mean() + posterior.std() * noise
    prior = 0.15 * stats.norm.pdf(code) + 0.75 * previous.pdf(code)
    prior += 0.1 * stats.norm.pdf(code, scale=np.exp(5))
    divergence = (posterior.logpdf(code) - np.log(prior)).sum(1)
    assert_close(loss, np.mean(misfit(layer(w, "decoder", code)) + 0.05 * X.sum(1) * divergence))
    assert_close(scores_of(model, TRAIN), layer(w, "decoder", posterior.mean()))
