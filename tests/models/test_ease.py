import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

from recdq.errors import InputError
from recdq.models import inverse
from recdq.models.kernels.sparse_inverse import inverse_by_iteration
from recdq.models.registry import create_model
from tests.models.samples import binary, communities, fitted, random_matrix, scores_of


def weights_by_regression(train, penalty):
    """Each item's ridge regression on all the others, with no use of the closed form."""
    x = train.toarray().astype(float)
    weights = np.zeros((x.shape[1], x.shape[1]))
    for item in range(x.shape[1]):
        others = np.delete(np.arange(x.shape[1]), item)
        gram = x[:, others].T @ x[:, others] + penalty * np.eye(len(others))
        weights[others, item] = np.linalg.solve(gram, x[:, others].T @ x[:, item])
    return weights


def weights_of(model, items):
    return scores_of(model, binary(np.eye(items)))


@given(st.integers(2, 80), st.integers(2, 80), st.sampled_from([1, 20, 500]))
def test_both_exact_forms_are_ridge_regressions(users, items, penalty):
    train = random_matrix(users, items)
    history = sparse.random_array((5, items), density=0.5, dtype="f4", rng=0).tocsr()
    scores = scores_of(fitted("ease", train, regularisation=penalty), history)
    np.testing.assert_allclose(scores, history @ weights_by_regression(train, penalty), atol=1e-4)


def test_a_block_that_holds_every_item_is_exact():
    train = random_matrix(60, 40)
    model = fitted("ease", train, regularisation=5, exact_up_to=10, block_items=40)
    np.testing.assert_allclose(weights_of(model, 40), weights_by_regression(train, 5), atol=1e-5)


def test_blocks_gather_related_items():
    train, _ = communities(users=400, items=160, groups=16)
    model = fitted("ease", train, regularisation=5, exact_up_to=10, block_items=48)
    np.testing.assert_allclose(weights_of(model, 160), weights_by_regression(train, 5), atol=1e-5)


def test_an_item_keeps_its_largest_weights_of_either_sign():
    train = random_matrix(60, 40)
    exact = weights_by_regression(train, 5)
    expected = exact * (np.abs(exact) >= np.sort(np.abs(exact), axis=0)[-6])
    model = fitted("ease", train, regularisation=5, exact_up_to=10, weights_per_item=6)
    np.testing.assert_allclose(weights_of(model, 40), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "part"), [((25, 20), "weights"), ((20, 50), "inverse"), ((50, 50), "indptr")]
)
def test_each_form_comes_back_from_its_state(shape, part):
    train = random_matrix(*shape)
    model, restored = fitted("ease", train, exact_up_to=30), create_model("ease", {}, "cpu", 0)
    assert part in model.state()
    restored.restore(model.state())
    np.testing.assert_array_equal(scores_of(restored, train), scores_of(model, train))


def test_a_singular_problem_says_what_to_change():
    with pytest.raises(InputError, match="too small to solve; raise it"):
        fitted("ease", binary(np.ones((4, 4))), regularisation=1e-12)


def thin(users, items, seed=0, length=4):
    """Weighted rows of a few items each, some of them popular, and an item that stands alone."""
    rng = np.random.default_rng(seed)
    user, item = (
        np.arange(users).repeat(length),
        (items * rng.random(length * users) ** 2).astype(int),
    )
    some = sparse.csr_array((rng.uniform(0.2, 1, len(user)), (user, item)), (users, items))
    return sparse.csr_array(sparse.block_diag([some, [[1]]]), dtype=np.float32)


def exact_inverse(x, penalty):
    dense = x.toarray().astype(float)
    return np.linalg.inv(dense.T @ dense + penalty * np.eye(x.shape[1]))


@given(st.integers(1, 300), st.integers(1, 200), st.sampled_from([1, 20, 500]), st.floats(0, 1))
@example(2000, 1300, 20, 1.0)
@example(2000, 1300, 20, 0.5)
@pytest.mark.parametrize("length", [4, 12])  # XᵀX is made only from the shorter profiles
def test_iteration_finds_the_inverse(length, users, items, penalty, share_of_rows):
    x, rows = thin(users, items, length=length), 1 + int(share_of_rows * items)
    found = inverse_by_iteration(x, penalty, rows, most_steps=100)
    np.testing.assert_allclose(found, exact_inverse(x, penalty)[:rows], atol=1e-5 / penalty)


@pytest.mark.parametrize(("most_steps", "factorised"), [(100, False), (2, True)])
def test_a_very_sparse_log_is_factorised_only_if_iteration_stalls(
    monkeypatch, most_steps, factorised
):
    calls, factorise = [], inverse._by_cholesky
    monkeypatch.setattr(inverse, "_by_cholesky", lambda *x: calls.append(x) or factorise(*x))
    monkeypatch.setattr(inverse, "FEWEST_STEPS", 1)
    monkeypatch.setattr(inverse, "MOST_STEPS", most_steps)
    x = thin(1200, 1500)
    found = inverse.inverse_gram(x, 250, "cpu")
    np.testing.assert_allclose(found, exact_inverse(x, 250), atol=4e-8)
    assert bool(calls) == factorised


def test_iteration_is_for_wide_logs_and_not_for_dense_ones():
    assert inverse.steps_worth_taking(20_000, 500_000, 20_000) >= inverse.FEWEST_STEPS
    assert inverse.steps_worth_taking(10_000, 4_000_000, 10_000) < inverse.FEWEST_STEPS
