"""The names of a grid's columns, from its first rows. It may have a title, or no header at all."""

import re
from collections.abc import Sequence

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.sources.columns import MISSING_IDS, is_header
from recdq.sources.dates import kind_of
from recdq.sources.names import column_number
from recdq.sources.time_column import SHARE_THAT_MUST_FIT, Sample, kind_of_column

HEAD_ROWS = 50
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?0*[0-3])?")
_LONG_NUMBER = re.compile(r"\d{8,}(\.\d+)?|\d[.,]\d+[eE]\+?(0?[89]|1\d)")
_TIMES = ("date", "moment", "epoch")
Row = Sequence[str]


def sample_of(rows: Sequence[Row], width: int) -> Sample:
    whole = [row for row in rows if len(row) == width and any(map(str.strip, row))]
    return lambda positions: [[row[at] for row in whole] for at in positions] if whole else None


def find_header(rows: Sequence[Row], settings: Settings, path: str) -> tuple[int, list[str]]:
    """How many rows stand above the data, and the column names."""
    for at, row in enumerate(rows):
        if is_header(row, settings):
            return at + 1, [*row]
    data = [(at, row) for at, row in enumerate(rows) if sum(bool(v.strip()) for v in row) > 1]
    if not data:
        raise InputError(f"{path} has only one column; a log needs a user and an item column.")
    first, row = data[0]
    whole = [other for _, other in data if len(other) == len(row)]
    given = [part for _, name in settings.columns for part in (name or "").split("+")]
    numbers = {column_number(part.strip()) for part in given} - {0}
    columns = [
        [value.strip() for value in column if value.strip() not in MISSING_IDS]
        for column in zip(*whole, strict=True)
    ]
    if _has_unknown_names(row, columns, bool(numbers)):
        return first + 1, [*row]  # the caller reports them
    names = _guessed(columns, bool(settings.columns.item))
    if names is None and not (settings.columns.user and settings.columns.item and numbers):
        raise _unclear(row, columns, settings, path)
    names = names or [""] * len(row)
    # A separator at the end of each line makes a column with nothing in it, and so with no name.
    return first, [
        str(at) if at in numbers or (values and not name) else name
        for at, (name, values) in enumerate(zip(names, columns, strict=True), 1)
    ]


def _has_unknown_names(row: Row, columns: list[list[str]], by_number: bool) -> bool:
    """Words that stand above numbers or dates or, unless told otherwise, words with no digit."""
    filled = [at for at, value in enumerate(row) if value.strip() not in MISSING_IDS]
    if any(kind_of(row[at]) != "text" for at in filled):
        return False
    above_values = any(kind_of_column(columns[at][1:]) not in ("text", None) for at in filled)
    return above_values or not (by_number or re.search(r"\d", "".join(row)))


def _guessed(columns: list[list[str]], item_is_named: bool) -> list[str] | None:
    """The roles of the columns of a file with no header, if its values leave no doubt."""
    width = max((at for at, values in enumerate(columns, 1) if values), default=0)
    kinds, roles = [*map(kind_of_column, columns)], [*map(_role_of, columns[2:width])]
    # Beside a time, an id may well look like 20240305 or 1710324060.
    early = [
        at
        for at in (0, 1)
        if kinds[at] in _TIMES and not ("time" in roles and columns[at][0].isdigit())
    ]
    if any(kinds[at] != "epoch" for at in early):
        # Any further column that says something could be the item, or a rating.
        if len(early) > 1 or width < 3 or any(len(set(values)) > 1 for values in columns[3:]):
            return None
        names = ["user", "item"]
        names.insert(early[0], "time")
    elif (early and roles and not item_is_named) or not all(roles) or len(set(roles)) < len(roles):
        return None
    else:
        names = ["user", "item", *roles]
    return names + [""] * (len(columns) - len(names))


def _role_of(values: list[str]) -> str:
    """Of a column after the user and the item: a time, a rating or neither."""

    def fit(pattern: re.Pattern) -> bool:
        return sum(bool(pattern.fullmatch(v)) for v in values) >= SHARE_THAT_MUST_FIT * len(values)

    if not values:
        return ""
    if kind_of_column(values) in _TIMES or fit(_LONG_NUMBER):
        return "time"
    return "rating" if fit(_NUMBER) else ""


def _unclear(row: Row, columns: list[list[str]], settings: Settings, path: str) -> InputError:
    kinds = [kind_of_column(values) for values in columns]
    times = [at for at, kind in enumerate(kinds, 1) if kind in _TIMES]
    ids = [at for at in range(1, len(row) + 3) if at not in times]
    flags = f"--user {ids[0]} --item {ids[1]}" + "".join(f" --time {at}" for at in times[-1:])
    shown = ", ".join(f"{at}: {value.strip()[:40]!r}" for at, value in enumerate(row[:12], 1))
    # The message is kept with a failed night.
    first_row = "" if settings.privacy.hash_ids else f" Its first row is {shown}."
    return InputError(
        f"{path} has no header, and its values do not show which column is which; add a header "
        f"row, or name the columns by number, such as {flags}.{first_row}"
    )
