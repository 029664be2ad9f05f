"""Telling a table's folder from a folder of files. Its files alone would include deleted rows."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from recdq.errors import InputError
from recdq.sources.access import cause_of, outage
from recdq.sources.iceberg import METADATA_FILE

_MARKERS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata": "Iceberg"}


def table_kind(log: str, bucket: Any) -> str | None:
    """Delta or Iceberg, if `log` is such a table. Nothing under it is listed."""
    if METADATA_FILE.fullmatch(log.rpartition("/")[2]):
        return "Iceberg"
    filesystem, key = _filesystem(bucket), _key(log, bucket)
    try:
        if (bucket and glob.has_magic(key)) or filesystem.get_file_info(key).is_file:
            return None
        kind = _kind_of(filesystem, key)
    except OSError as error:
        if not bucket:
            return None  # listing it says what is wrong
        raise outage(log, cause_of(error)) from None
    except ValueError:
        return None
    if kind == "Hudi":
        raise _refusal(log, kind, log)
    return kind


def refuse_part_of_table(log: str, root: str, names: Iterable[str], bucket: Any) -> None:
    """`names` are the log's files under `root`. A table may be among them, or around them."""
    filesystem, key = _filesystem(bucket), PurePosixPath(_key(root, bucket))
    paths = [PurePosixPath(name) for name in names]
    for path in paths:
        for at, part in enumerate(path.parts[:-1]):
            if part in _MARKERS and (part != "metadata" or METADATA_FILE.fullmatch(path.name)):
                raise _refusal(log, _MARKERS[part], "/".join([root, *path.parts[:at]]))
    # One file that is named is meant, and only Parquet files can be a table's.
    data = [path for path in paths if path.suffix == ".parquet"]
    if not data or (len(paths) == 1 and log.endswith(paths[0].name)):
        return
    folders = [key / folder for folder in data[0].parents if glob.has_magic(log)]
    # From a partition, or from Iceberg's `data`, up to the first folder that is neither.
    inner = takewhile(
        lambda folder: "=" in folder.name or folder.name == "data", [key, *key.parents]
    )
    for folder in dict.fromkeys([*folders, *(each.parent for each in inner)]):
        with suppress(OSError):  # the keys may reach no further than the log
            if kind := _kind_of(filesystem, str(folder)):
                scheme = f"{log.partition('://')[0]}://" if bucket else ""
                raise _refusal(log, kind, f"{scheme}{folder}")


def _kind_of(filesystem: Any, folder: str) -> str | None:
    from pyarrow import fs

    for marker, kind in _MARKERS.items():
        if filesystem.get_file_info(inside := f"{folder}/{marker}").type != fs.FileType.Directory:
            continue
        if kind != "Iceberg" or any(
            METADATA_FILE.fullmatch(info.base_name)
            for info in filesystem.get_file_info(fs.FileSelector(inside))
        ):
            return kind
    return None


def _filesystem(bucket: Any) -> Any:
    from pyarrow import fs

    return bucket or fs.LocalFileSystem()


def _key(log: str, bucket: Any) -> str:
    if bucket:
        return log.partition("://")[2].rstrip("/")
    return os.path.realpath(os.path.expanduser(log))  # noqa: PTH111


def _refusal(log: str, kind: str, table: str) -> InputError:
    if kind == "Hudi":
        return InputError(
            f"{table} is a Hudi table, which recdq cannot read; export it to Parquet, or read it "
            "through your query engine, with python://."
        )
    return InputError(
        f"{log} has files of the {kind} table {table}, which alone would include deleted rows; "
        "name the table's folder, and choose rows with `where`."
    )
