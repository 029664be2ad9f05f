"""What a recipe is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recdq.benchmark.segments import ALL
from recdq.benchmark.split import TrainingData
from recdq.errors import TooSmallError
from recdq.settings.benchmark import BenchmarkSettings


@dataclass(frozen=True)
class Variant:
    """One way to follow a recipe. Neighbours that share their `rows` and `weights` share a fit."""

    rows: np.ndarray  # a mask of `TrainingData.train`
    share: float = 1.0
    weights: np.ndarray | None = None  # of those rows, in the fit
    half_life: float | None = None  # in entries, for the history that a model scores from
    boost: np.ndarray | None = None  # for each item code, a factor for its scores
    choice: str | None = None  # what sets it apart, in words


# Of (data, settings, share, the number of the repeat). The variant nearest to vanilla comes first,
# and any data gives the same ones in the same order, since a choice is carried over by its place.
Variants = Callable[[TrainingData, BenchmarkSettings, float, int], list[Variant]]


@dataclass(frozen=True)
class Recipe:
    """A way to train. Where it has several variants, validation chooses."""

    variants: Variants
    chooses_rows: bool = False
    takes_share: bool = False
    needs_errors: bool = False
    needs_times: bool = False
    needs_time_cut: bool = False  # or a split column: test rows that all follow the training rows
    needs_history: bool = False
    needs_weights: bool = False
    tuned_as_vanilla: bool = False
    stochastic: bool = False
    judged_on: str = ALL


def every_row(data: TrainingData) -> np.ndarray:
    return np.ones(len(data.train), bool)


def errors_of(data: TrainingData) -> np.ndarray:
    if data.errors is None:
        raise TooSmallError("The training rows are too few or too alike to measure RMSE_SC.")
    return data.errors
