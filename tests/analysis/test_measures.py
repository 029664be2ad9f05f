"""The kernels behind the analyses, against the definitions written out with dense arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from recdq.measures.fresh import History
from recdq.measures.jackknife import error_covariance
from recdq.measures.unseen import score_given

SEEDS = st.integers(0, 10_000)
WIDTHS = st.sampled_from([6, 20, 900])  # the widest takes the kernel's path for rare items


def rows(rng, users, items, fewest):
    dense = np.zeros((users, items))
    for row in dense:
        row[rng.choice(min(items, 14), rng.integers(fewest, 6), replace=False)] = 1
    return dense


@given(SEEDS, WIDTHS)
def test_the_jackknife_leaves_each_item_out(seed, items):
    dense = rows(np.random.default_rng(seed), 9, items, 2)
    together, counts = dense.T @ dense, dense.sum(0)

    def measures(kept):
        conditionals = together[np.ix_(kept, kept)] / counts[kept]
        return -np.log(counts[kept] / 9).mean(), -np.log(conditionals).mean()

    users = np.array([1, 4, 8])
    for user, found in zip(users, error_covariance(sparse.csr_array(dense), users), strict=True):
        own = np.flatnonzero(dense[user])
        left_out = np.array([measures(np.delete(own, at)) for at in range(len(own))])
        assert found == pytest.approx((len(own) - 1) * np.cov(left_out.T, ddof=0), abs=1e-10)


@given(SEEDS, WIDTHS, st.booleans())
def test_unseen_items_get_smoothed_probabilities(seed, items, is_list):
    rng = np.random.default_rng(seed)
    dense, targets = rows(rng, 5, items, 1), rows(rng, 4, items, 1)
    givens = targets if is_list else rows(rng, 4, items, 1)
    together, counts = dense.T @ dense, dense.sum(0)
    p = (counts + 0.5) / 6
    found = score_given(History(sparse.csr_array(dense)), *map(sparse.csr_array, (targets, givens)))
    for user in range(4):
        wanted, known = np.flatnonzero(targets[user]), np.flatnonzero(givens[user])
        pairs = [(i, j) for i in wanted for j in known]
        terms = [-np.log((together[i, j] + p[i]) / (counts[j] + 1)) * (i != j) for i, j in pairs]
        never = [i != j and together[i, j] == 0 for i, j in pairs]
        assert found.surprise[user] == pytest.approx(-np.log(p[wanted]).mean())
        assert found.conditional_surprise[user] == pytest.approx(np.mean(terms), abs=1e-10)
        assert found.unseen_pair_share[user] == pytest.approx(np.mean(never))
