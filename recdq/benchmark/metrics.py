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
    wanted = np.diff(relevant.indptr)
    row, place = np.nonzero(_hits(lists, relevant))
    discount = 1 / np.log2(2 + np.arange(LIST_LENGTH))
    is_first = np.diff(row, prepend=-1) > 0
    values = {}
    for k in CUTOFFS:
        found, gain, first = (
            np.bincount(row, weights * (place < k), len(wanted))
            for weights in (1.0, discount[place], is_first / (1 + place))
        )
        values[f"recall@{k}"] = found / wanted
        values[f"precision@{k}"] = found / k
        values[f"ndcg@{k}"] = gain / discount.cumsum()[np.minimum(wanted, k) - 1]
        values[f"mrr@{k}"] = first
    return np.column_stack([values[name] for name in METRICS])


def _hits(lists: np.ndarray, relevant: sparse.csr_array) -> np.ndarray:
    """Which places hold a relevant item. Those are few, so it is they that are looked up."""
    owner = np.arange(len(lists)).repeat(np.diff(relevant.indptr))
    entry, place = np.nonzero(lists.astype(np.int32)[owner] == relevant.indices[:, None])
    hits = np.zeros(lists.shape, bool)
    hits[owner[entry], place] = True
    return hits


def column(values: np.ndarray, metric: str) -> np.ndarray:
    """One metric out of arrays that end in an axis of METRICS."""
    return values[..., METRICS.index(metric)]
