"""One user's or item's scores on the latest nights, found by id."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recdq.publish import addresses
from recdq.publish.report.overview import trail_to
from recdq.publish.report.page import Page, Search, Section, Table
from recdq.publish.report.wording import UNKNOWN, counted, day
from recdq.publish.standing import LOOK_BACK, Standing
from recdq.storage.bucket import rereading
from recdq.storage.documents import DamagedError
from recdq.storage.paths import Place
from recdq.storage.tables import open_table
from recdq.store.folder import INTERACTIONS, USERS, DatasetStore
from recdq.store.records import Night
from recdq.store.tables import ITEMS

MOST_NIGHTS = 14
MOST_ROWS = 3_000_000  # that are searched before older nights are given up


def lookup_page(store: DatasetStore, typed: str) -> Page:
    wanted = re.sub(r"^(-?\d+)\.0+$", r"\1", typed.strip())  # as a log's ids are read
    search = Search(addresses.of_lookup(store.name), typed)
    verdict, findings, tables = "Look up a user or an item", list[str](), list[Table]()
    if wanted:
        verdict, findings, tables = _answer(store, wanted)
    sections = [Section("Scores", tables=tables)] * bool(tables)
    sections.append(Section("Look up an id", search=search))
    return Page(
        f"{store.name} · look-up", verdict, findings, [], sections, trail=trail_to(store.name)
    )


def _answer(store: DatasetStore, wanted: str) -> tuple[str, list[str], list[Table]]:
    users, items, nights, findings = [], [], [*_searched(store)], []
    for night in nights:
        folder = store.run_folder(night)
        try:
            users += [_user_row(night, row) for row in _find(folder / USERS, "user", wanted)]
            items += [(day(night.date), *cells) for cells in _item_cells(night, folder, wanted)]
        except (DamagedError, OSError, ValueError):
            findings.append(f"The tables of {night.date} cannot be read, and were not searched.")
    if not nights:
        return "There are no scores to search", ["No recent night has a table of scores."], []
    findings.insert(
        0, f"This searched {counted(len(nights), 'night')}, up to {day(nights[0].date)}."
    )
    if not (users or items):
        findings.append(
            "Only users and items with enough interactions in the window are scored. Quarantined "
            "rows do not count, and a forgotten user is in no table."
        )
        if nights[0].settings.get("privacy", {}).get("hash_ids"):
            findings.append("This dataset hashes its users' ids, so look a user up by the hash.")
        return f"No scores were found for {wanted}", findings, []
    header = ("Night", "CS (nats)", "Among users, by CS", "S (nats)", "Items")
    tables = [
        Table("As a user", header, users),
        Table("As an item", ("Night", "Mean RMSE_SC", "Users"), items),
    ]
    kinds = " and item" if users and items else ""
    return f"{'User' if users else 'Item'}{kinds} {wanted}", findings, tables


def _searched(store: DatasetStore) -> Iterator[Night]:
    """Latest first. A large log's one night takes as long to search as a small one's fourteen."""
    recent = islice(Standing(store).nights(), LOOK_BACK)
    kept = (n for n in recent if n.scores and {USERS, ITEMS} & {*n.tables})
    rows = 0
    for night in islice(kept, MOST_NIGHTS):
        assert night.scores is not None
        size = night.scores.interactions if _has_only_interactions(night) else night.scores.users
        if rows and rows + size > MOST_ROWS:
            return
        rows += size
        yield night


def _has_only_interactions(night: Night) -> bool:
    """Version 0.1 wrote no table of items."""
    return INTERACTIONS in night.tables and ITEMS not in night.tables


@rereading
def _find(table: Place, column: str, wanted: str) -> list[dict[str, Any]]:
    """Only the row groups that have the id are read whole."""
    found = []
    if table.exists():
        with open_table(table) as file:
            for group in range(file.num_row_groups):
                ids = file.read_row_group(group, [column])[column].cast(pa.string())
                if pc.any(is_wanted := pc.equal(ids, wanted)).as_py():
                    others = [name for name in file.schema_arrow.names if name != column]
                    found += file.read_row_group(group, others).filter(is_wanted).to_pylist()
    return found


def _user_row(night: Night, row: dict[str, Any]) -> tuple[str, ...]:
    cs, among = row["conditional_surprise"], UNKNOWN
    if night.scores and (spread := night.scores.distributions.get("conditional_surprise")):
        passed = [float(share) for share, value in spread.quantiles.items() if cs > value]
        among = f"harder than {max(passed):.0%}" if passed else "in the easiest 5%"
    return day(night.date), f"{cs:.2f}", among, f"{row['surprise']:.2f}", f"{row['n_items']:,}"


def _item_cells(night: Night, folder: Place, wanted: str) -> list[tuple[str, str]]:
    if not _has_only_interactions(night):
        rows = _find(folder / ITEMS, "item", wanted)
        return [(f"{row['rmse_sc']:.2f}", f"{row['users']:,}") for row in rows]
    errors = [row["rmse_sc"] for row in _find(folder / INTERACTIONS, "item", wanted)]
    return [(f"{sum(errors) / len(errors):.2f}", f"{len(errors):,}")] if errors else []
