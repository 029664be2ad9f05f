"""Plain, slow readings of the equations, which the quick kernels are tested against."""

import math
from statistics import fmean, pstdev

import numpy as np


def coherence(profiles):
    """Eq. 1-6 and 13 of the coherence paper, for a list of sets of items."""
    n = len(profiles)

    def p(*items):
        return sum(set(items) <= profile for profile in profiles) / n

    rows = []
    for u in profiles:
        surprises = [-math.log(p(i)) for i in u]
        conditionals = [-math.log(p(i, j) / p(j)) for i in u for j in u]
        rows.append(
            {
                "surprise": fmean(surprises),
                "conditional_surprise": fmean(conditionals),
                "pair_surprise": fmean(-math.log(p(i, j)) for i in u for j in u),
                "surprise_std": pstdev(surprises),
                "conditional_surprise_std": pstdev(conditionals),
                "surprise_sum": sum(surprises),
                "conditional_surprise_sum": sum(conditionals),
            }
        )
    return rows


def k_core(pairs, k):
    pairs = set(pairs)
    while True:
        users, items = ([pair[side] for pair in pairs] for side in (0, 1))
        kept = {(u, i) for u, i in pairs if users.count(u) >= k and items.count(i) >= k}
        if kept == pairs:
            return kept
        pairs = kept


def plain_svd(matrix, k):
    u, sigma, vt = np.linalg.svd(matrix, full_matrices=False)
    return u[:, :k], sigma[:k], vt[:k].T


def rebuild(matrix, perturbed, k):
    """Eq. 6-13 of the structure paper as printed, on dense arrays. Returns M̃, σᴾ and σ̃."""
    u, sigma, v = plain_svd(perturbed, k)
    gram_change = matrix.T @ matrix - perturbed.T @ perturbed
    corrected = np.sqrt(sigma**2 + np.diag(v.T @ gram_change @ v))
    return u @ np.diag(corrected) @ v.T, sigma, corrected


def fresh(histories, nights):
    """Each returning user's match, affinity, fresh CS and unseen share. Both map users to sets."""
    n = len(histories)

    def count(*items):
        return sum(set(items) <= history for history in histories.values())

    def p(i):
        return (count(i) + 0.5) / (n + 1)

    def given(i, j):
        return (count(i, j) + p(i)) / (count(j) + 1)

    def affinity(u, v):
        known = [i for i in nights[u] if count(i)]
        return fmean(math.log(given(i, j) / p(i)) for i in known for j in histories[v])

    users = sorted(nights)
    b = np.array([[affinity(u, v) for v in users] for u in users])
    z = (b - b.mean(0)) / b.std(0)
    rows = []
    for at, u in enumerate(users):
        pairs = [(i, j) for i in nights[u] for j in histories[u]]
        others = np.delete(z[at], at)
        ties = np.isclose(others, z[at, at], rtol=0, atol=1e-6)
        rows.append(
            {
                "match": np.mean(np.where(ties, 0.5, others < z[at, at])),
                "affinity": b[at, at],
                "conditional_surprise": fmean(-math.log(given(i, j)) for i, j in pairs),
                "unseen_pair_share": fmean(count(i, j) == 0 for i, j in pairs),
            }
        )
    return rows
