"""JSON, as one object a line. Values are read as text, so their types may change."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.sources.blocks import cut_short, is_unfinished, side_by_side
from recdq.sources.engine import database
from recdq.sources.files import LogFile
from recdq.sources.nested import Path, as_lists, event_lists, name_of, spread, within
from recdq.sources.selection import Batch, Request, Selection
from recdq.sources.time_column import SAMPLED_ROWS

LINES_FOR_KEYS = 2000
# A line that is no object gives NULL.
_OF_LINES = "try(if(starts_with(value, '{'), json_extract_string(value, $pointers), NULL))"
_OF_ELEMENTS = "json_extract_string(coalesce(value, 'null'), $pointers)"
# One value where others have a list is a list of one.
_ELEMENTS = """CASE json_type(value, $pointer) WHEN 'NULL' THEN NULL
    WHEN 'ARRAY' THEN json_extract(json_extract(value, $pointer), '$[*]')
    ELSE list_filter([json_extract(value, $pointer)], lambda one: one IS NOT NULL) END::VARCHAR[]"""


def read_json_lines(blocks: Iterator[bytes], file: LogFile, request: Request) -> Iterator[Batch]:
    first = next(blocks)
    values = _first_values(first, file.path)
    paths = within([*values], event_lists([*values], request.settings, file.path))

    def sample(positions: list[int]) -> list[list[str]]:
        return [values.get(paths[at], []) for at in positions]

    selection = Selection([*map(name_of, paths)], request, file.path, sample, file.partition)
    wanted = [paths[at] for at in selection.positions]

    def parse(block: bytes) -> Batch:
        with connection.cursor() as cursor:
            columns, bad = _extract(cursor, _lines(block), wanted, _OF_LINES)
        if len(bad) and is_unfinished(block):
            raise cut_short(file.path)
        columns, origins = spread(columns, wanted, file.path)
        before = bad - np.arange(len(bad))
        malformed = before if origins is None else np.searchsorted(origins, before)
        return selection.batch(columns, malformed.tolist())

    with database(threads=1) as connection:
        yield from (batch for _, batch in side_by_side(parse, chain([first], blocks)))


def _extract(
    cursor: duckdb.DuckDBPyConnection, texts: pa.Array, paths: Sequence[Path], how: str
) -> tuple[list[pa.Array], np.ndarray]:
    """The column at each path, in lists as its path is, and the places of unreadable texts."""

    def ask(expression: str, **parameters: object) -> pa.Array:
        cursor.register("texts", pa.table({"value": texts}))
        query = cursor.sql(f"SELECT {expression} FROM texts", params=parameters)
        return query.to_arrow_table()[0].combine_chunks()

    flat = [path for path in paths if None not in path]
    found = ask(how, pointers=[_pointer(path) for path in flat] or ["/-"])
    bad = np.flatnonzero(found.is_null().to_numpy(False))
    if len(bad):
        found, texts = found.drop_null(), texts.filter(found.is_valid())
    columns = {path: pc.list_element(found, at) for at, path in enumerate(flat)}
    for start in {path[: path.index(None) + 1] for path in paths if None in path}:
        lists = ask(_ELEMENTS, pointer=_pointer(start[:-1]))
        rests = [path[len(start) :] for path in paths if path[: len(start)] == start]
        inner, _ = _extract(cursor, lists.flatten(), rests, _OF_ELEMENTS)
        columns |= {start + rest: as_lists(lists, c) for rest, c in zip(rests, inner, strict=True)}
    return [columns[path] for path in paths], bad


def _pointer(path: Path) -> str:
    return "".join(f"/{str(key).replace('~', '~0').replace('/', '~1')}" for key in path) or "$"


def _lines(block: bytes) -> pa.Array:
    lines = pc.split_pattern(
        pa.array([block.replace(b"\r", b"\n")], pa.binary()).cast(pa.string()), "\n"
    ).flatten()
    lines = pc.ascii_trim_whitespace(lines)
    return lines.filter(pc.not_equal(lines, ""))


def _first_values(block: bytes, source: str) -> dict[Path, list[str]]:
    """Every path that leads to a value in the first lines, and a few of those values."""
    values: dict[Path, list[str]] = {}

    def note(value: Any, path: Path) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                note(inner, (*path, key))
        elif isinstance(value, list) and value:
            for inner in islice(value, SAMPLED_ROWS):
                note(inner, (*path, None))
        elif value == []:
            values.setdefault((*path, None), [])
        elif len(seen := values.setdefault(path, [])) < SAMPLED_ROWS and value is not None:
            seen.append(str(value))

    for line in block.splitlines()[:LINES_FOR_KEYS]:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(line), dict):
                note(value, ())
    # A record or a list may be null, or empty, on some lines.
    inside = {path[:at] for path in values for at in range(len(path))}
    if not (leaves := {path: seen for path, seen in values.items() if path not in inside}):
        raise InputError(f"{source} is not JSON Lines; write each event as one object on one line.")
    return leaves
