"""`where` as a query that means the same whether a source has types or only text.

A column is seen through a view that suits what it is set against: as text, a number, a moment or a
truth. The query is true for a row that is kept, and null where a value does not fit its view.
"""

import copy
import functools
import re
from dataclasses import dataclass
from itertools import product

from recdq.settings.sql import Node, ask, operands, parse, quoted, sealed, spell, unsteady_functions

# `spelt` keeps words such as NULL, which `text` takes for missing. `folded` is it in lower case.
VIEW_TYPES = {"text": "VARCHAR", "number": "DOUBLE", "moment": "TIMESTAMPTZ", "truth": "BOOLEAN"}
VIEW_TYPES |= {"spelt": "VARCHAR", "folded": "VARCHAR"}
_ORDERINGS = {
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
_EQUAL = ("COMPARE_EQUAL", "COMPARE_IN", "COMPARE_NOT_DISTINCT_FROM")
_UNEQUAL = ("COMPARE_NOTEQUAL", "COMPARE_NOT_IN", "COMPARE_DISTINCT_FROM")
_LIKE, _UNLIKE = ("~~", "~~*"), ("!~~", "!~~*")
_CONDITIONS = ("COMPARISON", "CONJUNCTION", "BETWEEN")
_ALLOWED = (*_CONDITIONS, "COLUMN_REF", "CONSTANT", "OPERATOR", "FUNCTION", "CAST", "CASE")
_CLOCK_WORDS = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
_VIEW = re.compile(r"\brecdq_[a-z]+_\d+\b")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?\b")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


@dataclass(frozen=True)
class Where:
    sql: str
    views: dict[str, tuple[str, str]]  # by its name in `sql`, each view's kind and column
    words: tuple[str, ...]  # as DE in `country = DE`: text, unless the log has such a column

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for _, column in self.views.values()))


