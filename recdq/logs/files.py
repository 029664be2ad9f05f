"""Which files make up a log, and which of them a window needs."""

import datetime as dt
import glob
import re
import statistics
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from recdq.errors import InputError

EPOCH = dt.date(1970, 1, 1)
LOG_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".inter", ".parquet", ".pq"}
_DATE_IN_PATH = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:/month=|[-_/])?([01]\d)(?:/day=|[-_/])?([0-3]\d)(?!\d)"
)


def to_day(date: dt.date) -> int:
    return (date - EPOCH).days


def to_date(day: int) -> dt.date:
    return EPOCH + dt.timedelta(int(day))


@dataclass(frozen=True)
class LogFile:
    path: Path
    day: int | None  # set when the log is a series of daily files


def list_files(log: str | None, first: int | None = None, last: int | None = None) -> list[LogFile]:
    """The files that can hold events of the days `first` to `last`, or all of them."""
    root, paths = _expand(log)
    days = [_day_in(path.relative_to(root)) for path in paths]
    dated = sorted({day for day in days if day is not None})
    daily = len(dated) > 1 and statistics.median_low(b - a for a, b in pairwise(dated)) == 1
    if first is not None and last is not None:
        # A file may be named for the start or the end of what it holds, so one more on each side.
        first = max((day for day in dated if day < first), default=first)
        last = min((day for day in dated if day > last), default=last)
    return [
        LogFile(path, day if daily else None)
        for path, day in zip(paths, days, strict=True)
        if day is None or first is None or last is None or first <= day <= last
    ]


def _expand(log: str | None) -> tuple[Path, list[Path]]:
    if not log:
        raise InputError(
            "No log was given; pass its path, or write recdq.yaml with `recdq init LOG`."
        )
    root = Path(log).expanduser()
    if root.is_file():
        return root.parent, [root]
    if root.is_dir():
        paths = [path for path in root.rglob("*") if _is_log(path.relative_to(root))]
    else:
        paths = [Path(match) for match in glob.glob(str(root), recursive=True)]  # noqa: PTH207
        root = next(parent for parent in root.parents if not glob.has_magic(str(parent)))
    if paths := sorted(path for path in paths if path.is_file()):
        return root, paths
    raise InputError(f"There is no CSV, TSV or Parquet file at {log}; check the path.")


def _is_log(path: Path) -> bool:
    """Not the markers, checksums and half-written files that jobs leave beside their output."""
    hidden = any(part.startswith((".", "_")) for part in path.parts)
    name = re.sub(r"\.(gz|bz2|zst)$", "", path.name.lower())
    return not hidden and Path(name).suffix in LOG_SUFFIXES and not name.startswith("readme")


def _day_in(path: Path) -> int | None:
    for year, month, day in reversed(_DATE_IN_PATH.findall(path.as_posix())):
        try:
            return to_day(dt.date(int(year), int(month), int(day)))
        except ValueError:
            continue
    return None
