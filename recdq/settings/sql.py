"""A DuckDB for users' own SQL, and its expressions as trees that can be inspected and rewritten."""

import functools
import json
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]
_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "1GB",
    "threads": 1,  # with no threads of its own, it survives the fork that starts an Airflow task
}


@functools.cache
def _database(timezone: str) -> Any:
    import duckdb

    database = duckdb.connect(config=_SEALED)
    database.execute("SET GLOBAL TimeZone = ?", [timezone])
    return database.execute("SET enable_progress_bar = false; SET lock_configuration = true")


def sealed(timezone: str = "UTC") -> Any:
    """A connection that reaches no file, network or extension, and cannot be made to."""
    return _database(timezone).cursor()


def ask(query: str, *parameters: object) -> list[Any]:
    """The first column of the answer."""
    with sealed() as connection:
        return [row[0] for row in connection.execute(query, parameters).fetchall()]


def _statement(expression: str) -> Node:
    return json.loads(ask("SELECT json_serialize_sql(?)", f"SELECT 1 WHERE {expression}")[0])


def parse(expression: str) -> Node:
    if (parsed := _statement(expression))["error"]:
        raise ValueError(f"it is not SQL ({parsed['error_message']})")
    first, *others = (statement["node"] for statement in parsed["statements"])
    plain = _statement("1")["statements"][0]["node"]
    if others or {**first, "where_clause": None} != {**plain, "where_clause": None}:
        raise ValueError("it should be one condition, with nothing after it")
    return first["where_clause"]


def spell(node: Node) -> str:
    statement = _statement("1")
    statement["statements"][0]["node"]["where_clause"] = node
    return ask("SELECT json_deserialize_sql(?)", json.dumps(statement))[0].partition(" WHERE ")[2]


def operands(node: Any) -> Iterator[Node]:
    """The expressions directly inside one, in order."""
    for inner in node.values() if isinstance(node, dict) else node:
        if isinstance(inner, dict) and "class" in inner:
            yield from [inner] * (inner["class"] != "TYPE")
        elif isinstance(inner, dict | list):
            yield from operands(inner)


@functools.cache
def unsteady_functions() -> frozenset[str]:
    """Those whose result may differ from one run to the next."""
    listed = ask("""
        SELECT function_name FROM duckdb_functions()
        GROUP BY ALL HAVING bool_and(stability != 'CONSISTENT')""")
    return frozenset([*listed, "age", "ago", "pg_sleep"])


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