@functools.lru_cache(maxsize=256)
def translate(where: str, times: tuple[str, ...] = (), columns: tuple[str, ...] = ()) -> Where:
    """`times` are names for the log's time column, and `columns` the words that name a column."""
    import duckdb

    translator = _Translator(times, columns)
    try:
        _refuse_mistakes(tree := parse(where))
        sql = translator.condition(tree)
        ask(f"SELECT 1 FROM {translator.row} WHERE {sql}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except duckdb.Error as error:
        cause = _VIEW.sub("a column", str(error).partition("\n")[0])
        raise ValueError(f"DuckDB refuses it ({cause})") from None
    return Where(sql, translator.views_in(sql), tuple(translator.words))


def needs_only_moments(where: str, time: str) -> bool:
    """Whether the time column's parsed times are all that `where` needs of it."""
    views = translate(where, (time,)).views.values()
    return {kind for kind, column in views if column == time} == {"moment"}


def _refuse_mistakes(node: Node) -> None:
    inner, function = list(operands(node)), node.get("function_name", "").lower()
    if node["class"] not in _ALLOWED:
        raise ValueError("it may look only at a row's own columns, with no subquery or window")
    if (_column(node) or "").lower() in _CLOCK_WORDS or (
        function.isidentifier() and function in unsteady_functions()
    ):
        name = function or _column(node)
        raise ValueError(f"{name} would keep other rows each time that a night is run")
    if function == "-" and re.fullmatch(r"\d{4} - \d+ - \d+", re.sub("[()]", "", spell(node))):
        raise ValueError("a date goes in quotes, like '2024-03-05'")
    if node["type"] in ("COMPARE_EQUAL", "COMPARE_NOTEQUAL") and spell(inner[1]) == "NULL":
        raise ValueError("write `is null` or `is not null`")
    for operand in inner:
        _refuse_mistakes(operand)


class _Translator:
    def __init__(self, times: tuple[str, ...], columns: tuple[str, ...]) -> None:
        self._times, self._columns = times, columns
        self._names: dict[tuple[str, str], str] = {}
        self.words: list[str] = []

    @property
    def row(self) -> str:
        """A table with one row of every view so far, to try expressions on."""
        views = (f"NULL::{VIEW_TYPES[kind]} AS {name}" for (kind, _), name in self._names.items())
        return f"(SELECT {', '.join(['1', *views])})"

    def views_in(self, sql: str) -> dict[str, tuple[str, str]]:
        used = set(_VIEW.findall(sql))
        return {name: view for view, name in self._names.items() if name in used}

    def condition(self, node: Node) -> str:
        """A comparison with a missing value is false, so that NOT keeps just the other rows."""
        kind, inner = str(node.get("function_name", node["type"])), list(operands(node))
        if node["class"] == "CONJUNCTION":
            joint = f" {kind.removeprefix('CONJUNCTION_')} "
            return f"({joint.join(map(self.condition, inner))})"
        if kind == "OPERATOR_NOT":
            return f"(NOT {self.condition(inner[0])})"
        if kind in _EQUAL + _UNEQUAL:
            sql = f"({' OR '.join(self._equal(inner[0], inner[1:]))})"
        elif kind in _LIKE + _UNLIKE:
            sql = self._like(inner[0], inner[1], kind.endswith("*"))
        elif kind in _ORDERINGS:
            sql = self._compared(inner[0], _ORDERINGS[kind], inner[1])
        elif kind == "COMPARE_BETWEEN":
            value, low, high = inner
            sql = f"({self._compared(value, '>=', low)} AND {self._compared(value, '<=', high)})"
        else:
            sql = self._decided(self._value(node, "truth", as_condition=False))
        return f"(NOT {sql})" if kind in _UNEQUAL + _UNLIKE else sql

    def _view(self, kind: str, column: str) -> str:
        return self._names.setdefault((kind, column), f"recdq_{kind}_{len(self._names)}")

    def _decided(self, sql: str) -> str:
        """`1,200` or `free` cannot be set against a number, and must not vanish as if it had."""
        unfit = [
            f"{name} IS NULL"
            if column in self._times and kind == "moment"
            else f"({name} IS NULL AND {self._view('text', column)} != 'NA')"
            for name, (kind, column) in self.views_in(sql).items()
            if kind in ("number", "moment", "truth")
        ]
        return (
            f"CASE WHEN {' OR '.join(unfit) or 'false'} THEN NULL ELSE coalesce({sql}, false) END"
        )

    def _equal(self, left: Node, values: list[Node]) -> list[str]:
        """Conditions of which one holds where `left` is among the values."""
        if left["class"] == "CONSTANT" and len(values) == 1:
            left, values = values[0], [left]
        column, texts, terms = _column(left), [], []
        as_cast = _column(left["child"]) if self._cast_to(left) == "text" else None
        for value in values:
            number = _literal(value, "INTEGER", "NUMERIC")
            if (column or as_cast) and (text := self._text(value)) is not None:
                texts += [text, re.sub(r"^(-?\d+)\.0+$", r"\1", text)]  # as cleaning writes 7.0
            elif column and number is not None:
                texts.append(number)
                if abs(float(number)) < 2**53:  # larger ids differ by less than a float can tell
                    terms.append(f"coalesce({self._view('number', column)} = {number}, false)")
            else:
                terms.append(self._compared(left, "=", value))
        if texts and (name := column or as_cast):
            view = self._view("folded" if column else "spelt", name)
            listed = (f"lower({quoted(t)})" if column else quoted(t) for t in dict.fromkeys(texts))
            terms.append(f"coalesce({view}, '') IN ({', '.join(listed)})")
        return terms

    def _like(self, left: Node, pattern: Node, any_case: bool) -> str:
        if (column := _column(left)) and (text := self._text(pattern)) is not None:
            view = self._view("folded", column)
            return f"coalesce({view} LIKE lower({quoted(text)}) ESCAPE '\\', false)"
        sides = (f"{self._value(side, 'text')}::VARCHAR" for side in (left, pattern))
        return self._decided((" ILIKE " if any_case else " LIKE ").join(sides))

    def _text(self, node: Node) -> str | None:
        if (word := _column(node)) and word not in self._columns:
            self.words.append(word)
            return word
        return _literal(node, "STRING")

    def _compared(self, left: Node, operator: str, right: Node) -> str:
        sides = [left, right]
        is_time = any(_column(side) in self._times for side in sides)
        if is_time and any(map(_as_moment, sides)):
            spelt = [_as_moment(side) or self._value(side, "moment") for side in sides]
        else:
            told = [self._kind_of(side, operator) for side in sides if not _column(side)]
            kind = next(
                iter(told), "text" if operator == "=" else "moment" if is_time else "number"
            )
            spelt = [self._value(side, kind) for side in sides]
        return self._decided(f" {operator} ".join(spelt))

    def _kind_of(self, node: Node, operator: str) -> str:
        if (text := _literal(node, "STRING")) is not None:
            is_number = operator != "=" and _NUMBER.fullmatch(text)
            return "moment" if _DATE.match(text) else "number" if is_number else "text"
        return _kind_of_type(self._type_of(self._value(node, "text")))

    def _cast_to(self, node: Node) -> str | None:
        if node["class"] != "CAST":
            return None
        return _kind_of_type(self._type_of(spell(node | {"child": parse("NULL")})))

    def _type_of(self, sql: str) -> str:
        with sealed() as connection:
            return str(connection.sql(f"SELECT {sql} FROM {self.row}").types[0])

    def _value(self, node: Node, kind: str, as_condition: bool = True) -> str:
        """`kind` is the view to take if the node is a column."""
        import duckdb

        if column := _column(node):
            return self._view(kind, column)
        if (text := _literal(node, "STRING")) is not None and kind == "moment":
            ask("SELECT epoch(?::TIMESTAMPTZ)", text)  # so that a wrong date is refused at once
            return f"{quoted(text)}::TIMESTAMPTZ"
        if as_condition and (node["class"] in _CONDITIONS or node["type"] in _EQUAL + _UNEQUAL):
            return self.condition(node)
        node, columns = copy.deepcopy(node), []
        cast = self._cast_to(node)
        whens = [id(check["when_expr"]) for check in node.get("case_checks", ())]
        for operand in list(operands(node)):
            if id(operand) in whens:
                _overwrite(operand, self.condition(operand))
            elif column := _column(operand):
                columns.append((operand, column))
            elif operand["class"] != "CONSTANT":
                _overwrite(operand, self._value(operand, "text"))
        # A function's columns get the first views that it accepts.
        kinds = [cast] if cast else ["text", "number", "moment", "truth"]
        choices = [(each,) * len(columns) for each in kinds]
        choices += product(kinds, repeat=len(columns)) if len(columns) <= 3 else []
        errors = []
        for choice in dict.fromkeys(choices):
            for (operand, column), view in zip(columns, choice, strict=True):
                _overwrite(operand, self._view(view, column))
            try:
                self._type_of(sql := f"({spell(node)})")
                return sql
            except duckdb.BinderException as error:
                errors.append(error)
        raise errors[0]


def _overwrite(node: Node, sql: str) -> None:
    node.clear()
    node.update(parse(sql))


def _column(node: Node) -> str | None:
    return ".".join(node["column_names"]) if node["class"] == "COLUMN_REF" else None


def _literal(node: Node, *kinds: str) -> str | None:
    is_such = node["class"] == "CONSTANT" and node["literal"]["kind"] in kinds
    return node["literal"].get("text", "") if is_such else None


def _as_moment(node: Node) -> str | None:
    """A number that counts seconds, or parts of one, from 1970 to a year from 1990 to 2100."""
    number = _literal(node, "INTEGER")
    for unit in (1, 10**3, 10**6, 10**9) if number else ():
        if 631_152_000 <= int(str(number)) / unit < 4_102_444_800:
            return f"make_timestamptz({int(str(number)) * 10**6 // unit})"
    return None


def _kind_of_type(name: str) -> str:
    if name.startswith(("DATE", "TIMESTAMP")):
        return "moment"
    if re.fullmatch(r"\w*INT(EGER)?|DOUBLE|FLOAT|DECIMAL.*", name):
        return "number"
    return "truth" if name == "BOOLEAN" else "text"
