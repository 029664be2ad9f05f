"""Which rows are kept out of references, scores and training."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from recdq.digests.rows import Rows, event_keys, starts_run
from recdq.events.keys import NO_KEY, id_keys, mix
from recdq.events.values import one_chunk

# A row is known by its user, item and time, and by how many such rows come before it. So it stays
# in quarantine if its file is sorted or rewritten, and leaves once it has been mended.
SCHEMA = pa.schema(
    {
        "user": pa.string(),
        "item": pa.string(),
        "time": pa.timestamp("us", "UTC"),
        "copy": pa.int32(),
        "incident": pa.string(),
        "file": pa.string(),
        "row": pa.int64(),
    }
)
FREE = -1


def copies_before(keys: np.ndarray) -> np.ndarray:
    """For each key, how often it has occurred before."""
    order, places = np.argsort(keys, kind="stable"), np.arange(len(keys))
    copies = np.empty(len(keys), np.int32)
    copies[order] = places - np.maximum.accumulate(np.where(starts_run(keys[order]), places, 0))
    return copies


def quarantine_table(
    rows: Rows, incident: np.ndarray, ids: list[str], paths: list[str]
) -> pa.Table:
    """`rows` are a whole night's, and `incident` is an index into `ids` for each, or FREE."""
    held = rows.take(incident != FREE)
    copies = copies_before(rows.event_keys())[incident != FREE] if len(held) else []
    columns = [
        held.users.text.take(pa.array(held.user, mask=held.user < 0)),
        held.items.text.take(held.item),
        pa.nulls(len(held)) if held.time is None else held.time,
        copies,
        pa.array(ids, pa.string()).take(incident[incident != FREE]),
        pa.array(paths, pa.string()).take(held.file),
        held.row,
    ]
    return pa.table(columns, SCHEMA.names).cast(SCHEMA)


@dataclass(frozen=True)
class NightQuarantine:
    """The rows that one night's incidents hold."""

    incidents: list[str]
    events: np.ndarray | None = None  # sorted keys; None if the first incident holds every row
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # sorted, with copies
    incident: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))  # of each of `rows`

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        user, time = one_chunk(table["user"]), one_chunk(table["time"])
        users = np.where(user.is_valid().to_numpy(False), id_keys(user), NO_KEY)
        times = None if time.null_count else time.view(pa.int64()).to_numpy()
        events = event_keys(users, id_keys(one_chunk(table["item"])), times)
        rows = _with_copy(events, table["copy"].to_numpy())
        order, incidents = np.argsort(rows), one_chunk(table["incident"]).dictionary_encode()
        incident = incidents.indices.to_numpy().astype(np.int8)[order]
        return cls(incidents.dictionary.to_pylist(), np.sort(events), rows[order], incident)

    def find(self, keys: np.ndarray, seen: np.ndarray | None = None) -> np.ndarray:
        """Each event's incident, or FREE. Events that come in several calls need one `seen`."""
        if self.events is None:
            return np.zeros(len(keys), np.int8)
        found = np.full(len(keys), FREE, np.int8)
        listed, at = _among(self.events, keys)
        copies = copies_before(keys[listed])
        if seen is not None:
            copies += seen[at]
            np.add.at(seen, at, 1)
        held, at = _among(self.rows, _with_copy(keys[listed], copies))
        found[listed[held]] = self.incident[at]
        return found


Quarantine = dict[int, NightQuarantine]  # by night


def without_quarantined(rows: Rows, quarantine: Quarantine) -> Rows:
    """`rows` must have all of their users' rows of each night, in the source's order."""
    if not quarantine:
        return rows
    keep, listed = np.ones(len(rows), bool), np.flatnonzero(np.isin(rows.night, [*quarantine]))
    keys, nights = rows.take(listed).event_keys(), rows.night[listed]
    for night, held in quarantine.items():
        own = np.flatnonzero(nights == night)
        keep[listed[own]] = held.find(keys[own]) == FREE
    return rows.take(keep)


def _with_copy(events: np.ndarray, copies: np.ndarray) -> np.ndarray:
    return mix(events + copies.astype(np.uint64))


def _among(sorted_keys: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of those `keys` that are in `sorted_keys`, and their places there."""
    at = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    found = np.flatnonzero(sorted_keys[at] == keys) if len(sorted_keys) else at[:0]
    return found, at[found]
