"""Models by name: the built-in ones, and those that installed packages plug in."""

from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from recdq.errors import InputError, RecdqError
from recdq.models import builtin
from recdq.runtime.devices import require_gpu_memory
from recdq.runtime.machine import free_memory
from recdq.settings.benchmark import BUILT_IN_MODELS

if TYPE_CHECKING:
    from recdq.models.base import Model

ENTRY_POINT_GROUP = "recdq.models"


class ModelTooLargeError(RecdqError):
    """A fit would need more memory than is free."""


def model_names() -> list[str]:
    return sorted({*BUILT_IN_MODELS, *entry_points(group=ENTRY_POINT_GROUP).names})


def model_class(name: str) -> "type[Model]":
    """A plug-in cannot take the name of a built-in model."""
    if name in BUILT_IN_MODELS:
        module = import_module(f"{builtin.__name__}.{name}")
        members = vars(module).values()
        return next(m for m in members if _is_model(m) and m.__module__ == module.__name__)
    if name not in model_names():
        raise InputError(f"There is no model {name!r}; choose from {', '.join(model_names())}.")
    plug_in = entry_points(group=ENTRY_POINT_GROUP)[name]
    try:
        loaded = plug_in.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"Model {name!r} did not load from {plug_in.value}: {error}.") from error
    if not _is_model(loaded):
        raise InputError(
            f"Model {name!r} points to {plug_in.value}, "
            "which is not a subclass of recdq.models.base.Model."
        )
    return loaded


def create_model(name: str, params: dict[str, Any], device: str, seed: int) -> "Model":
    kind = model_class(name)
    try:
        return kind(kind.Params.model_validate(params), device, seed)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            known = ", ".join(kind.Params.model_fields) or "none"
            raise InputError(f"Model {name} has no parameter {key!r}; it takes {known}.") from None
        raise InputError(
            f"Model {name} cannot take {key or 'parameters'} {fault['input']!r}: {fault['msg']}."
        ) from None


def check_memory(model: "Model", users: int, items: int, entries: int) -> None:
    """Refuse a fit that would run out of the host's memory or the GPU's, before it starts."""
    name = type(model).__name__
    needed = model.memory(users, items, entries) + model.ranking_memory(users, items)
    on_host = needed if model.device == "cpu" else model.host_memory(users, items, entries)
    if on_host > (free := free_memory()):
        raise ModelTooLargeError(
            f"{name} needs about {on_host / 1e9:,.1f} GB for {users:,} users and "
            f"{items:,} items, but {free / 1e9:,.1f} GB is free on cpu; "
            f"{model.memory_remedy}, raise --min-core or shorten --window-days."
        )
    if model.device == "cuda":
        require_gpu_memory(needed, name)


def _is_model(candidate: Any) -> bool:
    from recdq.models.base import Model

    return isinstance(candidate, type) and issubclass(candidate, Model)
