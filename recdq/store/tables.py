"""The tables that scoring writes into a run's folder, a shard of users at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the exporter needs the names below, and not Arrow
    import pyarrow as pa
    import pyarrow.parquet as pq

ITEMS = "items.parquet"
NIGHT_INTERACTIONS = "night_interactions.parquet"

# Adds rows to the table of that name.
Append = Callable[[str, "pa.Table"], None]


@contextmanager
def writing_tables(folder: Path, names: tuple[str, ...]) -> Iterator[Append]:
    """Of the `names`, the folder then holds those that were written to. After an error, none."""
    writers: dict[str, pq.ParquetWriter] = {}

    def append(name: str, rows: "pa.Table") -> None:
        if name not in writers:
            writers[name] = closing.enter_context(_writer(folder / name, rows.schema))
        # Each row group repeats the dictionaries, so there is only one for each shard.
        for batch in rows.to_batches():
            if len(batch):
                writers[name].write_batch(batch, row_group_size=len(batch))

    def remove() -> None:
        for name in names:
            (folder / name).unlink(missing_ok=True)

    remove()
    try:
        with ExitStack() as closing:
            yield append
    except BaseException:
        remove()
        raise


def _writer(file: Path, schema: "pa.Schema") -> "pq.ParquetWriter":
    import pyarrow as pa
    import pyarrow.parquet as pq

    numbers = [f.name for f in schema if pa.types.is_primitive(f.type)]
    return pq.ParquetWriter(
        file,
        schema,
        compression="zstd",
        use_dictionary=[f.name for f in schema if pa.types.is_dictionary(f.type)],
        dictionary_pagesize_limit=2**30,
        use_byte_stream_split=[f.name for f in schema if pa.types.is_floating(f.type)],
        write_statistics=numbers,  # ids come in no order, so theirs would spare no reading
        store_schema=False,  # so that ids read back as plain text
    )
