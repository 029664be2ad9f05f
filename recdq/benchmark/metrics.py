"""Accuracy of top-K lists, for each user."""

import numpy as np
from scipy import sparse

CUTOFFS = (10, 20)
LIST_LENGTH = max(CUTOFFS)
METRICS = tuple(f"{name}@{k}" for name in ("recall", "precision", "ndcg", "mrr") for k in CUTOFFS)
HEADLINE = "ndcg@10"


def user_metrics(lists: np.ndarray, relevant: sparse.csr_array) -> np.ndarray:
    """A row for each user and a column for each of METRICS.

    `lists` has LIST_LENGTH item codes a user, with -1 in empty places; `relevant` has a row with
    at least one item for each. With n relevant items, of which h are in the top k at ranks r:

        recall = h / n     ndcg = Σ 1/log2(1 + r), over the same for min(n, k) hits at the top
        precision = h / k  mrr = 1 / the first r, or 0

    So one of two items, found at rank 2, gives recall 0.5, NDCG 0.387 and MRR 0.5.
    """
    users, items = relevant.shape
    wanted = np.diff(relevant.indptr)
    offsets = np.arange(users, dtype=np.int64) * items
    pairs = np.sort(offsets.repeat(wanted) + relevant.indices)
    listed = offsets[:, None] + lists
    hits = (np.append(pairs, -1)[np.searchsorted(pairs, listed)] == listed) & (lists >= 0)
    ranks = np.arange(1, LIST_LENGTH + 1)
    discount = 1 / np.log2(1 + ranks)
    values = {}
    for k in CUTOFFS:
        top = hits[:, :k]
        values[f"recall@{k}"] = top.sum(1) / wanted
        values[f"precision@{k}"] = top.sum(1) / k
        values[f"ndcg@{k}"] = top @ discount[:k] / discount.cumsum()[np.minimum(wanted, k) - 1]
        values[f"mrr@{k}"] = (top / ranks[:k]).max(1)
    return np.column_stack([values[name] for name in METRICS])


def column(values: np.ndarray, metric: str) -> np.ndarray:
    """One metric out of arrays that end in an axis of METRICS."""
    return values[..., METRICS.index(metric)]
