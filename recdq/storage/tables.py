"""Reading and writing a store's Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from recdq.storage.bucket import rereading
from recdq.storage.documents import DamagedError
from recdq.storage.paths import Place, write_whole


@contextmanager
def open_table(place: Place) -> Iterator[pq.ParquetFile]:
    with place.open("rb") as file:
        try:
            yield pq.ParquetFile(file)
        except pa.ArrowInvalid:
            raise DamagedError(f"{place} is damaged; run that night again.") from None


@rereading
def read_table(place: Place, columns: list[str] | None = None) -> pa.Table:
    with open_table(place) as table:
        return table.read(columns)


def write_table(place: Place, table: pa.Table, **options: Any) -> None:
    pq.write_table(table, content := pa.BufferOutputStream(), **options)
    write_whole(place, content.getvalue())
