"""CSV and its kin. Arrow splits them, as `benchmarks.formats` shows DuckDB's reader is slower."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recdq.errors import InputError
from recdq.sources.blocks import cut_short, is_unfinished, refuse_long_row, side_by_side
from recdq.sources.files import LogFile
from recdq.sources.header import sample_of
from recdq.sources.layout import ONE_CHARACTER, Layout, find_layout
from recdq.sources.selection import Batch, Request, Selection

ROWS_TO_KNOW_A_WIDTH = 10
_NOT_UTF_8 = "\N{REPLACEMENT CHARACTER}".encode()


@dataclass
class _Parsed:
    batch: Batch
    open_row: bytes  # the last row, if the block ends between its quotation marks


def read_delimited(blocks: Iterator[bytes], file: LogFile, request: Request) -> Iterator[Batch]:
    start = list(islice(blocks, 2))
    layout = find_layout(b"".join(start), request.settings, file.path)
    sample = sample_of(layout.rows, len(layout.header))
    selection = Selection(layout.header, request, file.path, sample, file.partition)
    above = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n|\Z)){%d}" % layout.lines_above, start[0])
    start[0] = start[0][above.end() if above else 0 :]
    yield selection.batch([pa.array([], pa.string())] * len(selection.positions))
    yield from _Reader(layout, selection, file.path).batches(chain(filter(None, start), blocks))


class _Reader:
    def __init__(self, layout: Layout, selection: Selection, path: str) -> None:
        self.layout, self.selection, self.path = layout, selection, path
        # Put after a block, this is a row of too many fields. If the block ends inside quotation
        # marks it closes them, and Arrow hands back the open row as part of it.
        self._probe = '\x1e"' + layout.delimiter * len(layout.header)

    def batches(self, blocks: Iterator[bytes]) -> Iterator[Batch]:
        open_row = previous = b""
        if self.layout.delimiter == ONE_CHARACTER:
            blocks = (block.replace(b"::", ONE_CHARACTER.encode()) for block in blocks)
        for block, parsed in side_by_side(self._attempt, blocks):
            if open_row or parsed is None:  # it was parsed as if it began with a new row
                parsed = self._parse(open_row + block)
            if is_unfinished(block) and not open_row and self._is_cut(block, previous):
                raise cut_short(self.path)
            open_row, previous = parsed.open_row, block
            refuse_long_row(len(open_row), self.path)
            yield parsed.batch
        if open_row:
            raise InputError(
                f"{self.path} is cut short, or has a quotation mark that is never closed; "
                "export it again, whole."
            )

    def _attempt(self, block: bytes) -> _Parsed | None:
        try:
            return self._parse(block)
        except (pa.ArrowInvalid, UnicodeError):
            return None

    def _parse(self, block: bytes) -> _Parsed:
        quoted = self.layout.quoted and b'"' in block
        open_row, skipped = b"", 0
        malformed: list[int] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            nonlocal open_row, skipped
            skipped += 1
            if quoted and row.text.endswith(self._probe):
                open_row = row.text.removesuffix(self._probe).encode()
            elif row.text.strip(f"{self.layout.delimiter} \t\x1a"):
                malformed.append(row.number - skipped)
            return "skip"

        # Arrow fails on a bad row that is not UTF-8, and quotes it, with its ids, in the error.
        given, block = block, block if block.isascii() else block.decode(errors="replace").encode()
        mended = block != given
        block += b"\n" * is_unfinished(block) + self._probe.encode() * quoted
        fields = [str(at) for at in self.selection.positions]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                column_names=[str(at) for at in range(len(self.layout.header))],
                block_size=len(block) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.layout.delimiter,
                quote_char=quoted and '"',
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=fields,
                column_types=dict.fromkeys(fields, pa.string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        if mended and any(
            pc.any(pc.match_substring(table[at], _NOT_UTF_8)).as_py()
            for at in self.selection.needed
        ):
            raise UnicodeError("a column that recdq needs is not UTF-8")
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        return _Parsed(self.selection.batch(columns, malformed), open_row)

    def _is_cut(self, last_line: bytes, before: bytes) -> bool:
        """Whether it lacks fields, or ends in a time that is shorter than all those above it."""
        delimiter, width = self.layout.delimiter.encode(), len(self.layout.header)
        if last_line.count(delimiter) < width - 1:
            return bool(last_line.replace(delimiter, b"").strip())
        if self.selection.names.get("time") != self.layout.header[-1].strip():
            return False
        lines = [*before[-4096:].splitlines()[1:], last_line]
        *others, last = (len(line.rpartition(delimiter)[2]) for line in lines)
        return len(others) >= ROWS_TO_KNOW_A_WIDTH and last < min(others) == max(others)
