"""What every model promises, whatever its method."""

import numpy as np
import optuna
import pyarrow as pa
import pytest
import torch
from scipy import sparse

from recdq.models.registry import create_model, model_class, model_names
from recdq.models.saved import load_model, save_model
from tests.models.samples import binary, communities, fitted, lists_of, random_matrix, scores_of

pytestmark = pytest.mark.parametrize("name", model_names())
TRAIN = random_matrix(50, 70)


def test_scores_are_a_new_finite_float32_block(name):
    model = fitted(name, TRAIN)
    users = np.array([7, 3, 7])
    block = model.score(users, TRAIN[users])
    assert (block.shape, block.dtype, block.requires_grad) == ((3, 70), torch.float32, False)
    assert block.isfinite().all()
    before = block.clone()
    block.fill_(-1)
    assert torch.equal(model.score(users, TRAIN[users]), before)


def test_a_users_scores_do_not_depend_on_the_batch(name):
    model, users = fitted(name, TRAIN), np.array([41, 2, 17])
    alone = model.score(users, TRAIN[users])
    np.testing.assert_allclose(alone, scores_of(model, TRAIN)[users], rtol=1e-4, atol=1e-5)


def test_the_seed_decides_the_model(name):
    first, again, other = (scores_of(fitted(name, TRAIN, seed), TRAIN) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.array_equal(first, other) != model_class(name).stochastic


def test_a_refit_starts_afresh(name):
    model = fitted(name, random_matrix(30, 20, seed=5))
    model.fit(TRAIN, lambda _: 0.0)
    np.testing.assert_array_equal(scores_of(model, TRAIN), scores_of(fitted(name, TRAIN), TRAIN))


def test_the_matrix_and_the_global_generator_are_left_alone(name):
    train, generator = TRAIN.copy(), torch.get_rng_state()
    scores_of(fitted(name, train), train)
    assert (train != TRAIN).nnz == 0
    assert torch.equal(torch.get_rng_state(), generator)


def test_a_model_reads_what_it_says_it_reads(name):
    model, users = fitted(name, TRAIN), np.arange(5)
    if model.reads_history:
        changed = model.score(np.full(5, -1), TRAIN[users])
    else:
        changed = model.score(users, TRAIN[users + 5])
    assert torch.equal(changed, model.score(users, TRAIN[users]))


def test_an_empty_history_gets_a_full_list(name):
    lists = lists_of(fitted(name, TRAIN), sparse.csr_array((3, 70), dtype=np.float32))
    assert all(len(set(row)) == 10 and row.min() >= 0 for row in lists)


def test_wide_index_and_value_types_change_nothing(name):
    wide = TRAIN.astype(np.float64)
    wide.indptr, wide.indices = wide.indptr.astype(np.int64), wide.indices.astype(np.int64)
    model = fitted(name, wide.astype(np.float32))
    np.testing.assert_allclose(
        scores_of(model, wide), scores_of(fitted(name, TRAIN), TRAIN), rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize(
    "dense",
    [[[1]], np.ones((1, 6)), np.ones((6, 1)), np.ones((4, 5)), np.eye(5), np.tri(4)],
    ids=["one cell", "one user", "one item", "full", "no overlap", "one full row"],
)
def test_degenerate_matrices_give_lists_of_just_the_unseen_items(name, dense):
    train = binary(dense)
    for row, items in zip(train.toarray(), lists_of(fitted(name, train), train), strict=True):
        assert sorted(items[items >= 0]) == list(np.flatnonzero(row == 0))


def test_planted_communities_are_learnt(name):
    train, inside = communities()

    def share_inside(model):
        return np.take_along_axis(inside, lists_of(model, train, 5), axis=1).mean()

    brief = {"epochs": 20} if "epochs" in model_class(name).Params.model_fields else {}
    model = create_model(name, brief, "cpu", 0)
    model.fit(train, share_inside)
    assert share_inside(model) < 0.3 if name == "mostpop" else share_inside(model) > 0.9


def test_a_saved_model_scores_the_same(name, tmp_path):
    model = fitted(name, TRAIN, seed=3)
    save_model(tmp_path, name, model, TRAIN, *(pa.array(map(str, range(n))) for n in TRAIN.shape))
    loaded = load_model(tmp_path)
    assert loaded.model.params == model.params
    np.testing.assert_array_equal(scores_of(loaded.model, TRAIN), scores_of(model, TRAIN))


def test_every_point_drawn_from_the_search_space_is_valid(name):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    for _ in range(10):
        params = model_class(name).search_space(study.ask())
        assert create_model(name, params, "cpu", 0).params.model_dump().items() >= params.items()
