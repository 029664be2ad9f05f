from collections.abc import Callable
from functools import partial

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.models.contenders.protocol import LIST_LENGTH, Job, answer, time_lists


def prepare(train: sparse.csr_array, job: Job) -> Callable:
    matrix, name, params = sparse.csr_matrix(train), job["model"], job["params"]

    def work() -> Callable:
        with threadpool_limits(1, "blas"):  # as implicit asks: it runs threads of its own
            if name == "itemknn":
                model = CosineRecommender(K=params["neighbours"] + 1)  # it counts the item itself
            elif name == "wmf":
                model = AlternatingLeastSquares(
                    factors=params["factors"],
                    regularization=params["regularisation"],
                    alpha=1 + params["alpha"],  # its alpha is an entry's whole weight
                    iterations=params["epochs"],
                    random_state=0,
                )
            else:
                model = BayesianPersonalizedRanking(
                    factors=params["factors"] - 1,  # it adds a column for the items' biases
                    iterations=params["epochs"],
                    random_state=0,
                )
            model.fit(matrix, show_progress=False)
        seen = matrix.astype(np.float64) if name == "itemknn" else matrix
        items, _ = model.recommend(np.arange(matrix.shape[0]), seen, N=LIST_LENGTH)
        return lambda: items

    return work


if __name__ == "__main__":
    answer(partial(time_lists, prepare))
