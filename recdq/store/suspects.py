"""The accounts, items and example rows of a night's incidents, which its record must not name."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recdq.drift.results import Incident
from recdq.drift.sql import is_among
from recdq.storage.bucket import rereading
from recdq.storage.documents import DamagedError
from recdq.storage.tables import open_table, read_table
from recdq.store.folder import QUARANTINE, SUSPECTS, DatasetStore
from recdq.store.records import Night

MOST_ACCOUNTS = 200  # named in one incident's place
EXAMPLES = 5


def with_accounts(store: DatasetStore, night: Night, incident: Incident) -> Incident:
    """The incident with its accounts in `where` and in its condition, while the store has them."""
    with suppress(FileNotFoundError, DamagedError):
        if incident.accounts:
            rows = read_table(store.run_folder(night) / SUSPECTS).to_pylist()
            ids = [
                row["id"] for row in rows if (row["incident"], row["kind"]) == (incident.id, "user")
            ]
            column = night.intake.columns["user"]
            # A hash matches no row of the source, and part of a list is not the condition.
            usable = len(ids) <= MOST_ACCOUNTS and not night.settings["privacy"]["hash_ids"]
            terms = [is_among(column, ids), incident.condition] if ids and usable else []
            where = incident.where | ({column: ids[:MOST_ACCOUNTS]} if ids else {})
            return incident.model_copy(
                update={"where": where, "condition": " AND ".join(filter(None, terms)) or None}
            )
    return incident.model_copy(update={"condition": None}) if incident.accounts else incident


@rereading
def example_rows(store: DatasetStore, night: Night, incident: Incident) -> list[dict[str, Any]]:
    """A few of its quarantined rows: `user`, `item`, `time` in the dataset's zone, and the source's
    `file` and `row`."""
    local = pa.timestamp("us", night.settings["timezone"])
    with (
        suppress(FileNotFoundError, DamagedError),
        open_table(store.run_folder(night) / QUARANTINE) as file,
    ):
        for batch in file.iter_batches(2**16):
            if len(own := pa.table(batch).filter(pc.equal(batch["incident"], incident.id))):
                spread = range(0, len(own), max(len(own) // EXAMPLES, 1))[:EXAMPLES]
                rows = own.take([*spread]).select(["user", "item", "time", "file", "row"])
                return rows.set_column(2, "time", rows["time"].cast(local)).to_pylist()
    return []
