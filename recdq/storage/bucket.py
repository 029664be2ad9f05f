"""An object or a prefix in a bucket, with the part of `pathlib.Path` that the store uses."""

import errno
import functools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

from recdq.sources.access import Credentials
from recdq.sources.buckets import GCS_EMULATOR, RewrittenError, connect, open_object, s3_filesystem
from recdq.storage.leases import within_leases

# A bucket's times are in whole seconds by its own clock, so two new versions can look alike.
SETTLED_AFTER_SECONDS = 300
READING_ATTEMPTS = 5
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True, order=True)
class BucketPath:
    scheme: str
    key: str  # starts with the bucket's name
    listed: tuple[int, float] | None = field(default=None, compare=False)  # size and time

    def __str__(self) -> str:
        return f"{self.scheme}://{self.key}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=f"{self.key}/{name}", listed=None)

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def bucket(self) -> str:
        return self.key.partition("/")[0]

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.rpartition("/")[0], listed=None)

    @property
    def filesystem(self) -> Any:
        variables = tuple(
            item for item in os.environ.items() if item[0].startswith(("AWS_", GCS_EMULATOR))
        )
        return _filesystem(self.scheme, self.bucket, variables)

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.key).type)

    def contents(self, recursive: bool = False) -> list[Self]:
        """What is under this prefix. Only objects are `listed`, and not the folders."""
        from pyarrow.fs import FileSelector

        # Arrow's GCS client leaves out a folder that exists only in its objects' names.
        deep = recursive or self.scheme == "gs"
        found: dict[str, tuple[int, float] | None] = {}
        for info in self.filesystem.get_file_info(FileSelector(self.key, True, deep)):
            name = info.path[len(self.key) + 1 :]
            if "/" in name and not recursive:
                found.setdefault(name.partition("/")[0], None)
            else:
                found[name] = (info.size, info.mtime.timestamp()) if info.is_file else None
        return [replace(self, key=f"{self.key}/{name}", listed=at) for name, at in found.items()]

    @contextmanager
    def open(self, mode: str) -> Iterator[Any]:
        """Open the object for reading. Leaving raises `RewrittenError` if it changed meanwhile."""
        assert mode == "rb", "an object is written whole"
        try:
            with open_object(self.filesystem, self.key) as file:
                yield file
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)) from None

    def read_bytes(self) -> bytes:
        settled = self.listed and time.time() - self.listed[1] > SETTLED_AFTER_SECONDS
        return _read_once(self, self.listed) if settled else _read(self)

    def write_bytes(self, content: Any) -> None:
        """The object appears, whole, when the stream is closed."""
        with within_leases(), self.filesystem.open_output_stream(self.key, None) as stream:
            stream.write(content)

    def unlink(self, missing_ok: bool) -> None:
        with within_leases(), suppress(*[FileNotFoundError] * missing_ok):
            self.filesystem.delete_file(self.key)

    def remove_tree(self) -> None:
        if self.exists():
            with within_leases(), suppress(FileNotFoundError):
                self.filesystem.delete_dir(self.key)

    def download(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        _download(self, file)


def rereading(read: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have `read` start again when an object is rewritten under it."""

    @functools.wraps(read)
    def again(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        for _ in range(READING_ATTEMPTS - 1):
            with suppress(RewrittenError):
                return read(*arguments, **options)
        return read(*arguments, **options)

    return again


@rereading
def _download(path: BucketPath, file: Path) -> None:
    with path.open("rb") as source:
        source.download(str(file))


@rereading
def _read(path: BucketPath) -> bytes:
    with path.open("rb") as file:
        return file.read()


@functools.lru_cache(maxsize=2048)  # every scrape asks for the same records
def _read_once(path: BucketPath, version: object) -> bytes:
    return _read(path)


@functools.lru_cache(maxsize=4)
def _filesystem(scheme: str, bucket: str, variables: tuple[tuple[str, str], ...]) -> Any:
    """The store's credentials are the environment's, whatever connection the log has."""
    if scheme == "gs":
        return connect(f"gs://{bucket}")
    return s3_filesystem(Credentials(), allow_delayed_open=True)  # a small object is one request
