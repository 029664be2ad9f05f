"""Model selection on validation: the arm to recommend, and each decile's model for `routed`."""

from collections.abc import Mapping

import numpy as np

from recdq.benchmark.comparison import headline_alpha
from recdq.benchmark.metrics import HEADLINE, column
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.recipes import ROUTED, VANILLA
from recdq.benchmark.segments import ALL, COLD, DECILES
from recdq.benchmark.summary import ArmSummary, Contrast, ModelSummary, Recommendation
from recdq.benchmark.verdicts import MIN_USERS, compare_paired
from recdq.settings.benchmark import BenchmarkSettings


def compare_models(outcomes: list[Outcome], settings: BenchmarkSettings) -> list[ModelSummary]:
    """Each vanilla model against the one that won validation, which comes first."""
    vanillas = [o for o in _by_validation(outcomes) if o.arm.recipe == VANILLA]
    alpha = (1 - settings.confidence) / max(len(vanillas) - 1, 1)
    return [
        ModelSummary(
            model=each.arm.model,
            ndcg=_served(each).mean(),
            against_best=_contrast(each, vanillas[0], alpha, settings) if place else None,
        )
        for place, each in enumerate(vanillas)
    ]


def recommend(
    outcomes: list[Outcome],
    masks: Mapping[str, np.ndarray],
    titles: Mapping[str, str],
    settings: BenchmarkSettings,
) -> Recommendation | None:
    """The vanilla model that won validation, unless a challenger did better there and the test
    rows confirm that for all users. `titles` spells the models' names."""
    ranked = _by_validation(outcomes)
    place = next((at for at, o in enumerate(ranked) if o.arm.recipe == VANILLA), None)
    if place is None:
        return None
    best, alpha = ranked[place], headline_alpha(outcomes, settings)
    title = titles[best.arm.model]
    winners = [
        (each, found)
        for each in ranked
        if each.arm.recipe != VANILLA
        and (found := _contrast(each, best, alpha, settings)).verdict == "better"
    ]
    if winners and (winners[0][0].served_validation or 0) > (best.served_validation or 0):
        best, found = winners[0]
        advice = f"Use {_named(best.arm, titles)}."
        reason = (
            f"Against {title} on all the data, its NDCG@10 is {found.change} over the "
            f"{found.users:,} test users."
        )
    else:
        advice = f"Keep {title} on all the data."
        reason = _why_keep(best, outcomes, [each.arm for each, _ in winners], titles, settings)
    worst, note = _worst_served(_served(best).mean(0), masks)
    return Recommendation(
        arm=best.arm.key, advice=advice, reason=reason, worst_served=worst, worst_served_note=note
    )


def _why_keep(
    best: Outcome,
    outcomes: list[Outcome],
    test_winners: list[ArmSummary],
    titles: Mapping[str, str],
    settings: BenchmarkSettings,
) -> str:
    models = compare_models(outcomes, settings)
    rivals = [_named(arm, titles) for arm in test_winners]
    rivals += [
        titles[m.model] for m in models if m.against_best and m.against_best.verdict == "better"
    ]
    if best.served_validation is None and len(models) > 1:
        return "It is the first model listed, as there are no validation rows to choose on."
    if rivals:
        return (
            f"{rivals[0]} beat it on the test rows but not on validation, so wait for more nights."
        )
    if (others := len(_by_validation(outcomes)) - 1) == 0:
        return "Nothing else was trained."
    return f"Nothing else that was tried ({others} arm{'s' * (others > 1)}) was shown to beat it."


def _worst_served(ndcg: np.ndarray, masks: Mapping[str, np.ndarray]) -> tuple[str | None, str]:
    large = {name: m for name, m in masks.items() if name != ALL and m.sum() >= MIN_USERS}
    if len(large) < 2:
        return None, "The segments have too few test users to say who is served worst."
    worst = min(large, key=lambda name: ndcg[large[name]].mean())
    who = "cold users" if worst == COLD else f"users in {worst} by CS"
    return worst, (
        f"It serves {who} worst: NDCG@10 is {ndcg[large[worst]].mean():.4f} for those "
        f"{large[worst].sum():,}, against {ndcg.mean():.4f} for everyone."
    )


def _by_validation(outcomes: list[Outcome]) -> list[Outcome]:
    """The arms that could be saved, best first. A tie goes to vanilla, then to the first listed."""
    trained = (outcome for outcome in outcomes if outcome.served is not None)
    return sorted(trained, key=lambda o: (-(o.served_validation or 0), o.arm.recipe != VANILLA))


def _served(outcome: Outcome) -> np.ndarray:
    assert outcome.served is not None
    return outcome.served


def _contrast(new: Outcome, old: Outcome, alpha: float, settings: BenchmarkSettings) -> Contrast:
    return compare_paired(_served(new), _served(old), alpha, settings.margin).contrast


def _named(arm: ArmSummary, titles: Mapping[str, str]) -> str:
    return f"{titles[arm.model]} with {arm.recipe}" + f" at {arm.share:.0%}" * (arm.share < 1)


def route(
    vanillas: list[Outcome], validation_deciles: np.ndarray, test_deciles: np.ndarray
) -> Outcome | None:
    """The `routed` arm: each decile is served by the vanilla model that won it on validation.

    It counts as an arm of the model that won as a whole, which is the one to beat. That model
    keeps the deciles with too few users to choose on. Ties go to the model that is listed first.
    None means that there were not two models to choose from.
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
    routes = zip((COLD, *DECILES), winners, strict=True)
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
