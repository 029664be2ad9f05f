"""Where a log's rows come from: files, a bucket, PostgreSQL or a function."""

from collections.abc import Callable

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.sources import buckets
from recdq.sources.files import list_files
from recdq.sources.formats import read_file
from recdq.sources.listing import Days, Listing
from recdq.sources.plugin import plugin_listing
from recdq.sources.postgres import postgres_listing

_QUERIED: dict[str, Callable[[Settings, str], Listing]] = {
    "postgresql": postgres_listing,
    "postgres": postgres_listing,
    "python": plugin_listing,
}


def describe(settings: Settings) -> str:
    """The log's name in messages."""
    if not settings.log:
        raise InputError(
            "No log was given; pass its path, or write recdq.yaml with `recdq init LOG`."
        )
    if _QUERIED.get(_scheme(settings)) is not postgres_listing:
        return settings.log
    return f"{settings.table or 'the query'} in {settings.log}"


def list_parts(settings: Settings, days: Days | None) -> Listing:
    """The parts of the log that those days need, or all of them. No row is read yet."""
    source = describe(settings)
    if queried := _QUERIED.get(_scheme(settings)):
        return queried(settings, source)
    bucket = _bucket(settings)
    files = list_files(source, days, bucket)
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
            "postgresql:// or, for a function of your own, python://."
        )
    return buckets.connect(str(settings.log))
