"""Where a log's rows come from: files, a bucket, a table, PostgreSQL or a function."""

from collections.abc import Callable

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.sources import buckets, iceberg
from recdq.sources.delta import DeltaSnapshot
from recdq.sources.files import find_files, log_files
from recdq.sources.formats import read_file
from recdq.sources.listing import Days, Listing
from recdq.sources.plugin import plugin_listing
from recdq.sources.postgres import postgres_listing
from recdq.sources.table_folders import refuse_part_of_table, table_kind
from recdq.sources.tables import Snapshot, table_listing

_QUERIED: dict[str, Callable[[Settings, str], Listing]] = {
    "postgresql": postgres_listing,
    "postgres": postgres_listing,
    "python": plugin_listing,
}
_TABLES: dict[str, Callable[[str, object], Snapshot]] = {
    "Delta": DeltaSnapshot,
    "Iceberg": iceberg.from_folder,
}


def describe(settings: Settings) -> str:
    """The log's name in messages."""
    if not settings.log:
        raise InputError(
            "No log was given; pass its path, or write recdq.yaml with `recdq init LOG`."
        )
    if _scheme(settings) == "iceberg" and settings.table:
        return f"{settings.table} in {settings.log}"
    if _QUERIED.get(_scheme(settings)) is not postgres_listing:
        return settings.log
    return f"{settings.table or 'the query'} in {settings.log}"


def list_parts(settings: Settings, days: Days | None) -> Listing:
    """The parts of the log that those days need, or all of them. No row is read yet."""
    source = describe(settings)
    if queried := _QUERIED.get(_scheme(settings)):
        return queried(settings, source)
    if _scheme(settings) == "iceberg":
        return table_listing(iceberg.from_catalogue(settings, source), settings, source, days)
    bucket = _bucket(settings)
    if kind := table_kind(source, bucket):
        return table_listing(_TABLES[kind](source, bucket), settings, source, days)
    found = find_files(source, bucket)
    refuse_part_of_table(source, *found[:2], bucket)
    files = log_files(source, found, days)
    return Listing(files, lambda file, request, _: read_file(file, request, bucket))


def _scheme(settings: Settings) -> str:
    """Empty for a path. SQLAlchemy's `postgresql+psycopg` is `postgresql`."""
    scheme, is_address, _ = (settings.log or "").partition("://")
    return scheme.partition("+")[0] if is_address else ""


def _bucket(settings: Settings) -> object:
    if not (scheme := _scheme(settings)):
        return None
    if scheme not in buckets.SCHEMES:
        raise InputError(
            f"recdq cannot read {scheme}://; a log is a path, or starts with s3://, gs://, "
            "postgresql://, iceberg:// or, for a function of your own, python://."
        )
    return buckets.connect(str(settings.log))
