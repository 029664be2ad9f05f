"""A window's sound events, cut by user into shards that can each be loaded anywhere."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.digests.manifest import Segment
from recdq.digests.quarantine import Quarantine, without_quarantined
from recdq.digests.rows import ANONYMOUS, Ids, Rows, concat
from recdq.digests.segments import (
    ALL_KEYS,
    SMALL_ROWS,
    Keys,
    key_ranges,
    read_events,
    read_items,
    read_rows,
)
from recdq.digests.window import Placed, Window, own
from recdq.events.coded import Events
from recdq.events.nights import NO_DAY
from recdq.events.times import DAY_MICROSECONDS
from recdq.events.values import one_chunk
from recdq.settings import Settings
from recdq.storage.paths import Place

Loader = Callable[[], Events]
_NO_TEXT = pa.array([], pa.string())


@dataclass
class _Reader:
    """All that a worker needs to read its shards from the store."""

    folder: Place
    segments: list[Placed]
    nights: set[int]
    quarantine: Quarantine
    roles: set[str]
    items: Ids  # without their text
    by_text: np.ndarray  # each item's place in the order of text
    _codes: dict[str, np.ndarray] = field(default_factory=dict)

    def load(self, keys: Keys) -> Events:
        rows = concat(
            [own(self._read(s, keys), s, files, self.nights) for s, files in self.segments]
        )
        rows = without_quarantined(rows, self.quarantine)
        rows = rows.take(rows.user != ANONYMOUS)
        dated = NO_DAY not in self.nights
        midnights = (
            rows.night.astype(np.int64) * DAY_MICROSECONDS
            if dated and "time" not in self.roles
            else None
        )
        return Events(
            user=rows.user,
            item=self.by_text[rows.item],
            user_ids=rows.users.text,
            item_ids=pa.nulls(len(self.items)),
            time=rows.time if "time" in self.roles else midnights,
            day=rows.night if dated else None,
            rating=rows.rating if "rating" in self.roles else None,
        )

    def _read(self, segment: Segment, keys: Keys) -> Rows:
        if segment.rows <= SMALL_ROWS and keys == ALL_KEYS:
            rows = read_rows(self.folder, segment)
            codes = self.items.find(rows.items.keys).astype(np.int32)
            return replace(rows, item=codes[rows.item], items=self.items, columns={}, row=None)
        if segment.name not in self._codes:
            theirs = read_items(self.folder, segment.name, ("key",))["key"].to_numpy()
            self._codes[segment.name] = self.items.find(theirs).astype(np.int32)
        return read_events(self.folder, segment, keys, self.items, self._codes[segment.name])


def shards_of(
    window: Window, quarantine: Quarantine, settings: Settings, shard_rows: int
) -> tuple[list[Loader], pa.Array]:
    """Loaders of about `shard_rows` events each, and the sorted ids of the items that they code."""
    reader, item_ids = _reader(window, quarantine, settings)
    rows = sum(count.kept for count in window.counts.values())
    return [partial(reader.load, keys) for keys in key_ranges(rows, shard_rows)], item_ids


def events_of(
    window: Window, quarantine: Quarantine, settings: Settings, user_share: float = 1.0
) -> Events:
    """The window in memory, or the users whose keys are in its first `user_share`."""
    reader, item_ids = _reader(window, quarantine, settings)
    events = reader.load((0, min(int(user_share * 2**64), 2**64)))
    order = pc.sort_indices(events.user_ids).to_numpy()
    user = np.argsort(order).astype(np.int32)[events.user]
    return replace(
        events, user=user, user_ids=events.user_ids.take(order), item_ids=item_ids
    ).compact()


def _reader(window: Window, quarantine: Quarantine, settings: Settings) -> tuple[_Reader, pa.Array]:
    segments = list(window.segments(window.nights))
    items, unmerged = Ids(np.empty(0, np.uint64), _NO_TEXT), list[Ids]()
    for at, (segment, _) in enumerate(segments, 1):
        if segment.rows <= SMALL_ROWS:
            theirs = read_rows(window.place, segment).items
        else:
            table = read_items(window.place, segment.name)
            theirs = Ids(table["key"].to_numpy(), one_chunk(table["item"]))
        unmerged.append(
            theirs.take(np.flatnonzero(items.find(theirs.keys) < 0)) if len(items) else theirs
        )
        if at == len(segments) or sum(map(len, unmerged)) > 2**18:
            merged, unmerged = [items, *unmerged], []
            text = pa.concat_arrays([ids.text for ids in merged])
            items, _ = Ids.of(text, np.concatenate([ids.keys for ids in merged]))
    order = pc.sort_indices(items.text).to_numpy()
    roles = {*window.columns, *["rating"] * bool(settings.events.negative)}
    nights = set(window.nights)
    own_quarantine = {night: held for night, held in quarantine.items() if night in nights}
    by_text = np.argsort(order).astype(np.int32)
    reader = _Reader(
        window.place, segments, nights, own_quarantine, roles, Ids(items.keys, _NO_TEXT), by_text
    )
    return reader, items.text.take(order)
