"""What Delta and Iceberg tables share: a snapshot's data files as the parts of a log."""

import datetime as dt
import hashlib
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol
from zoneinfo import ZoneInfo

import pyarrow as pa

from recdq.settings import Settings
from recdq.sources.access import credentials
from recdq.sources.files import LogFile, to_day
from recdq.sources.formats import reading
from recdq.sources.listing import EARLIEST, Days, Listing
from recdq.sources.selection import Batch, Request
from recdq.sources.time_column import SAMPLED_ROWS
from recdq.sources.typed import Scan, Shape


@dataclass(frozen=True)
class DataFile:
    path: str
    version: str  # changes whenever rows of it are deleted
    bounds: Callable[[str], tuple[object, object]]  # a column's least and greatest, or two Nones
    rows: Callable[[list[str]], Iterator[Sequence[pa.Array]]]  # of some columns, less the deleted


class Snapshot(Protocol):
    name: str
    schema: pa.Schema
    files: list[DataFile]  # the newest first


def s3_options() -> dict[str, str]:
    """Where S3 is and the connection's keys, for the tables' own libraries."""
    given = credentials()
    options = {
        "region": given.extra.get("region_name")
        or os.getenv("AWS_REGION")
        or os.getenv("AWS_DEFAULT_REGION"),
        "endpoint": given.extra.get("endpoint_url")
        or os.getenv("AWS_ENDPOINT_URL_S3")
        or os.getenv("AWS_ENDPOINT_URL"),
    }
    if given.login and given.password:
        options |= {"access_key_id": given.login, "secret_access_key": given.password}
        options |= {"session_token": given.extra.get("aws_session_token")}
    return {name: value for name, value in options.items() if value}


def table_listing(
    snapshot: Snapshot, settings: Settings, source: str, days: Days | None
) -> Listing:
    """A data file never changes, so a night reads only those that are new or have lost rows."""
    schema, files = snapshot.schema, {file.path: file for file in snapshot.files}
    peeked: dict[tuple[int, ...], list[list[pa.Array]]] = {}

    def scan(file: DataFile | None) -> Scan:
        return lambda positions: file.rows([schema.names[at] for at in positions]) if file else ()

    def peek(positions: list[int]) -> list[list[pa.Array]]:
        """At the newest file alone, so that every file gets the same columns."""
        if (key := tuple(positions)) not in peeked:
            scanned = scan(snapshot.files[0] if snapshot.files else None)(positions)
            first = next((columns for columns in scanned if len(columns[0])), None)
            peeked[key] = [[column[:SAMPLED_ROWS] for column in first]] if first else []
        return peeked[key]

    def read(part: LogFile, request: Request, days: Days | None) -> Generator[Batch]:
        with reading(part.path):
            shape = Shape(schema, peek, request, source)
            yield from shape.batches(scan(files.get(part.path))(shape.positions))

    with reading(source):
        selection = Shape(schema, peek, Request(settings, lambda _, c: c), source).selection
    # A file's rows change with the table's schema, too.
    form = hashlib.sha256(repr((schema.serialize().to_pybytes(), selection.names)).encode())
    parts = []
    for path, file in sorted(files.items()):
        bounds = file.bounds(selection.date_column) if selection.date_column else (None, None)
        first, last = _days_between(*bounds, settings)
        if days and ((first and first > days[1]) or (last and last < days[0])):
            continue
        # A day of UTC may lie on two of the dataset's, as a daily file's does.
        day = first if first and last and last - first <= 1 else None
        parts.append(LogFile(path, day, f"{file.version} {form.hexdigest()}"))
    # With no file in those days, a part with no rows still names the columns.
    return Listing(parts or [LogFile(source, None, form.hexdigest())], read, snapshot=snapshot.name)


def _days_between(least: object, greatest: object, settings: Settings) -> list[int | None]:
    """The first and the last night that a file may have rows of, where its bounds tell."""
    moments = [least, greatest]
    if isinstance(least, str) and isinstance(greatest, str) and not settings.time_format:
        with suppress(ValueError):  # ISO text is in order, but for its offsets
            first, last = (dt.date.fromisoformat(text[:10]) for text in (least, greatest))
            margin = dt.timedelta(0 if len(least) == len(greatest) == 10 else 1)
            moments = [first - margin, last + margin]
    elif isinstance(least, int | float) and isinstance(greatest, int | float):
        for unit in () if settings.time_format else (1, 10**3, 10**6, 10**9):
            if 6e8 < least / unit <= greatest / unit < 1e10:
                moments = [dt.datetime.fromtimestamp(n // unit, dt.UTC) for n in (least, greatest)]
    return [_plausible_day(moment, settings) for moment in moments]


def _plausible_day(moment: object, settings: Settings) -> int | None:
    """A file with times before 1990 or in the future is read, so that the checks count them."""
    if not isinstance(moment, dt.date) or not 1900 < moment.year < 9000:
        return None
    if isinstance(moment, dt.datetime):
        moment = (
            moment.astimezone(ZoneInfo(settings.timezone)) if moment.tzinfo else moment
        ).date()
    return to_day(moment) if EARLIEST <= moment <= settings.today() else None
