import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import recdq
from benchmarks.generated import skewed_matrix
from benchmarks.perturbed import folds, sampled
from recdq.errors import TooSmallError
from recdq.measures import spectrum
from recdq.measures.operators import operator
from recdq.measures.spectrum import leading_vectors
from tests import oracles


def ratings(users=400, items=300, rated=True):
    matrix = skewed_matrix(users, items, users * items // 12, seed=1)
    return matrix if rated else matrix.sign()


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("rated", [True, False])
@pytest.mark.parametrize(("users", "items", "rank"), [(400, 300, 50), (90, 500, 22), (600, 60, 15)])
def test_each_interaction_follows_the_equations(users, items, rank, rated):
    matrix = ratings(users, items, rated)
    dense, cells = matrix.toarray().astype(float), matrix.nonzero()
    u, sigma, v = oracles.plain_svd(dense, rank)
    expected = np.full(matrix.nnz, np.nan)
    for members, fold in folds(matrix, seed=3):
        perturbed = fold.matrix.toarray().astype(float)
        expected[members] = np.abs(dense - oracles.rebuild(dense, perturbed, rank)[0])[cells][
            members
        ]
    expected /= rms((dense - u * sigma @ v.T)[cells])

    measured = recdq.interaction_complexity(matrix, seed=3)
    assert stats.spearmanr(measured, expected).statistic > 0.999
    assert np.abs(measured - expected).mean() < 0.01


@pytest.mark.parametrize("rank", [50, 70])
def test_the_dataset_measures_follow_the_equations(rank):
    matrix = ratings()
    dense = matrix.toarray().astype(float)
    perturbed = sampled(matrix, 0.1, 0.7, seed=5)
    rebuilt, sigma, corrected = oracles.rebuild(
        dense, perturbed.matrix.toarray().astype(float), rank
    )
    u, plain_sigma, v = oracles.plain_svd(dense, rank)
    cells = (perturbed.rows, perturbed.columns)
    rmse = rms((dense - rebuilt)[cells])
    expected = {
        "rmse": rmse,
        "rmse_sc": rmse / rms((dense - u * plain_sigma @ v.T)[cells]),
        "d_sc": np.abs(corrected - sigma).mean(),
        "d_spec": (np.abs(corrected - sigma) / sigma).mean(),
    }
    measured = recdq.structural_complexity(matrix, seed=5, rank=rank)
    assert vars(measured) == pytest.approx(expected, rel=0.01)


@given(st.integers(0, 10**6), st.booleans())
def test_a_perturbation_changes_what_the_paper_says_and_nothing_else(seed, rated):
    matrix = ratings(60, 50, rated)
    perturbed = sampled(matrix, 0.2, 0.7, seed)
    before, after = matrix.toarray(), perturbed.matrix.toarray()
    moved = matrix.nnz * (6 if rated else 20) // 100
    assert ((before > 0) & (after == 0)).sum() == ((before == 0) & (after > 0)).sum() == moved
    assert sorted(after[after > 0]) == sorted(matrix.data)
    listed = np.zeros(matrix.shape, bool)
    listed[perturbed.rows, perturbed.columns] = True
    assert (
        listed.sum() == len(perturbed.rows) == (matrix.nnz * 14 // 100 if rated else 0) + 2 * moved
    )
    assert (before == after)[~listed].all()
    np.testing.assert_array_equal(perturbed.true_values, before[perturbed.rows, perturbed.columns])


@pytest.mark.parametrize("rated", [True, False])
def test_folds_are_disjoint_and_each_shuffles_or_moves_all_of_its_entries(rated):
    matrix = ratings(60, 50, rated)
    before, cells, seen = matrix.toarray(), matrix.nonzero(), []
    for members, fold in folds(matrix, seed=0):
        after = fold.matrix.toarray()
        np.testing.assert_array_equal(*(np.delete(m[cells], members) for m in (before, after)))
        assert sorted(after[after > 0]) == sorted(matrix.data)
        assert (after[cells][members] > 0).tolist() == [rated] * len(members)
        assert (after != before).any()
        seen += members.tolist()
    assert sorted(seen) == list(range(matrix.nnz))


def test_entries_move_to_all_the_empty_cells_of_a_matrix_that_has_too_few():
    dense = np.ones((20, 20), np.float32)
    dense[[0, 7, 19], [0, 3, 19]] = 0
    after = sampled(sparse.csr_array(dense), 0.1, 0.7, seed=0).matrix.toarray()
    assert after[dense == 0].tolist() == [1, 1, 1]
    assert (after == 0).sum() == 39


def test_entries_are_drawn_in_proportion_to_their_time():
    matrix = ratings()
    times = np.random.default_rng(0).permutation(matrix.nnz).astype(float)
    perturbed = sampled(matrix, 0.05, 1, seed=0, times=times + 1e9)
    drawn = sparse.csr_array((times, matrix.indices, matrix.indptr))[
        perturbed.rows, perturbed.columns
    ]
    assert drawn.mean() / matrix.nnz == pytest.approx(2 / 3, abs=0.03)  # the mean of density 2t


def test_scores_stay_with_their_entries_when_rows_are_unsorted():
    matrix = ratings()
    order = np.lexsort((-matrix.indices, matrix.nonzero()[0]))
    unsorted = sparse.csr_matrix(
        (matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape
    )
    expected = recdq.interaction_complexity(matrix)[order]
    np.testing.assert_array_equal(recdq.interaction_complexity(unsorted), expected)
    np.testing.assert_array_equal(unsorted.indices, matrix.indices[order])


def test_the_unit_of_ratings_does_not_matter_and_a_zero_is_an_entry():
    matrix = ratings()
    matrix.data[::7] = 0
    scores = recdq.interaction_complexity(matrix)
    assert len(scores) == matrix.nnz
    np.testing.assert_allclose(recdq.interaction_complexity(matrix * 2.0**50), scores, atol=1e-4)


def test_repeats_make_two_seeds_agree_better():
    def agreement(repeats):
        scores = (recdq.interaction_complexity(ratings(), seed, repeats=repeats) for seed in (0, 1))
        return stats.spearmanr(*scores).statistic

    assert agreement(4) > agreement(1) + 0.05


@pytest.mark.parametrize(
    ("matrix", "says"),
    [
        (sparse.eye_array(5, format="csr"), "at least"),
        (sparse.csr_array(np.ones((20, 20))), "exactly"),
    ],
)
def test_a_matrix_with_no_measure_is_refused(matrix, says):
    with pytest.raises(TooSmallError, match=says):
        recdq.structural_complexity(matrix)


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])  # the second takes the PyTorch operator
def test_both_operators_find_the_singular_values(device):
    matrix = ratings()
    products = operator(matrix, device, 2)
    start = products.put(np.random.default_rng(0).standard_normal((300, 30), np.float32))
    squares, vectors = leading_vectors(products, start, 20)
    dense, v, weights = matrix.toarray(), products.get(vectors), np.linspace(0, 2, 30)
    sigma = oracles.plain_svd(dense, 20)[1]
    np.testing.assert_allclose(products.get(squares)[:20] ** 0.5, sigma, 1e-3)
    np.testing.assert_allclose(products.squares(vectors), ((dense @ v) ** 2).sum(0), 1e-4)
    [(_, errors)] = products.errors(vectors, weights, None, lambda errors, _: errors)
    expected = (dense - dense @ v * weights @ v.T)[matrix.nonzero()]
    np.testing.assert_allclose(errors, expected, atol=1e-3)


def awkward(kind):
    rng, dense = np.random.default_rng(0), ratings().toarray()
    return {
        "ordinary": dense,
        "steep": dense * rng.lognormal(0, 3, dense.shape),
        "flat": np.eye(400, 300) + 0.01 * dense,
        "low rank": dense[:, :12].repeat(25, 1),
        "two communities": sparse.block_diag([dense[:380, :280], np.ones((20, 20))]).toarray(),
    }[kind].astype(np.float32)


@pytest.mark.parametrize("filtered", [True, False])
@pytest.mark.parametrize("kind", ["ordinary", "steep", "flat", "low rank", "two communities"])
def test_both_solvers_find_the_singular_values(monkeypatch, kind, filtered):
    monkeypatch.setattr(spectrum, "MOST_ENTRIES_A_COLUMN_TO_FILTER", 1000 * filtered)
    dense, start = awkward(kind), np.random.default_rng(0).standard_normal((300, 34), np.float32)
    squares, vectors = leading_vectors(operator(sparse.csr_array(dense), "cpu", 1), start, 20)
    expected = oracles.plain_svd(dense.astype(float), 20)[1] ** 2
    np.testing.assert_allclose(squares[:20], expected, rtol=0.01, atol=1e-5 * expected[0])
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(34), atol=1e-3)
