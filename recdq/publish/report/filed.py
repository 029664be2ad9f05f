"""The analyses and studies that are kept beside a dataset's nights."""

import datetime as dt
import re
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from recdq.publish import addresses
from recdq.publish.report.page import Link
from recdq.storage.locks import locked
from recdq.storage.paths import Place, names_in, write_whole
from recdq.store.folder import DatasetStore

_KINDS = "analysis|sampling|predictability|sensitivity"
_NAME = re.compile(rf"(\d{{4}}-\d\d-\d\d)-((?:{_KINDS})(?:-\d+)?)\.html")


def file_report(store: DatasetStore, date: dt.date, kind: str, html: bytes) -> None:
    """Keep an analysis or a study beside the dataset's nights. It never replaces another."""
    store.check_format()
    with locked(store.folder / ".reports-lock"):
        filed = _filed(store)
        for suffix in chain([""], (f"-{number}" for number in count(2))):
            place = store.folder / "reports" / f"{date}-{kind}{suffix}.html"
            if place.name not in filed:
                write_whole(place, html)
                return
            if _read(place, store.folder) == html:  # a retry
                return


def filed_links(store: DatasetStore) -> list[Link]:
    """Latest first."""
    names = filter(None, map(_NAME.fullmatch, sorted(_filed(store), reverse=True)))
    return [
        Link(
            f"{name[2].replace('-', ' ').capitalize()} of {name[1]}",
            addresses.of_file(store.name, name[0]),
        )
        for name in names
    ]


def read_filed(store: DatasetStore, wanted: str) -> bytes | None:
    """`wanted` is only compared with the names that are there, and never used as a path."""
    names = (name for name in _filed(store) if name == wanted and _NAME.fullmatch(name))
    return next((_read(store.folder / "reports" / name, store.folder) for name in names), None)


def is_inside(place: Place, store: Place) -> bool:
    """A link that leads out of the store is no part of it. A bucket has no links."""
    return not isinstance(place, Path) or place.resolve().is_relative_to(Path(str(store)).resolve())


def _filed(store: DatasetStore) -> list[str]:
    return names_in(store.folder / "reports")


def _read(file: Place, folder: Place) -> bytes | None:
    with suppress(FileNotFoundError, IsADirectoryError):
        is_link = isinstance(file, Path) and file.is_symlink()
        return file.read_bytes() if is_inside(file, folder) and not is_link else None
    return None
