"""The coherence paper's analysis of one log (§5 and Appendix C), with the last event held out."""

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from recdq.analysis.description import describe
from recdq.analysis.explain import MIN_ITEMS, Evidence, explain
from recdq.analysis.profiles import Profiles
from recdq.analysis.regressions import oracle_regression
from recdq.analysis.statistics import difference
from recdq.analysis.summary import OUTCOME, AnalysisSummary, DecileRecall, Interval, ModelRecall
from recdq.analysis.trials import first_fit, require_a_result, with_benchmark
from recdq.benchmark.metrics import column
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.plan import make_plan
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.segments import ALL, DECILES, Segments
from recdq.benchmark.split import users_of
from recdq.benchmark.verdicts import estimate
from recdq.events.coded import Events
from recdq.measures.unseen import score_given
from recdq.runtime.progress import step
from recdq.settings import Settings

SIMEX_DRAWS = 25
EFFECTS = pa.schema(
    [(name, pa.string()) for name in ("regression", "model", "variable")]
    + [(name, pa.float64()) for name in ("effect", "low", "high", "plain_effect")]
    + [(name, pa.float64()) for name in ("reliability", "mcfadden_r2", "aic")]
    + [(name, pa.int64()) for name in ("cap", "users")]
)


def analyze(events: Events, settings: Settings) -> AnalysisSummary:
    settings = with_benchmark(settings, protocol="last-event", recipes=(VANILLA,))
    plan, data, test = make_plan(events, settings)
    outcomes = []
    with step("Training", len(plan.arms)) as advance:
        for arm in plan.arms.values():
            outcomes.append(first_fit(data, test, settings, arm))
            advance()
    require_a_result(outcomes)

    confidence, users, profiles = (
        settings.benchmark.confidence,
        users_of(test),
        Profiles(data.train),
    )
    evidence = Evidence(outcomes, users, users[data.segments.n_items[users] >= MIN_ITEMS])
    histories = profiles.history.matrix[evidence.users]
    of_test_items = score_given(profiles.history, test.to_csr()[evidence.users], histories)
    measures = vars(of_test_items) | {"n_items": np.diff(histories.indptr)}
    with threadpool_limits(1, "blas"):
        oracle = oracle_regression(evidence.recalls, measures, confidence)
    explanation = explain(evidence, profiles, settings, SIMEX_DRAWS)
    return AnalysisSummary(
        dataset=settings.dataset,
        confidence=confidence,
        split=plan.split,
        description=describe(profiles, data.ties, confidence),
        recalls=[_recall(o, users, data.segments, profiles, confidence) for o in outcomes],
        regressions=[oracle, *explanation.regressions],
        reproductions=explanation.reproductions,
        test_pairs_unseen=of_test_items.unseen_pair_share.mean(),
    )


def effects_table(summary: AnalysisSummary) -> pa.Table:
    """A regression with a problem has no rows; the summary gives the reason."""
    rows = []
    for regression in summary.regressions:
        for variable, effect in regression.effects.items():
            plain = regression.plain_effects.get(variable, effect)
            own = {"variable": variable, "effect": effect.value, "plain_effect": plain.value}
            own["reliability"] = regression.reliability.get(variable)
            rows.append(regression.model_dump() | effect.model_dump() | own)
    return pa.Table.from_pylist(rows, EFFECTS)


def _recall(
    outcome: Outcome, users: np.ndarray, segments: Segments, profiles: Profiles, confidence: float
) -> ModelRecall:
    result = ModelRecall(model=outcome.arm.model, problem=outcome.arm.error)
    if outcome.test is None:
        return result
    by_user, by_decile = column(outcome.test, OUTCOME), []
    for segment, members in segments.masks(users):
        found = estimate(by_user[:, members], 1 - confidence)
        recall = Interval.model_validate(vars(found))
        if segment == ALL:
            result.overall = recall
            continue
        by_decile.append(by_user[0, members])
        measures = profiles.of(users[members])
        result.deciles.append(
            DecileRecall(
                decile=1 + DECILES.index(segment),
                users=members.sum(),
                mean_items=measures["n_items"].mean(),
                conditional_surprise=measures["conditional_surprise"].mean(),
                recall=recall,
            )
        )
    if len(by_decile) > 1:
        result.gap = difference(by_decile[0], by_decile[-1], confidence)
    return result
