"""Options that mean the same in every command, written once."""

import datetime as dt
import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from recdq.errors import InputError

if TYPE_CHECKING:
    from recdq.events.read import Log
    from recdq.settings import Settings
    from recdq.storage.paths import Place
    from recdq.store.folder import DatasetStore


def date_option(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, parser=parse_date, metavar="YYYY-MM-DD")


def parse_date(text: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a date; write it like 2011-06-15.") from None


Date = Annotated[dt.date | None, date_option(help="The last day of the window [whole log].")]
Out = Annotated[Path, typer.Option(help="The folder to write to.", metavar="DIR")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a summary.")]

_CHOOSING = {
    "config": "The settings file [RECDQ_CONFIG, or recdq.yaml in this folder].",
    "dataset": "The dataset's name [the log's].",
}
_MEANING = ("event", "positive_events", "negative_events", "ignored_events", "where")
_SOURCE = ("log", "table", "query")
_COLUMNS = ("user", "item", "time", "rating", *_MEANING, "timezone", "time_format", "encoding")
_WHERE = ("device", "cluster")
READING = (*_SOURCE, *_COLUMNS, "window_days", "positive_above", "min_core", "seed", *_WHERE)
TRAINING = ("models", "recipes", "shares", "protocol", "split_column", "max_events")
NIGHTLY = (*READING, *TRAINING, "store", "skip", "slices", "textfile", "pushgateway")


def with_options(*names: str) -> Callable[[Callable], Callable]:
    """Give a command these shared options. Its first parameter gets them, as `Given`."""

    def decorate(command: Callable) -> Callable:
        shared = ("config", "dataset", *names)

        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            from recdq.runtime.progress import showing_progress

            options = {name: arguments.pop(name) for name in shared}
            options["dataset"] = options["dataset"] or os.environ.get("RECDQ_DATASET") or None
            with showing_progress():
                command(Given(options), **arguments)

        own = list(inspect.signature(command).parameters.values())[1:]
        run.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        run.shared = shared  # type: ignore[attr-defined]
        return run

    return decorate


class Command(TyperCommand):
    """A command whose shared options are made on first use, which keeps `recdq --help` quick."""

    _own: list

    @functools.cached_property
    def _all(self) -> list:
        def options() -> None: ...

        parameters = [_parameter(name) for name in getattr(self.callback, "shared", ())]
        options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        options.__annotations__ = {each.name: each.annotation for each in parameters}
        (app := typer.Typer(add_completion=False)).command()(options)
        return self._own + typer.main.get_command(app).params

    @property
    def params(self) -> list:
        return self._all

    @params.setter
    def params(self, own: list) -> None:
        self._own = own


def _parameter(name: str) -> inspect.Parameter:
    """Every flag is taken as text, which the settings then check."""
    from recdq.settings.catalogue import OPTIONS

    text = _CHOOSING.get(name) or OPTIONS[name].meaning.replace("`", "")
    metavar = "A,B" if name in OPTIONS and OPTIONS[name].is_list else "VALUE"
    info = typer.Argument(help=text) if name == "log" else typer.Option(help=text, metavar=metavar)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, info]
    )


class Given:
    """The shared options of one call."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    @functools.cached_property
    def settings(self) -> "Settings":
        from recdq.settings import load_settings

        return load_settings(**self.options)

    def date(self, date: dt.date | None) -> dt.date | None:
        """--window-days without --date means the window that ends on the log's last day."""
        from recdq.events.read import last_day_of
        from recdq.sources.files import to_date

        if date is None and self.options.get("window_days"):
            last = last_day_of(self.settings)
            return None if last is None else to_date(last)
        return date

    def log(self, date: dt.date | None = None) -> "Log":
        """The whole log or one window, for a command that runs no checks."""
        from recdq.night.training_data import sound_log

        return sound_log(self.settings, self.date(date))

    def _configured(self) -> dict[str, "Settings"]:
        from recdq.settings import load_datasets

        return {each.dataset: each for each in load_datasets(**self.options | {"dataset": ""})}

    def store(self) -> "Place":
        from recdq.storage.paths import is_readable, locate

        configured = self._configured()
        named = configured.get(self.options["dataset"])
        stores = {settings.store for settings in ([named] if named else configured.values())}
        if len(stores) > 1:
            raise InputError("The datasets have different stores; choose one with --store.")
        if not is_readable(store := locate(stores.pop())):
            raise InputError(f"There is no store at {store}; check --store, or run a night first.")
        return store

    def datasets(self) -> list["DatasetStore"]:
        """Those in the store, or the one that --dataset names."""
        from recdq.store.folder import datasets_in

        found, name = datasets_in(self.store()), self.options["dataset"]
        if name and name not in (names := [dataset.name for dataset in found]):
            raise InputError(f"The store has no dataset {name!r}; it has {', '.join(names)}.")
        return [dataset for dataset in found if name in (None, dataset.name)]

    def stored_settings(self) -> list["Settings"]:
        """Those of `datasets`. One that the settings file does not name has only the flags."""
        from recdq.settings.load import nest, validate

        flags = {k: v for k, v in self.options.items() if k not in ("config", "dataset")}
        bare, configured = nest(flags | {"store": str(self.store())}), self._configured()
        return [
            configured.get(dataset.name) or validate(bare | {"dataset": dataset.name})
            for dataset in self.datasets()
        ]

    def send_metrics(self, dataset: "DatasetStore") -> None:
        """After a change to its marks, so that an alert need not wait for the next night to end."""
        from recdq.publish.export import send

        for settings in self.stored_settings():
            if settings.dataset == dataset.name:
                send(settings.store, settings.export)

    def dataset(self) -> "DatasetStore":
        if len(found := self.datasets()) != 1:
            names = ", ".join(dataset.name for dataset in found) or "none"
            raise InputError(f"Choose one of the store's datasets with --dataset ({names}).")
        return found[0]
