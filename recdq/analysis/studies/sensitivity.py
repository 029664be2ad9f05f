"""Appendix A.2.2: how much RMSE_SC, and what it says of accuracy, depend on p and α."""

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from recdq.analysis.studies.predictability import associate, log_means, require_comparable, score
from recdq.analysis.studies.samples import Sample, visit_samples
from recdq.analysis.studies.subsample import TARGET
from recdq.analysis.studies.summary import GridScore, SampleScore, SensitivitySummary
from recdq.settings import Settings

PERTURBED_SHARES = (0.05, 0.1, 0.2, 0.3)
ALPHAS = (0.1, 0.3, 0.5, 0.7, 0.9)
LOGS_TO_CORRELATE = 3


def study_sensitivity(
    logs: Sequence[Settings], checkpoints: Path, target: int = TARGET
) -> SensitivitySummary:
    """With too few logs for a correlation, no model is trained."""
    require_comparable(logs)
    cells = list(product(PERTURBED_SHARES, ALPHAS))
    confidence, correlating = logs[0].benchmark.confidence, len(logs) >= LOGS_TO_CORRELATE
    grid: list[GridScore] = []
    scores: list[SampleScore] = []
    unrated = {}

    def visit(sample: Sample) -> None:
        for p, alpha in cells:
            cell = {"dataset": sample.dataset, "sample": sample.number, "p": p, "alpha": alpha}
            grid.append(GridScore.model_validate(cell | sample.complexity(p, alpha)))
        if sample.entries.rating is None or not np.ptp(sample.entries.rating):
            unrated[sample.dataset] = f"{sample.dataset} has no ratings, so α has no effect."
        if correlating:
            scores.extend(score(sample, logs[0].structure.p, logs[0].structure.alpha))

    notes = visit_samples(logs, target, checkpoints, visit)
    means = {c: log_means((g for g in grid if (g.p, g.alpha) == c), "rmse_sc") for c in cells}
    associations = [
        a for c in cells for a in associate("rmse_sc", means[c], scores, *c, confidence)
    ]
    orders = combinations([list(by_log.values()) for by_log in means.values()], 2)
    return SensitivitySummary(
        datasets=[settings.dataset for settings in logs],
        confidence=confidence,
        grid=grid,
        associations=associations,
        order_agreement=min(spearmanr(*two).statistic for two in orders) if correlating else None,
        notes=[*notes, *unrated.values()],
    )
