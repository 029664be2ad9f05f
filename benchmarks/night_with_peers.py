"""Runs in LensKit's environment: a night as its users would write it, with the SciPy baselines.

It does less: one draw of the dataset's RMSE_SC, and no drift, intervals, store or report.
"""

import sys

import numpy as np
import pandas as pd
from lenskit import batch, topn_pipeline
from lenskit.data import ItemListCollection, from_interactions_df
from lenskit.knn import EASEScorer
from lenskit.metrics import NDCG, RunAnalysis
from scipy import sparse

from benchmarks import baselines

IDS = ["user_id", "item_id"]
TEST_USERS = 10_000
rng = np.random.default_rng(0)


def validated(rows: pd.DataFrame) -> pd.DataFrame:
    tonight = rows[rows["timestamp"] >= rows["timestamp"].max().normalize()]
    assert tonight.notna().all(axis=None) and tonight["rating"].between(0, 5).all()
    assert tonight.duplicated().mean() < 0.9
    return rows.sort_values("timestamp").drop_duplicates(IDS, keep="last").sort_values(IDS)


def core(rows: pd.DataFrame) -> pd.DataFrame:
    while True:
        user, item = (rows.groupby(column)[column].transform("size") >= 5 for column in IDS)
        if (user & item).all():
            return rows
        rows = rows[user & item]


def to_matrix(rows: pd.DataFrame) -> sparse.csr_array:
    cells = tuple(pd.factorize(rows[column], sort=True)[0].astype(np.int32) for column in IDS)
    return sparse.csr_array((rows["rating"].to_numpy(np.float32), cells))


def conditional_surprise(positives: pd.DataFrame) -> pd.Series:
    values = baselines.coherence_by_dense_blocks(to_matrix(positives).sign())[1]
    return pd.Series(values, np.unique(positives["user_id"]))


def shuffled_errors(matrix: sparse.csr_array, members: np.ndarray) -> np.ndarray:
    perturbed, cells = matrix.copy(), matrix.tocoo()
    perturbed.data[members] = rng.permutation(matrix.data[members])
    factors = baselines.decompose(perturbed)
    rebuilt = baselines.rebuilt_cells(matrix, factors, cells.row[members], cells.col[members])
    return np.abs(matrix.data[members] - rebuilt)


def interaction_errors(rows: pd.DataFrame) -> pd.Series:
    matrix, errors = to_matrix(rows), np.empty(len(rows))
    for members in np.array_split(rng.permutation(len(rows)), 10):
        errors[members] = shuffled_errors(matrix, members)
    return pd.Series(errors, rows.index)


def fit(rows: pd.DataFrame) -> object:
    pipeline = topn_pipeline(EASEScorer(regularization=250))
    pipeline.train(from_interactions_df(rows[IDS]))
    return pipeline


def ndcg(pipeline: object, held_out: pd.DataFrame) -> float:
    lists = batch.recommend(pipeline, held_out["user_id"].unique(), 20, n_jobs=1)
    analysis = RunAnalysis(NDCG(10))
    truth = ItemListCollection.from_df(held_out[IDS], "user_id")
    return analysis.measure(lists, truth).list_metrics().mean().item()


def main(log: str) -> None:
    rows = validated(pd.read_parquet(log))
    positives = core(rows[rows["rating"] > 3])
    conditional_surprise(positives)
    rated = core(rows)
    matrix = to_matrix(rated)
    baselines.decompose(matrix)
    shuffled_errors(matrix, rng.choice(matrix.nnz, matrix.nnz // 10, replace=False))
    interaction_errors(rated)

    age = positives.groupby("user_id")["timestamp"].rank(method="first", ascending=False)
    tested = positives["user_id"].isin(rng.permutation(positives["user_id"].unique())[:TEST_USERS])
    test, validation = (positives[tested & (age == nth)] for nth in (1, 2))
    train = positives[~tested | (age > 2)]
    place = conditional_surprise(train).rank(pct=True)
    errors = interaction_errors(rated.drop(test.index.union(validation.index))).loc[train.index]

    print("vanilla", ndcg(fit(train), test))
    print("sc-low", ndcg(fit(train[errors.groupby(train["user_id"]).rank(pct=True) <= 0.3]), test))
    coherent = [fit(train[train["user_id"].map(place) <= beta]) for beta in (0.1, 0.2, 0.3)]
    validation, test = (part[part["user_id"].map(place) <= 0.1] for part in (validation, test))
    print("coherent", ndcg(max(coherent, key=lambda model: ndcg(model, validation)), test))


if __name__ == "__main__":
    main(sys.argv[1])
