"""The recipes: which of vanilla's rows a model fits, and how it weighs a history."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recdq.benchmark.segments import ALL, MOST_COHERENT
from recdq.benchmark.split import TrainingData
from recdq.errors import TooSmallError
from recdq.settings.benchmark import BenchmarkSettings

VANILLA, ROUTED = "vanilla", "routed"


@dataclass(frozen=True)
class Variant:
    """One way to follow a recipe. Where a recipe has several, validation chooses."""

    rows: np.ndarray  # a mask of `TrainingData.train`
    share: float = 1.0
    half_life: float | None = None  # in events, for the history that a model scores from
    choice: str | None = None


Variants = Callable[[TrainingData, BenchmarkSettings, float, int], list[Variant]]


@dataclass(frozen=True)
class Recipe:
    variants: Variants  # of (data, settings, share, the number of the repeat)
    takes_share: bool = False
    needs_errors: bool = False
    needs_times: bool = False
    needs_history: bool = False
    stochastic: bool = False
    judged_on: str = ALL


def _vanilla(data: TrainingData, settings: BenchmarkSettings, *_: float) -> list[Variant]:
    return [Variant(np.ones(len(data.train), bool))]


def _coherent(data: TrainingData, settings: BenchmarkSettings, *_: float) -> list[Variant]:
    return [
        Variant(data.segments.most_coherent(beta)[data.train.user], beta, choice=f"β = {beta:g}")
        for beta in sorted(set(settings.betas), reverse=True)
    ]


def _recency(data: TrainingData, settings: BenchmarkSettings, *_: float) -> list[Variant]:
    rows = np.ones(len(data.train), bool)
    return [
        Variant(rows, half_life=events, choice=f"half-life of {events:g} events")
        for events in sorted(set(settings.half_lives), reverse=True)
    ]


def _per_user(place: Callable[[TrainingData, int], np.ndarray]) -> Variants:
    """Keep the first ⌈share × |u|⌉ of each user's entries."""

    def variants(
        data: TrainingData, _: BenchmarkSettings, share: float, repeat: int
    ) -> list[Variant]:
        # In floating point 0.07 × 100 is just over 7.
        kept = np.maximum(np.ceil((share * data.segments.n_items).round(6)), 1)
        return [Variant(place(data, repeat) < kept[data.train.user], share)]

    return variants


def _by_error(data: TrainingData, sign: int) -> np.ndarray:
    if data.errors is None:
        raise TooSmallError("The training rows are too few or too alike to measure RMSE_SC.")
    return data.ties.place(data.train, sign * data.errors)


RECIPES = {
    VANILLA: Recipe(_vanilla),
    "coherent": Recipe(_coherent, judged_on=MOST_COHERENT),
    "sc-low": Recipe(_per_user(lambda data, _: _by_error(data, 1)), True, needs_errors=True),
    "sc-high": Recipe(_per_user(lambda data, _: _by_error(data, -1)), True, needs_errors=True),
    "random": Recipe(
        _per_user(lambda data, repeat: data.ties.place(data.train, draw=1 + repeat)),
        takes_share=True,
        stochastic=True,
    ),
    "temporal": Recipe(
        _per_user(lambda data, _: data.ties.age(data.train)), takes_share=True, needs_times=True
    ),
    "recency": Recipe(_recency, needs_times=True, needs_history=True),
}
