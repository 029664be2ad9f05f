"""Delta Lake tables. `deltalake` says which files and rows are live, and recdq reads them."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from recdq.errors import InputError
from recdq.sources.access import cause_of, credentials, outage
from recdq.sources.formats import open_parquet, scan_parquet
from recdq.sources.tables import DataFile, s3_options

_PHYSICAL_NAME = b"delta.columnMapping.physicalName"
_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint"}
_FEATURES |= {"vacuumProtocolCheck", "variantType", "variantType-preview", "typeWidening-preview"}


class DeltaSnapshot:
    def __init__(self, log: str, bucket: Any) -> None:
        try:
            from deltalake import DeltaTable
        except ImportError:
            raise InputError(
                f"{log} is a Delta table; reading it needs `pip install 'recdq[delta]'`."
            ) from None
        self._log, self._bucket = log, bucket
        self._root = log.rstrip("/") if bucket else str(Path(log).expanduser().resolve())
        with self._asking():
            self._table = DeltaTable(self._root, storage_options=_storage_options(log))
            if unknown := set(self._table.protocol().reader_features or ()) - _FEATURES:
                raise InputError(f"{log} uses Delta's {min(unknown)}, which recdq cannot read.")
            self.name = f"Delta version {self._table.version()}"
            self.schema = pa.schema(self._table.schema().to_arrow())
            self._added = pa.table(self._table.get_add_actions(flatten=True))
            self._is_mapped = (
                self._table.metadata().configuration.get("delta.columnMapping.mode", "none")
                != "none"
            )
        self._column = functools.cache(self._read_column)
        newest_first = np.argsort(self._column("modification_time"), kind="stable")[::-1]
        self.files = [self._file(at) for at in newest_first.tolist()]

    @contextmanager
    def _asking(self) -> Iterator[None]:
        from deltalake.exceptions import DeltaError

        try:
            yield
        except (DeltaError, OSError) as error:
            cause = cause_of(error, credentials().password if self._bucket else None)
            if self._bucket and (isinstance(error, OSError) or "Error performing" in str(error)):
                raise outage(self._log, cause) from None
            raise InputError(
                f"{self._log} is a Delta table that cannot be read ({cause})."
            ) from None

    def _read_column(self, name: str) -> list[Any]:
        """One fact about every file. Bounds past the year 9999 are as good as none."""
        try:
            return self._added[name].to_pylist()
        except (KeyError, OverflowError, ValueError):
            return [None] * len(self._added)

    def _file(self, at: int) -> DataFile:
        path = unquote(self._column("path")[at])
        is_absolute = path.startswith(("/", "file:")) or "://" in path
        path = path.removeprefix("file:") if is_absolute else f"{self._root}/{path}"
        path = path if self._bucket else os.path.normpath("/" + path.lstrip("/"))
        facts = ["size_bytes", "modification_time"]
        facts += [f"deletion_vector.{part}" for part in ("pathOrInlineDv", "offset", "cardinality")]
        return DataFile(
            path,
            " ".join(str(self._column(fact)[at]) for fact in facts),
            functools.partial(self._bounds, at),
            functools.partial(self._rows, at, path),
        )

    def _bounds(self, at: int, name: str) -> tuple[object, object]:
        if f"partition.{name}" in self._added.column_names:
            return (self._column(f"partition.{name}")[at],) * 2
        stored = self._stored(self.schema.field(name)).name if name in self.schema.names else name
        return self._column(f"min.{stored}")[at], self._column(f"max.{stored}")[at]

    def _stored(self, field: pa.Field) -> pa.Field:
        """A field as data files have it. With column mapping, they use names of their own."""
        name, kind = (field.metadata or {}).get(_PHYSICAL_NAME), field.type
        if pa.types.is_struct(kind):
            kind = pa.struct(map(self._stored, kind))
        elif pa.types.is_map(kind):
            kind = pa.map_(self._stored(kind.key_field).type, self._stored(kind.item_field))
        elif pa.types.is_list(kind):
            kind = pa.list_(self._stored(kind.value_field))
        return pa.field(
            name.decode() if name and self._is_mapped else field.name, kind, field.nullable
        )

    @functools.cached_property
    def _live_rows(self) -> dict[str, pa.Scalar]:
        """For each file that has deleted rows, by its name, a mask of the others."""
        with self._asking():
            found = pa.table(self._table.deletion_vectors())
        paths = (unquote(path) for path in found["filepath"].to_pylist())
        keys = (path.removeprefix("file://").split("://")[-1] for path in paths)
        return dict(zip(keys, found["selection_vector"], strict=True))

    def _rows(self, at: int, path: str, names: list[str]) -> Iterator[list[pa.Array]]:
        key, fields = path.split("://")[-1], [self.schema.field(name) for name in names]
        live, done = None, 0
        if self._column("deletion_vector.cardinality")[at]:
            live = self._live_rows[key].values.to_numpy(False)
        with self._bucket.open_input_file(key) if self._bucket else pa.OSFile(key) as source:
            parquet = open_parquet(source, coerce_int96_timestamp_unit="us")  # Spark's timestamps
            present = parquet.schema_arrow.names
            stored = [name for field in fields if (name := self._stored(field).name) in present]
            for batch in scan_parquet(parquet, stored or present[:1]):
                if live is not None:
                    kept, done = live[done : done + len(batch)], done + len(batch)
                    batch = batch.filter(
                        np.pad(kept, (0, len(batch) - len(kept)), constant_values=True)
                    )
                yield [self._values(at, field, batch) for field in fields]

    def _values(self, at: int, field: pa.Field, batch: pa.RecordBatch) -> pa.Array:
        if (partition := f"partition.{field.name}") in self._added.column_names:
            return pa.repeat(self._added[partition][at].cast(field.type), len(batch))
        if (stored := self._stored(field)).name not in batch.schema.names:  # it was added later
            return pa.nulls(len(batch), field.type)
        exact = not pa.types.is_timestamp(field.type)  # a file may have nanoseconds
        return batch[stored.name].cast(stored.type, safe=exact).view(field.type)


def _storage_options(log: str) -> dict[str, str]:
    """So that `deltalake` reaches the same bucket as recdq, with the same keys."""
    if not log.startswith("s3://"):
        return {}
    options = {f"aws_{name}": value for name, value in s3_options().items()}
    return options | {
        "allow_http": str(options.get("aws_endpoint", "").startswith("http:")).lower()
    }
