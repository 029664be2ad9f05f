"""The section on a night's hardest and most changed users and items."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.events.keys import id_keys
from recdq.publish.report.page import Section, Table
from recdq.storage.bucket import rereading
from recdq.storage.documents import DamagedError
from recdq.storage.paths import Place
from recdq.storage.tables import open_table, read_table
from recdq.store.folder import INTERACTIONS, USERS, DatasetStore
from recdq.store.records import Night
from recdq.store.tables import ITEMS

TITLE = "Users and items"
LISTED = 10
MIN_ITEM_USERS = 10  # one interaction's RMSE_SC is noisy
BATCH_ROWS = 1_000_000
_SHORT_NAMES = {"conditional_surprise": "cs", "surprise": "s", "n_items": "n"}


@rereading
def rankings_section(store: DatasetStore, night: Night, previous: Night | None) -> Section | None:
    folder = store.run_folder(night)
    scored, items = (folder / USERS).exists(), _items(folder)
    tables, text = [], []
    if scored:
        hardest = _hardest_users(folder).itertuples()
        rows = [(row.user, f"{row.cs:.2f}", f"{row.s:.2f}", f"{row.n:,}") for row in hardest]
        tables.append(Table("Hardest users", ("User", "CS (nats)", "S (nats)", "Items"), rows))
    if items is not None:
        hardest = items[items.n >= MIN_ITEM_USERS].nlargest(LISTED, "error").itertuples()
        listed = [(row.Index, f"{row.error:.2f}", f"{row.n:,}") for row in hardest]
        note = f"Of items with {MIN_ITEM_USERS} users or more."
        tables.append(Table("Hardest items", ("Item", "Mean RMSE_SC", "Users"), listed, note))
    elif scored:
        text.append("Items are ranked by RMSE_SC, which was not measured tonight.")
    if previous and scored:
        with suppress(DamagedError, OSError):  # that night's damage is not this one's
            tables += _changes(folder, items, store.run_folder(previous), f"since {previous.date}")
    return Section(TITLE, text, tables=tables) if tables else None


def _changes(folder: Place, items: pd.DataFrame | None, old: Place, since: str) -> list[Table]:
    tables = []
    if (old / USERS).exists():
        rows = [
            (row.user, f"{row.cs_before:.2f} → {row.cs:.2f}", f"{row.n_before:,} → {row.n:,}")
            for row in _most_changed_users(folder, old).itertuples()
        ]
        tables.append(Table(f"Most changed users {since}", ("User", "CS (nats)", "Items"), rows))
    if items is not None and (before := _items(old)) is not None:
        both = items.join(before.add_suffix("_before"), how="inner")
        # In standard deviations of a count, or the most popular items would always lead.
        change = (both.n - both.n_before) / (both.n + both.n_before) ** 0.5
        counts = [
            (r.Index, f"{r.n_before:,} → {r.n:,}") for r in _largest(both, change).itertuples()
        ]
        tables.append(Table(f"Most changed items {since}", ("Item", "Users"), counts))
    return tables


def _largest(frame: pd.DataFrame, change: pd.Series) -> pd.DataFrame:
    return frame.loc[change[change != 0].abs().nlargest(LISTED).index]


def _user_batches(file: pq.ParquetFile, *columns: str) -> Iterator[pd.DataFrame]:
    """There may be too many users to hold their ids."""
    for batch in file.iter_batches(BATCH_ROWS, columns=["user", "conditional_surprise", *columns]):
        yield batch.to_pandas().rename(columns=_SHORT_NAMES)


def _hardest_users(folder: Place) -> pd.DataFrame:
    with open_table(folder / USERS) as file:
        tops = [
            users.nlargest(LISTED, "cs") for users in _user_batches(file, "surprise", "n_items")
        ]
    return pd.concat(tops).nlargest(LISTED, "cs") if tops else pd.DataFrame()


def _most_changed_users(folder: Place, old: Place) -> pd.DataFrame:
    """Users are matched by their keys, which take far less memory and time than their ids."""
    with open_table(old / USERS) as file:
        keys, cs, n = (np.empty(file.metadata.num_rows, kind) for kind in ("u8", "f4", "i4"))
        start = 0
        for users in _user_batches(file, "n_items"):
            own = slice(start, start := start + len(users))
            keys[own], cs[own], n[own] = _keys(users), users.cs, users.n
    if (keys[1:] < keys[:-1]).any():  # stored in the order of the ids
        order = np.argsort(keys)
        keys, cs, n = keys[order], cs[order], n[order]
    tops = []
    with open_table(folder / USERS) as file:
        for users in _user_batches(file, "n_items") if len(keys) else ():
            at = np.searchsorted(keys, wanted := _keys(users)).clip(max=len(keys) - 1)
            change = np.where(keys[at] == wanted, users.cs.to_numpy("f4") - cs[at], 0)
            users = users.assign(cs_before=cs[at], n_before=n[at], change=change)
            tops.append(_largest(users, users.change))
    both = pd.concat(tops, ignore_index=True) if tops else pd.DataFrame({"change": np.empty(0)})
    return _largest(both, both.change)


def _keys(users: pd.DataFrame) -> np.ndarray:
    return id_keys(pa.chunked_array(users.user).combine_chunks())


def _items(folder: Place) -> pd.DataFrame | None:
    """Each item's number of users and mean RMSE_SC. Older nights have only the interactions."""
    if (folder / ITEMS).exists():
        names = {"users": "n", "rmse_sc": "error"}
        return read_table(folder / ITEMS).to_pandas().set_index("item").rename(columns=names)
    if not (folder / INTERACTIONS).exists():
        return None
    with open_table(folder / INTERACTIONS) as file:
        sums = [
            pa.table(batch).group_by("item").aggregate([("rmse_sc", "sum"), ("rmse_sc", "count")])
            for batch in file.iter_batches(BATCH_ROWS, columns=["item", "rmse_sc"])
        ]
    if not sums:  # every user has been forgotten
        return None
    total = pa.concat_tables(sums).to_pandas().groupby("item").sum()
    return pd.DataFrame(
        {"n": total.rmse_sc_count, "error": total.rmse_sc_sum / total.rmse_sc_count}
    )
