"""The one ranking routine: each user's best items under a model."""

import numpy as np
import torch
from scipy import sparse

from recdq.errors import InputError, RecdqError
from recdq.kernels.layout import flat_cells
from recdq.models.base import Model
from recdq.models.kernels.selection import largest, tie_salts

CELLS_AT_ONCE_ON_A_GPU = 32_000_000


def top_k(
    model: Model,
    users: np.ndarray,
    history: sparse.csr_array,
    exclude: sparse.csr_array,
    k: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Items (int32) and their scores, best first, with a row of k for each of `users`.

    `history` and `exclude` have a row for each of `users` and the model's columns. Every stored
    entry of `exclude` is masked. Where fewer than k items remain, item -1 with score -inf pads the
    row. Equal scores are ordered by a hash of the seed, the user and the item.
    """
    if k < 1:
        raise InputError(f"A ranked list needs a length of at least 1, not {k}.")
    users = np.asarray(users)
    if history.shape != exclude.shape or history.shape[0] != len(users):
        raise ValueError("history and exclude need one row for each user, and the same columns")
    items = np.empty((len(users), k), np.int32)
    scores = np.empty((len(users), k), np.float32)
    salts = tie_salts(users, seed)
    cells = model.cells_at_once if model.device == "cpu" else CELLS_AT_ONCE_ON_A_GPU
    users_at_once = max(1, cells // max(1, history.shape[1]))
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
