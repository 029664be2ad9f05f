"""Nights, incidents and clean data, for a notebook or a script."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from recdq.errors import InputError
from recdq.night.run import store_of
from recdq.night.sequence import run_night
from recdq.operations import exports
from recdq.operations.incidents import incident_entry, night_entry
from recdq.runtime.machine import respect_cpu_limit
from recdq.settings import Settings, load_settings
from recdq.sources.plugin import lending
from recdq.store.folder import datasets_in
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
    with _settings(log, options) as settings:
        return _frame(settings, [run_night(settings, _date(date, settings), replace)])


def history(log: Any = None, **options: Any) -> pd.DataFrame:
    """The dataset's stored nights, oldest first."""
    with _settings(log, options, stored=True) as settings:
        return _frame(settings, list(store_of(settings).nights())[::-1])


def incidents(log: Any = None, **options: Any) -> pd.DataFrame:
    """The dataset's incidents: the open ones first, and then the latest."""
    with _settings(log, options, stored=True) as settings:
        store = store_of(settings)
        return pd.DataFrame(
            [incident_entry(store, life, in_full=False) for life in lives(store)], columns=_INCIDENT
        )


def clean(
    log: Any = None,
    date: dt.date | str | None = None,
    *,
    recipe: str | None = None,
    share: float | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The window's rows, with all the source's columns, less the quarantined and forgotten."""
    with _settings(log, options) as settings:
        return exports.clean(settings, _date(date, settings), recipe, share).to_table().to_pandas()


def quarantine(log: Any = None, date: dt.date | str | None = None, **options: Any) -> pd.DataFrame:
    """A night's quarantined rows, each with its incident and the reason."""
    with _settings(log, options) as settings:
        return exports.quarantined(settings, _date(date, settings)).to_table().to_pandas()


@contextmanager
def _settings(log: Any, options: dict[str, Any], stored: bool = False) -> Iterator[Settings]:
    respect_cpu_limit()
    if not (log is None or isinstance(log, str | Path)):
        with lending(log) as address:
            yield load_settings(**options, log=address)
        return
    settings = load_settings(**options, log=log)
    if stored and not store_of(settings).exists():
        names = [each.name for each in datasets_in(settings.store)]
        if len(names) != 1 or log or options.get("dataset"):
            raise InputError(
                f"Choose one of the datasets in {settings.store} with dataset= "
                f"({', '.join(names) or 'none'})."
            )
        settings = settings.model_copy(update={"dataset": names[0]})
    yield settings


def _date(date: dt.date | str | None, settings: Settings) -> dt.date | None:
    if date is None or date == "yesterday":
        return date and settings.yesterday()  # type: ignore[return-value]
    try:
        return dt.date.fromisoformat(str(date)[:10])
    except ValueError:
        raise InputError(f"{date!r} is not a date; write it like 2011-06-15.") from None


def _frame(settings: Settings, nights: list[Night]) -> pd.DataFrame:
    entries = [
        night_entry(store_of(settings), night) | {"rows": night.rows_tonight} for night in nights
    ]
    return pd.DataFrame(entries, columns=_NIGHT)
