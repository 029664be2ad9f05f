"""S and CS of items that users have not had: a held-out item, or a recommended list.

Probabilities are `History`'s smoothed ones, as such a pair may never have occurred.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from recdq.measures.conditionals import log_count_sums
from recdq.measures.fresh import History


@dataclass(frozen=True)
class UnseenScores:
    surprise: np.ndarray
    conditional_surprise: np.ndarray
    unseen_pair_share: np.ndarray


def score_given(
    history: History, targets: sparse.csr_array, givens: sparse.csr_array
) -> UnseenScores:
    """Means of -log p_i and -log p(i|j), for i in a row of `targets` and j in that of `givens`.

    No row may be empty. As in Eq. 6, an item is no surprise given itself. So a list's own
    measures are those of the list given the list.
    """
    probability, counts = history.probability, history.counts
    log_pairs, unseen = log_count_sums(history.matrix, targets, givens, probability)
    n_targets, n_givens = np.diff(targets.indptr), np.diff(givens.indptr)
    row = np.repeat(np.arange(len(n_targets)), n_targets)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(row, values, len(n_targets))

    in_both = targets.multiply(givens)
    terms = n_targets * (givens @ np.log1p(counts)) - total(log_pairs)
    terms -= in_both @ (np.log1p(counts) - np.log(counts + probability))
    pairs = n_targets * n_givens
    return UnseenScores(
        surprise=total(-np.log(probability[targets.indices])) / n_targets,
        conditional_surprise=terms / pairs,
        unseen_pair_share=(total(unseen) - in_both @ (counts == 0)) / pairs,
    )
