import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import recdq
from benchmarks.generated import skewed_matrix
from recdq.errors import InputError
from recdq.matrix import sharded
from recdq.runtime import cluster, sizing
from tests import oracles

profiles = st.lists(st.sets(st.integers(0, 24), min_size=1), min_size=2, max_size=9)


def to_csr(sets, items=25):
    return sparse.csr_array([[float(item in each) for item in range(items)] for each in sets])


@given(profiles)
def test_every_measure_follows_its_equation(sets):
    measured = recdq.user_coherence(to_csr(sets)).to_dict("records")
    for row, expected, profile in zip(measured, oracles.coherence(sets), sets, strict=True):
        expected["surprise_unnormalised"] = expected.pop("surprise_sum") / 25
        expected["conditional_surprise_unnormalised"] = (
            expected.pop("conditional_surprise_sum") / 25**2
        )
        assert row == pytest.approx(expected | {"n_items": len(profile)}, abs=1e-6)


def test_a_catalogue_too_wide_for_a_dense_matrix():
    rng = np.random.default_rng(0)
    columns = rng.choice(3_000_000, 40, replace=False)
    sets = [set(rng.choice(columns, rng.integers(1, 20)).tolist()) for _ in range(15)]
    rows, items = zip(*[(user, item) for user, s in enumerate(sets) for item in s], strict=True)
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, items)), shape=(15, 3_000_000))
    expected = [row["conditional_surprise"] for row in oracles.coherence(sets)]
    assert recdq.user_coherence(matrix)["conditional_surprise"].tolist() == pytest.approx(expected)


def test_threads_give_the_dense_result_bit_for_bit_alike(monkeypatch):
    matrix = skewed_matrix(3000, 700, 150_000, seed=0)
    dense = (matrix.toarray() > 0).astype(float)
    together, lengths = dense.T @ dense, dense.sum(1)
    terms = -np.log(np.maximum(together, 1) / np.maximum(together.diagonal(), 1))
    results = []
    monkeypatch.setattr(sharded, "ENTRIES_WORTH_THREADS", 0)
    for cores in (1, 3):
        monkeypatch.setattr(cluster, "cores", lambda cores=cores: cores)
        results.append(recdq.user_coherence(matrix)["conditional_surprise"].to_numpy())
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], ((dense @ terms) * dense).sum(1) / lengths**2)


@pytest.mark.parametrize(("items", "groups"), [(700, 2), (700, 7), (200_000, 3), (40, 60)])
def test_groups_of_items_give_what_one_group_gives(monkeypatch, items, groups):
    matrix = skewed_matrix(1500, items, 60_000, seed=0)
    whole = recdq.user_coherence(matrix)
    monkeypatch.setattr(sizing, "PAIR_ENTRIES_AT_ONCE", matrix.nnz / groups)
    monkeypatch.setattr(sizing, "PAIR_ENTRIES_AT_ONCE_PER_USER", 0)
    assert sizing.plan_pairs(matrix.nnz, 1500, 1, 1e9)[0] >= groups
    np.testing.assert_allclose(recdq.user_coherence(matrix), whole, atol=1e-9)


def test_an_empty_row_is_no_user_and_a_stored_zero_is_no_interaction():
    sets = [{0, 1}, {1, 2}, {0, 1, 2}]
    matrix = to_csr([sets[0], {3}, *sets[1:]])
    matrix.data[2] = 0
    measured = recdq.user_coherence(matrix)
    assert measured.drop(columns="n_items").iloc[1].isna().all()
    expected = [row["surprise"] for row in oracles.coherence(sets)]
    assert measured["surprise"].dropna().tolist() == pytest.approx(expected)
    assert matrix.nnz == 8


@pytest.mark.parametrize(
    ("matrix", "says"),
    [
        (to_csr([{1, 2}]), "at least two"),
        (sparse.csr_array((4, 4)), "at least two"),
        (np.ones((3, 3)), "sparse matrix"),
        (sparse.csr_array([[1, np.nan], [1, 1]]), "NaN"),
        (sparse.coo_array(([1, 1, 1], ([0, 0, 1], [1, 1, 0]))), "twice"),
    ],
)
def test_what_cannot_be_measured_is_refused(matrix, says):
    with pytest.raises(InputError, match=says):
        recdq.user_coherence(matrix)
