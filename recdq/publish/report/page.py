"""A report's parts, and the one place where they become HTML. Every string in them is text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from recdq.publish.report.glossary import terms_in

LONGEST_CELL = 200
Tone = Literal["good", "bad", "neutral"]


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str  # Matplotlib's, which escapes its own text
    note: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    links: Sequence[str] = ()  # where each row's first cell leads
    flagged: int = 0  # this many rows at the top stand out


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()

    def wording(self) -> str:
        figures: list[Chart | Table] = [*self.charts, *self.tables]
        cells = [cell for t in self.tables for row in (t.header, *t.rows) for cell in row]
        captions = [f"{figure.title} {figure.note}" for figure in figures]
        labels = [label for c in self.charts for label in re.findall(">([^<]*)</text>", c.svg)]
        return " ".join([self.title, *self.text, *captions, *cells, *labels])


@dataclass(frozen=True)
class Page:
    subject: str
    verdict: str
    findings: Sequence[str]
    advice: Sequence[str]
    sections: Sequence[Section]
    tone: Tone = "neutral"
    figures: dict[str, str] = field(default_factory=dict)

    def html(self) -> str:
        opening = " ".join([self.verdict, *self.findings, *self.advice, *self.figures])
        explained: set[str] = set()
        new_terms = []
        for wording in (opening, *(section.wording() for section in self.sections)):
            new_terms.append({t: m for t, m in terms_in(wording).items() if t not in explained})
            explained.update(new_terms[-1])
        return _template().render(page=self, new_terms=new_terms, longest_cell=LONGEST_CELL)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("page.html")
