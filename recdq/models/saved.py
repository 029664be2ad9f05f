"""A trained model as a folder of safetensors, JSON and Parquet. Loading it runs no stored code."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.torch
from scipy import sparse

from recdq.errors import InputError
from recdq.models.base import Model
from recdq.models.ranking import best_sellers, personal_top_k
from recdq.models.registry import create_model
from recdq.runtime.machine import resolve_device

FORMAT_VERSION = 1
MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
# Ends the name of a model with a boost, so that a release which would ignore the boost refuses it.
BOOSTED = "+boost"


def save_model(
    folder: Path | str,
    name: str,
    model: Model,
    train: sparse.csr_array,
    user_ids: pa.Array,
    item_ids: pa.Array,
    history: sparse.csr_array | None = None,
    history_user_ids: pa.Array | None = None,
    *,
    sales: np.ndarray | None = None,
    boost: np.ndarray | None = None,
) -> None:
    """Save a fitted model. The ids are those of the rows and columns of `train`.

    `history` is what to score from and to mask, where that is not `train`. It has the same columns
    and may hold weights. Its rows are `history_user_ids`, by default the rows of `train`.
    `sales` ranks the columns for users whom the model cannot serve, and `boost` has a factor for
    each column's scores.
    """
    by_item = {name: c for name, c in (("sales", sales), ("boost", boost)) if c is not None}
    folder = Path(folder)
    history = train if history is None else history
    history_user_ids = user_ids if history_user_ids is None else history_user_ids
    tables = {
        "items": pa.table({"item": item_ids.cast(pa.string())} | by_item),
        "train": _rows_table(train, user_ids, len(item_ids)).drop_columns("weights"),
        "history": _rows_table(history, history_user_ids, len(item_ids)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).unlink(missing_ok=True)  # written last, so half a save never loads
    for part, table in tables.items():
        pq.write_table(table, folder / f"{part}.parquet")
    state = {key: tensor.detach().cpu().contiguous() for key, tensor in model.state().items()}
    safetensors.torch.save_file(state, folder / WEIGHTS)
    manifest = {
        "format_version": FORMAT_VERSION,
        "model": name + BOOSTED * (boost is not None),
        "params": model.params.model_dump(mode="json"),
        "seed": int(model.seed),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    # safetensors leaves its file readable by the owner alone, whatever the umask
    (folder / WEIGHTS).chmod((folder / MANIFEST).stat().st_mode)


def _rows_table(matrix: sparse.csr_array, user_ids: pa.Array, items: int) -> pa.Table:
    if matrix.shape != (len(user_ids), items):
        raise InputError(
            f"A matrix of shape {matrix.shape} was given ids for "
            f"{len(user_ids)} users and {items} items."
        )
    offsets = pa.array(matrix.indptr, pa.int32())
    return pa.table(
        {
            "user": user_ids.cast(pa.string()),
            "items": pa.ListArray.from_arrays(offsets, matrix.indices.astype(np.int32)),
            "weights": pa.ListArray.from_arrays(offsets, matrix.data.astype(np.float32)),
        }
    )


@dataclass(frozen=True)
class Recommender:
    """A loaded model that speaks in the log's own ids."""

    name: str
    model: Model
    items: pd.Index
    trained_users: pd.Index
    history: sparse.csr_array
    history_users: pd.Index
    sales: np.ndarray
    boost: np.ndarray | None = None

    @property
    def users(self) -> pd.Index:
        """The users that the model knows. Others get the best sellers."""
        if self.model.reads_history:
            return self.history_users.union(self.trained_users, sort=False)
        return self.trained_users

    def recommend(self, users: Sequence[str], k: int = 10) -> pd.DataFrame:
        """Top-k lists, without the items in a user's history.

        The columns are user, rank (from 1), item, score and fallback, which is true where the
        model knows nothing of a user and the list is the recent best sellers.
        """
        asked = pd.Index([users] if isinstance(users, str) else [str(u) for u in users], dtype=str)
        # A user with no history is at position -1, which is the empty last row.
        rows = self.history[self.history_users.get_indexer(asked)]
        trained_rows = self.trained_users.get_indexer(asked)
        k = min(k, len(self.items))
        seed = self.model.seed
        [(items, scores)] = personal_top_k(
            self.model, trained_rows, rows, rows, k, seed, [self.boost]
        )
        fallback = items[:, 0] < 0
        items[fallback], scores[fallback] = best_sellers(
            self.sales, trained_rows[fallback], rows[fallback], k, seed
        )
        user, place = np.nonzero(items >= 0)
        return pd.DataFrame(
            {
                "user": asked[user],
                "rank": place + 1,
                "item": self.items[items[user, place]],
                "score": scores[user, place],
                "fallback": fallback[user],
            }
        )


def load_model(folder: Path | str, device: str = "cpu") -> Recommender:
    """Open a saved model, on `cpu` or `cuda`."""
    folder = Path(folder)
    try:
        return _load(folder, resolve_device(device))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder} does not hold a whole saved model: {error}.") from error


def _load(folder: Path, device: str) -> Recommender:
    manifest = json.loads((folder / MANIFEST).read_text())
    if manifest["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{folder} is saved in format {manifest['format_version']}, and this version of recdq "
            f"reads format {FORMAT_VERSION}; load it with the version that saved it."
        )
    name = manifest["model"].removesuffix(BOOSTED)
    model = create_model(name, manifest["params"], device, manifest["seed"])
    model.restore(safetensors.torch.load_file(folder / WEIGHTS, device=model.device))
    by_item = pq.read_table(folder / "items.parquet")
    items = _ids(by_item, "item")
    trained_users = _ids(pq.read_table(folder / "train.parquet", columns=["user"]), "user")
    table = pq.read_table(folder / "history.parquet")
    columns, weights = (table[part].combine_chunks() for part in ("items", "weights"))
    indptr = np.append(columns.offsets, columns.offsets[-1].as_py()).astype(np.int32)
    arrays = (np.array(weights.values), np.array(columns.values), indptr)
    history = sparse.csr_array(arrays, shape=(len(table) + 1, len(items)))
    history.check_format()
    if "sales" in by_item.column_names:
        sales = by_item["sales"].to_numpy()
    else:  # saved without times, so the best sellers are those of all its training rows
        trained = pq.read_table(folder / "train.parquet", columns=["items"])["items"]
        sales = np.bincount(trained.combine_chunks().flatten(), minlength=len(items))
    boost = by_item["boost"].to_numpy() if name != manifest["model"] else None
    users = _ids(table, "user")
    return Recommender(name, model, items, trained_users, history, users, sales, boost)


def _ids(table: pa.Table, column: str) -> pd.Index:
    return pd.Index(table[column].to_pandas(), dtype=str)
