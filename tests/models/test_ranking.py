import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse, stats

from recdq.errors import InputError, RecdqError
from recdq.models.factors import FactorModel
from recdq.models.kernels.selection import choose_with_torch, largest, tie_salts
from recdq.models.ranking import BOOSTED_ITEMS, personal_top_k, top_k


class Table(FactorModel):
    """A model whose scores are given."""

    cells_at_once = 500

    def __init__(self, scores):
        super().__init__(None)
        self.scores = torch.tensor(np.asarray(scores), dtype=torch.float32)

    def fit(self, train, validate): ...
    def memory(self, users, items, entries): ...

    def score(self, users, history):
        return self.scores[users]


def rank(scores, k, seed=0, masked=None, users=None):
    model = Table(scores)
    users = np.arange(len(scores)) if users is None else users
    masked = np.zeros((len(users), model.scores.shape[1])) if masked is None else masked
    exclude = sparse.csr_array(np.asarray(masked, np.float32))
    return top_k(model, users, exclude, exclude, k, seed)


cells = st.floats(width=32, allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0, -np.inf])
blocks = arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=150), elements=cells)


@given(blocks, st.integers(1, 160), st.integers(0, 2**40))
def test_lists_hold_what_a_full_sort_puts_first(scores, k, seed):
    masked = np.random.default_rng(seed).random(scores.shape) < 0.3
    items, values = rank(scores, k, seed, masked)
    for row, hidden, listed, listed_values in zip(scores, masked, items, values, strict=True):
        best = np.sort(row[~hidden & (row > -np.inf)])[::-1][:k]
        chosen = listed[: len(best)]
        assert list(row[chosen]) == list(best) == list(listed_values[: len(best)])
        assert len(set(chosen)) == len(best) and not hidden[chosen].any()
        assert (listed[len(best) :] == -1).all() and (listed_values[len(best) :] == -np.inf).all()


@given(blocks, st.integers(1, 160))
def test_the_gpu_route_gives_the_same_lists_as_the_cpu_route(scores, k):
    block, salts = torch.tensor(scores), tie_salts(np.arange(len(scores)), 4)
    columns = np.full((len(scores), k), -1, np.int32)
    values = np.full(columns.shape, -np.inf, np.float32)
    choose_with_torch(block, salts, 1, columns, values)
    np.testing.assert_array_equal((columns, values), largest(block, k, salts, positive=True))


def test_a_block_large_enough_for_threads():
    scores = np.random.default_rng(0).permutation(900 * 3001).reshape(900, -1) - 2e6
    columns, _ = largest(torch.tensor(scores).float(), 20, np.zeros(900, np.int64))
    np.testing.assert_array_equal(columns, np.argsort(-scores)[:, :20])


def test_ties_favour_no_item():
    items, _ = rank(np.ones((6000, 30)), 3)
    assert items.dtype == np.int32
    for place in items.T:
        assert stats.chisquare(np.bincount(place, minlength=30)).pvalue > 0.001


def test_ties_follow_the_seed_and_the_user_and_not_the_batch():
    scores, some = np.zeros((40, 100)), np.array([31, 4])
    np.testing.assert_array_equal(rank(scores, 5, users=some)[0], rank(scores, 5)[0][some])
    assert (rank(scores, 5, seed=1)[0] != rank(scores, 5)[0]).mean() > 0.9


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_a_score_that_is_not_a_number_is_an_error(nan):
    scores = np.ones((20, 200))
    scores[13, 150] = nan
    with pytest.raises(RecdqError, match="not numbers"):
        rank(scores, 1)


def test_no_users_give_no_rows():
    assert rank(np.ones((2, 4)), 3, users=np.arange(0))[0].shape == (0, 3)


def test_a_list_has_at_least_one_place():
    with pytest.raises(InputError, match="at least 1"):
        rank(np.ones((2, 4)), 0)


def test_scores_of_the_wrong_width_are_an_error():
    with pytest.raises(RecdqError, match=r"shape \(2, 4\) for 2 users and 5 items"):
        rank(np.ones((2, 4)), 1, masked=np.zeros((2, 5)))


@given(st.integers(0, 99), st.sampled_from([-1024, 0, 64]), st.sampled_from([0.25, 1, 8]))
def test_a_boost_does_the_same_whatever_the_origin_and_unit_of_the_scores(seed, origin, unit):
    rng, items = np.random.default_rng(seed), BOOSTED_ITEMS + 100
    scores, boost = rng.permutation(items), rng.lognormal(0, 1, items).astype("f4")
    model, nothing = Table([origin + unit * scores]), sparse.csr_array((1, items), dtype="f4")
    model.reads_history = False
    plain, boosted = personal_top_k(model, np.array([0]), nothing, nothing, 10, 0, [None, boost])
    assert list(plain[0][0]) == list(np.argsort(-scores)[:10])
    assert list(boosted[0][0]) == list(np.argsort(-np.maximum(scores - 100, 0) * boost)[:10])
