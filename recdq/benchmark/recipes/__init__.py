"""The recipes: other ways to train a model. Each file here names its own in a dict, `RECIPES`."""

import pkgutil
from importlib import import_module

import numpy as np

from recdq.benchmark.protocols import among, has_times, whole_window
from recdq.benchmark.recipes.base import Recipe, Variant, every_row
from recdq.benchmark.split import TrainingData
from recdq.benchmark.ties import Ties
from recdq.errors import InputError, TooSmallError
from recdq.events.coded import Events
from recdq.settings import Settings

VANILLA = "vanilla"
ROUTED = "routed"  # trains nothing, and is put together from the vanilla arms' results

RECIPES = {VANILLA: Recipe(lambda data, *_: [Variant(every_row(data))])}
for _module in pkgutil.iter_modules(__path__):
    RECIPES |= getattr(import_module(f"{__name__}.{_module.name}"), "RECIPES", {})


def training_mask(
    events: Events, recipe: str, share: float | None, settings: Settings
) -> np.ndarray:
    """Which of the events are in a recipe's training set, when all of them are there to train on.

    `share` is of each user's entries or, for `coherent`, of the users; None is the largest that the
    settings name. An entry that is kept keeps all of its events.
    """
    choosers = [name for name, each in RECIPES.items() if each.chooses_rows]
    if recipe not in choosers:
        known = recipe in (*RECIPES, ROUTED)
        problem = f"`{recipe}` chooses no rows" if known else f"There is no recipe `{recipe}`"
        raise InputError(f"{problem}; the recipes that choose rows are {', '.join(choosers)}.")
    chosen, benchmark = RECIPES[recipe], settings.benchmark
    if share is None:
        share = max(benchmark.shares if chosen.takes_share else benchmark.betas)
    if not 0 < share <= 1:
        raise InputError(f"A share should be above 0 and at most 1, such as 0.3, not {share:g}.")
    if not len(events):
        raise TooSmallError("There are no events to choose from.")
    if chosen.needs_times and not has_times(events):
        raise InputError(f"`{recipe}` needs a log with times; name their column with --time.")
    parts, ties = whole_window(events, settings), Ties.of(events, settings.seed)
    data = TrainingData.of(events, parts, ties, settings, chosen.needs_errors)
    [variant] = chosen.variants(data, benchmark.model_copy(update={"betas": (share,)}), share, 0)
    return among(events, data.train.take(variant.rows))
