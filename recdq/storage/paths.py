"""A file or folder of a store, on disk or in a bucket, and all that differs between the two."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from recdq.storage.bucket import BucketPath

Place = Path | BucketPath
DRAFT_SUFFIX = ".tmp"
REQUESTS_AT_ONCE = 8


class File(NamedTuple):
    name: str  # from the folder that was listed, with slashes
    size: int
    changed_at: float


def locate(address: Place | str) -> Place:
    if not isinstance(address, str):
        return address
    scheme, is_bucket, key = address.partition("://")
    return BucketPath(scheme, key) if is_bucket else Path(address)


def is_readable(store: Place) -> bool:
    """A prefix has no existence of its own, so it is enough that its bucket can be listed."""
    if isinstance(store, Path):
        return store.is_dir() and os.access(store, os.R_OK | os.X_OK)
    return bool(store.contents()) or BucketPath(store.scheme, store.bucket).exists()


def children(folder: Place) -> Iterator[tuple[str, Place]]:
    """With their names, last first, and none if there is no such folder."""
    if isinstance(folder, BucketPath):
        return ((child.name, child) for child in sorted(folder.contents(), reverse=True))
    return ((name, folder / name) for name in sorted(names_in(folder), reverse=True))


def names_in(folder: Place) -> list[str]:
    if isinstance(folder, BucketPath):
        return [child.name for child in folder.contents()]
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder)  # noqa: PTH208 (a Path for each of a year's nights slows a scrape)
    return []


def files_under(folder: Place) -> list[File]:
    if isinstance(folder, BucketPath):
        start = len(folder.key) + 1
        return [File(p.key[start:], *p.listed) for p in folder.contents(True) if p.listed]
    files = []
    for parent, _, names in os.walk(folder):
        for file in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):
                stat = file.stat()
                files.append(File(file.relative_to(folder).as_posix(), stat.st_size, stat.st_mtime))
    return files


def read_each(where: Place, read: Callable[[Any], Any], things: Sequence[Any]) -> list[Any]:
    """A bucket takes tens of milliseconds over each request. On a disk, threads only cost time."""
    if isinstance(where, Path):
        return [*map(read, things)]
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return [*pool.map(read, things)]


def remove_tree(folder: Place) -> None:
    """Raises if anything is left, since personal data must not be taken for deleted."""
    if isinstance(folder, BucketPath):
        folder.remove_tree()
        return
    shutil.rmtree(folder, ignore_errors=True)  # another process may be removing it too
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def write_whole(place: Place, content: Any) -> None:
    """The file has its old content or all of the new, whatever happens."""
    if isinstance(place, BucketPath):
        place.write_bytes(content)
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    draft = place.with_name(f".{uuid.uuid4().hex}{DRAFT_SUFFIX}")
    try:
        draft.write_bytes(content)
        flush(draft)
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)


def flush(*places: Place) -> None:
    """Have files, or folders' lists of names, outlast a power cut. A bucket's always do."""
    for place in places:
        if isinstance(place, Path):
            descriptor = os.open(place, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextmanager
def on_disk(folder: Place, fetch: bool = False) -> Iterator[Path]:
    """The folder, for code that needs real files. What it writes there is kept if it succeeds."""
    if isinstance(folder, Path):
        yield folder
        return
    import pyarrow as pa

    with tempfile.TemporaryDirectory(prefix="recdq-") as temporary:
        copy = Path(temporary)
        for file in files_under(folder) if fetch else ():
            (folder / file.name).download(copy / file.name)
            os.utime(copy / file.name, (0, 0))
        yield copy
        # A JSON file tells its readers that the files beside it are whole.
        for file in sorted(files_under(copy), key=lambda file: file.name.endswith(".json")):
            if file.changed_at:
                with pa.memory_map(str(copy / file.name)) as content:
                    write_whole(folder / file.name, content.read_buffer())
