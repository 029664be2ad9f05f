"""Top-K lists: a model's best items, with or without a boost, and the best sellers."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

from recdq.errors import InputError, RecdqError
from recdq.kernels.layout import flat_cells
from recdq.models.base import Model
from recdq.models.builtin.mostpop import MostPop, MostPopParams
from recdq.models.kernels.selection import largest, tie_salts

BOOSTED_ITEMS = 500  # a boost reorders this many of a user's best items
BOOSTED_USERS_AT_ONCE = 5_000
SPARE_BEST_SELLERS = 1_000  # in place of those that a user has had
Lists = tuple[np.ndarray, np.ndarray]  # items and scores, as `top_k` returns them


def top_k(
    model: Model,
    users: np.ndarray,
    history: sparse.csr_array,
    exclude: sparse.csr_array,
    k: int,
    seed: int,
) -> Lists:
    """Items (int32) and their scores, best first, with a row of k for each of `users`.

    `history` and `exclude` have a row for each of `users` and the model's columns. Every stored
    entry of `exclude` is masked. Where fewer than k items remain, item -1 with score -inf pads the
    row. Equal scores are ordered by a hash of the seed, the user and the item.
    """
    _require_length(k)
    users = np.asarray(users)
    if history.shape != exclude.shape or history.shape[0] != len(users):
        raise ValueError("history and exclude need one row for each user, and the same columns")
    items = np.empty((len(users), k), np.int32)
    scores = np.empty((len(users), k), np.float32)
    salts = tie_salts(users, seed)
    users_at_once = model.users_at_once(history.shape[1])
    for start in range(0, len(users), users_at_once):
        batch = slice(start, start + users_at_once)
        block = _unmasked_scores(model, users[batch], history[batch], exclude[batch])
        items[batch], scores[batch] = largest(block, k, salts[batch])
        del block  # so that the next block can reuse its memory
    if np.isnan(scores[:, 0]).any():
        raise RecdqError(
            f"{type(model).__name__} gave scores that are not numbers; "
            "if its training diverged, lower its learning rate."
        )
    return items, scores


def personal_top_k(
    model: Model,
    users: np.ndarray,
    history: sparse.csr_array,
    exclude: sparse.csr_array,
    k: int,
    seed: int,
    boosts: Sequence[np.ndarray | None] = (None,),
) -> list[Lists]:
    """`top_k` under each boost, with an empty list for a user of whom the model knows nothing.

    A user whom it was not fitted on has a negative number. A boost has a factor for each item.
    """
    _require_length(k)
    depth = 0 if all(boost is None for boost in boosts) else BOOSTED_ITEMS
    depth = max(depth, k, 2)  # it takes two scores to see that all are alike
    shape = len(users), k
    lists = [(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32)) for _ in boosts]
    served = np.flatnonzero((users >= 0) | model.reads_history)
    has_history = history.sum(1) > 0
    for start in range(0, len(served), BOOSTED_USERS_AT_ONCE):
        rows = served[start : start + BOOSTED_USERS_AT_ONCE]
        items, scores = top_k(model, users[rows], history[rows], exclude[rows], depth, seed)
        # With no history most models score all items alike, and a hit would be pure luck.
        all_alike = ((scores == scores[:, :1]) | (items < 0)).all(1)
        known = has_history[rows] | ~all_alike | (not model.reads_history)
        rows, items, scores = rows[known], items[known], scores[known]
        for boost, (best_items, best_scores) in zip(boosts, lists, strict=True):
            found = (items, scores) if boost is None else _boosted(items, scores, boost)
            best_items[rows], best_scores[rows] = (part[:, :k] for part in found)
    return lists


def _boosted(items: np.ndarray, scores: np.ndarray, boost: np.ndarray) -> Lists:
    """The factor multiplies an item's lead over the last candidate, and not its score, so it does
    the same for a model whose scores are negative or have another origin."""
    listed = items >= 0
    floor = np.where(listed, scores, np.inf)[:, :BOOSTED_ITEMS].min(1, keepdims=True)
    scores = np.where(listed, np.maximum(scores - floor, 0) * boost[items], -np.inf)
    order = np.argsort(-scores, axis=1, kind="stable")
    return np.take_along_axis(items, order, 1), np.take_along_axis(scores, order, 1)


def best_sellers(
    sales: np.ndarray, users: np.ndarray, exclude: sparse.csr_array, k: int, seed: int
) -> Lists:
    """`top_k` by `sales`, which has a number for each item."""
    best = np.sort(np.argsort(-sales, kind="stable")[: k + SPARE_BEST_SELLERS])
    model, hidden = MostPop(MostPopParams()), exclude[:, best]
    model.restore({"counts": torch.tensor(sales[best], dtype=torch.float32)})
    items, scores = top_k(model, users, hidden, hidden, k, seed)
    return np.where(items < 0, -1, best[items]), scores


def _require_length(k: int) -> None:
    if k < 1:
        raise InputError(f"A ranked list needs a length of at least 1, not {k}.")


@torch.no_grad()
def _unmasked_scores(
    model: Model, users: np.ndarray, history: sparse.csr_array, exclude: sparse.csr_array
) -> torch.Tensor:
    block = model.score(users, history).detach().float().contiguous()
    if block.shape != exclude.shape:
        raise RecdqError(
            f"{type(model).__name__} gave scores of shape {tuple(block.shape)} "
            f"for {exclude.shape[0]} users and {exclude.shape[1]} items."
        )
    masked = flat_cells(exclude)
    if block.is_cpu:  # PyTorch would wake its thread pool, which then spins beside the kernels
        block.numpy().reshape(-1)[masked] = -np.inf
    else:
        block.view(-1)[torch.as_tensor(masked, device=block.device)] = -np.inf
    return block
