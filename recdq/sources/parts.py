"""Where a log's rows come from: files, a bucket, PostgreSQL or a function."""

from collections.abc import Callable

from recdq.errors import InputError
from recdq.events.times import Span, span_of
from recdq.runtime.machine import in_threads
from recdq.runtime.progress import step
from recdq.settings import Settings
from recdq.sources import buckets
from recdq.sources.access import OutageError
from recdq.sources.files import LogFile, list_files
from recdq.sources.formats import read_file
from recdq.sources.plugin import read_plugin
from recdq.sources.postgres import read_postgres
from recdq.sources.raw import Raw

# A file that cannot be read has its error, and an empty one has None.
Parts = dict[LogFile, Raw | InputError | None]
_QUERIED: dict[str, Callable[[Settings, Span | None, str], Raw]] = {
    "postgresql": read_postgres,
    "postgres": read_postgres,
    "python": read_plugin,
}


def describe(settings: Settings) -> str:
    """The log's name in messages."""
    if not settings.log:
        raise InputError(
            "No log was given; pass its path, or write recdq.yaml with `recdq init LOG`."
        )
    if _QUERIED.get(_scheme(settings)) is not read_postgres:
        return settings.log
    return f"{settings.table or 'the query'} in {settings.log}"


def files_of(settings: Settings, first: int, last: int) -> list[LogFile]:
    """Those that the days need, with nothing read. A source that is queried has none."""
    if _scheme(settings) in _QUERIED:
        return []
    return list_files(describe(settings), first, last, _bucket(settings))


def read_parts(settings: Settings, first: int | None, last: int | None) -> Parts:
    source = describe(settings)
    if read := _QUERIED.get(_scheme(settings)):
        span = None if first is None or last is None else span_of(first, last, settings.timezone)
        with step("Reading"):
            return {LogFile(source, None): read(settings, span, source)}
    bucket = _bucket(settings)
    files = list_files(source, first, last, bucket)
    outages: list[OutageError] = []
    with step("Reading", len(files)) as advance:

        def attempt(file: LogFile) -> Raw | InputError | None:
            try:
                # Once the source is down, each further file would wait out its own retries.
                return None if outages else read_file(file, settings, bucket)
            except OutageError as error:
                outages.append(error)
                return None
            except InputError as error:
                return error
            finally:
                advance()

        parts = dict(zip(files, in_threads(attempt, files), strict=True))
    if outages:
        raise outages[0]
    return parts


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
