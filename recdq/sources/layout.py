"""How a text file is laid out, from its first lines: the separator, the header and any title."""

import csv
import functools
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import duckdb

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.sources.columns import MISSING_IDS, is_header, refuse_many_columns
from recdq.sources.engine import database

HEAD_BYTES = 2**17 - 1  # of each line; Python's csv refuses a longer field
HEAD_ROWS = 50
SHARE_THAT_MUST_FIT = 0.9  # of a file with no header; the others are counted as bad rows
ONE_CHARACTER = "\x1f"  # stands in for `::`, since CSV readers split on one character only
_SEPARATOR = re.compile(r"[,;|\t]|::")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?0+)?")
_TIME = re.compile(r"\d{8,}(\.\d+)?|\d\.\d{9,}[eE]\+?\d+|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}.*")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    quoted: bool
    header: list[str]
    lines_above: int  # above the data, the header's included


def find_layout(start: bytes, settings: Settings, path: str) -> Layout:
    """`start` is whole lines from the top of the file."""
    lines = [
        line[:HEAD_BYTES].decode("utf-8", "replace")
        for line in re.split(rb"\r\n?|\n", start, maxsplit=HEAD_ROWS)[:HEAD_ROWS]
    ]
    refuse_many_columns(
        min((len(_SEPARATOR.findall(line)) for line in lines if line), default=0), path
    )
    delimiter = _delimiter(lines, settings)
    if delimiter == "::":
        delimiter, lines = ONE_CHARACTER, [line.replace("::", ONE_CHARACTER) for line in lines]
    # Tab-separated logs often hold a lone quotation mark, which would swallow the rows after it.
    quoted = delimiter != "\t" or any(re.search(r'(^|\t)"[^\t]*"(\t|$)', line) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, quotechar='"' if quoted else None)
    rows, lines_before = [], [0]
    with suppress(csv.Error):  # a quoted field that is longer than the head
        for row in reader:
            rows.append(row)
            lines_before.append(reader.line_num)
    skip, header = _find_header(rows, settings, path)
    return Layout(delimiter, quoted, header, lines_before[skip])


def _delimiter(lines: list[str], settings: Settings) -> str:
    # A header alone is the best evidence: unlike the values, it holds no other separator.
    headers = (line for line in lines if is_header(_SEPARATOR.split(line), settings))
    sample = list(islice(headers, 1)) or [line for line in lines if line.strip()] or [""]
    if 2 * sum("::" in line for line in sample) > len(sample):
        return "::"
    # Daily files have one shape and differ in their words, and sniffing each would take seconds.
    return _sniff("\n".join(re.sub(r'(?:"[^"]*"|[^,;|\t])+', "x", line) for line in sample))


@functools.cache
def _sniff(text: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as sample:
        sample.write(text)
        sample.flush()
        query = """
            SELECT if(len(Columns) > 1, Delimiter, ' ') FROM sniff_csv(?, all_varchar = true,
                header = false, quote = '"', null_padding = true, strict_mode = false)"""
        try:
            with database(threads=1) as connection:
                return connection.execute(query, [sample.name]).fetchall()[0][0]
        except duckdb.Error as error:
            raise csv.Error("no separator fits its rows") from error


def _find_header(rows: list[list[str]], settings: Settings, path: str) -> tuple[int, list[str]]:
    """How many rows stand above the data, and the column names."""
    for at, row in enumerate(rows):
        if is_header(row, settings):
            return at + 1, row
    data = [(at, row) for at, row in enumerate(rows) if sum(bool(v.strip()) for v in row) > 1]
    if not data:
        raise InputError(f"{path} has only one column; a log needs a user and an item column.")
    first, row = data[0]
    # A separator at the end of each line makes a column with nothing in it.
    width = max(at for _, row in data for at, value in enumerate(row) if value.strip()) + 1
    if not any(_NUMBER.search(value) for value in row[:2]) and not _roles(row[2:width]):
        return first + 1, row  # a header of unknown names, which the caller reports
    whole = (other[2:width] for _, other in data if len(other) == len(row))
    fits = [_roles(values) for values in whole if not set(values) & set(MISSING_IDS)]
    roles = max(fits, key=fits.count, default=None)
    if roles is None or fits.count(roles) < SHARE_THAT_MUST_FIT * len(fits):
        if not any(_NUMBER.fullmatch(value.strip()) for value in row):
            return first + 1, row
        raise InputError(
            f"{path} has no header, and its values do not fit user, item, rating, time; "
            "add a header row that names the columns."
        )
    return first, ["user", "item", *roles, *[""] * (len(row) - width)]


def _roles(values: list[str]) -> tuple[str, ...] | None:
    """What follows user and item in a row with no header, if it is a rating, a time or both."""
    roles = tuple(
        "time" if _TIME.fullmatch(value) else "rating" if _NUMBER.fullmatch(value) else ""
        for value in map(str.strip, values)
    )
    return roles if all(roles) and len(set(roles)) == len(roles) else None
