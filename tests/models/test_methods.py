"""Each model against a plain NumPy reading of its equations."""

import numpy as np
import pytest
import torch
from scipy import sparse, special, stats
from scipy.spatial import distance

from benchmarks.generated import skewed_matrix
from benchmarks.models.scoring import ndcg
from recdq.kernels import layout
from recdq.models.losses import pointwise_loss
from recdq.models.neighbours import nearest, unit_rows
from recdq.models.training import seeded
from tests.models.equations import (
    BATCH,
    TRAIN,
    UNIT,
    X,
    all_scores,
    arrays_of,
    assert_close,
    bpr,
    built,
    cross_entropy,
    in_batch,
    layer,
    misfit,
    shaken,
    training_loss,
    uniform_draws,
    unit,
)
from tests.models.samples import binary, fitted, random_matrix, scores_of


def test_mostpop_counts_users():
    assert_close(scores_of(fitted("mostpop", TRAIN), TRAIN), np.tile(X.sum(0), (30, 1)))


@pytest.mark.parametrize("alpha", [0.15, 0.5])
def test_itemknn_keeps_each_items_largest_cosines(alpha):
    cosines = X.T @ X / np.outer(X.sum(0) ** alpha, X.sum(0) ** (1 - alpha)) - np.eye(24)
    kept = scores_of(fitted("itemknn", TRAIN, neighbours=5, alpha=alpha), binary(np.eye(24))).T
    assert_close(kept, cosines * (kept > 0))
    assert_close(np.sort(kept)[:, -5:], np.sort(cosines)[:, -5:])
    assert ((kept > 0).sum(1) == 5).all()


def test_itemknn_s_defaults_rank_as_well_as_the_plain_cosine_at_its_best():
    matrix = skewed_matrix(3000, 1500, 100_000, seed=0).sign().toarray()
    matrix = matrix[:, (matrix.sum(0) >= 10)]
    held_out = np.random.default_rng(0).random(matrix.shape) < 0.1
    x, truth = matrix * ~held_out, binary(matrix * held_out)

    def accuracy(scores):
        return ndcg(np.argsort(np.where(x, 1, -scores))[:, :10], truth)

    cosines = 1 - distance.cdist(x.T, x.T, "cosine")
    kept = (cosines * (cosines >= np.sort(cosines)[:, [-k]]) for k in (5, 20, 100))
    best = max(accuracy(x @ each) for each in kept)  # each item's own neighbours, as in implicit
    assert accuracy(scores_of(fitted("itemknn", binary(x)), binary(x))) >= best


def test_userknn_sums_the_nearest_users_rows(monkeypatch):
    monkeypatch.setattr("recdq.models.neighbours.CELLS_AT_ONCE", 100)
    history = np.random.default_rng(0).random((11, 24))
    cosines = history @ UNIT.T / np.linalg.norm(history, axis=1, keepdims=True)
    expected = cosines * (cosines >= np.sort(cosines)[:, [-4]]) @ X
    model = fitted("userknn", TRAIN, neighbours=4)
    assert_close(scores_of(model, sparse.csr_array(history)), expected)


@pytest.mark.parametrize("seed", range(6))
def test_nearest_is_the_same_whether_or_not_it_visits_empty_cells(monkeypatch, seed):
    rng, skip, k = np.random.default_rng(seed), seed % 2 == 1, (1, 4, 99)[seed % 3]
    left, right = (rng.choice([-1, 0, 0, 0, 0, 0, 1, 2], shape) for shape in ((40, 9), (9, 70)))
    positive = np.maximum(left @ right * (1 - skip * np.eye(40, 70)), 0)
    found = []
    for cells_a_term in (0, 10**6):
        monkeypatch.setattr("recdq.models.neighbours.CELLS_A_TERM_WHEN_SPARSE", cells_a_term)
        found.append(nearest(sparse.csr_array(left), sparse.csr_array(right), k, skip).toarray())
    np.testing.assert_array_equal(*found)  # ties too
    np.testing.assert_array_equal(found[0], positive * (found[0] > 0))
    np.testing.assert_array_equal(np.sort(found[0])[:, -k:], np.sort(positive)[:, -k:])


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


