"""Conditions that can be pasted into SQL. Names and values stay text, whatever they hold."""

import datetime as dt
from collections.abc import Sequence

_PER_SECOND = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}


def is_among(column: str, values: Sequence[str | None], by_case: bool = False) -> str:
    """The setting `where` tells `iOS` from `ios` only after a cast, which `by_case` asks for."""
    as_text = f"CAST({_name(column)} AS VARCHAR)"
    name, terms = as_text if by_case else _name(column), []
    if listed := [_text(value) for value in values if value is not None]:
        several = f"{name} IN ({', '.join(listed)})"
        terms.append(several if len(listed) > 1 else f"{name} = {listed[0]}")
    if None in values:
        terms.append(f"coalesce({as_text}, '') = ''")
    return terms[0] if len(terms) == 1 else f"({' OR '.join(terms)})"


def is_during(column: str, form: str, start: dt.datetime, end: dt.datetime) -> str:
    """`form` is how the source writes times: a unit since 1970, "zoned" or "local"."""

    def spelt(moment: dt.datetime) -> str:
        if form in _PER_SECOND:
            return str(int(moment.timestamp()) * _PER_SECOND[form])
        return _text(str(moment if form == "zoned" else moment.replace(tzinfo=None)))

    return f"{_name(column)} >= {spelt(start)} AND {_name(column)} < {spelt(end)}"


def _name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
