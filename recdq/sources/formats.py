"""One file of any format, on disk or in a bucket. Its first bytes say which format."""

import codecs
import csv
import errno
import io
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from recdq.errors import InputError
from recdq.sources.access import cause_of, outage
from recdq.sources.archives import chunks_of, codec_of, open_zip, unpacked
from recdq.sources.blocks import line_blocks
from recdq.sources.buckets import is_outage
from recdq.sources.delimited import read_delimited
from recdq.sources.files import LogFile, holds_no_data, is_known_kind
from recdq.sources.json_arrays import JSON_START, as_json_lines, is_json_lines
from recdq.sources.jsonlines import read_json_lines
from recdq.sources.selection import Batch, Request
from recdq.sources.typed import Shape
from recdq.sources.workbook import is_workbook, read_workbook

REQUEST_BYTES = 2**23
PARQUET_BATCH_ROWS = 2**19
_PARQUET, _ZIP = b"PAR1", (b"PK\3\4", b"PK\5\6")
# Guesses among the other code pages differ from one day's file to the next, and so would its ids.
_TOLD_APART = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHER_FORMATS = {
    (0, b"\xd0\xcf\x11\xe0"): "an .xls workbook, or one with a password",
    (0, b"Obj\1"): "an Avro file",
    (0, b"ORC\n"): "an ORC file",
    (0, b"ARROW1"): "an Arrow file",
    (0, b"SQLite format"): "an SQLite database",
    (0, b"7z\xbc\xaf"): "a 7z archive",
    (0, b"Rar!"): "a RAR archive",
    (257, b"ustar"): "a tar archive",
}
_DAMAGE = (pa.ArrowException, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)


def read_file(file: LogFile, request: Request, bucket: Any = None) -> Generator[Batch]:
    """A file with nothing in it, not even a header, has no batch."""
    if file.stray:
        raise _stray(file.path)
    with reading(file.path):
        key = file.path.partition("://")[2]
        with bucket.open_input_file(key) if bucket else pa.OSFile(file.path) as source:
            start = source.read_at(min(8, source.size()), 0) if source.size() else b""
            source.seek(0)
            if start.startswith(_PARQUET):
                batches = _read_parquet(source, file, request)
            elif start.startswith(_ZIP):
                batches = _read_zip(source, file, request)
            else:
                stream = io.BufferedReader(source, REQUEST_BYTES) if bucket else source
                codec = codec_of(start)
                chunks = unpacked(stream, codec, file.path) if codec else chunks_of(stream)
                batches = _read_content(chunks, file, request)
            yield from _unless_in_doubt(batches)


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Tells a damaged file from an outage."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{path} has text that is not in the encoding of its first lines; save it as UTF-8, "
            "or name its encoding with --encoding."
        ) from None
    except (OSError, NotImplementedError, *_DAMAGE) as error:
        if isinstance(error, OSError) and may_pass(error):
            raise outage(path, cause_of(error)) from None
        raise InputError(
            f"{path} cannot be read ({cause_of(error)}); "
            "export it again, whole, as UTF-8 CSV, Parquet or JSON Lines."
        ) from None


def may_pass(error: OSError) -> bool:
    """A failing disk or connection, or a file that was replaced after it was listed."""
    return is_outage(error) or error.errno not in (None, errno.EACCES, errno.EINVAL)


def _stray(path: str) -> InputError:
    return InputError(
        f"{path} is among the log's files, but is no kind of file that recdq reads; move it, start "
        "its name with _, or name the log's files with a glob."
    )


def _unless_in_doubt(batches: Iterator[Batch]) -> Iterator[Batch]:
    """A header alone cannot show which column has the times, so it must not say that none has."""
    for batch in batches:
        if len(batch) or batch.malformed or "time" in batch.names:
            yield batch


def _read_zip(source: pa.NativeFile, file: LogFile, request: Request) -> Iterator[Batch]:
    archive, content = open_zip(source, file.path)
    if is_workbook(archive):
        yield from read_workbook(archive, content, file, request)
        return
    if {"xl/workbook.bin", "mimetype"} & set(archive.namelist()):
        raise InputError(f"{file.path} is an .ods or .xlsb workbook; save it as .xlsx or CSV.")
    first: tuple[str, dict[str, str]] | None = None
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        if member.is_dir() or holds_no_data(member.filename):
            if "_delta_log" in member.filename.split("/"):
                raise InputError(
                    f"{file.path} holds a Delta table; unpack it, and name its folder."
                )
            continue
        inner = replace(file, path=f"{file.path}/{member.filename}")
        if not is_known_kind(member.filename):
            raise _stray(inner.path)
        with archive.open(member) as stream:
            for batch in _unless_in_doubt(_read_content(chunks_of(stream), inner, request)):
                first = first or (inner.path, batch.names)
                if batch.names.keys() != first[1].keys():
                    raise InputError(
                        f"{first[0]} and {inner.path} have different columns; unpack the archive, "
                        "and name the log's files."
                    )
                yield batch


