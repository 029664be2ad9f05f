"""Nightly data-quality checks, difficulty scores and drift alerts for recommenders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recdq.api import interaction_complexity, score, structural_complexity, user_coherence

__all__ = ["interaction_complexity", "score", "structural_complexity", "user_coherence"]


def __getattr__(name: str) -> Any:
    """The numerical libraries load on first use, so that `--help` and DAG parsing stay quick."""
    if name in __all__:
        return getattr(import_module("recdq.api"), name)
    raise AttributeError(f"module 'recdq' has no attribute {name!r}")
