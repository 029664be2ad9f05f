"""Logs in S3 and in Google Cloud Storage."""

import datetime as dt
import errno
import fnmatch
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from recdq.errors import InputError
from recdq.sources.access import Credentials, cause_of, credentials, outage

SCHEMES = ("s3", "gs")
GCS_EMULATOR = "STORAGE_EMULATOR_HOST"
CONNECT_SECONDS = 10
SILENT_SECONDS = 60  # a transfer that stalls for this long has died


class RewrittenError(OSError):
    """An object changed while it was read. Reading it again is likely to work."""


def connect(log: str) -> Any:
    """The filesystem of a bucket's address."""
    scheme, _, key = log.partition("://")
    bucket = key.partition("/")[0]
    if "@" in bucket or glob.has_magic(bucket) or not bucket:
        raise InputError(
            f"Write the log as {scheme}://bucket/prefix; its credentials, region and endpoint "
            "come from the environment or an Airflow connection."
        )
    return _gcs_filesystem() if scheme == "gs" else s3_filesystem(credentials())


def _gcs_filesystem() -> Any:
    """Like Google's own clients, it sends an emulator no credentials and looks for none."""
    from pyarrow import fs

    options: dict[str, Any] = {}
    if emulator := os.getenv(GCS_EMULATOR):
        scheme, _, endpoint = emulator.rstrip("/").rpartition("://")
        options = {"anonymous": True, "scheme": scheme or "http", "endpoint_override": endpoint}
    return fs.GcsFileSystem(retry_time_limit=dt.timedelta(seconds=SILENT_SECONDS), **options)


def s3_filesystem(given: Credentials, **options: Any) -> Any:
    from pyarrow import fs

    def setting(extra: str, *variables: str) -> str | None:
        return given.extra.get(extra) or next(filter(None, map(os.getenv, variables)), None)

    if given.login and given.password:
        token = given.extra.get("aws_session_token")
        options |= {"access_key": given.login, "secret_key": given.password, "session_token": token}
    return fs.S3FileSystem(
        region=setting("region_name", "AWS_REGION", "AWS_DEFAULT_REGION"),
        endpoint_override=setting("endpoint_url", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
        connect_timeout=CONNECT_SECONDS,
        request_timeout=SILENT_SECONDS,
        **options,
    )


def list_objects(log: str, filesystem: Any) -> tuple[str, dict[str, tuple[int, int]], bool]:
    """Find a log's objects: the fixed prefix, what is under it, and whether `log` named them.

    Each object's name leads to its size and the time of its last change, in nanoseconds.
    """
    from pyarrow import fs

    scheme, _, key = log.rstrip("/").partition("://")
    parts = key.split("/")
    fixed = list(takewhile(lambda part: not glob.has_magic(part), parts))
    root, pattern = "/".join(fixed), "/".join(parts[len(fixed) :])
    try:
        if not pattern and len(parts) > 1 and (one := filesystem.get_file_info(root)).is_file:
            return f"{scheme}://{'/'.join(parts[:-1])}", {parts[-1]: (one.size, one.mtime_ns)}, True
        deep = not pattern or "/" in pattern or "**" in pattern
        found = filesystem.get_file_info(fs.FileSelector(root, True, deep))
    except OSError as error:
        raise outage(log, cause_of(error)) from None
    except ValueError as error:
        raise InputError(f"{log} is no bucket's address ({cause_of(error)}).") from None
    objects = {
        name: (info.size, info.mtime_ns)
        for info in found
        if info.is_file and _matches(name := info.path[len(root) + 1 :], pattern or "**")
    }
    return f"{scheme}://{root}", objects, bool(pattern)


def _matches(name: str, pattern: str) -> bool:
    if "**" in pattern:
        return fnmatch.fnmatchcase(name, pattern.replace("**/", "*"))
    return name.count("/") == pattern.count("/") and PurePosixPath(name).match(pattern)


@contextmanager
def open_object(filesystem: Any, key: str) -> Iterator[Any]:
    """Open an object, and raise `RewrittenError` unless all that is read is of one version.

    Arrow asks for the size once and then for ranges. If the object is rewritten in between, GCS
    says that the version is gone, and S3 answers from the new one, which then looks cut short.
    """
    rewritten = RewrittenError(errno.ESTALE, f"{key} was rewritten while it was read")
    with filesystem.open_input_file(key) as file:
        if filesystem.type_name == "gcs":
            if file.closed:  # Arrow's only sign that the first range failed
                filesystem.get_file_info(key)  # which raises in an outage
                raise rewritten
            try:
                yield file
            except FileNotFoundError:
                raise rewritten from None
        else:
            opened = file.metadata().get("ETag")
            try:
                yield file
            finally:
                with filesystem.open_input_file(key) as again:
                    if again.metadata().get("ETag") != opened:
                        raise rewritten


def is_outage(error: OSError) -> bool:
    """Arrow raises the same class for a lost connection as for a damaged file."""
    return any(client in str(error) for client in ("AWS Error", "google::cloud"))
