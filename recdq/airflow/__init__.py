"""Airflow 3 DAGs. They hold no logic, and import what a task needs inside that task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from recdq.airflow.assets import checked_asset, clean_asset, steady_asset
from recdq.airflow.nightly import nightly_dag
from recdq.airflow.pruning import pruning_dag
from recdq.airflow.weekly import weekly_dag
from recdq.errors import InputError
from recdq.settings import Settings, load_datasets
from recdq.settings.load import CONFIG_NAME, find_config

__all__ = ["build_dags", "checked_asset", "clean_asset", "steady_asset"]


def build_dags(
    config: Path | str | None = None,
    *,
    beside: Path | str | None = None,
    default_args: Mapping[str, Any] | None = None,
    training_args: Mapping[str, Any] | None = None,
) -> list[DAG]:
    """The DAGs of every dataset.

    The settings are `config`, or RECDQ_CONFIG, or recdq.yaml in the current folder, or the one in
    the same folder as the file `beside`. Every operator gets `default_args`, and those that train
    models get `training_args` too, such as an `executor_config` that asks for a GPU pod.
    """
    path = find_config(config) or Path(beside or CONFIG_NAME).with_name(CONFIG_NAME)
    if not path.is_file():
        raise InputError(
            f"There are no settings at {path.absolute()}; write them with `recdq init LOG`, and "
            "put them there or name them in RECDQ_CONFIG."
        )
    dags = []
    for settings in load_datasets(path.absolute()):
        if not settings.log:
            raise InputError(f"In {path}, the dataset {settings.dataset} needs a `log`.")
        builders = [nightly_dag] if "benchmark" in settings.skip else [nightly_dag, weekly_dag]
        located = _with_paths_from(path.absolute().parent, settings)
        dags += [build(located, default_args or {}, training_args or {}) for build in builders]
        if days := settings.privacy.retention_days:
            dags.append(pruning_dag(settings, days, default_args or {}))
    return dags


def _with_paths_from(folder: Path, settings: Settings) -> Settings:
    """Like every path in recdq.yaml, these start from the file's folder."""
    paths = {name: path for name in ("lists", "clean") if (path := getattr(settings.airflow, name))}
    local = {
        name: str(folder / Path(path).expanduser())
        for name, path in paths.items()
        if "://" not in path
    }
    return settings.model_copy(update={"airflow": settings.airflow.model_copy(update=local)})
