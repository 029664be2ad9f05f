"""`sc-weighted`: every row trains, and a user's entries weigh less the higher their RMSE_SC."""

import numpy as np

from recdq.benchmark.recipes.base import Recipe, Variant, errors_of, every_row
from recdq.benchmark.split import TrainingData

HARDEST_ENTRYS_WEIGHTS = (0.75, 0.5, 0.25)


def _variants(data: TrainingData, *_: object) -> list[Variant]:
    place = data.ties.place(data.train, errors_of(data))
    hardness = place / np.maximum(data.segments.n_items - 1, 1)[data.train.user]
    variants = []
    for least in HARDEST_ENTRYS_WEIGHTS:
        weights = 1 - (1 - least) * hardness
        # With vanilla's sum of squares, the same regularisation means the same.
        weights = (weights / np.sqrt(np.mean(weights**2))).astype(np.float32)
        choice = f"a user's hardest entry weighs {least:g}"
        variants.append(Variant(every_row(data), weights=weights, choice=choice))
    return variants


RECIPES = {"sc-weighted": Recipe(_variants, needs_errors=True, needs_weights=True)}
