"""Which files make up a log, and which of them a window needs."""

import datetime as dt
import glob
import os
import re
import statistics
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from recdq.errors import InputError
from recdq.sources.buckets import list_objects

EPOCH = dt.date(1970, 1, 1)
LOG_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".inter", ".parquet", ".pq"}
LOG_SUFFIXES |= {".jsonl", ".ndjson", ".json", ".xlsx", ".xlsm", ".tab", ".psv", ".log", ".parq"}
_PACKED = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".zip"}
_DATE_IN_PATH = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:"
    r"[-_/]?([01]\d)[-_/]?([0-3]\d)(?:[0-2]\d(?:[0-5]\d){0,2})?"  # an hour may follow
    r"|/(?:[a-z]+=)?([01]?\d)/(?:[a-z]+=)?([0-3]?\d)"
    r")(?!\d)",
    re.IGNORECASE,
)
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")  # Spark's, in every file name
# Notes, checksums, code, and files that are still being written.
_NO_DATA = re.compile(
    r"(readme|~\$).*|(manifest|metadata|schema)(\..*)?|(licen[cs]e|changelog)(\.txt)?|thumbs\.db|"
    r"desktop\.ini|success|(md5|sha\d+)sums|.*(_\$folder\$|[-_]manifest(\.csv)?)|"
    r".*\.(md|rst|pdf|html|png|crc|md5|sha\d+|manifest|metadata|done|ok|success|lock|"
    r"py|sh|sql|ipynb|ya?ml|toml|tmp|temp|part|partial|filepart|inprogress|crdownload|_copying_)"
)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# A folder, the version of each file under it, and whether the log named those files.
Found = tuple[str, dict[str, str | None], bool]


def to_day(date: dt.date) -> int:
    return (date - EPOCH).days


def to_date(day: int) -> dt.date:
    return EPOCH + dt.timedelta(int(day))


@dataclass(frozen=True)
class LogFile:
    path: str  # or the address of an object, a database or a function
    day: int | None  # set when the log is a series of daily files
    # Changes whenever the content does. None if that cannot be told, so the file is always read.
    version: str | None = field(default=None, compare=False)
    in_order: bool = field(default=True, compare=False)  # a database's rows have no order
    stray: bool = field(default=False, compare=False)  # in the log's folder, but of an unknown kind

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that Hive-style folders hold in their names, as `country=France`."""
        pairs = (folder.split("=", 1) for folder in self.path.split("/")[:-1] if "=" in folder)
        return {key: None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def find_files(log: str, bucket: Any = None) -> Found:
    """Everything at a path, in a folder or matching a glob."""
    return _list_bucket(log, bucket) if bucket else _list_local(log)


def log_files(log: str, found: Found, span: tuple[int, int] | None) -> list[LogFile]:
    """The files that can hold events of the days of `span`, or all of them."""
    (root, versions, named), (first, last) = found, span or (None, None)
    if not (names := sorted(name for name in versions if _is_log(name, named))):
        raise InputError(
            f"There is no CSV, TSV or Parquet file at {log}, and no JSON Lines; check the path."
        )
    days = [_day_in(name) for name in names]
    if not any(days) and not _day_in(root):  # a log that starts inside year=2024
        days = [_day_in(f"{root}/{name}") for name in names]
    dated = sorted({day for day in days if day is not None})
    daily = len(dated) > 1 and statistics.median_low(b - a for a, b in pairwise(dated)) == 1
    if first is not None and last is not None:
        # A file may be named for the start or the end of what it holds, so one more on each side.
        first = max((day for day in dated if day < first), default=first)
        last = min((day for day in dated if day > last), default=last)
    return [
        LogFile(
            f"{root}/{name}" if "://" in root else str(Path(root, name)),
            day if daily else None,
            versions[name],
            stray=not named and not is_known_kind(name),
        )
        for name, day in zip(names, days, strict=True)
        if day is None or first is None or last is None or first <= day <= last
    ]


def _list_bucket(log: str, bucket: Any) -> Found:
    root, objects, named = list_objects(log, bucket)
    # A bucket's times are whole seconds, so an object just written could change again unseen.
    settled = time.time_ns() - 2 * 10**9
    versions = {n: f"{size} {at}" if at < settled else None for n, (size, at) in objects.items()}
    return root, versions, named


def _local_version(path: Path) -> str | None:
    """A copy may keep a file's size and time of modification, but never its time of change."""
    if not path.exists():  # a link to nowhere, which reading it will report
        return None
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _list_local(log: str) -> Found:
    root = Path(os.path.expanduser(log))  # noqa: PTH111 (Path's own raises for an unknown user)
    if root.is_file():
        return str(root.parent), {root.name: _local_version(root)}, True
    if named := not root.is_dir():
        paths = [Path(match) for match in glob.glob(str(root), recursive=True)]  # noqa: PTH207
        root = next(parent for parent in root.parents if not glob.has_magic(str(parent)))
    else:
        walk = os.walk(root, onerror=_stop, followlinks=True)
        paths = [Path(folder, name) for folder, _, names in walk for name in names]
    files = (path for path in paths if path.is_file() or not path.exists())
    return str(root), {f.relative_to(root).as_posix(): _local_version(f) for f in files}, named


def _stop(error: OSError) -> None:
    """A folder that cannot be listed must not pass for a day with no data."""
    if not Path(error.filename).name.startswith((".", "_", "lost+found")):
        raise error


def _is_log(name: str, named: bool) -> bool:
    """Not the markers, checksums and half-written files that jobs leave beside their output."""
    path = PurePosixPath(name.lower())
    if named:
        return not {"_success", "_temporary"} & set(path.parts) and path.suffix != ".crc"
    return not holds_no_data(name)


def holds_no_data(name: str) -> bool:
    """As for Spark and Hive, a name that starts with . or _ is hidden."""
    path = PurePosixPath(name.lower())
    hidden = any(part.startswith((".", "_")) and "=" not in part for part in path.parts)
    return hidden or bool(_NO_DATA.fullmatch(path.name))


def is_known_kind(name: str) -> bool:
    """Hive, Redshift and Firehose give files no ending, or one such as .000 or .2024-03-05."""
    path = PurePosixPath(name.lower())
    suffix = (path.with_suffix("") if path.suffix in _PACKED else path).suffix
    return suffix in LOG_SUFFIXES or not suffix or bool(re.search(r"\d\d|^\.\d$", suffix))


def _day_in(name: str) -> int | None:
    """A Hive folder's date comes first: the file in it may be named for when it was written."""
    name = _UUID.sub("", name)
    for text in ("/".join(folder for folder in name.split("/")[:-1] if "=" in folder), name):
        for parts in reversed(_DATE_IN_PATH.findall(text)):
            with suppress(ValueError):
                return to_day(dt.date(*map(int, filter(None, parts))))
    return None
