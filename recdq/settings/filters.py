"""What a log's rows mean: which event types are positive, and which rows count at all."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from recdq.settings.section import CommaList, Section, setting

ORDERINGS = ("<", "<=", ">", ">=")
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_VALUE = r"""'(?:[^']|'')*'|"[^"]*"|[^\s'",()<>=!]+"""
_CONDITION = re.compile(
    rf"""\s*(?P<column>"[^"]+"|[^\s'",()<>=!]+)\s*(?:
        (?P<not_in>not\s+)?(?<=\s)in\s*\(\s*(?P<values>(?:{_VALUE})(?:\s*,\s*(?:{_VALUE}))*)\s*\)
        | (?P<operator><=|>=|<>|!=|==?|<|>|(?<=\s)(?:not\s+)?like(?=\s))\s*(?P<value>{_VALUE})
    )(?:\s*$|\s+and\s+(?=\S))""",
    re.IGNORECASE | re.VERBOSE,
)
_SPELLINGS = {"=": "in", "==": "in", "!=": "not in", "<>": "not in"}

Names = Annotated[CommaList[str], Field(max_length=200)]


class EventTypes(Section):
    """Values of the event column, in any letter case."""

    positive: Names = setting((), "The event types that are positives.", "positive_events")
    negative: Names = setting((), "The event types that take a positive back.", "negative_events")
    ignored: Names = setting((), "The event types to leave out.", "ignored_events")

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        names = [name for _, listed in self for name in {each.lower() for each in listed}]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is listed under two meanings")
        return self

    @property
    def given(self) -> bool:
        return self.judge or bool(self.ignored)

    @property
    def judge(self) -> bool:
        """Whether the types say what is positive, so that no rating column is looked for."""
        return bool(self.positive or self.negative)


@dataclass(frozen=True)
class Condition:
    column: str
    operator: str  # in, not in, like, not like, or one of ORDERINGS
    values: tuple[str, ...]


def parse_conditions(where: str) -> list[Condition]:
    """A small part of SQL, which means the same whether a source has types or only text."""
    conditions, at = [], 0
    while at < len(where):
        if not (found := _CONDITION.match(where, at)):
            raise ValueError(
                "it should be conditions joined by `and`, such as "
                "Quantity > 0 and Country not in ('EIRE', 'Channel Islands')"
            )
        spelt = " ".join((found["operator"] or f"{found['not_in'] or ''}in").lower().split())
        values = tuple(map(_unquoted, re.findall(_VALUE, found["values"] or found["value"])))
        if spelt in ORDERINGS and not re.fullmatch(NUMBER, values[0]):
            raise ValueError(f"{spelt} needs a number")
        conditions += [Condition(_unquoted(found["column"]), _SPELLINGS.get(spelt, spelt), values)]
        at = found.end()
    return conditions


def _unquoted(word: str) -> str:
    return word[1:-1].replace(2 * word[0], word[0]) if word[0] in "'\"" else word
