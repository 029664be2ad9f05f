"""The `routed` recipe: each CS decile is served by the vanilla model that won it on validation."""

import numpy as np

from recdq.benchmark.metrics import HEADLINE, column
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.recipes import ROUTED
from recdq.benchmark.segments import DECILES
from recdq.benchmark.summary import ArmSummary
from recdq.benchmark.verdicts import MIN_USERS


def route(
    vanillas: list[Outcome], validation_deciles: np.ndarray, test_deciles: np.ndarray
) -> Outcome | None:
    """An arm of the model that won validation as a whole, which is the one for routing to beat.

    That model keeps the deciles with too few users to choose on. Ties go to the model that is
    listed first. None means that there were not two models to choose from.
    """
    ready = [
        (outcome.arm, outcome.test, column(outcome.validation, HEADLINE))
        for outcome in vanillas
        if outcome.test is not None and outcome.validation is not None
    ]
    if len(ready) < 2:
        return None
    arms, tests, by_user = zip(*ready, strict=True)
    scores = np.stack(by_user)
    overall = int(scores.mean(1).argmax())
    winners = np.full(1 + len(DECILES), overall)
    for decile in range(len(winners)):
        if (members := validation_deciles == decile).sum() >= MIN_USERS:
            winners[decile] = scores[:, members].mean(1).argmax()

    used = np.unique(winners)
    test = np.empty(np.broadcast_shapes(*(tests[model].shape for model in used)))
    for model in used:
        served = winners[test_deciles] == model
        test[:, served] = tests[model][:, served]
    routes = zip(("cold", *DECILES), winners, strict=True)
    arm = ArmSummary(
        key=ROUTED,
        model=arms[overall].model,
        recipe=ROUTED,
        share=1.0,
        data_share=1.0,
        fit_seconds=sum(arm.fit_seconds for arm in arms),
        seeds=len(test),
        tuned=arms[overall].tuned,
        choice=", ".join(f"{segment}: {arms[model].model}" for segment, model in routes),
    )
    return Outcome(arm, test)
