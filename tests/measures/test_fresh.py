import numpy as np
import pytest
from scipy import sparse

from recdq.measures.fresh import History
from tests import oracles


@pytest.mark.parametrize("seed", range(5))
def test_fresh_scores_follow_their_definitions(seed):
    rng = np.random.default_rng(seed)
    before, tonight = rng.random((14, 20)) < 0.25, rng.random((8, 20)) < 0.2
    before[:, -2:] = False  # items that are new tonight
    before[:-1, 0] = tonight[:, 0] = True
    before[-1] = False  # a user code that is not in the history
    histories = {u: set(np.flatnonzero(row)) for u, row in enumerate(before) if row.any()}
    nights = {u + 2: set(np.flatnonzero(row)) for u, row in enumerate(tonight)}

    history = History(sparse.csr_array(before.astype(np.float32)))
    scores = history.score(np.arange(2, 10), sparse.csr_array(tonight.astype(np.float32)))
    for user, expected in enumerate(oracles.fresh(histories, nights)):
        assert {name: getattr(scores, name)[user] for name in expected} == pytest.approx(expected)


def test_match_is_one_half_when_histories_tell_nothing():
    rng = np.random.default_rng(0)
    before, tonight = (sparse.csr_array(rng.random((600, 80)) < 0.2).astype("f4") for _ in range(2))
    assert History(before).score(np.arange(600), tonight).match.mean() == pytest.approx(
        0.5, abs=0.04
    )
    assert History(before).score(np.arange(600), before).match.mean() > 0.99
