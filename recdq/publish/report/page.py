"""A page's parts, and the one place where they become HTML. Every string in them is text."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from recdq.publish.report.glossary import terms_in

LONGEST_CELL = 200
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"
Tone = Literal["bad", "warn", "neutral", "good"]


@dataclass(frozen=True)
class State:
    """Its symbol and its name tell it apart, so nothing rests on the tone's colour."""

    symbol: str
    name: str
    tone: Tone


@dataclass(frozen=True)
class Link:
    text: str
    address: str


@dataclass(frozen=True)
class Notice:
    """One thing that may need action."""

    state: State
    title: str
    text: str = ""
    address: str | None = None


@dataclass(frozen=True)
class Day:
    date: dt.date
    state: State | None = None  # None before the first night and after the last that is due
    address: str | None = None


@dataclass(frozen=True)
class Calendar:
    title: str
    weeks: Sequence[Sequence[Day | None]]  # from Monday


@dataclass(frozen=True)
class Card:
    """A dataset, in the overview."""

    title: str
    address: str | None
    state: State
    text: str
    notices: Sequence[Notice]
    calendar: Calendar | None
    links: Sequence[Link]


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str  # a plot's, which escapes its own text
    note: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    links: Sequence[str] = ()  # where each row's first cell leads
    flagged: int = 0  # this many rows at the top stand out
    folded: bool = False  # until its title is clicked
    grid: bool = False  # its columns stay side by side on a phone


@dataclass(frozen=True)
class Search:
    address: str
    typed: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()
    commands: Mapping[str, str] = field(default_factory=dict)  # to paste, by what each is for
    notices: Sequence[Notice] = ()
    cards: Sequence[Card] = ()
    calendars: Sequence[Calendar] = ()
    links: Sequence[Link] = ()
    search: Search | None = None

    def wording(self) -> str:
        figures: list[Chart | Table] = [*self.charts, *self.tables]
        cells = [cell for t in self.tables for row in (t.header, *t.rows) for cell in row]
        captions = [f"{figure.title} {figure.note}" for figure in figures]
        labels = [label for c in self.charts for label in re.findall(">([^<]*)</text>", c.svg)]
        return " ".join([self.title, *self.text, *captions, *cells, *labels])

    def legend(self) -> list[State]:
        calendars = [*self.calendars, *(card.calendar for card in self.cards if card.calendar)]
        days = (day for calendar in calendars for week in calendar.weeks for day in week)
        return [*dict.fromkeys(day.state for day in days if day and day.state)]


@dataclass(frozen=True)
class Page:
    subject: str
    verdict: str
    findings: Sequence[str]
    advice: Sequence[str]  # what stands between backticks is shown as code
    sections: Sequence[Section]
    state: State | None = None
    figures: dict[str, str] = field(default_factory=dict)
    notices: Sequence[Notice] = ()
    trail: Sequence[Link] = ()  # the pages above this one
    steps: Sequence[Link] = ()  # and those beside it
    footer: str = ""

    def html(self) -> str:
        opening = " ".join([self.verdict, *self.findings, *self.advice, *self.figures])
        explained: set[str] = set()
        new_terms = []
        for wording in (opening, *(section.wording() for section in self.sections)):
            new_terms.append({t: m for t, m in terms_in(wording).items() if t not in explained})
            explained.update(new_terms[-1])
        return _template().render(
            page=self, new_terms=new_terms, longest_cell=LONGEST_CELL, policy=POLICY
        )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    return environment.get_template("page.html")
