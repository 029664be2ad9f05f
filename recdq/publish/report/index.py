"""A store's pages by their addresses, and the report that a run leaves in its folder."""

import logging
from functools import cache
from importlib import import_module

from recdq.publish import addresses
from recdq.publish.report.filed import file_report as file_report
from recdq.publish.report.filed import is_inside, read_filed
from recdq.publish.report.overview import overview_page
from recdq.storage.paths import Place, names_in, write_whole
from recdq.store.folder import REPORT, DatasetStore
from recdq.store.records import Night

logger = logging.getLogger(__name__)


def write_night_report(store: DatasetStore, night: Night) -> None:
    """The night is already stored, and a fault in its report must not fail it."""
    try:
        from recdq.publish.report.night import night_page

        if store.run_folder(night).exists():  # unless a later run has replaced it
            html = night_page(store, night, served=False).html()
            write_whole(store.run_folder(night) / REPORT, html.encode())
    except Exception as error:
        logger.warning("The report of %s could not be written: %r", night.date, error)


def index(store: Place) -> bytes:
    datasets = [each for each in _datasets(store) if names_in(each.folder)]
    shown = [d for d in datasets if d.exists() or names_in(d.folder / "reports")]
    return overview_page(shown).html().encode()


@cache
def load_pages() -> None:
    """Load the libraries and the kernel that other pages need, and the overview does not."""
    import pyarrow as pa

    from recdq.events.keys import id_keys

    import_module("recdq.publish.report.night")
    id_keys(pa.array([""]))


def find_report(store: Place, path: str, typed: str = "") -> bytes | None:
    """By a page's decoded path, and the id that was typed. No part of either becomes a file's path.

    Pages are drawn afresh, so they show later marks, acceptances and reruns.
    """
    name, _, file = path.removeprefix(f"{addresses.OVERVIEW}/").partition("/")
    if not (dataset := next((each for each in _datasets(store) if each.name == name), None)):
        return None
    if filed := read_filed(dataset, file):
        return filed
    if not (dataset.exists() and file.endswith(".html")):
        return None
    match file.removesuffix(".html").split("/"):
        case [addresses.HISTORY]:
            from recdq.publish.report.history import history_page

            page = history_page(dataset)
        case [addresses.LOOKUP]:
            from recdq.publish.report.lookup import lookup_page

            page = lookup_page(dataset, typed)
        case [addresses.INCIDENTS, incident]:
            from recdq.publish.report.incident import incident_page

            page = incident_page(dataset, incident)
        case [date] | [addresses.FILES, date]:
            from recdq.publish.report.night import page_of_date

            page = page_of_date(dataset, date, served="/" not in file)
        case _:
            page = None
    return page.html().encode() if page else None


def _datasets(store: Place) -> list[DatasetStore]:
    named = (DatasetStore(store, name) for name in sorted(names_in(store)))
    return [dataset for dataset in named if is_inside(dataset.folder, store)]
