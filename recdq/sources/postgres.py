"""A table or a query in PostgreSQL, through ADBC."""

import datetime as dt
import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any
from urllib.parse import quote, urlencode

import pyarrow as pa

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.sources.access import Credentials, cause_of, credentials, outage
from recdq.sources.files import LogFile
from recdq.sources.listing import Days, DayVersions, Listing, Span, plausible_span, span_of
from recdq.sources.selection import Batch, Request
from recdq.sources.time_column import SAMPLED_ROWS
from recdq.sources.typed import Shape

# Without these, a server that has vanished is waited for for hours.
_PATIENCE = {"connect_timeout": 30, "keepalives_idle": 60, "keepalives_interval": 10}
_FROM_EXTRA = ("sslmode", "sslrootcert", "sslcert", "sslkey", "options")
_MISTAKES = ("0A", "22", "25", "3F", "42")  # the classes of SQLSTATE that no retry mends
_NAME = r'"(?:[^"]|"")+"|[^\W\d][\w$]*'
_PLACEHOLDER = re.compile(r"'(?:[^']|'')*'|(?<![:\w]):(start|end)\b")
_ALL_TIME = (dt.datetime(1900, 1, 1, tzinfo=dt.UTC), dt.datetime(2200, 1, 1, tzinfo=dt.UTC))
_PER_SECOND = (1, 10**3, 10**6, 10**9)


def postgres_listing(settings: Settings, source: str) -> Listing:
    def day_versions(request: Request, days: Days) -> DayVersions:
        with _cursor(settings, source) as cursor:
            return _Query(cursor, request, days, source).day_versions(days)

    def read(part: LogFile, request: Request, days: Days | None) -> Generator[Batch]:
        with _cursor(settings, source) as cursor:
            yield from _Query(cursor, request, days, source).batches()

    return Listing([LogFile(source, None, in_order=False)], read, day_versions)


class _Query:
    """The rows of some days, and those whose time is of no use, which the checks must count."""

    def __init__(self, cursor: Any, request: Request, days: Days | None, source: str) -> None:
        self.cursor, self.settings = cursor, (settings := request.settings)
        self.relation = _relation(settings)
        _bind(cursor, settings, span_of(*days, settings.timezone) if days else _ALL_TIME)
        schema = cursor.execute(f"SELECT * FROM {self.relation} LIMIT 0").fetch_arrow_table().schema
        self._selected = [_selected(field) for field in schema]
        # As they will arrive, which for most is as text.
        sent = cursor.execute(
            f"SELECT {self._list(range(len(schema)))} FROM {self.relation} LIMIT 0"
        )
        arriving = pa.schema(zip(schema.names, sent.fetch_arrow_table().schema.types, strict=True))
        self.shape = Shape(arriving, self._peek, request, source)
        self.columns = self._list(self.shape.positions)
        time = next((f for f in schema if f.name == self.shape.selection.date_column), None)
        self.units = _units(time, settings) if days and time else ()
        self.time = _quoted(time.name) if time else ""
        self.inside, self.useless = _conditions(self.time, self.units)

    def _list(self, positions: Iterable[int]) -> str:
        return ", ".join(self._selected[at] for at in positions)

    def _peek(self, positions: list[int]) -> list[list[pa.Array]]:
        query = f"SELECT {self._list(positions)} FROM {self.relation} LIMIT {SAMPLED_ROWS}"
        return [b.columns for b in self.cursor.execute(query).fetch_arrow_table().to_batches()]

    def batches(self) -> Iterator[Batch]:
        where = f"{self.inside} OR {self.useless}"
        self.cursor.execute(f"SELECT {self.columns} FROM {self.relation} WHERE {where}")
        return self.shape.batches(batch.columns for batch in self.cursor.fetch_record_batch())

    def day_versions(self, days: Days) -> DayVersions:
        """Count and hash each day's rows on the server, so that none has to be sent."""
        first, last = days
        starts = [span_of(day, day, self.settings.timezone)[0] for day in range(first, last + 2)]
        edges = [
            f"{start.timestamp():.0f}{str(unit)[1:]}" if unit else f"'{start}'::timestamptz"
            for unit in self.units
            for start in starts
        ]
        slot = f"width_bucket({self.time}, ARRAY[{', '.join(edges)}])" if edges else "NULL::int"
        found = self.cursor.execute(f"""
            SELECT CASE WHEN {self.inside} THEN {slot} END, count(*),
                sum(hashtextextended(ROW({self.columns})::text, 0))::text
            FROM {self.relation} WHERE {self.inside} OR {self.useless} GROUP BY 1 ORDER BY 1
        """).fetchall()
        header = "|".join(self.shape.selection.names.values())
        versions: dict[int | None, str] = {}
        for at, count, digest in found:
            day = None if at is None else first + (at - 1) % len(starts)
            versions[day] = f"{versions.get(day, header)} {count} {digest}"
        if not self.units:
            return DayVersions(versions, 0, by_day=False)
        # Bad times are weighed against the whole log, as in a file. Only they cost this count.
        total = f"SELECT count(*) FROM {self.relation}"
        rows = self.cursor.execute(total).fetchone()[0] if None in versions else 0
        return DayVersions(versions, max(rows - sum(count for _, count, _ in found), 0))


