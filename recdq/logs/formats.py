"""One file, or one frame, to an Arrow table of the columns that recdq needs."""

import csv
import functools
import re
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from recdq.errors import InputError
from recdq.logs.columns import choose_columns, is_header
from recdq.settings import Settings

HEAD_BYTES = 65_536
HEAD_ROWS = 50
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_TIME = re.compile(r"\d{8,}(\.\d+)?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}.*")


@dataclass(frozen=True)
class Raw:
    table: pa.Table  # columns named by role, values as the source has them
    names: dict[str, str]  # the source's name for each role
    malformed: int = 0  # rows with too many or too few fields


def read_table(table: pa.Table, settings: Settings, source: str) -> Raw:
    chosen = choose_columns(table.column_names, settings, source)
    names = {role: table.column_names[at] for role, at in chosen.items()}
    return Raw(pa.table({role: table.column(at) for role, at in chosen.items()}), names)


def read_file(path: Path, settings: Settings) -> Raw | None:
    """None for a file with nothing in it."""
    try:
        with pa.input_stream(path) as stream:
            head = stream.read(HEAD_BYTES)
        if head.startswith(b"PAR1"):
            file = pyarrow.parquet.ParquetFile(path)
            header = file.schema_arrow.names
            needed = {header[at] for at in choose_columns(header, settings, str(path)).values()}
            return read_table(file.read(sorted(needed)), settings, str(path))
        return _read_text(path, head, settings) if head.strip() else None
    except (OSError, pa.ArrowException, csv.Error) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(
            f"{path} cannot be read ({cause}); export it again, whole, as UTF-8 CSV or Parquet."
        ) from None


def _read_text(path: Path, head: bytes, settings: Settings) -> Raw:
    if b"\0" in head:
        raise InputError(f"{path} is neither UTF-8 text nor Parquet; save it as UTF-8 CSV.")
    lines = re.split(r"\r\n?|\n", head.decode("utf-8-sig", "replace"))
    if len(head) == HEAD_BYTES and len(lines) > 1:
        lines.pop()  # cut short
    lines = lines[:HEAD_ROWS]
    delimiter = _delimiter(lines, settings)
    source: Path | pa.BufferReader = path
    if delimiter == "::":  # Arrow splits on one character only
        delimiter, lines = "\x1f", [line.replace("::", "\x1f") for line in lines]
        with pa.input_stream(path) as stream:
            source = pa.BufferReader(stream.read().replace(b"::", b"\x1f"))
    # Tab-separated logs often hold a lone quotation mark, which would swallow the rows after it.
    quoted = delimiter != "\t" or any(re.search(r'(^|\t)"[^\t]*"(\t|$)', line) for line in lines)
    rows = list(csv.reader(lines, delimiter=delimiter, quotechar='"' if quoted else None))
    skip, header = _find_header(rows, settings, path)
    chosen = choose_columns(header, settings, str(path))

    malformed = []

    def count(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f"{delimiter} \t\x1a"):
            malformed.append(row.number)
        return "skip"

    fields = sorted({str(at) for at in chosen.values()})
    table = pyarrow.csv.read_csv(
        source,
        pyarrow.csv.ReadOptions(
            column_names=[str(at) for at in range(len(header))], block_size=2**23
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char=quoted and '"',
            newlines_in_values=quoted,
            invalid_row_handler=count,
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=fields, column_types=dict.fromkeys(fields, pa.string())
        ),
    )
    # Arrow's skip_rows refuses a header with no line end, so the rows above the data are cut here.
    above = [row for row in rows[:skip] if row]
    full_width = sum(len(row) == len(header) for row in above)
    titles = sum(len(row) != len(header) and bool("".join(row).strip()) for row in above)
    table = pa.table({role: table[str(at)] for role, at in chosen.items()}).slice(full_width)
    names = {role: header[at].strip() for role, at in chosen.items()}
    return Raw(table, names, max(len(malformed) - titles, 0))


def _delimiter(lines: list[str], settings: Settings) -> str:
    # A header alone is the best evidence: unlike the values, it holds no other separator.
    headers = (line for line in lines if is_header(re.split(r"[,;|\t]|::", line), settings))
    sample = list(islice(headers, 1)) or [line for line in lines if line.strip()] or [""]
    if 2 * sum("::" in line for line in sample) > len(sample):
        return "::"
    # Daily files have one shape and differ in their words, and sniffing each would take seconds.
    return _sniff("\n".join(re.sub(r'[^,;|\t"]+', "x", line) for line in sample))


@functools.cache
def _sniff(text: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as sample:
        sample.write(text)
        sample.flush()
        query = """
            SELECT if(len(Columns) > 1, Delimiter, ' ') FROM sniff_csv(?, all_varchar = true,
                header = false, quote = '"', null_padding = true, strict_mode = false)"""
        try:
            return _sniffer().cursor().execute(query, [sample.name]).fetchall()[0][0]
        except duckdb.Error as error:
            raise csv.Error("no separator fits its rows") from error


@functools.cache
def _sniffer() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def _find_header(rows: list[list[str]], settings: Settings, path: Path) -> tuple[int, list[str]]:
    """How many rows stand above the data, and the column names."""
    for at, row in enumerate(rows):
        if is_header(row, settings):
            return at + 1, row
    data = [(at, row) for at, row in enumerate(rows) if sum(bool(v.strip()) for v in row) > 1]
    if not data:
        raise InputError(f"{path} has only one column; a log needs a user and an item column.")
    first, row = data[0]
    if not any(_NUMBER.search(value) for value in row[:2]) and not _roles(row[2:]):
        return first + 1, row  # a header of unknown names, which the caller reports
    roles = {_roles(row[2:]) for _, row in data if len(row) == len(data[0][1]) and all(row)}
    if len(roles) != 1 or None in roles:
        if not any(_NUMBER.fullmatch(value.strip()) for value in row):
            return first + 1, row
        raise InputError(
            f"{path} has no header, and its values do not fit user, item, rating, time; "
            "add a header row that names the columns."
        )
    return first, ["user", "item", *(roles.pop() or ())]


def _roles(values: list[str]) -> tuple[str, ...] | None:
    """What follows user and item in a row with no header, if it is a rating, a time or both."""
    roles = tuple(
        "time" if _TIME.fullmatch(value) else "rating" if _NUMBER.fullmatch(value) else ""
        for value in map(str.strip, values)
    )
    return roles if all(roles) and len(set(roles)) == len(roles) else None
