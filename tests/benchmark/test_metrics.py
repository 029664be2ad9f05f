import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from recdq.benchmark.metrics import LIST_LENGTH, column, user_metrics

ITEMS = 40
items = st.integers(0, ITEMS - 1)
a_user = st.tuples(
    st.lists(items, min_size=1, max_size=LIST_LENGTH, unique=True), st.sets(items, min_size=1)
)


@given(st.lists(a_user, min_size=1, max_size=6))
def test_every_metric_agrees_with_trec_eval(users):
    lists = np.full((len(users), LIST_LENGTH), -1)
    relevant = np.zeros((len(users), ITEMS))
    for row, (listed, wanted) in enumerate(users):
        lists[row, : len(listed)] = listed
        relevant[row, list(wanted)] = 1
    ours = user_metrics(lists, sparse.csr_array(relevant))

    truth = {str(u): {str(i): 1 for i in wanted} for u, (_, wanted) in enumerate(users)}
    for k in (10, 20):
        run = {
            str(u): {str(item): -float(rank) for rank, item in enumerate(listed[:k])}
            for u, (listed, _) in enumerate(users)
        }
        names = {"recall": f"recall_{k}", "precision": f"P_{k}", "ndcg": f"ndcg_cut_{k}"}
        names["mrr"] = "recip_rank"
        theirs = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(run)
        for name, trec_name in names.items():
            expected = [theirs[str(u)][trec_name] for u in range(len(users))]
            assert column(ours, f"{name}@{k}") == pytest.approx(expected)


def test_an_empty_place_is_not_the_previous_users_last_item():
    relevant = sparse.csr_array(np.array([[0, 0, 1], [1, 0, 0]]))
    assert not user_metrics(np.full((2, LIST_LENGTH), -1), relevant).any()