def _relation(settings: Settings) -> str:
    if settings.query:
        bound = _PLACEHOLDER.sub(lambda m: _bound(m[1]) if m[1] else m[0], settings.query)
        return f"({bound.strip().rstrip(';')}\n) AS log"
    if not settings.table:
        raise InputError(f"{settings.log} is a database; name the log with --table or --query.")
    if not re.fullmatch(rf"(?:{_NAME})(?:\.(?:{_NAME}))?", settings.table):
        raise InputError(
            f"{settings.table!r} is no table name; write it as in SQL, like shop.events or "
            '"Shop Events", or use --query.'
        )
    return settings.table


def _bind(cursor: Any, settings: Settings, span: Span) -> None:
    """The driver streams only a statement with no parameters, so they go to the transaction."""
    names = ("recdq.start", "recdq.end", "recdq.earliest", "recdq.latest")
    moments = (moment.isoformat() for moment in (*span, *plausible_span(settings.timezone)))
    cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    for pair in (*zip(names, moments, strict=True), ("TimeZone", settings.timezone)):
        cursor.execute("SELECT set_config($1, $2, true)", pair).fetchall()


def _bound(name: str, per_second: int | None = None) -> str:
    moment = f"current_setting('recdq.{name}')::timestamptz"
    return f"extract(epoch FROM {moment})::bigint * {per_second}" if per_second else moment


def _units(time: pa.Field, settings: Settings) -> tuple[int | None, ...]:
    """The parts of a second that a time may count. None is a real timestamp or date."""
    if pa.types.is_timestamp(time.type) or pa.types.is_date(time.type):
        return (None,)
    # Only recdq can read any other times.
    return _PER_SECOND if _is_number(time.type) and not settings.time_format else ()


def _conditions(name: str, units: tuple[int | None, ...]) -> tuple[str, str]:
    """That a time is in the span, and that it is no time of any night. Both can use an index."""
    if not units:
        return "true", "false"

    def between(low: str, high: str) -> str:
        return f"{name} >= {low} AND {name} < {high}"

    inside = [between(_bound("start", unit), _bound("end", unit)) for unit in units]
    useless = [
        f"{name} IS NULL",
        f"{name} < {_bound('earliest', units[0])}",
        *(between(_bound("latest", a), _bound("earliest", b)) for a, b in pairwise(units)),
        f"{name} >= {_bound('latest', units[-1])}",
    ]
    return " OR ".join(inside), " OR ".join(useless)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _selected(field: pa.Field) -> str:
    """The driver gives NUMERIC, UUID, enums and the like as bytes of PostgreSQL's own."""
    name = _quoted(field.name)
    if pa.types.is_timestamp(field.type) or pa.types.is_date(field.type):
        return f"CASE WHEN isfinite({name}) THEN {name} END"
    if _is_number(field.type) or pa.types.is_nested(field.type):
        return name
    is_numeric = (field.metadata or {}).get(b"ADBC:postgresql:typname") == b"numeric"
    return f"trim_scale({name})::text" if is_numeric else f"{name}::text"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _cursor(settings: Settings, source: str) -> Iterator[Any]:
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise InputError("Reading PostgreSQL needs `pip install 'recdq[postgres]'`.") from None
    given = credentials()
    try:
        with dbapi.connect(_address(settings, given)) as connection, connection.cursor() as cursor:
            yield cursor
    except (dbapi.Error, OSError, pa.ArrowException) as error:
        cause = cause_of(error, settings.password, given.password)
        if str(getattr(error, "sqlstate", "")).startswith(_MISTAKES):
            raise InputError(f"PostgreSQL refuses to read {source} ({cause}).") from None
        raise outage(source, cause) from None


def _address(settings: Settings, given: Credentials) -> str:
    """In libpq's addresses a later part beats an earlier one, and the environment fills gaps."""
    rest, _, written = str(settings.log).partition("://")[2].partition("?")
    defaults = {k: v for k, v in _PATIENCE.items() if f"PG{k.upper()}" not in os.environ}
    parts = {"host": given.host, "port": given.port, "user": given.login}
    parts |= {"password": given.password or settings.password}
    parts |= {"dbname": None if rest.partition("/")[2] else given.database}
    parts |= {key: given.extra.get(key) for key in _FROM_EXTRA}
    own = urlencode({key: value for key, value in parts.items() if value}, quote_via=quote)
    own += "&" * bool(own) + "client_encoding=UTF8"  # or text comes in the database's own encoding
    return f"postgresql://{rest}?" + "&".join(filter(None, (urlencode(defaults), written, own)))
