"""The coherence paper's two regressions of Recall@20 on standardised measures."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from recdq.analysis.logit import HITS_PER_TERM, Fit, NoFitError, fit_logit, standard_errors
from recdq.analysis.simex import simex
from recdq.analysis.statistics import normal_interval, varies
from recdq.analysis.summary import MEASURES, VARIABLES, Interval, Regression

CAP_QUANTILES = (1, 0.95, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2)
POOLED = "all"
Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class _Capped:
    cap: int
    spreads: dict[str, float]  # of the variables that vary, in the order of `variables`
    variables: np.ndarray
    fit: Fit

    def intervals(
        self, effects: np.ndarray, errors: np.ndarray, confidence: float
    ) -> dict[str, Interval]:
        rows = zip(self.spreads, effects, errors, strict=True)
        return {name: normal_interval(effect, error, confidence) for name, effect, error in rows}

    @property
    def quality(self) -> dict:
        return {"cap": self.cap, "mcfadden_r2": self.fit.mcfadden_r2, "aic": self.fit.aic}


def oracle_regression(recalls: Columns, measures: Columns, confidence: float) -> Regression:
    """Eq. 11: recall ~ σ(model + |u| × S(test item) × CS(test item)), over all models at once."""
    users = len(measures["n_items"])
    result = Regression(regression="oracle", model=POOLED, users=users)
    # A model with next to no hits would separate them, and cost the others their result.
    usable = [r for r in recalls.values() if np.count_nonzero(r) >= HITS_PER_TERM]
    usable = usable or list(recalls.values())
    stacked = {name: np.tile(measures[name], len(usable)) for name in VARIABLES}
    models = np.eye(len(usable)).repeat(users, 0)[:, 1:]
    try:
        best = _best_cap(np.concatenate(usable), stacked, models)
    except NoFitError as problem:
        return result.model_copy(update={"problem": str(problem)})
    errors = standard_errors(best.fit.influence, np.tile(np.arange(users), len(usable)))
    effects = best.intervals(best.fit.effects, errors, confidence)
    return result.model_copy(update={"effects": effects} | best.quality)


def profile_regression(
    model: str,
    recall: np.ndarray,
    measures: Columns,
    covariance: np.ndarray,
    confidence: float,
    draws: int,
    seed: int,
) -> Regression:
    """Eq. 12: recall ~ σ(|u| × S(u) × CS(u)). `covariance` is each user's error in S and CS."""
    result = Regression(regression="profile", model=model, users=len(recall))
    try:
        best = _best_cap(recall, measures)
        # Carries the errors of S and CS to their columns, on the standardised scale.
        scale = np.array([[(name == m) / s for m in MEASURES] for name, s in best.spreads.items()])
        noise = scale @ covariance @ scale.T
        rng = np.random.default_rng(seed)
        effects, influence = simex(best.fit, recall, best.variables, noise, draws, rng)
    except NoFitError as problem:
        return result.model_copy(update={"problem": str(problem)})
    error_shares = zip(best.spreads, noise.mean(0).diagonal().tolist(), strict=True)
    plain = best.fit.effects, standard_errors(best.fit.influence)
    figures = {
        "effects": best.intervals(effects, standard_errors(influence), confidence),
        "plain_effects": best.intervals(*plain, confidence),
        "reliability": {n: max(1 - share, 0.0) for n, share in error_shares if n in MEASURES},
    }
    return result.model_copy(update=figures | best.quality)


def _best_cap(
    outcome: np.ndarray, measures: Columns, controls: np.ndarray | None = None
) -> _Capped:
    """The plain fit with |u| capped where AIC is lowest."""
    lengths = measures["n_items"]
    caps = np.quantile(lengths, CAP_QUANTILES, method="lower")
    fits, problems = [], []
    for cap in dict.fromkeys(caps[(caps > lengths.min()) | (caps == lengths.max())].tolist()):
        columns = {name: measures[name] for name in VARIABLES} | {"n_items": lengths.clip(max=cap)}
        spreads = {name: float(values.std()) for name, values in columns.items() if varies(values)}
        if not spreads:
            raise NoFitError("The fit failed: every user has the same measures.")
        variables = np.column_stack(
            [(columns[name] - columns[name].mean()) / spread for name, spread in spreads.items()]
        )
        try:
            fits.append(_Capped(cap, spreads, variables, fit_logit(outcome, variables, controls)))
        except NoFitError as problem:
            problems.append(problem)
    if not fits:
        raise problems[0]
    return min(fits, key=lambda capped: capped.fit.aic)
