from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from rectools.dataset import Dataset
from rectools.models import EASEModel
from scipy import sparse

from benchmarks.models.contenders import protocol


def prepare(train: sparse.csr_array, job: protocol.Job) -> Callable:
    users, items = train.nonzero()
    rows = {"user_id": users, "item_id": items, "weight": 1.0, "datetime": pd.Timestamp(0)}
    dataset = Dataset.construct(pd.DataFrame(rows))

    def work() -> Callable:
        model = EASEModel(regularization=job["params"]["regularisation"]).fit(dataset)
        lists = model.recommend(np.unique(users), dataset, protocol.LIST_LENGTH, filter_viewed=True)
        columns = (lists[name].to_numpy() for name in ("user_id", "rank", "item_id"))
        return lambda: protocol.lists_from_rows(*columns, train.shape[0])

    return work


if __name__ == "__main__":
    protocol.answer(partial(protocol.time_lists, prepare))
