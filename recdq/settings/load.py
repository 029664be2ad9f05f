"""Settings from their three sources: a flag beats the environment, which beats recdq.yaml."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from recdq.errors import InputError
from recdq.settings.catalogue import CATALOGUE, OPTIONS
from recdq.settings.dataset import Settings
from recdq.settings.file import read_settings_file
from recdq.settings.secrets import split_password, without_secrets

TRIAL_STORE = "recdq-trials"
CONFIG_NAME = "recdq.yaml"
MOST_DATASETS = 200


def find_config(config: Path | str | None = None) -> Path | None:
    if named := config or os.environ.get("RECDQ_CONFIG"):
        return Path(named)
    return Path(CONFIG_NAME) if Path(CONFIG_NAME).exists() else None


def load_settings(
    config: Path | str | None = None, dataset: str | None = None, **options: Any
) -> Settings:
    """The settings of one dataset: the named one, or the only one."""
    found = load_datasets(config, dataset, **options)
    if len(found) > 1:
        names = ", ".join(settings.dataset for settings in found)
        raise InputError(f"{find_config(config)} has several datasets; pass --dataset ({names}).")
    return found[0]


def load_datasets(
    config: Path | str | None = None, dataset: str | None = None, **options: Any
) -> list[Settings]:
    """The settings of the named dataset, or of every one."""
    path = find_config(config)
    shared = read_settings_file(path) if path else {}
    datasets = shared.pop("datasets", None) or {}
    if not isinstance(datasets, dict) or not all(isinstance(d, dict) for d in datasets.values()):
        raise InputError(f"In {path}, `datasets` should map each name to its settings.")
    if len(datasets) > MOST_DATASETS:
        raise InputError(f"{path} has more than {MOST_DATASETS} datasets; split it in two.")
    datasets = {str(name): own for name, own in datasets.items()}
    overrides = nest({o: os.environ.get(f"RECDQ_{o.upper()}") or None for o in OPTIONS})
    overrides = _merge(overrides, nest(options))
    dataset = os.environ.get("RECDQ_DATASET") if dataset is None else dataset  # "" is all

    def from_file(name: str | None) -> dict[str, Any]:
        values = _merge(shared, datasets.get(name or "", {}))
        return _relative_to(path, values) if path else values

    if not datasets and "dataset" in shared:
        datasets = {str(shared["dataset"]): {}}
    elif (
        not (datasets or dataset) and "log" in shared and not _same_log(from_file(None), overrides)
    ):
        datasets = {name_after(from_file(None)["log"], shared.get("table")): {}}
    names: list[str | None] = [dataset] if dataset else [*datasets] or [None]
    if overrides.keys() & {"log", "table", "query"} and not dataset and datasets:
        # Another log must not overwrite the nights of a configured one.
        names = [n for n in names if _same_log(from_file(n), overrides)] or [None]
    elif dataset and datasets and dataset not in datasets and "log" not in overrides:
        raise InputError(f"{path} has no dataset {dataset!r}; it has {', '.join(datasets)}.")

    found = []
    for name in names:
        values = _merge(from_file(name), overrides)
        values["dataset"] = name or name_after(values.get("log"), values.get("table"))
        if name is None and datasets and any(map(options.get, ("log", "table", "query"))):
            # A trial among the scheduled datasets would replace one, or go stale and page.
            values |= {
                "store": overrides.get("store", TRIAL_STORE),
                "export": overrides.get("export", {}),
            }
            values["dataset"] = values["dataset"][:94] + "-trial" * (values["dataset"] in datasets)
        found.append(validate(values, path))
        # A trial may be of any configured dataset's rows.
        near = [name] * ("store" in overrides) if name in datasets else [*datasets]
        found[-1]._configured = tuple(
            (str(from_file(n)["store"]).rstrip("/"), str(n)) for n in near
        )
    return found


def validate(values: Mapping[str, Any], path: Path | None = None) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        where = f" (from a flag, the environment or {path})" if path else ""
        if problem["type"] == "extra_forbidden":
            raise InputError(f"{path} has an unknown setting `{key}`{_hint(key)}.") from None
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        value = without_secrets(repr(problem["input"]))[:200]
        subject = f"The setting `{key}`{where} cannot be {value}" if key else None
        raise InputError(f"{subject or 'The settings disagree'}: {reason}.") from None


def nest(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options that were given, in the shape of recdq.yaml."""
    values: dict[str, Any] = {}
    for option, value in options.items():
        if option not in OPTIONS:
            raise InputError(f"There is no option `{option}`; there are {', '.join(OPTIONS)}.")
        if value is not None:
            *sections, key = OPTIONS[option].key.split(".")
            target = values
            for section in sections:
                target = target.setdefault(section, {})
            target[key] = str(value) if isinstance(value, Path) else value
    return values


def name_after(log: object, table: object = None) -> str:
    """A dataset name from a log's table, or else its file, folder, database or function."""
    place = _place(log or "")
    if "://" in place:
        place = re.sub(r"\?\w+=.*|^python://.*:", "", place)
    parts = ["", *(part for part in place.split("/") if part and not re.search(r"[*?]", part))]
    word = str(table).rpartition(".")[2] if table else parts[-1].split(".")[0]
    name = re.sub(r"[^\w-]+", "-", word).strip("-")[:100]
    return name if log and name else "default"


def _place(log: object) -> str:
    address = split_password(str(log))[0]
    return address.rstrip("/") if "://" in address else os.path.realpath(address.replace("\0", ""))


def _same_log(configured: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    """What the file leaves out, a flag may fill in."""
    both = {"log", "table", "query"} & configured.keys() & given.keys()
    return all(_place(configured[key]) == _place(given[key]) for key in both)


def _relative_to(config: Path, values: dict[str, Any]) -> dict[str, Any]:
    """Paths in the file start from its folder, so that every working folder finds the same data."""
    values = {"store": str(Settings.model_fields["store"].default), **values}
    for key in ("log", "store"):
        if isinstance(values.get(key), str) and not re.search("://|\0", values[key]):
            values[key] = str(config.parent / os.path.expanduser(values[key]))  # noqa: PTH111
    return values


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_sections = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both_sections else value
    # A heading whose lines are all commented out parses as null.
    return {key: value for key, value in merged.items() if value is not None}


def _hint(key: str) -> str:
    known = {name: name for name in Settings.model_fields}
    known = {each.key.rpartition(".")[2]: each.key for each in CATALOGUE} | known
    close = difflib.get_close_matches(key.rpartition(".")[2], known, n=1)
    return f"; did you mean `{known[close[0]]}`" if close else ""
