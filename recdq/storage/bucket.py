"""An object or a prefix in a bucket, with the part of `pathlib.Path` that the store uses."""

import errno
import functools
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from recdq.sources.access import Credentials
from recdq.sources.buckets import connect, s3_filesystem

# A bucket's times are in whole seconds by its own clock, so two new versions can look alike.
SETTLED_AFTER_SECONDS = 300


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
        variables = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
        return _filesystem(self.scheme, self.bucket, variables)

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.key).type)

    def contents(self, recursive: bool = False) -> list[Self]:
        """Only objects are `listed`, and not the prefixes between them."""
        from pyarrow.fs import FileSelector

        found = self.filesystem.get_file_info(FileSelector(self.key, True, recursive))
        return [
            replace(self, key=i.path, listed=(i.size, i.mtime.timestamp()) if i.is_file else None)
            for i in found
        ]

    def open(self, mode: str) -> Any:
        assert mode == "rb", "an object is written whole"
        try:
            return self.filesystem.open_input_file(self.key)
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)) from None

    def read_bytes(self) -> bytes:
        settled = self.listed and time.time() - self.listed[1] > SETTLED_AFTER_SECONDS
        return _read_once(self, self.listed) if settled else _read(self)

    def write_bytes(self, content: Any) -> None:
        """The object appears, whole, when the stream is closed."""
        with self.filesystem.open_output_stream(self.key, compression=None) as stream:
            stream.write(content)

    def unlink(self, missing_ok: bool) -> None:
        with suppress(*[FileNotFoundError] * missing_ok):
            self.filesystem.delete_file(self.key)

    def remove_tree(self) -> None:
        with suppress(FileNotFoundError):
            if self.exists():
                self.filesystem.delete_dir(self.key)

    def download(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        with self.open("rb") as source:
            source.download(str(file))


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
