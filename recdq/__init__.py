"""Nightly data-quality checks, difficulty scores and drift alerts for recommenders."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recdq.runtime.numba_cache import provide_numba_cache

if TYPE_CHECKING:
    from recdq import benchmark
    from recdq.api import (
        clean,
        evaluate,
        history,
        incidents,
        interaction_complexity,
        quarantine,
        run,
        score,
        structural_complexity,
        user_coherence,
    )
    from recdq.models.saved import load_model

__all__ = [
    "benchmark",
    "clean",
    "evaluate",
    "history",
    "incidents",
    "interaction_complexity",
    "load_model",
    "quarantine",
    "run",
    "score",
    "structural_complexity",
    "user_coherence",
]

provide_numba_cache(Path(__file__).parent)


def __getattr__(name: str) -> Any:
    """The numerical libraries load on first use, so that `--help` and DAG parsing stay quick."""
    if name not in __all__:
        raise AttributeError(f"module 'recdq' has no attribute {name!r}")
    if name == "benchmark":  # a subpackage that can be called
        return import_module("recdq.benchmark")
    return getattr(
        import_module("recdq.models.saved" if name == "load_model" else "recdq.api"), name
    )
