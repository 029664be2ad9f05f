"""What a model scores from, and what it may not recommend. No recipe's sampling changes either."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from recdq.benchmark.split import Prepared
from recdq.settings import Settings

# Far smaller weights give subnormal products in float32, which are slow.
MAX_HALVINGS = 40


def history(data: Prepared, settings: Settings, half_life: float | None) -> sparse.csr_array:
    """The positive training rows, weighted 1 or, with a half-life, less the older they are."""
    positives = data.training_rows.positives(settings.positive_threshold)
    if half_life is None:
        return positives.to_csr()
    halvings = np.minimum(data.ties.age(positives) / half_life, MAX_HALVINGS)
    return replace(positives, rating=(0.5**halvings).astype(np.float32)).to_csr(rated=True)


def masked(data: Prepared, settings: Settings, at_test_time: bool) -> sparse.csr_array:
    """Every item that a user had before, liked or not."""
    if not settings.benchmark.mask_seen:
        return sparse.csr_array(data.train.shape, dtype=np.float32)
    seen = data.training_rows.to_csr()
    return seen + data.validation_rows.to_csr() if at_test_time else seen


def cut_out(matrix: sparse.csr_array, users: np.ndarray, items: np.ndarray) -> sparse.csr_array:
    return matrix[users][:, items].sorted_indices()
