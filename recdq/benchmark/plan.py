"""Which arms a benchmark has, and the split that they share."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from recdq.benchmark.protocols import Parts, among, has_times, split_events
from recdq.benchmark.recipes import RECIPES, ROUTED, VANILLA
from recdq.benchmark.split import TrainingData, check_size, interaction_errors, users_of
from recdq.benchmark.summary import ArmSummary, SplitSummary
from recdq.benchmark.ties import Ties
from recdq.errors import TooSmallError
from recdq.events.coded import Events
from recdq.matrix.entries import Entries
from recdq.settings import Settings

COLD_SHARE_WORTH_A_NOTE = 0.2


class Plan(BaseModel):
    split: SplitSummary
    arms: dict[str, ArmSummary]  # by key, each model's vanilla first
    routed: bool

    def keys_of(self, model: str) -> list[str]:
        return [key for key, arm in self.arms.items() if arm.model == model]

    def is_tuned(self, model: str, tuned: Mapping[str, Any]) -> bool:
        """A model uses tuned parameters only if every one of its arms has them."""
        return all(key in tuned for key in self.keys_of(model))


def arm_key(model: str, recipe: str, share: float | None = None) -> str:
    safe_model = "".join(c if c.isalnum() or c in "-_" else f"%{ord(c):x}" for c in model)
    return f"{safe_model}.{recipe}" + ("" if share is None else f".{share!r}")


def make_plan(events: Events, settings: Settings) -> tuple[Plan, TrainingData, Entries]:
    """Returns the plan, what the arms may learn from, and the test entries."""
    if not len(events):
        raise TooSmallError("There are no events to benchmark on.")
    ties = Ties.of(events, settings.seed)
    parts = split_events(events, ties, settings)
    check_size(parts, settings)
    data = TrainingData.of(events, parts, ties, settings.cluster)
    arms, notes = _arms(settings, has_times(events))
    if any(RECIPES[arm.recipe].needs_errors for arm in arms.values()):
        with suppress(TooSmallError):  # the arms that need the errors say so, and others run
            data = replace(data, errors=interaction_errors(parts, settings))
    routed = ROUTED in settings.benchmark.recipes
    return Plan(split=_describe(parts, data, notes), arms=arms, routed=routed), data, parts.test


def _arms(settings: Settings, timed: bool) -> tuple[dict[str, ArmSummary], list[str]]:
    arms, notes = {}, []
    for model in settings.benchmark.models:
        for name in (VANILLA, *(r for r in settings.benchmark.recipes if r != ROUTED)):
            recipe = RECIPES[name]
            if recipe.needs_times and not timed:
                notes.append(f"{name} was left out, because the log has no times.")
            elif recipe.needs_history and not _reads_history(model):
                notes.append(f"{name} was left out for {model}, which does not read a history.")
            else:
                for share in settings.benchmark.shares if recipe.takes_share else [None]:
                    key = arm_key(model, name, share)
                    arms[key] = ArmSummary(
                        key=key,
                        model=model,
                        recipe=name,
                        share=share or 1.0,
                        judged_on=recipe.judged_on,
                    )
    return arms, list(dict.fromkeys(notes))


def _reads_history(model: str) -> bool:
    from recdq.models.registry import model_class

    return model_class(model).reads_history


def _describe(parts: Parts, data: TrainingData, notes: list[str]) -> SplitSummary:
    test, known_user = parts.test, data.segments.n_items > 0
    known_item = np.bincount(parts.train.item, minlength=test.shape[1]) > 0
    repeats = among(test, parts.training_rows) | among(test, parts.validation_rows)
    cold = ~known_user[users_of(test)]
    if cold.mean() > COLD_SHARE_WORTH_A_NOTE:
        notes.append(
            f"{cold.mean():.0%} of test users are not in the training matrix. They are misses for "
            "a model that needs to know a user, so compare different models by decile."
        )
    return SplitSummary(
        protocol=parts.protocol,
        split=parts.sentence,
        train_rows=len(parts.train),
        validation_rows=len(parts.validation),
        test_rows=len(test),
        train_users=int(known_user.sum()),
        test_users=len(users_of(test)),
        cold_users=int(cold.sum()),
        repeat_share=float(repeats.mean()),
        unservable_share=float((~(known_user[test.user] & known_item[test.item])).mean()),
        notes=notes,
    )
