"""Trained models' per-user results, explained by their users' measures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from recdq.analysis.profiles import Profiles
from recdq.analysis.regressions import profile_regression
from recdq.analysis.reproduction import reproduce
from recdq.analysis.summary import OUTCOME, Explanation
from recdq.benchmark.metrics import column
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.split import users_of
from recdq.benchmark.stages import RESULTS, load_split
from recdq.errors import TooSmallError
from recdq.measures.jackknife import error_covariance
from recdq.runtime.progress import step
from recdq.settings import Settings

MIN_ITEMS = 2  # the jackknife leaves one out
# Each draw is eight fits. Intervals include the draws' noise, so a night can do with few.
NIGHTLY_DRAWS = 3
NIGHTLY_USERS = 10_000


class Evidence:
    """The first seed's recall and lists, for the chosen ones of the test users."""

    def __init__(
        self, outcomes: Sequence[Outcome], test_users: np.ndarray, chosen: np.ndarray
    ) -> None:
        if not len(chosen):
            raise TooSmallError(
                f"No test user has {MIN_ITEMS} training items or more; raise --min-core."
            )
        rows = np.searchsorted(test_users, chosen)
        self.users = chosen
        self.recalls: dict[str, np.ndarray] = {}
        self.lists: dict[str, np.ndarray] = {}
        for outcome in outcomes:
            if outcome.test is not None and outcome.lists is not None:
                self.recalls[outcome.arm.model] = column(outcome.test, OUTCOME)[0, rows]
                self.lists[outcome.arm.model] = outcome.lists[rows]


def explain(evidence: Evidence, profiles: Profiles, settings: Settings, draws: int) -> Explanation:
    """Eq. 12 and coherence reproduction, for each model."""
    users, confidence = evidence.users, settings.benchmark.confidence
    measured = profiles.of(users), error_covariance(profiles.history.matrix, users)
    regressions = []
    # The matrices are eight columns wide, where more threads only wait for each other.
    with threadpool_limits(1, "blas"), step("Regressions", len(evidence.recalls)) as advance:
        for model, recall in evidence.recalls.items():
            regressions.append(
                profile_regression(model, recall, *measured, confidence, draws, settings.seed)
            )
            advance()
    reproductions = reproduce(profiles, users, evidence.lists, confidence)
    return Explanation(regressions=regressions, reproductions=reproductions)


def explain_benchmark(settings: Settings, folder: Path) -> Explanation | None:
    """From the vanilla arms in a benchmark's scratch folder; None if none has results to use."""
    plan, data, test = load_split(folder)
    vanillas = [arm for arm in plan.arms.values() if arm.recipe == VANILLA]
    outcomes = [Outcome.load(folder / RESULTS, arm) for arm in vanillas]
    users = users_of(test)
    chosen = data.ties.sample(users[data.segments.n_items[users] >= MIN_ITEMS], NIGHTLY_USERS)
    if not len(chosen) or all(outcome.lists is None for outcome in outcomes):
        return None
    evidence = Evidence(outcomes, users, chosen)
    return explain(evidence, Profiles(data.train), settings, NIGHTLY_DRAWS)