def loss_and_noise(model, epoch, *codes):
    with seeded(0, "cpu"):
        noise = torch.randn(30, *codes, model.params.latent).numpy()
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


def test_fism_leaves_an_item_out_of_its_own_score():
    model = fitted("fism", TRAIN, alpha=0.7, regularisation=0.2, epochs=10)
    w = arrays_of(model)
    p, q, bias = w["sources"], w["targets"], w["biases"][:, 0]

    def score(row, item, left_out):
        others = np.where(np.arange(24) == left_out, 0, row)
        return bias[item] + max(others.sum(), 1) ** -0.7 * others @ p @ q[item]

    history = X * np.random.default_rng(0).random(X.shape)
    expected = [[score(row, item, item) for item in range(24)] for row in history]
    assert_close(scores_of(model, sparse.csr_array(history)), expected)
    losses = [
        (1 - score(X[u], i, i) + score(X[u], j, i)) ** 2 / 2
        + 0.1 * np.sum(np.r_[p[i], q[i], q[j]] ** 2)
        for u, (i, j) in zip(*BATCH, strict=True)
    ]
    assert_close(model.objective(TRAIN)(BATCH), np.mean(losses))


def test_dmf_takes_the_cosine_of_a_row_and_a_column_as_a_chance():
    model = fitted("dmf", TRAIN, epochs=10)
    w = arrays_of(model)
    users, items = (
        np.maximum(layer(w, f"{tower}.second", unit(rows) @ w[f"{tower}.first"]), 0)
        for tower, rows in [("user_tower", X), ("item_tower", X.T)]
    )
    cosines = 1 - distance.cdist(users, items, "cosine")
    assert_close(scores_of(model, TRAIN), cosines)
    liked, other = in_batch(cosines)
    assert_close(model.objective(TRAIN)(BATCH), -np.log([liked, 1 - other]).mean())


def test_enmf_has_the_squared_error_of_every_cell():
    model, network, w = built("enmf", negative_weight=0.3, dropout=0)
    scores = np.einsum("ud,d,id->ui", w["users"], w["factor_weights"], w["items"])
    assert_close(all_scores(network), scores)
    every_cell = np.sum(np.where(X, 1, 0.3) * (X - scores) ** 2)
    entries = BATCH._replace(items=BATCH.items[:, :1])
    assert_close(model.loss(network, entries), every_cell / X.sum())


def test_cdae_rebuilds_a_corrupted_row_with_the_users_own_node():
    model, network, w = built("cdae", dropout=0.25)

    def logits(rows):
        hidden = np.tanh(rows @ w["encoder.weight"] + w["user_nodes"] + w["encoder.bias"])
        return hidden @ w["decoder"][:, :-1].T + w["decoder"][:, -1]

    assert_close(all_scores(network), logits(UNIT))
    corrupted = UNIT.copy()
    corrupted[X > 0] *= (uniform_draws(TRAIN.nnz)[0] >= 0.25) / 0.75
    assert_close(training_loss(model, network), cross_entropy(logits(corrupted)))


def test_simplex_mixes_in_the_users_items_and_ignores_easy_negatives():
    settings = {"own_share": 0.3, "margin": 0.1, "negative_weight": 7, "negatives": 1, "dropout": 0}
    model, network, w = built("simplex", **settings)
    pooled = np.array([w["items"][row > 0].mean(0) for row in X])
    cosines = 1 - distance.cdist(
        0.3 * w["users"] + 0.7 * pooled @ w["mapping"], w["items"], "cosine"
    )
    assert_close(all_scores(network), cosines)
    liked, other = in_batch(cosines)
    assert 0.1 < np.mean(other > 0.1) < 0.9
    assert_close(training_loss(model, network), np.mean(1 - liked + 7 * np.maximum(other - 0.1, 0)))


