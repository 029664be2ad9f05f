"""How far each user's S and CS depend on which of their items happened to be logged."""

import numpy as np
from scipy import sparse

from recdq.measures.conditionals import log_count_sums


def error_covariance(matrix: sparse.csr_array, users: np.ndarray) -> np.ndarray:
    """A 2×2 covariance of (S, CS) for each of `users`, who need two items or more.

    It is the leave-one-item-out jackknife, with the counts c_i and c_ij held as they are.
    """
    own = matrix[users]
    lengths = np.diff(own.indptr)
    row = np.repeat(np.arange(len(users)), lengths)
    log_c = np.log(np.bincount(matrix.indices)[own.indices])
    log_pairs, _ = log_count_sums(matrix, own, own, np.zeros(matrix.shape[1]))

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(row, values, len(users))

    left = lengths[row] - 1
    mean_log_c = (total(log_c)[row] - log_c) / left
    # An item takes its row and its column of pairs with it, and they share the diagonal.
    conditional = mean_log_c - (total(log_pairs)[row] - 2 * log_pairs + log_c) / left**2
    deviations = [values - (total(values) / lengths)[row] for values in (-mean_log_c, conditional)]
    products = np.array([[total(a * b) for b in deviations] for a in deviations])
    return np.moveaxis(products * (lengths - 1) / lengths, -1, 0)
