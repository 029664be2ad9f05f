"""One file of any format, on disk or in a bucket. Its first bytes say which format."""

import csv
import errno
import re
from itertools import chain
from typing import Any

import pyarrow as pa

from recdq.errors import InputError
from recdq.runtime.sizing import require_memory_to_read
from recdq.settings import Settings
from recdq.sources.access import cause_of, outage
from recdq.sources.blocks import line_blocks
from recdq.sources.buckets import is_outage
from recdq.sources.delimited import read_delimited
from recdq.sources.files import LogFile
from recdq.sources.jsonlines import read_json_lines
from recdq.sources.raw import Raw, Selection

REQUEST_BYTES = 2**23
PARQUET_BATCH_ROWS = 2**19
# An object or an array of them, perhaps under a comment or two.
_JSON = re.compile(rb'(?:\s*(?:#|//|```).*\n){0,5}\s*(\[\s*)?\{\s*["}]')


def read_file(file: LogFile, settings: Settings, bucket: Any = None) -> Raw | None:
    """None for a file with nothing in it."""
    try:
        key = file.path.partition("://")[2]
        with bucket.open_input_file(key) if bucket else pa.OSFile(file.path) as source:
            if source.size() >= 4 and source.read_at(4, 0) == b"PAR1":
                return _read_parquet(source, file, settings)
            source.seek(0)
            stream = pa.input_stream(source, file.compression, bucket and REQUEST_BYTES)
            return _read_text(stream, file, settings)
    except (OSError, pa.ArrowException, csv.Error, UnicodeError) as error:
        if isinstance(error, OSError) and _may_pass(error):
            raise outage(file.path, cause_of(error)) from None
        raise InputError(
            f"{file.path} cannot be read ({cause_of(error)}); "
            "export it again, whole, as UTF-8 CSV, Parquet or JSON Lines."
        ) from None


def _may_pass(error: OSError) -> bool:
    """A failing disk or connection, or a file that was replaced after it was listed."""
    return is_outage(error) or error.errno not in (None, errno.EACCES)


def _read_text(stream: pa.NativeFile, file: LogFile, settings: Settings) -> Raw | None:
    blocks = line_blocks(stream, file.path)
    if not (first := next((block for block in blocks if not block.isspace()), None)):
        return None
    read = read_json_lines if _JSON.match(first) else read_delimited
    return read(chain([first], blocks), file, settings)


def _read_parquet(source: pa.NativeFile, file: LogFile, settings: Settings) -> Raw:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(source, pre_buffer=False)
    require_memory_to_read(parquet.metadata.num_rows, file.path)
    header = parquet.schema_arrow.names
    selection = Selection(header, settings, file.path, file.partition)
    names = [header[at] for at in selection.positions]
    batches = parquet.iter_batches(PARQUET_BATCH_ROWS, columns=names, use_threads=False)
    return selection.gather(selection.shrink(batch.select(names).columns) for batch in batches)
