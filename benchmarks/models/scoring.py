"""A split on disk, and the accuracy of lists on it. Peers import this without recdq."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class Split:
    """Binary matrices of one shape. `train` has no empty row or column."""

    train: sparse.csr_array
    validation: sparse.csr_array
    test: sparse.csr_array

    def save(self, folder: Path) -> None:
        for part in PARTS:
            sparse.save_npz(folder / f"{part}.npz", sparse.csr_matrix(getattr(self, part)), False)

    @classmethod
    def load(cls, folder: Path) -> "Split":
        return cls(*(sparse.csr_array(sparse.load_npz(folder / f"{part}.npz")) for part in PARTS))


def ndcg(lists: np.ndarray, truth: sparse.csr_array, k: int = 10) -> float:
    """Mean NDCG@k over the users who have an item in `truth`. Item -1 is a miss."""
    lists = lists[:, :k]
    counts = np.diff(truth.indptr)
    row_starts = np.arange(len(lists), dtype=np.int64) * truth.shape[1]
    hits = np.isin(row_starts[:, None] + lists, row_starts.repeat(counts) + truth.indices)
    discounts = 1 / np.log2(np.arange(k) + 2)
    judged = counts > 0
    ideal = discounts.cumsum()[np.minimum(counts[judged], k) - 1]
    return float(np.mean((hits & (lists >= 0))[judged] @ discounts / ideal))
