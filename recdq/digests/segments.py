"""Rows as Parquet, laid out so that any range of users can be read alone."""

import functools
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.digests.manifest import Segment
from recdq.digests.rows import ANONYMOUS, Ids, Rows, distinct, starts_run
from recdq.errors import RecdqError
from recdq.events.keys import id_keys
from recdq.events.values import one_chunk
from recdq.sources.formats import may_pass
from recdq.storage.paths import Place

Keys = tuple[int, int]  # a range of users' keys, without its end
ALL_KEYS: Keys = (0, 2**64)
BUCKETS = 256  # of keys; a row group holds a power of two of them
GROUP_ROWS = 2**14
SMALL_ROWS = 2**15  # a read of fewer stays in memory, for a backfill's next night
_BUCKET = 2**64 // BUCKETS
_WATCHED = "watched:"


class DigestLostError(RecdqError):
    """A digest was deleted or damaged while a run needed it. The next run makes it again."""


def key_ranges(rows: int, most: int) -> list[Keys]:
    """Equal ranges of users, each with at `most` so many of the rows if they are evenly spread."""
    size = 2**64 >> (max(rows - 1, 0) // most).bit_length()
    return [(start, start + size) for start in range(0, 2**64, size)]


def write_segment(folder: Place, rows: Rows) -> Segment:
    """`rows` are compact and in order."""
    first = starts_run(rows.user) & (rows.user != ANONYMOUS)
    # An id is written once, on its user's first row.
    columns = {"user": rows.users.text.take(pa.array(rows.user, mask=~first))}
    for name in ("item", "night", "time", "rating", "file", "row"):
        columns |= {} if (values := getattr(rows, name)) is None else {name: values}
    columns |= {_WATCHED + name: codes for name, codes in rows.columns.items()}
    notes = {"labels": json.dumps(rows.labels), "unwatched": json.dumps(sorted(rows.unwatched))}
    table = pa.table(columns, metadata=notes)

    groups = min(2 ** (len(rows) // GROUP_ROWS // 2).bit_length(), BUCKETS)
    buckets = range(0, BUCKETS, BUCKETS // groups)
    edges = np.searchsorted(rows.user_keys(), np.array([b * _BUCKET for b in buckets], np.uint64))
    spans = {
        b: s for b, s in zip(buckets, pairwise([*edges, len(rows)]), strict=True) if s[0] < s[1]
    }
    spread = dict.fromkeys(columns.keys() & {"item", "time", "row"}, "BYTE_STREAM_SPLIT")
    options = {"compression": "zstd", "write_statistics": False}
    coded = [name for name in columns if name not in (*spread, "user")]
    with pq.ParquetWriter(
        content := pa.BufferOutputStream(),
        table.schema,
        use_dictionary=coded,
        column_encoding=spread,
        **options,
    ) as writer:
        for start, end in spans.values():
            writer.write_table(table[start:end], end - start)
    items = pa.table({"item": rows.items.text, "key": rows.items.keys})
    pq.write_table(items, item_content := pa.BufferOutputStream(), use_dictionary=False, **options)

    name = uuid.uuid4().hex
    files = {
        f"{name}.parquet": content.getvalue(),
        f"{name}-items.parquet": item_content.getvalue(),
    }
    for file, data in files.items():
        write_cached(folder / file, data)
    sizes = {file: data.size for file, data in files.items()}
    nights = distinct(rows.night).tolist()
    return Segment(name=name, nights=nights, rows=len(rows), groups=[*spans], sizes=sizes)


def write_cached(place: Place, content: bytes) -> None:
    """Write a file that can be made again, and so need not outlast a power cut."""
    if isinstance(place, Path):
        place.parent.mkdir(parents=True, exist_ok=True)
    place.write_bytes(content)


def read_items(folder: Place, name: str, columns: tuple[str, ...] = ("key", "item")) -> pa.Table:
    with _opened(folder / f"{name}-items.parquet") as file:
        return file.read(list(columns), use_threads=False)


def read_rows(folder: Place, segment: Segment, keys: Keys = ALL_KEYS) -> Rows:
    """The rows of a range of users, with everything that is known of them."""
    small = segment.rows * (keys[1] - keys[0]) <= SMALL_ROWS * 2**64
    return (_read_and_keep if small else _read_rows)(
        folder, segment.name, _groups(segment, keys), keys
    )


def read_events(folder: Place, segment: Segment, keys: Keys, items: Ids, codes: np.ndarray) -> Rows:
    """The same without their columns. `codes` leads from the segment's items to `items`."""
    rows = _read(folder, segment.name, _groups(segment, keys), keys, items, in_full=False)
    return replace(rows, item=codes[rows.item])


def _read_rows(folder: Place, name: str, groups: range, keys: Keys) -> Rows:
    table = read_items(folder, name)
    items = Ids(table["key"].to_numpy(), one_chunk(table["item"]))
    return _read(folder, name, groups, keys, items, in_full=True).compact()


_read_and_keep = functools.lru_cache(maxsize=320)(_read_rows)


def _groups(segment: Segment, keys: Keys) -> range:
    starts = [bucket * _BUCKET for bucket in segment.groups]
    return range(max(sum(s <= keys[0] for s in starts) - 1, 0), sum(s < keys[1] for s in starts))


def _read(folder: Place, name: str, groups: range, keys: Keys, items: Ids, in_full: bool) -> Rows:
    with _opened(folder / f"{name}.parquet") as file:
        schema = file.schema_arrow
        wanted = [n for n in schema.names if in_full or not (n.startswith(_WATCHED) or n == "row")]
        table = file.read_row_groups(groups, wanted, use_threads=False)
    spelt = one_chunk(table["user"])
    user = np.cumsum(spelt.is_valid().to_numpy(False), dtype=np.int32) - 1
    users = Ids(id_keys(text := spelt.drop_null()), text)
    arrays = {name: table[name].to_numpy() for name in wanted[1:]}
    watched = {n.removeprefix(_WATCHED): arrays.pop(n) for n in wanted if n.startswith(_WATCHED)}
    notes = {key.decode(): json.loads(text) for key, text in schema.metadata.items() if in_full}
    labels = {n: {int(c): t for c, t in own.items()} for n, own in notes.get("labels", {}).items()}
    rows = Rows(user=user, users=users, items=items, columns=watched, labels=labels, **arrays)
    rows = replace(rows, unwatched=frozenset(notes.get("unwatched", ())))
    if keys == ALL_KEYS:
        return rows
    own = rows.user_keys()
    start, last = np.searchsorted(own, np.uint64(keys[0])), np.uint64(keys[1] - 1)
    return rows.take(slice(start, np.searchsorted(own, last, "right")))


def holds_users(folder: Place, segment: Segment, ids: pa.Array) -> bool:
    buckets = {int(key) // _BUCKET * _BUCKET for key in id_keys(ids)}
    groups = sorted({g for b in buckets for g in _groups(segment, (b, b + _BUCKET))})
    with _opened(folder / f"{segment.name}.parquet") as file:
        users = file.read_row_groups(groups, ["user"])["user"]
    return bool(np.isin(id_keys(ids), id_keys(one_chunk(users.drop_null()))).any())


@contextmanager
def _opened(place: Place) -> Iterator[pq.ParquetFile]:
    try:
        with place.open("rb") as file:
            yield pq.ParquetFile(
                file, metadata=_metadata(place), pre_buffer=not isinstance(place, Path)
            )
    except (OSError, pa.ArrowInvalid) as error:
        if (
            isinstance(error, OSError)
            and not isinstance(error, FileNotFoundError)
            and may_pass(error)
        ):
            raise
        with suppress(OSError):
            place.unlink(missing_ok=True)
        raise DigestLostError(f"{place} is gone or damaged; run the night again.") from None


@functools.lru_cache(maxsize=512)
def _metadata(place: Place) -> pq.FileMetaData:
    with place.open("rb") as file:
        return pq.read_metadata(file)
