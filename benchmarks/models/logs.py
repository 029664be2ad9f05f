"""The logs that models are measured on, each as one fixed split."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.generated import skewed_matrix
from benchmarks.models.scoring import Split
from recdq.matrix.entries import Entries

RATING_FILES = {"ml-1m-half": ("ml-1m-half.dat.gz", "::"), "amazon": ("amazon.tsv.gz", "\t")}
GENERATED = "generated-5m"
LOGS = ("ml-100k", *RATING_FILES, GENERATED)


def load_split(log: str, folder: Path) -> Split:
    """ML-100K has its own split. The others are split 80/10/10 at random."""
    if log == "ml-100k":
        rows = pd.read_csv(folder / "ml-100k-split.csv")
        return _split(rows.user, rows["item"], rows.part.str[:2].map({"tr": 0, "va": 1, "te": 2}))
    if log == GENERATED:
        user, item = skewed_matrix(50_000, 10_000, 5_000_000, seed=0).tocoo().coords
    else:
        name, separator = RATING_FILES[log]
        rows = pd.read_csv(folder / name, sep=separator, header=None, engine="python")
        rows = rows[rows[2] > 3].drop_duplicates([0, 1])
        (user, users), (item, items) = pd.factorize(rows[0]), pd.factorize(rows[1])
        order = np.lexsort((item, user))
        core = Entries(user[order], item[order], (len(users), len(items))).core(5)
        kept = np.isin(user, core.user) & np.isin(item, core.item)
        user, item = user[kept], item[kept]
    return _split(user, item, np.random.default_rng(0).choice(3, len(user), p=[0.8, 0.1, 0.1]))


def _split(user: np.ndarray, item: np.ndarray, part: np.ndarray) -> Split:
    """Users and items with no training row are dropped, as not every peer can hold them."""
    user, item, part = np.asarray(user), np.asarray(item), np.asarray(part)
    users, items = np.unique(user[part == 0]), np.unique(item[part == 0])
    known = np.isin(user, users) & np.isin(item, items)
    cells = np.stack([np.searchsorted(users, user), np.searchsorted(items, item)]).astype(np.int32)

    def matrix(chosen: np.ndarray) -> sparse.csr_array:
        values = np.ones(chosen.sum(), np.float32)
        return sparse.csr_array((values, tuple(cells[:, chosen])), shape=(len(users), len(items)))

    return Split(*(matrix(known & (part == number)) for number in range(3)))
