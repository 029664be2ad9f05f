"""How a text file is laid out, from its first lines: the separator, the header and any title."""

import csv
import functools
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import duckdb

from recdq.settings import Settings
from recdq.sources.columns import is_header, refuse_many_columns
from recdq.sources.engine import database
from recdq.sources.header import HEAD_ROWS, find_header

HEAD_BYTES = 2**17 - 1  # of each line; Python's csv refuses a longer field
ONE_CHARACTER = "\x1f"  # stands in for `::`, since CSV readers split on one character only
_SEPARATOR = re.compile(r"[,;|\t\x01]|::")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    quoted: bool
    header: list[str]
    lines_above: int  # above the data, the header's included
    rows: list[list[str]]  # the first of the data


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
    quoted = delimiter not in "\t\x01" or any(
        re.search(r'(^|\t)"[^\t]*"(\t|$)', line) for line in lines
    )
    reader = csv.reader(lines, delimiter=delimiter, quotechar='"' if quoted else None)
    rows, lines_before = [], [0]
    with suppress(csv.Error):  # a quoted field that is longer than the head
        for row in reader:
            rows.append(row)
            lines_before.append(reader.line_num)
    skip, header = find_header(rows, settings, path)
    return Layout(delimiter, quoted, header, lines_before[skip], rows[skip:])


def _delimiter(lines: list[str], settings: Settings) -> str:
    # A header alone is the best evidence: unlike the values, it holds no other separator.
    headers = (line for line in lines if is_header(_SEPARATOR.split(line), settings))
    sample = list(islice(headers, 1)) or [line for line in lines if line.strip()] or [""]
    for separator in ("\x01", "::"):  # Hive's and MovieLens's
        if 2 * sum(separator in line for line in sample) > len(sample):
            return separator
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
