"""Recipes that keep a share of each user's entries (the complexity paper, §4.4)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recdq.benchmark.recipes.base import Recipe, Variant, errors_of
from recdq.benchmark.split import TrainingData
from recdq.settings.benchmark import BenchmarkSettings


def _per_user(place: Callable[[TrainingData, int], np.ndarray], **needs: Any) -> Recipe:
    """Keep the first ⌈share × |u|⌉ of each user's entries."""

    def variants(
        data: TrainingData, _: BenchmarkSettings, share: float, repeat: int
    ) -> list[Variant]:
        # In floating point 0.07 × 100 is just over 7.
        kept = np.maximum(np.ceil((share * data.segments.n_items).round(6)), 1)
        return [Variant(place(data, repeat) < kept[data.train.user], share)]

    return Recipe(variants, chooses_rows=True, takes_share=True, **needs)


RECIPES = {
    "sc-low": _per_user(
        lambda data, _: data.ties.place(data.train, errors_of(data)), needs_errors=True
    ),
    "sc-high": _per_user(
        lambda data, _: data.ties.place(data.train, -errors_of(data)), needs_errors=True
    ),
    "random": _per_user(
        lambda data, repeat: data.ties.place(data.train, draw=1 + repeat), stochastic=True
    ),
    "temporal": _per_user(lambda data, _: data.ties.age(data.train), needs_times=True),
}
