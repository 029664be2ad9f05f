"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from recdq.errors import InputError, RecdqError
from recdq.settings import Settings
from recdq.sources.archives import refuse_bomb
from recdq.sources.columns import is_header, refuse_many_columns
from recdq.sources.files import LogFile
from recdq.sources.header import HEAD_ROWS, find_header, sample_of
from recdq.sources.selection import Batch, Request, Selection

MOST_ROWS = 2**20  # Excel's own limit
MOST_TIMES_LARGER = 100
LARGEST_SHEET, LARGEST_REST = 2**30, 2**26  # unpacked. Only sheets are read piece by piece
BATCH_ROWS = 2**14


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def read_workbook(
    archive: zipfile.ZipFile, content: IO[bytes], file: LogFile, request: Request
) -> Iterator[Batch]:
    import openpyxl

    _refuse_large(archive, file.path)
    try:
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and the like
        with closing(
            openpyxl.load_workbook(content, True, data_only=True, keep_links=False)
        ) as book:
            if sheet := _sheet(book, request.settings, file.path):
                yield from _batches(_rows(sheet, file.path), file, request)
    except (RecdqError, OSError):
        raise
    except Exception as error:  # openpyxl has no class of its own for a damaged workbook
        raise InputError(
            f"{file.path} is a damaged workbook ({type(error).__name__}); save it again."
        ) from None


def _refuse_large(archive: zipfile.ZipFile, path: str) -> None:
    parts = [member for member in archive.infolist() if member.filename.endswith((".xml", ".rels"))]
    sheets = [m.file_size for m in parts if m.filename.startswith("xl/worksheets/sheet")]
    size = sum(member.file_size for member in parts)
    refuse_bomb(size, sum(member.compress_size for member in parts), path, MOST_TIMES_LARGER)
    if max(sheets, default=0) > LARGEST_SHEET or size - sum(sheets) > LARGEST_REST:
        raise InputError(
            f"{path} has a sheet of over {LARGEST_SHEET // 2**30} GiB, or over "
            f"{LARGEST_REST // 2**20} MiB of texts and styles, once unpacked; save it as CSV."
        )


def _sheet(book: Any, settings: Settings, path: str) -> Any:
    """The one that is named, or the only one with a log's header, or the only one with cells."""
    sheets = [sheet for sheet in book.worksheets if sheet.title == settings.table]
    if not settings.table:
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        heads = {sheet: list(islice(_rows(sheet, path), HEAD_ROWS)) for sheet in shown}
        sheets = [s for s, head in heads.items() if any(is_header(row, settings) for row in head)]
        if not (sheets := sheets or [s for s, head in heads.items() if any(map(any, head))]):
            return None
    if len(sheets) != 1:
        listed = ", ".join(repr(sheet.title) for sheet in (sheets or book.worksheets)[:20])
        raise InputError(f"{path} has the sheets {listed}; name the log's with --table.")
    return sheets[0]


def _rows(sheet: Any, path: str) -> Iterator[list[str]]:
    """Those that have cells."""
    sheet.reset_dimensions()  # some programs state them wrongly
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > MOST_ROWS:
            raise InputError(f"{path} has more than {MOST_ROWS:,} rows; save it as CSV.")
        if row.count(None) < len(row):
            yield [_as_text(value) for value in row]


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and abs(value) >= 1e15:
        return f"{value:.14E}"  # a spreadsheet keeps 15 digits, so such an id shows as rounded
    return "" if value is None else str(value)


def _batches(rows: Iterator[list[str]], file: LogFile, request: Request) -> Iterator[Batch]:
    if not (head := list(islice(rows, HEAD_ROWS))):
        return
    width = max(at for row in head for at, value in enumerate(row, 1) if value or at == 1)
    refuse_many_columns(width, file.path)
    head = [row[:width] + [""] * (width - len(row)) for row in head]
    above, header = find_header(head, request.settings, file.path)
    sample = sample_of(head[above:], width)
    selection = Selection(header, request, file.path, sample, file.partition)
    yield selection.batch([pa.array([], pa.string())] * len(selection.positions))
    wanted = (
        [row[at] or None if at < len(row) else None for at in selection.positions]
        for row in chain(head[above:], rows)
    )
    while some := list(islice(wanted, BATCH_ROWS)):
        yield selection.batch([pa.array(cells, pa.string()) for cells in zip(*some, strict=True)])
