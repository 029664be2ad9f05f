"""The reports of a store: writing them, listing them, and finding one by its address."""

import datetime as dt
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from recdq.publish.report.page import Page, Section, Table
from recdq.store.folder import REPORT, DatasetStore, write_whole
from recdq.store.records import Night

logger = logging.getLogger(__name__)
PREFIX = "/reports/"
_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:-(analysis|sampling|predictability|sensitivity))?\.html")


def write_night_report(store: DatasetStore, night: Night) -> None:
    """The night is already stored, and a fault in its report must not fail it."""
    try:
        if store.run_folder(night).exists():  # unless a later run has replaced it
            write_whole(store.run_folder(night) / REPORT, _render(store, night))
    except Exception as error:
        logger.warning("The report of %s could not be written: %r", night.date, error)


def file_report(store: DatasetStore, date: dt.date, kind: str, html: bytes) -> None:
    """Keep an analysis or a study beside the dataset's nights."""
    write_whole(store.folder / "reports" / f"{date}-{kind}.html", html)


def index(store: Path) -> bytes:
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


def find_report(store: Path, path: str) -> bytes | None:
    """By the decoded path of a link in the index. No part of it is ever used as a file's path."""
    name, _, file = path.removeprefix(PREFIX).partition("/")
    dataset, parts = _datasets(store).get(name), _NAME.fullmatch(file)
    if not (dataset and parts):
        return None
    if parts[2]:
        return next((_read(f, store) for f in _filed(dataset) if f.name == file), None)
    date = next((date for date in dataset.dates() if str(date) == parts[1]), None)
    if not (night := date and dataset.night(date)):
        return None
    # A backfill writes only its last night's report.
    return _read(dataset.run_folder(night) / REPORT, store) or _render(dataset, night)


def _render(store: DatasetStore, night: Night) -> bytes:
    from recdq.publish.report.night import night_page

    return night_page(store, night).html().encode()


def _datasets(store: Path) -> dict[str, DatasetStore]:
    return {f.name: DatasetStore(store, f.name) for f in sorted(store.iterdir()) if f.is_dir()}


def _filed(dataset: DatasetStore) -> list[Path]:
    return list(dataset.folder.glob("reports/*.html"))


def _reports(dataset: DatasetStore) -> Iterator[tuple[str, str, str, str]]:
    """Each one's date, kind, status and name."""
    for night in dataset.nights():
        yield str(night.date), "night", str(night.status).replace("_", " "), f"{night.date}.html"
    for file in _filed(dataset):
        if (parts := _NAME.fullmatch(file.name)) and parts[2]:
            yield parts[1], parts[2], "", file.name


def _read(file: Path, store: Path) -> bytes | None:
    """A link that leads out of the store is no report."""
    inside = file.resolve().is_relative_to(store.resolve())
    return file.read_bytes() if inside and file.is_file() else None
