"""Surprise and Conditional Surprise ("Quantifying User Coherence", Eq. 3-6 and 13).

With n users, c_i users of item i and c_ij users of both i and j:

    S(u)  = mean over i in u of -log(c_i / n)
    CS(u) = mean over all |u|² ordered pairs (i, j) in u of -log(c_ij / c_j)
"""

import numpy as np
from scipy import sparse

from recdq.errors import TooSmallError
from recdq.measures.pairs import sum_terms


def user_coherence(matrix: sparse.csr_array, cluster: str | None = None) -> dict[str, np.ndarray]:
    """Every measure for every row of a canonical CSR matrix whose stored entries all count as 1.

    An empty row has no measures (NaN) and is not one of the n users.
    """
    n_items = np.diff(matrix.indptr)
    users = np.count_nonzero(n_items)
    if users < 2:
        raise TooSmallError("Surprise compares users with each other, so it needs at least two.")
    log_c, log_c_squared, pair_terms, pair_terms_squared = sum_terms(matrix, cluster)
    length = np.where(n_items > 0, n_items, np.nan)
    mean_log_c = log_c / length
    surprise = np.log(users) - mean_log_c
    conditional = pair_terms / length**2
    share_of_catalogue = length / matrix.shape[1]
    return {
        "n_items": n_items,
        "surprise": surprise,
        "conditional_surprise": conditional,
        "pair_surprise": surprise + conditional,
        "surprise_std": _deviation(log_c_squared / length, mean_log_c),
        "conditional_surprise_std": _deviation(pair_terms_squared / length**2, conditional),
        "surprise_unnormalised": surprise * share_of_catalogue,
        "conditional_surprise_unnormalised": conditional * share_of_catalogue**2,
    }


def _deviation(mean_of_squares: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(mean_of_squares - mean**2, 0))
