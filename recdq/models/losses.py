"""Losses, each a mean over the examples of a batch."""

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from recdq.kernels.layout import flat_cells
from recdq.models.sampling import Examples


def pairwise_loss(scores: torch.Tensor) -> torch.Tensor:
    """BPR: −log σ(positive − negative). Column 0 holds the positives and the rest negatives."""
    positive, negatives = scores.split([1, scores.shape[1] - 1], dim=1)
    return -functional.logsigmoid(positive - negatives).mean()


def pointwise_loss(scores: torch.Tensor) -> torch.Tensor:
    """Binary cross-entropy of logits. Column 0 holds the positives and the rest negatives."""
    signs = -scores.new_ones(scores.shape[1])
    signs[0] = 1
    return -functional.logsigmoid(scores * signs).mean()


def multinomial_loss(logits: torch.Tensor, rows: sparse.csr_array) -> torch.Tensor:
    """−Σ log softmax(logits) over the items that each row has."""
    owned = logits.log_softmax(1).take(torch.as_tensor(flat_cells(rows), device=logits.device))
    return -owned.sum() / len(logits)


def norm_penalty(users: torch.Tensor, items: torch.Tensor, batch: Examples) -> torch.Tensor:
    """Half the squared norms of an example's user and items."""
    norms = _squared_norms(users, batch.users) + _squared_norms(items, batch.items)
    return norms / (2 * len(batch.users))


def _squared_norms(table: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
    """Σ ‖table[row]‖² over `rows`, repeats included, without gathering them."""
    counts = np.bincount(rows.ravel(), minlength=len(table)).astype(np.float32)
    return (table * table).sum(1) @ torch.as_tensor(counts, device=table.device)
