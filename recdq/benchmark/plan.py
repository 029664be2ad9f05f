"""Which users and arms a benchmark has, and the split that the arms share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from recdq.benchmark.protocols import PER_USER, Parts, among, has_times, split_events, users_of
from recdq.benchmark.recipes import RECIPES, ROUTED, VANILLA
from recdq.benchmark.split import TrainingData, require_test_users
from recdq.benchmark.summary import ArmSummary, SplitSummary
from recdq.benchmark.ties import Ties
from recdq.errors import TooSmallError
from recdq.events.coded import Events
from recdq.events.keys import id_keys
from recdq.matrix.entries import Entries
from recdq.models.registry import model_class
from recdq.settings import Settings

COLD_SHARE_WORTH_A_NOTE = 0.2


class Plan(BaseModel):
    """A benchmark's arms, before any is trained."""

    split: SplitSummary
    arms: dict[str, ArmSummary]  # by key, each model's vanilla first
    titles: dict[str, str]  # each model's name as its authors spell it
    routed: bool

    def keys_of(self, model: str) -> list[str]:
        """The model's arms that have parameters of their own."""
        own = (key for key, arm in self.arms.items() if arm.model == model)
        return [key for key in own if self.tuned_as(key) == key]

    def tuned_as(self, key: str) -> str:
        arm = self.arms[key]
        return arm_key(arm.model, VANILLA) if RECIPES[arm.recipe].tuned_as_vanilla else key

    def is_tuned(self, model: str, tuned: Mapping[str, Any]) -> bool:
        """A model uses tuned parameters only if every one of its arms has them."""
        return all(key in tuned for key in self.keys_of(model))


def benchmark_rows(settings: Settings) -> int:
    """The most events that the benchmark should be given, whatever memory is free."""
    return settings.benchmark.max_events


def sample_users(events: Events, settings: Settings) -> tuple[Events, float]:
    """The events of a share of the users that fits `benchmark_rows`, and that share.

    A user is in or out by their key alone, so nights share their users.
    """
    if len(events) <= (most := benchmark_rows(settings)):
        return events, 1.0
    share = most / len(events)
    sampled = id_keys(events.user_ids) < np.uint64(share * 2**64)
    return events.take(sampled[events.user]).compact(), share


def arm_key(model: str, recipe: str, share: float | None = None) -> str:
    safe_model = "".join(c if c.isalnum() or c in "-_" else f"%{ord(c):x}" for c in model)
    return f"{safe_model}.{recipe}" + ("" if share is None else f".{share!r}")


def make_plan(
    events: Events, settings: Settings, user_share: float = 1.0
) -> tuple[Plan, TrainingData, Entries]:
    """The plan, what the arms may learn from, and the test entries."""
    if not len(events):
        raise TooSmallError("There are no events to benchmark on.")
    ties = Ties.of(events, settings.seed)
    parts = split_events(events, ties, settings)
    arms, notes = _arms(settings, has_times(events), parts.protocol)
    with_errors = any(RECIPES[arm.recipe].needs_errors for arm in arms.values())
    data = TrainingData.of(events, parts, ties, settings, with_errors)
    tested = parts.refit or parts
    require_test_users(tested)
    if parts.refit:
        data = TrainingData.of(events, parts.refit, ties, settings, with_errors, earlier=data)
    plan = Plan(
        split=_describe(tested, data, user_share, notes),
        arms=arms,
        titles={model: model_class(model).__name__ for model in settings.benchmark.models},
        routed=ROUTED in settings.benchmark.recipes,
    )
    return plan, data, parts.test


def _arms(
    settings: Settings, timed: bool, protocol: str
) -> tuple[dict[str, ArmSummary], list[str]]:
    arms, notes = {}, []
    for model in settings.benchmark.models:
        for name in (VANILLA, *(r for r in settings.benchmark.recipes if r != ROUTED)):
            recipe = RECIPES[name]
            if recipe.needs_times and not timed:
                notes.append(f"{name} was left out, because the log has no times.")
            elif recipe.needs_time_cut and protocol in PER_USER:
                notes.append(f"{name} was left out, because only a time cut can test it.")
            elif recipe.needs_history and not model_class(model).reads_history:
                notes.append(f"{name} was left out for {model}, which does not read a history.")
            elif recipe.needs_weights and not model_class(model).takes_weights:
                notes.append(f"{name} was left out for {model}, which takes no weights.")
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


def _describe(
    parts: Parts, data: TrainingData, user_share: float, notes: list[str]
) -> SplitSummary:
    test, known_user = parts.test, data.segments.n_items > 0
    known_item = np.bincount(parts.train.item, minlength=test.shape[1]) > 0
    repeats = among(test, parts.training_rows) | among(test, parts.validation_rows)
    cold = ~known_user[users_of(test)]
    if cold.mean() > COLD_SHARE_WORTH_A_NOTE:
        notes.append(
            f"{cold.mean():.0%} of test users are cold: too new to be in the training matrix. One "
            "whom an arm cannot serve is a miss, except in the comparison of models and the "
            "recommendation, where they get the best sellers."
        )
    if user_share < 1:
        notes.append(
            f"The benchmark ran on a stable sample of {100 * user_share:.3g}% of the users, as the "
            "window has more events than benchmark.max_events. Models are less accurate on a "
            "sample than they would be on everyone."
        )
    return SplitSummary(
        protocol=parts.protocol,
        split=parts.sentence,
        train_rows=len(parts.train),
        validation_rows=len(data.choosing.validation),
        test_rows=len(test),
        train_users=int(known_user.sum()),
        test_users=len(users_of(test)),
        cold_users=int(cold.sum()),
        repeat_share=float(repeats.mean()),
        unservable_share=float((~(known_user[test.user] & known_item[test.item])).mean()),
        user_share=user_share,
        notes=notes,
    )
