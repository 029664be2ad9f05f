"""Each graph model against a dense NumPy reading of its equations."""

from itertools import combinations

import numpy as np
import pytest
from scipy import special
from scipy.spatial import distance

from tests.models.equations import (
    BATCH,
    TRAIN,
    X,
    all_scores,
    assert_close,
    bpr,
    built,
    cross_entropy,
    layer,
    training_loss,
    uniform_draws,
    unit,
)


def adjacency(weights=X):
    edges = np.block([[np.zeros((30, 30)), weights], [weights.T, np.zeros((24, 24))]])
    degrees = np.maximum(edges.sum(0), 1e-30)
    return edges / np.sqrt(np.outer(degrees, degrees))


def dots(nodes):
    return nodes[:30] @ nodes[30:].T


def penalty(nodes):
    return np.square(nodes[[BATCH.users, *(30 + BATCH.items.T)]]).sum(axis=(0, 2)).mean() / 2


def two_light_layers(nodes, graph):
    return (nodes + graph @ nodes + graph @ graph @ nodes) / 3


def test_lightgcn_averages_its_layers_under_the_bpr_loss():
    model, network, w = built("lightgcn", layers=2, regularisation=0.01)
    start = w["nodes"]

    def loss_at(nodes):
        return bpr(dots(two_light_layers(nodes, adjacency()))) + 0.01 * penalty(nodes)

    loss = training_loss(model, network)
    assert_close(loss, loss_at(start))
    loss.backward()
    nudge = 1e-6 * np.random.default_rng(1).normal(size=start.shape)
    slope = (loss_at(start + nudge) - loss_at(start - nudge)) / 2
    assert np.sum(network.nodes.grad.numpy() * nudge) == pytest.approx(slope, rel=1e-3)


def test_ngcf_messages_hold_the_product_of_sender_and_receiver():
    model, network, w = built("ngcf", layers=2, dropout=0.25, regularisation=0.01)
    graph = adjacency()

    def scores(masks):
        nodes = joined = w["nodes"]
        for depth, mask in enumerate(masks):
            sent = layer(w, f"for_sums.{depth}", nodes)
            messages = sent + layer(w, f"for_products.{depth}", nodes[:, None] * nodes)
            total = sent + np.einsum("rs,rsd->rd", graph, messages)
            nodes = np.where(total > 0, total, 0.2 * total) * mask
            joined = np.hstack([joined, unit(nodes)])
        return dots(joined)

    assert_close(all_scores(network), scores([1, 1]))
    masks = [(draw >= 0.25) / 0.75 for draw in uniform_draws((54, 6), (54, 6))]
    assert_close(training_loss(model, network), bpr(scores(masks)) + 0.01 * penalty(w["nodes"]))


def test_spectralcf_filters_in_the_eigenbasis_of_the_laplacian():
    _, network, w = built("spectralcf", layers=2)
    values, basis = np.linalg.eigh(np.eye(54) - adjacency())
    spectral = basis @ basis.T + basis @ np.diag(values) @ basis.T
    first = special.expit(spectral @ w["nodes"] @ w["filters.0"])
    second = special.expit(spectral @ first @ w["filters.1"])
    assert_close(all_scores(network), dots(np.hstack([w["nodes"], first, second])))


def test_gcmc_decodes_bilinearly_what_the_neighbours_send():
    model, network, w = built("gcmc", hidden=9, dropout=0.25)

    def logits(senders, units):
        codes = layer(w, "dense", np.maximum(adjacency() @ (senders * w["nodes"]), 0) * units)
        return np.einsum("ua,ba,ib->ui", codes[:30], w["decoder.weight"], codes[30:])

    assert_close(all_scores(network), logits(1, 1))
    masks = [(draw >= 0.25) / 0.75 for draw in uniform_draws((54, 1), (54, 9))]
    assert_close(training_loss(model, network), cross_entropy(logits(*masks)))


def distance_correlation(first, second):
    centring = np.eye(len(first)) - 1 / len(first)
    a, b = (centring @ distance.cdist(part, part) @ centring for part in (first, second))
    return np.sqrt(np.mean(a * b) / np.sqrt(np.mean(a * a) * np.mean(b * b)))


def test_dgcf_routes_entries_to_independent_intents():
    settings = {"intents": 3, "layers": 2, "rounds": 3, "independence": 0.5, "regularisation": 0.01}
    model, network, w = built("dgcf", **settings)
    affinities, layers = np.ones((3, 30, 24)), [np.hsplit(w["nodes"], 3)]
    for _ in range(2):
        chunks = layers[-1]
        for _ in range(3):
            shares = X * special.softmax(affinities, axis=0)
            routed = [adjacency(shares[k]) @ chunks[k] for k in range(3)]
            affinities += [unit(routed[k][:30]) @ np.tanh(unit(chunks[k][30:])).T for k in range(3)]
        layers.append(routed)
    assert shares.max() > 0.7
    scores = dots(np.hstack(np.mean(layers, axis=0)))
    assert_close(all_scores(network), scores)
    dependence = sum(distance_correlation(*pair) for pair in combinations(layers[0], 2))
    expected = bpr(scores) + 0.01 * penalty(w["nodes"]) + 0.5 * dependence
    assert_close(training_loss(model, network), expected)


def test_sgl_contrasts_two_thinned_graphs():
    settings = {"dropout": 0.6, "contrast": 0.7, "temperature": 0.3, "regularisation": 0.01}
    model, network, w = built("sgl", layers=2, **settings)
    views = []
    for draw in uniform_draws(TRAIN.nnz, TRAIN.nnz):
        thinned = X.copy()
        thinned[X > 0] = draw >= 0.6
        views.append(unit(two_light_layers(w["nodes"], adjacency(thinned))))
    logits = views[0] @ views[1].T / 0.3
    sides = logits[:30, :30], logits[30:, 30:]
    contrast = sum(-np.diag(special.log_softmax(side, axis=1)).mean() for side in sides)
    scores = dots(two_light_layers(w["nodes"], adjacency()))
    assert_close(all_scores(network), scores)
    expected = bpr(scores) + 0.01 * penalty(w["nodes"]) + 0.7 * contrast
    assert_close(training_loss(model, network), expected)
