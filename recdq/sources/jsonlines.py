"""JSON Lines: one object a line. Values are read as text, so their types may change."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.sources.blocks import cut_short, is_unfinished, side_by_side
from recdq.sources.engine import database
from recdq.sources.files import LogFile
from recdq.sources.selection import Batch, Request, Selection

LINES_FOR_KEYS = 2000
# A line that is no object gives NULL.
_VALUES = """
    SELECT try(if(starts_with(line, '{'), json_extract_string(line, $paths), NULL)) FROM lines"""


def read_json_lines(blocks: Iterator[bytes], file: LogFile, request: Request) -> Iterator[Batch]:
    first = next(blocks)
    paths = _paths_in(first, file.path)
    selection = Selection([*paths], request, file.path, file.partition)
    wanted = [[*paths.values()][at] for at in selection.positions]

    def parse(block: bytes) -> Batch:
        with connection.cursor() as cursor:
            cursor.register("lines", pa.table({"line": _lines(block)}))
            found = cursor.sql(_VALUES, params={"paths": wanted}).to_arrow_table()[0]
        if found.null_count and is_unfinished(block):
            raise cut_short(file.path)
        bad = pc.indices_nonzero(found.is_null()).to_pylist()
        rows = found.drop_null().combine_chunks()
        columns = [pc.list_element(rows, at) for at in range(len(wanted))]
        return selection.batch(columns, [line - skipped for skipped, line in enumerate(bad)])

    with database(threads=1) as connection:
        yield from (batch for _, batch in side_by_side(parse, chain([first], blocks)))


def _lines(block: bytes) -> pa.Array:
    lines = pc.split_pattern(
        pa.array([block.replace(b"\r", b"\n")], pa.binary()).cast(pa.string()), "\n"
    ).flatten()
    lines = pc.ascii_trim_whitespace(lines)
    return lines.filter(pc.not_equal(lines, ""))


def _paths_in(block: bytes, path: str) -> dict[str, str]:
    """A JSON pointer for each key of the first lines. A key inside another is named `user.id`."""
    paths: dict[str, str] = {}
    nests = set()

    def note(value: dict[str, Any], name: str, pointer: str) -> None:
        for key, inner in value.items():
            step = f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
            if isinstance(inner, dict):
                nests.add(step)
                paths.pop(name + key, None)  # it was null on an earlier line
                note(inner, f"{name}{key}.", step)
            elif step not in nests:
                paths.setdefault(name + key, step)

    for line in block.splitlines()[:LINES_FOR_KEYS]:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(line), dict):
                note(value, "", "")
    if not paths:
        raise InputError(f"{path} is not JSON Lines; write each event as one object on one line.")
    return paths
