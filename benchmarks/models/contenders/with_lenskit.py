from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from lenskit import batch, topn_pipeline
from lenskit.data import from_interactions_df
from lenskit.knn import EASEScorer
from scipy import sparse

from benchmarks.models.contenders import protocol


def prepare(train: sparse.csr_array, job: protocol.Job) -> Callable:
    users, items = train.nonzero()
    dataset = from_interactions_df(pd.DataFrame({"user_id": users, "item_id": items}))

    def work() -> Callable:
        pipeline = topn_pipeline(EASEScorer(regularization=job["params"]["regularisation"]))
        pipeline.train(dataset)
        # One job: more would start worker processes, each with a copy of the weights.
        lists = batch.recommend(pipeline, np.unique(users), protocol.LIST_LENGTH, n_jobs=1)

        def collect() -> np.ndarray:
            rows = lists.to_df()
            columns = (rows[name].to_numpy() for name in ("user_id", "rank", "item_id"))
            return protocol.lists_from_rows(*columns, train.shape[0])

        return collect

    return work


if __name__ == "__main__":
    protocol.answer(partial(protocol.time_lists, prepare))
