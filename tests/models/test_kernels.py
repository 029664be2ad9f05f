import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

from recdq.kernels.products import (
    as_panels,
    dense_times_panels,
    sparse_times_dense,
    sparse_times_sparse,
)
from recdq.kernels.tensors import SparseMatrix
from recdq.models.kernels.gradients import paired_dots, sparse_product

sides = st.integers(1, 40)
widths = st.sampled_from([1, 5, 63, 64, 65, 128, 200, 1088])


def weighted(rows, columns, density=0.3):
    return sparse.random_array((rows, columns), density=density, dtype="f4", rng=rows).tocsr()


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


@given(sides, sides, widths)
@example(700, 600, 640)
@example(700, 600, 650)
def test_products_agree_with_numpy(rows, inner, width):
    left, right = weighted(rows, inner), normal(inner, width)
    dense = left.toarray()
    expected = dense.astype(float) @ right
    assert_close(sparse_times_dense(left, right), expected)
    assert_close(sparse_times_sparse(left, sparse.csr_array(right)), expected)
    assert_close(dense_times_panels(dense, as_panels(right.T), width), expected)
    assert_close(sparse_times_sparse(left, left.T.tocsr(), lower=True), np.tril(dense @ dense.T))


def test_mismatched_shapes_never_reach_a_kernel():
    with pytest.raises(ValueError, match="cannot be multiplied"):
        sparse_times_dense(weighted(3, 5), normal(4, 64))


def assert_same_value_and_gradients(actual, expected, inputs):
    assert_close(actual.detach(), expected.detach())
    slopes = torch.tensor(normal(*actual.shape))
    gradients = (torch.autograd.grad(output, inputs, slopes) for output in (actual, expected))
    for ours, theirs in zip(*gradients, strict=True):
        assert_close(ours, theirs)


@given(sides, sides, widths)
def test_a_sparse_product_has_the_gradient_of_a_dense_one(rows, inner, width):
    left, right = weighted(rows, inner), torch.tensor(normal(inner, width), requires_grad=True)
    product = sparse_product(SparseMatrix(left, "cpu"), right)
    assert_same_value_and_gradients(product, torch.tensor(left.toarray()) @ right, [right])


@given(sides, sides, widths, st.integers(1, 4))
def test_paired_dots_have_the_gradient_of_gathered_rows(users, items, width, partners):
    rng = np.random.default_rng(0)
    left, right = (torch.tensor(normal(n, width) / 4, requires_grad=True) for n in (users, items))
    rows, columns = rng.integers(users, size=50), rng.integers(items, size=(50, partners))
    expected = torch.einsum("nd,nmd->nm", left[rows], right[torch.tensor(columns)])
    dots = paired_dots(left, right, rows, columns)
    assert_same_value_and_gradients(dots, expected, [left, right])
