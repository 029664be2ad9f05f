"""The section on a night's hardest and most changed users and items."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa

from recdq.publish.report.page import Section, Table
from recdq.storage.documents import DamagedError
from recdq.storage.paths import Place
from recdq.storage.tables import open_table, read_table
from recdq.store.folder import INTERACTIONS, SUSPECTS, USERS, DatasetStore
from recdq.store.records import Night

LISTED = 10
MIN_ITEM_USERS = 10  # one interaction's RMSE_SC is noisy
BATCH_ROWS = 2_000_000


def rankings_section(store: DatasetStore, night: Night, previous: Night | None) -> Section | None:
    folder = store.run_folder(night)
    users, items = _users(folder), _items(folder)
    tables, text = _suspects(folder), []
    if users is not None:
        hardest = users.nlargest(LISTED, "cs").itertuples()
        rows = [(row.Index, f"{row.cs:.2f}", f"{row.s:.2f}", f"{row.n:,}") for row in hardest]
        tables.append(Table("Hardest users", ("User", "CS (nats)", "S (nats)", "Items"), rows))
    if items is not None:
        hardest = items[items.n >= MIN_ITEM_USERS].nlargest(LISTED, "error").itertuples()
        listed = [(row.Index, f"{row.error:.2f}", f"{row.n:,}") for row in hardest]
        note = f"Of items with {MIN_ITEM_USERS} users or more."
        tables.append(Table("Hardest items", ("Item", "Mean RMSE_SC", "Users"), listed, note))
    elif users is not None:
        text.append("Items are ranked by RMSE_SC, which was not measured tonight.")
    if previous and users is not None:
        with suppress(DamagedError):  # that night's damage is not this one's
            tables += _changes(users, items, store.run_folder(previous), f"since {previous.date}")
    return Section("Users and items", text, tables=tables) if tables else None


def _changes(
    users: pd.DataFrame, items: pd.DataFrame | None, old: Place, since: str
) -> list[Table]:
    tables = []
    if (before := _users(old)) is not None:
        both = users.join(before.add_suffix("_before"), how="inner")
        rows = [
            (row.Index, f"{row.cs_before:.2f} → {row.cs:.2f}", f"{row.n_before:,} → {row.n:,}")
            for row in _largest(both, both.cs - both.cs_before).itertuples()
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


def _suspects(folder: Place) -> list[Table]:
    """Those of the leading alert."""
    rows = read_table(folder / SUSPECTS).to_pylist() if (folder / SUSPECTS).exists() else []
    tables = []
    for kind in ("user", "item"):
        if own := [r for r in rows if (r["kind"], r["slice"]) == (kind, rows[0]["slice"])]:
            title = f"Suspect {kind}s" + (f" in {own[0]['slice']}" if own[0]["slice"] else "")
            form = ",.0f" if all(row["value"].is_integer() for row in own) else ",.2f"
            listed = [(row["id"], format(row["value"], form)) for row in own[:LISTED]]
            tables.append(Table(title, (kind.title(), own[0]["why"].capitalize()), listed))
    return tables


def _users(folder: Place) -> pd.DataFrame | None:
    if not (folder / USERS).exists():
        return None
    names = {"user": "user", "conditional_surprise": "cs", "surprise": "s", "n_items": "n"}
    table = read_table(folder / USERS, list(names))
    return table.rename_columns(names).to_pandas().set_index("user")


def _items(folder: Place) -> pd.DataFrame | None:
    """Each item's number of users and mean RMSE_SC, without all interactions in memory at once."""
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
