"""Losses, each a mean over the examples of a batch."""

import torch
from torch.nn import functional

from recdq.kernels.layout import flat_cells
from recdq.kernels.tensors import Index, upload
from recdq.models.sampling import Examples, Rows


def pairwise_loss(scores: torch.Tensor) -> torch.Tensor:
    """BPR: −log σ(positive − negative). Column 0 holds the positives and the rest negatives."""
    positive, negatives = scores.split([1, scores.shape[1] - 1], dim=1)
    return -functional.logsigmoid(positive - negatives).mean()


def pointwise_loss(scores: torch.Tensor) -> torch.Tensor:
    """Binary cross-entropy of logits. Column 0 holds the positives and the rest negatives."""
    signs = -scores.new_ones(scores.shape[1])
    signs[0] = 1
    return -functional.logsigmoid(scores * signs).mean()


def multinomial_loss(logits: torch.Tensor, rows: Rows) -> torch.Tensor:
    """−Σ log softmax(logits) over the items that each row has."""
    chances = logits.log_softmax(1)
    if isinstance(rows, torch.Tensor):
        owned = chances.where(rows != 0, 0)
    else:
        owned = chances.take(upload(flat_cells(rows), logits.device))
    return -owned.sum() / len(logits)


def norm_penalty(users: torch.Tensor, items: torch.Tensor, batch: Examples) -> torch.Tensor:
    """Half the squared norms of an example's user and items."""
    norms = _squared_norms(users, batch.users) + _squared_norms(items, batch.items)
    return norms / (2 * len(batch.users))


def _squared_norms(table: torch.Tensor, rows: Index) -> torch.Tensor:
    """Σ ‖table[row]‖² over `rows`, repeats included, without gathering them."""
    named = torch.as_tensor(rows, device=table.device).flatten()
    counts = table.new_zeros(len(table)).index_add_(0, named, table.new_ones(len(named)))
    return (table * table).sum(1) @ counts
