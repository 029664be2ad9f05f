"""The reports of a store: writing them, listing them, and finding one by its address."""

import datetime as dt
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from urllib.parse import quote

from recdq.publish.report.page import Page, Section, Table
from recdq.storage.documents import NewerFormatError
from recdq.storage.locks import locked
from recdq.storage.paths import Place, names_in, write_whole
from recdq.store.folder import REPORT, DatasetStore
from recdq.store.records import Night

logger = logging.getLogger(__name__)
PREFIX = "/reports/"
_KINDS = "analysis|sampling|predictability|sensitivity"
_NAME = re.compile(rf"(\d{{4}}-\d\d-\d\d)(?:-((?:{_KINDS})(?:-\d+)?))?\.html")


def write_night_report(store: DatasetStore, night: Night) -> None:
    """The night is already stored, and a fault in its report must not fail it."""
    try:
        if store.run_folder(night).exists():  # unless a later run has replaced it
            write_whole(store.run_folder(night) / REPORT, _render(store, night))
    except Exception as error:
        logger.warning("The report of %s could not be written: %r", night.date, error)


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


def index(store: Place) -> bytes:
    sections = []
    for name, dataset in _datasets(store).items():
        if reports := sorted(_reports(dataset), reverse=True):
            links = [f"{PREFIX}{quote(name)}/{file}" for *_, file in reports]
            table = Table(
                "Reports", ("Date", "Report", "Status"), [r[:3] for r in reports], "", links
            )
            sections.append(Section(name, tables=[table]))
    empty = [] if sections else ["There are none yet. `recdq run` stores a night and its report."]
    return Page("store", "Reports", [], empty, sections).html().encode()


def find_report(store: Place, path: str) -> bytes | None:
    """By the decoded path of a link in the index. No part of it is ever used as a file's path."""
    name, _, file = path.removeprefix(PREFIX).partition("/")
    dataset, parts = _datasets(store).get(name), _NAME.fullmatch(file)
    if not (dataset and parts):
        return None
    if parts[2]:
        filed = (dataset.folder / "reports" / name for name in _filed(dataset) if name == file)
        return next((_read(report, store) for report in filed), None)
    date = next((date for date in dataset.dates() if str(date) == parts[1]), None)
    if not (night := date and dataset.night(date)):
        return None
    # A backfill writes only its last night's report.
    return _read(dataset.run_folder(night) / REPORT, store) or _render(dataset, night)


def _render(store: DatasetStore, night: Night) -> bytes:
    from recdq.publish.report.night import night_page

    return night_page(store, night).html().encode()


def _datasets(store: Place) -> dict[str, DatasetStore]:
    named = (DatasetStore(store, name) for name in sorted(names_in(store)))
    return {d.name: d for d in named if _is_inside(d.folder, store) and names_in(d.folder)}


def _filed(dataset: DatasetStore) -> list[str]:
    return names_in(dataset.folder / "reports")


def _reports(dataset: DatasetStore) -> Iterator[tuple[str, str, str, str]]:
    """Each one's date, kind, status and name."""
    with suppress(NewerFormatError):  # the other datasets can still be listed
        for night in dataset.nights():
            status = str(night.status).replace("_", " ")
            yield str(night.date), "night", status, f"{night.date}.html"
    for file in _filed(dataset):
        if (parts := _NAME.fullmatch(file)) and parts[2]:
            yield parts[1], parts[2].replace("-", " "), "", file


def _read(file: Place, store: Place) -> bytes | None:
    with suppress(FileNotFoundError, IsADirectoryError):
        return file.read_bytes() if _is_inside(file, store) and not _is_link(file) else None
    return None


def _is_link(file: Place) -> bool:
    return isinstance(file, Path) and file.is_symlink()


def _is_inside(place: Place, store: Place) -> bool:
    """A link that leads out of the store is no part of it. A bucket has no links."""
    return not isinstance(place, Path) or place.resolve().is_relative_to(Path(str(store)).resolve())
