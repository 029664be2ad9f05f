"""Nights, incidents and clean data, for a notebook or a script."""

import datetime as dt
from typing import Any

import pandas as pd

from recdq.api.inputs import as_date, configured
from recdq.errors import InputError
from recdq.night.run import store_of
from recdq.night.sequence import run_night
from recdq.operations import exports
from recdq.operations.incidents import incident_entry, night_entry
from recdq.settings import Settings
from recdq.store.folder import DatasetStore, datasets_in
from recdq.store.incidents import lives
from recdq.store.records import Night

_NIGHT = ["date", "status", "rows", "incidents", "reason", "signals"]
_INCIDENT = [
    "id",
    "kind",
    "state",
    "since",
    "nights",
    "rows",
    "quarantined",
    "place",
    "where",
    "condition",
    "message",
]


def run(
    log: Any = None, date: dt.date | str | None = None, *, replace: bool = False, **options: Any
) -> pd.DataFrame:
    """Run and store one night, and return it as a frame of one row.

    `log` is a frame, a path or an address. The options are the command's flags, `config` and
    `dataset` among them, and recdq.yaml is read as the command reads it.
    """
    with configured(log, options) as settings:
        return _frame(store_of(settings), [run_night(settings, _date(date, settings), replace)])


def history(log: Any = None, **options: Any) -> pd.DataFrame:
    """The dataset's stored nights, oldest first."""
    store = _stored(log, options)
    return _frame(store, list(store.nights())[::-1])


def incidents(log: Any = None, **options: Any) -> pd.DataFrame:
    """The dataset's incidents: the open ones first, and then the latest."""
    store = _stored(log, options)
    entries = [incident_entry(store, life, in_full=False) for life in lives(store)]
    return pd.DataFrame(entries, columns=_INCIDENT)


def clean(
    log: Any = None,
    date: dt.date | str | None = None,
    *,
    recipe: str | None = None,
    share: float | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The window's rows, with all the source's columns, less the quarantined and forgotten."""
    with configured(log, options) as settings:
        return exports.clean(settings, _date(date, settings), recipe, share).to_table().to_pandas()


def quarantine(log: Any = None, date: dt.date | str | None = None, **options: Any) -> pd.DataFrame:
    """A night's quarantined rows, each with its incident and the reason."""
    with configured(log, options) as settings:
        return exports.quarantined(settings, _date(date, settings)).to_table().to_pandas()


def _stored(log: Any, options: dict[str, Any]) -> DatasetStore:
    """The dataset that the settings name, or else the store's only one."""
    with configured(log, options) as settings:
        if (store := store_of(settings)).exists():
            return store
    if len(found := datasets_in(settings.store)) != 1 or log is not None or options.get("dataset"):
        raise InputError(
            f"Choose one of the datasets in {settings.store} with dataset= "
            f"({', '.join(each.name for each in found) or 'none'})."
        )
    return found[0]


def _date(date: dt.date | str | None, settings: Settings) -> dt.date | None:
    if date is None or date == "yesterday":
        return date and settings.yesterday()  # type: ignore[return-value]
    return as_date(date)


def _frame(store: DatasetStore, nights: list[Night]) -> pd.DataFrame:
    entries = [night_entry(store, night) | {"rows": night.rows_tonight} for night in nights]
    return pd.DataFrame(entries, columns=_NIGHT)
