"""The text of recdq.yaml to plain values, within limits."""

from pathlib import Path
from typing import Any

import yaml

from recdq.errors import InputError

MOST_BYTES = 2**18
MOST_VALUES = 50_000  # counted with every alias written out
DEEPEST = 20


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}; `recdq init` makes one.") from None
    if len(text) > MOST_BYTES:
        raise InputError(f"{path} is over {MOST_BYTES // 1024} KiB; is it the settings file?")
    try:
        _check_shape(text, path)
        values = yaml.safe_load(text) or {}
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:  # its own message quotes the line, password and all
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path} is not valid YAML{line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} should hold `key: value` settings; `recdq init` makes one.")
    return values


def _check_shape(text: bytes, path: Path) -> None:
    too_much = InputError(
        f"{path} has more than {MOST_VALUES:,} values or {DEEPEST} levels; simplify it."
    )
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):  # composing recurses, so depth comes first
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            raise too_much
    nodes = [(yaml.compose(text, yaml.SafeLoader), 0)]
    for node, level in nodes:
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node, path)
            nodes += [(child, level + 1) for pair in node.value for child in pair]
        elif isinstance(node, yaml.SequenceNode):
            nodes += [(child, level + 1) for child in node.value]
        if len(nodes) > MOST_VALUES or level > DEEPEST:
            raise too_much


def _refuse_repeated_keys(mapping: yaml.MappingNode, path: Path) -> None:
    """YAML would keep the last and say nothing."""
    seen = set()
    for key in (key for key, _ in mapping.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:
            line = key.start_mark.line + 1
            raise InputError(f"{path} sets `{key.value}` a second time on line {line}; keep one.")
        seen.add(key.value)