def _read_content(chunks: Iterator[bytes], file: LogFile, request: Request) -> Iterator[Batch]:
    """What can only be read from start to end."""
    start = next(filter(None, chunks), b"")
    chunks = chain([start], chunks)
    if start.startswith(_PARQUET):
        with tempfile.TemporaryFile() as copy:  # anonymous, so that a killed run leaves no rows
            copy.writelines(chunks)
            yield from _read_parquet(copy, file, request)
        return
    kinds = [kind for (at, mark), kind in _OTHER_FORMATS.items() if start.startswith(mark, at)]
    if kinds or start.startswith(_ZIP) or codec_of(start):
        raise InputError(
            f"{file.path} is {next(iter(kinds), 'packed twice')}, which recdq does not read; "
            "unpack it, or export it as CSV, .xlsx, Parquet or JSON."
        )
    yield from _read_text(_as_utf_8(chunks, start, request.settings.encoding), file, request)


def _as_utf_8(chunks: Iterator[bytes], start: bytes, encoding: str | None) -> Iterator[bytes]:
    if not encoding and (_is_binary(start) or not start.isascii()):
        import chardet

        # Only the first accents are shown to it, so that one damaged value does not outvote them.
        plain = len(start) - len(start.lstrip(bytes(range(1, 128))))
        sample = start[max(plain - 1024, 0) : plain + 256]
        encoding = chardet.detect(sample, include_encodings=_TOLD_APART)["encoding"]
    if codecs.lookup(encoding or "utf-8").name.startswith("utf-8"):
        return chunks
    # Bytes that are no letters stay as they are, and do harm only in a column that is needed.
    texts = codecs.iterdecode(chunks, str(encoding), "surrogateescape")
    return (text.encode(errors="surrogateescape") for text in texts)


def _is_binary(start: bytes) -> bool:
    """A NUL or two may be in a title."""
    return start.count(b"\0", 0, 4096) > 3


def _read_text(chunks: Iterator[bytes], file: LogFile, request: Request) -> Iterator[Batch]:
    start = next(filter(None, chunks), b"").removeprefix(codecs.BOM_UTF8)
    if _is_binary(start):
        raise InputError(f"{file.path} is neither text nor Parquet; save it as UTF-8 CSV.")
    as_json = JSON_START.match(start)
    chunks = chain([start], chunks)
    if as_json and not is_json_lines(start[as_json.end() :]):
        chunks = as_json_lines(chain([next(chunks)[as_json.end() :]], chunks), file.path)
    blocks = line_blocks(chunks, file.path)
    if not (first := next((block for block in blocks if not block.isspace()), None)):
        return iter(())
    return (read_json_lines if as_json else read_delimited)(chain([first], blocks), file, request)


def open_parquet(source: Any, **options: Any) -> Any:
    import pyarrow.parquet as pq

    return pq.ParquetFile(source, pre_buffer=False, buffer_size=REQUEST_BYTES, **options)


def scan_parquet(parquet: Any, names: list[str]) -> Iterator[pa.RecordBatch]:
    """Rows with lists or records may be of any size, so fewer of them are read at a time."""
    nested = any(pa.types.is_nested(f.type) for f in parquet.schema_arrow if f.name in names)
    rows = PARQUET_BATCH_ROWS // 32 if nested else PARQUET_BATCH_ROWS
    return parquet.iter_batches(rows, columns=names, use_threads=False)


def _read_parquet(source: Any, file: LogFile, request: Request) -> Iterator[Batch]:
    parquet = open_parquet(source)
    schema = parquet.schema_arrow

    def scan(positions: list[int]) -> Iterator[list[pa.Array]]:
        names = [schema.names[at] for at in positions]
        return (batch.select(names).columns for batch in scan_parquet(parquet, names))

    shape = Shape(schema, scan, request, file.path, file.partition)
    return shape.batches(scan(shape.positions))
