"""One file of any format, on disk or in a bucket. Its first bytes say which format."""

import csv
import errno
import re
from collections.abc import Generator, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from recdq.errors import InputError
from recdq.sources.access import cause_of, outage
from recdq.sources.blocks import line_blocks
from recdq.sources.buckets import is_outage
from recdq.sources.delimited import read_delimited
from recdq.sources.files import LogFile
from recdq.sources.jsonlines import read_json_lines
from recdq.sources.selection import Batch, Request, Selection, no_rows

REQUEST_BYTES = 2**23
PARQUET_BATCH_ROWS = 2**19
# An object or an array of them, perhaps under a comment or two.
_JSON = re.compile(rb'(?:\s*(?:#|//|```).*\n){0,5}\s*(\[\s*)?\{\s*["}]')


def read_file(file: LogFile, request: Request, bucket: Any = None) -> Generator[Batch]:
    """A file with nothing in it, not even a header, has no batch."""
    try:
        key = file.path.partition("://")[2]
        with bucket.open_input_file(key) if bucket else pa.OSFile(file.path) as source:
            if source.size() >= 4 and source.read_at(4, 0) == b"PAR1":
                yield from _read_parquet(source, file, request)
                return
            source.seek(0)
            stream = pa.input_stream(source, file.compression, bucket and REQUEST_BYTES)
            yield from _read_text(stream, file, request)
    except (OSError, pa.ArrowException, csv.Error, UnicodeError) as error:
        if isinstance(error, OSError) and may_pass(error):
            raise outage(file.path, cause_of(error)) from None
        raise InputError(
            f"{file.path} cannot be read ({cause_of(error)}); "
            "export it again, whole, as UTF-8 CSV, Parquet or JSON Lines."
        ) from None


def may_pass(error: OSError) -> bool:
    """A failing disk or connection, or a file that was replaced after it was listed."""
    return is_outage(error) or error.errno not in (None, errno.EACCES)


def _read_text(stream: pa.NativeFile, file: LogFile, request: Request) -> Iterator[Batch]:
    blocks = line_blocks(stream, file.path)
    if not (first := next((block for block in blocks if not block.isspace()), None)):
        return iter(())
    read = read_json_lines if _JSON.match(first) else read_delimited
    return read(chain([first], blocks), file, request)


def _read_parquet(source: pa.NativeFile, file: LogFile, request: Request) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(source, pre_buffer=False)
    schema = parquet.schema_arrow
    selection = Selection(schema.names, request, file.path, file.partition)
    names = [schema.names[at] for at in selection.positions]
    yield selection.batch(no_rows(pa.schema(map(schema.field, selection.positions))))
    for batch in parquet.iter_batches(PARQUET_BATCH_ROWS, columns=names, use_threads=False):
        yield selection.batch(batch.select(names).columns)