def test_nncf_convolves_and_pools_each_neighbourhood():
    model = fitted("nncf", TRAIN, factors=4, channels=3, neighbours=7, layers=(5, 2))
    w = shaken(model.network)

    def neighbourhoods(side, rows):
        for row, neighbours in zip(rows, w[f"{side}.neighbours"].astype(int), strict=True):
            assert row[neighbours].all() and len(set(neighbours)) == min(7, row.sum())
            vectors = w[f"{side}.neighbour_vectors"][neighbours]
            maps = [layer(w, f"{side}.kernels", vectors[at : at + 3].ravel()) for at in range(5)]
            yield layer(w, f"{side}.first_layer", np.maximum(maps, 0).max(0))

    hidden = layer(w, "first_layer", w["users.factors"][:, None] * w["items.factors"])
    hidden += np.array([*neighbourhoods("users", X)])[:, None] + [*neighbourhoods("items", X.T)]
    for name in ("perceptron.1", "perceptron.3"):
        hidden = layer(w, name, np.maximum(hidden, 0))
    assert hidden.std(0).min() > 0.01
    assert_close(scores_of(model, TRAIN), hidden[:, :, 0])
    assert_close(pointwise_loss(model.network(BATCH)), cross_entropy(hidden[:, :, 0]))


@pytest.mark.parametrize("numbers_at_once", [500, 500_000])
def test_convncf_convolves_the_outer_product(numbers_at_once, monkeypatch):
    monkeypatch.setattr("recdq.models.entries.NUMBERS_AT_ONCE_ON_A_CPU", numbers_at_once)
    model = fitted("convncf", TRAIN, factors=8, channels=5)
    loss = model.objective(TRAIN)
    w = shaken(model.network)
    maps = np.einsum("ua,ib->uiab", w["users"], w["items"])[..., None]
    for depth in range(3):
        kernels = w[f"layers.{depth}.weight"].reshape(5, 2, 2, -1)
        taps = [maps[:, :, s::2, t::2] @ kernels[:, s, t].T for s in (0, 1) for t in (0, 1)]
        maps = np.maximum(sum(taps) + w[f"layers.{depth}.bias"], 0)
    scores = layer(w, "output", maps[:, :, 0, 0])[:, :, 0]
    assert scores.std() > 0.01
    assert_close(scores_of(model, TRAIN), scores)
    assert_close(loss(BATCH), bpr(scores))


def test_convncf_starts_from_bprs_vectors():
    model = fitted("convncf", TRAIN, factors=8, pretraining_epochs=30, learning_rate=1e-9)
    for side, vectors in arrays_of(fitted("bpr", TRAIN, factors=8, epochs=30)).items():
        assert_close(arrays_of(model)[side], vectors)


def test_macridvae_has_a_code_for_each_concept():
    model = fitted("macridvae", TRAIN, concepts=3, latent=5, hidden=4, temperature=0.4, beta=0.6)
    w = shaken(model.network)
    items = unit(w["items"])
    concepts = special.softmax(items @ unit(w["prototypes"]).T / 0.4, axis=1).T
    hidden = np.tanh([unit(X * concept) @ w["contexts"] for concept in concepts])
    mean, log_ratio = np.split(layer(w, "posterior", hidden), 2, axis=2)
    mean, spread = unit(mean), 0.075 * np.exp(log_ratio / 2)

    def logits(codes):
        return special.logsumexp(unit(codes) @ items.T / 0.4, axis=0, b=concepts[:, None])

    assert_close(scores_of(model, TRAIN), logits(mean))
    loss, noise = loss_and_noise(model, 1, 3)
    divergence = (np.log(0.075 / spread) + spread**2 / (2 * 0.075**2) - 0.5).sum(axis=(0, 2))
    assert_close(
        loss, np.mean(misfit(logits(mean + spread * noise.swapaxes(0, 1))) + 0.6 * divergence)
    )


def test_nceplrec_regresses_on_embeddings_that_discount_popularity():
    _, values, right = np.linalg.svd(X * (np.log(X.sum()) - 1.2 * np.log(X.sum(0))))
    embeddings = right[:9].T * np.sqrt(values[:9])
    stacked = np.r_[X @ embeddings, np.sqrt(40) * np.eye(9)]
    weights = np.linalg.lstsq(stacked, np.r_[X, np.zeros((9, 24))])[0]
    model = fitted("nceplrec", TRAIN, rank=9, beta=1.2, regularisation=40)
    assert_close(scores_of(model, TRAIN), X @ embeddings @ weights, 1e-3)
