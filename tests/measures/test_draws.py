from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recdq.measures import draws
from recdq.measures.order_statistics import quantiles
from recdq.runtime.cluster import Threads

seeds = st.integers(0, 2**64 - 1).map(np.uint64)


@given(seeds, st.integers(1, 3000), st.floats(0, 1))
def test_the_parts_of_a_permutation_hold_every_number_once(seed, size, share):
    cut = int(share * size)
    parts = draws.permuted(seed, size, 0, cut), draws.permuted(seed, size, cut, size - cut)
    assert np.concatenate(parts).tolist() == draws.permuted(seed, size, 0, size).tolist()
    assert sorted(np.concatenate(parts)) == list(range(size))


def test_a_permutation_sends_neighbours_anywhere():
    pairs = np.array([draws.permuted(draws.seeds(n)[0], 300, 7, 2) for n in range(5000)]) // 30
    assert stats.chisquare(np.bincount(pairs @ [10, 1])).pvalue > 0.001


def test_folds_are_equally_likely_whatever_the_entry_before():
    folds = draws.fold_numbers(draws.seeds(0)[0], 5_000_000_000, 100_000)
    assert stats.chisquare(np.bincount(folds[::2] * 10 + folds[1::2])).pvalue > 0.001


@pytest.mark.parametrize(("size", "count"), [(10**13, 50_000), (60_000, 50_000), (900, 900)])
def test_distinct_numbers_are_the_same_for_any_cut_and_evenly_spread(size, count):
    seed, cuts = draws.seeds(1)[0], [0, 1, size // 3, size // 3, size - 5, size]
    _, whole = draws.distinct(seed, size, count, 0, size)
    assert len(whole) == count and (np.diff(whole, prepend=-1, append=size) > 0).all()
    assert stats.kstest(whole / size, "uniform").pvalue > 0.001
    for start, stop in pairwise(cuts):
        before, part = draws.distinct(seed, size, count, start, stop)
        assert part.tolist() == whole[(whole >= start) & (whole < stop)].tolist()
        assert before == (whole < start).sum() or start == stop


@given(st.lists(st.lists(st.floats(-1e6, 1e6, width=32)), min_size=1).filter(any))
def test_quantiles_of_many_arrays_are_numpy_s(lists):
    arrays, pool, shares = [np.array(v, np.float32) for v in lists], Threads(2), (0, 0.05, 0.5, 1)
    values = np.concatenate(arrays).astype(float)
    found = quantiles(pool, pool.share(arrays), len(values), shares)
    np.testing.assert_allclose(found, np.quantile(values, shares), rtol=1e-12, atol=1e-9)
