"""Seeded rating matrices with skewed profile lengths, skewed popularity and latent tastes."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

TASTES = 200
# Users, items and entries.
SHAPES = {
    "small": (6_900, 9_400, 570_000),
    "dense": (69_000, 9_400, 5_700_000),
    "wide": (1_000_000, 500_000, 10_000_000),
    "netflix": (463_000, 18_000, 60_000_000),
}
KEPT = Path(__file__).parents[1] / ".peers" / "logs"
DAYS, LAST_DAY = 90, "2025-03-31"


def skewed_matrix(users: int, items: int, entries: int, seed: int) -> sparse.csr_array:
    """Log-normal profile lengths, Zipf-like popularity, and three tastes for each user."""
    rng = np.random.default_rng(seed)
    length = rng.lognormal(0, 1.1, users)
    length = np.clip(length * 1.3 * entries / length.sum(), 6, items / 2).astype(np.int64)
    user = np.repeat(np.arange(users), length)

    popularity = rng.permutation(1 / (np.arange(items) + 20.0))
    taste_weight = 1 / (np.arange(TASTES) + 5.0)
    taste_weight /= taste_weight.sum()
    item_taste = rng.choice(TASTES, items, p=taste_weight)
    user_tastes = rng.choice(TASTES, (users, 3), p=taste_weight)

    # Items stand in order of taste, so one taste's items are one stretch of the cumulative sum.
    by_taste = np.argsort(item_taste, kind="stable")
    cumulative = np.concatenate(([0], np.cumsum(popularity[by_taste])))
    edges = cumulative[np.searchsorted(item_taste[by_taste], np.arange(TASTES + 1))]
    taste = user_tastes[user, rng.integers(3, size=len(user))]
    on_taste = rng.random(len(user)) < 0.4
    low = np.where(on_taste, edges[taste], 0)
    high = np.where(on_taste, edges[taste + 1], cumulative[-1])
    drawn = np.searchsorted(cumulative, rng.uniform(low, high), side="right") - 1
    item = by_taste[np.minimum(drawn, items - 1)]

    pairs = np.sort(user * items + item)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # np.unique hashes, which takes minutes
    pairs = np.sort(rng.permutation(pairs)[:entries])
    user, item = np.divmod(pairs, items)
    liked = (user_tastes[user] == item_taste[item, None]).any(axis=1)
    bias = rng.normal(0, 0.4, users)[user] + rng.normal(0, 0.4, items)[item]
    rating = np.clip(np.rint(rng.normal(3.5 + 0.7 * liked + bias, 0.8)), 1, 5).astype(np.float32)
    coordinates = (user.astype(np.int32), item.astype(np.int32))
    return sparse.csr_array((rating, coordinates), shape=(users, items))


def shaped_matrix(shape: str, seed: int) -> sparse.csr_array:
    """Kept on disk, as the largest takes minutes and 10 GB to draw."""
    file = KEPT / f"{shape}-{seed}.npz"
    if not file.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        sparse.save_npz(file, skewed_matrix(*SHAPES[shape], seed), compressed=False)
    return sparse.load_npz(file)


def shaped_log(shape: str, seed: int) -> Path:
    file = KEPT / f"{shape}-{seed}.parquet"
    if not file.exists():
        write_log(shaped_matrix(shape, seed), file, seed)
    return file


def write_log(matrix: sparse.csr_array, file: Path, seed: int) -> None:
    """The matrix as a Parquet log in time order, spread evenly over the DAYS up to LAST_DAY."""
    rng, cells = np.random.default_rng(seed), matrix.tocoo()
    order = rng.permutation(matrix.nnz)
    end = np.datetime64(LAST_DAY, "s") + np.timedelta64(1, "D")
    before_end = np.linspace(DAYS * 86_400, 1, matrix.nnz).astype("timedelta64[s]")
    columns = {"user_id": cells.row[order], "item_id": cells.col[order]}
    columns |= {"rating": cells.data[order], "timestamp": end - before_end}
    pq.write_table(pa.table(columns), file)
