import ctypes
import gc
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from benchmarks.generated import skewed_matrix
from recdq.models.kernels.sparse_inverse import inverse_by_iteration
from recdq.models.registry import model_names
from tests.models.samples import fitted, lists_of, random_matrix

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc"),
]
# What the interpreter and the allocator may take beside a model's arrays.
SLACK = 8_000_000


def peak_of(work):
    """What `work` returns, and the most resident bytes that it adds."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    return work(), status("VmHWM") - before


def assert_within_estimate(name, train, **params):
    fitted(name, random_matrix(300, 300), **params)  # loads the code
    model, peak = peak_of(lambda: fitted(name, train, **params))
    assert peak - SLACK <= model.memory(*train.shape, train.nnz)
    return model


def generated(users, items, entries):
    matrix = skewed_matrix(users, items, entries, seed=0).sign()
    return matrix[np.diff(matrix.indptr) > 0][:, np.unique(matrix.indices)]


@pytest.mark.parametrize("name", model_names())
def test_a_fit_stays_within_its_estimate(name):
    assert_within_estimate(name, generated(2000, 3000, 100_000))


@pytest.mark.floors
@pytest.mark.parametrize("name", model_names())
@pytest.mark.parametrize("size", [(20_000, 8000, 2_000_000), (5000, 40_000, 400_000)], ids=str)
def test_a_large_fit_stays_within_its_estimate(name, size):
    assert_within_estimate(name, generated(*size))


def test_ease_serves_100_000_items_exactly_where_users_are_few():
    """Each of 1,000 users has their own hundred items."""
    item = np.arange(100_000)
    train = sparse.csr_array((np.ones(len(item), "f4"), (item % 1000, item)))
    model = assert_within_estimate("ease", train)
    assert model.memory(*train.shape, train.nnz) < 1e9
    history = sparse.eye_array(50, len(item), dtype="f4", format="csr")
    assert (lists_of(model, history, k=99) % 1000 == np.arange(50)[:, None]).all()


@pytest.mark.floors
def test_ease_serves_100_000_items_and_users_in_bounded_memory():
    """Items come in scattered sets of four, and each user has three of one set."""
    items = 100_000
    sets = np.random.default_rng(0).permutation(items).astype(np.int32).reshape(-1, 4)
    owned = np.concatenate([np.delete(sets, lacking, axis=1) for lacking in range(4)])
    arrays = (np.ones(owned.size, "f4"), np.sort(owned).ravel(), 3 * np.arange(items + 1))
    train = sparse.csr_array(arrays, shape=(items, items))
    model = assert_within_estimate("ease", train, block_items=256, weights_per_item=10)
    assert model.memory(items, items, train.nnz) < 1e9
    lists, peak = peak_of(lambda: lists_of(model, train[:3000], k=1))
    np.testing.assert_array_equal(lists[:, 0], sets[:3000, 0])
    assert peak < 3e8  # all those users' scores would take 1.2 GB


def test_ease_s_products_with_the_gram_matrix_hold_one_copy_of_it():
    item = np.random.default_rng(0).integers(3000, size=600_000, dtype=np.int32)
    x = sparse.csr_array((np.ones(len(item), "f4"), item, np.arange(0, len(item) + 1, 6, "i4")))
    inverse_by_iteration(x[:100, :100], 500, 64, 100)  # loads the code
    tracemalloc.start()
    assert inverse_by_iteration(x, 500, 1500, 100) is not None
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 1500 * 3000 + 2 * 8 * (x.T @ x).nnz
