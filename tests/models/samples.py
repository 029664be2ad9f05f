"""Small matrices and helpers that the models' tests share."""

import numpy as np
from scipy import sparse

from recdq.models.ranking import top_k
from recdq.models.registry import create_model, model_class


def binary(dense):
    return sparse.csr_array(np.asarray(dense, np.float32))


def random_matrix(users, items, density=0.2, seed=0):
    """Binary, with no empty row or column."""
    rng = np.random.default_rng(seed)
    dense = rng.random((users, items)) < density
    dense[np.arange(users), rng.integers(items, size=users)] = True
    dense[rng.integers(users, size=items), np.arange(items)] = True
    return binary(dense)


def communities(users=240, items=120, groups=4, seed=0):
    """Users who have 60% of their own group's items and no other. Also, who is in which group."""
    inside = np.arange(users)[:, None] % groups == np.arange(items) % groups
    return binary(inside & (np.random.default_rng(seed).random(inside.shape) < 0.6)), inside


def fitted(name, train, seed=0, device="cpu", **params):
    """Trained for two epochs, where there are epochs and `params` does not set them."""
    brief = {"epochs": 2} if "epochs" in model_class(name).Params.model_fields else {}
    model = create_model(name, brief | params, device, seed)
    model.fit(train, lambda _: 0.0)
    return model


def scores_of(model, history):
    return model.score(np.arange(history.shape[0]), history).cpu().numpy()


def lists_of(model, history, k=10):
    return top_k(model, np.arange(history.shape[0]), history, history, k, seed=0)[0]
