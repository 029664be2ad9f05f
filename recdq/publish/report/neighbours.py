"""The nights beside one: before it, after it, and on the same weekday a week earlier."""

import datetime as dt
from collections.abc import Callable

from recdq.drift.results import Marks
from recdq.publish import addresses
from recdq.publish.glances import Glance, glances
from recdq.publish.report.page import Link, Section, Table
from recdq.publish.report.states import night_state
from recdq.publish.report.wording import day, number
from recdq.store.folder import DatasetStore
from recdq.store.records import Failure

_FIGURES: dict[str, tuple[Callable[[Glance], float | None], str]] = {
    "Rows": (lambda night: night.rows_tonight, ","),
    "Users scored": (lambda night: night.users, ","),
    "Items scored": (lambda night: night.items, ","),
    "Mean S": (lambda night: night.surprise, ".3f"),
    "Mean CS": (lambda night: night.conditional_surprise, ".3f"),
    "RMSE_SC": (lambda night: night.rmse_sc, ".3f"),
    "Best vanilla's NDCG@10": (
        lambda n: max((arm.ndcg or 0 for arm in n.vanillas), default=None),
        ".4f",
    ),
}


class Neighbours:
    def __init__(self, store: DatasetStore, date: dt.date) -> None:
        self.store, dates = store, store.dates()
        found = {
            "Before": max((each for each in dates if each < date), default=None),
            "After": min((each for each in dates if each > date), default=None),
            "A week earlier": next((each for each in dates if (date - each).days == 7), None),
        }
        self.dates = {name: each for name, each in found.items() if each}

    def links(self) -> list[Link]:
        forms = {"Before": "← {}", "After": "{} →", "A week earlier": "A week earlier: {}"}
        return [
            Link(
                forms[name].format(day(date, year=False)), addresses.of_night(self.store.name, date)
            )
            for name, date in self.dates.items()
        ]

    def section(self, own: Glance, marks: Marks, failure: Failure | None) -> Section:
        nights = {"This night": own}
        for name, date in self.dates.items():
            if night := glances(self.store, date, date).get(date):
                nights[name] = night
        found = [night_state(night, marks, failure) for night in nights.values()]
        rows = [("State", *(f"{state.symbol} {state.name}" for state in found))]
        for title, (of, form) in _FIGURES.items():
            values = [None if night.damage else of(night) for night in nights.values()]
            if any(value is not None for value in values):
                rows.append((title, *(number(value, form) for value in values)))
        header = ("Figure", *(f"{name}, {day(n.date, year=False)}" for name, n in nights.items()))
        note = "Rows are the night's own, and the rest is of its window."
        table = Table(
            "Beside other nights" if self.dates else "This night", header, rows, note, grid=True
        )
        return Section("Figures", tables=[table])
