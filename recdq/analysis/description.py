"""How S and CS are spread, how they depend on a profile's length, and on each other."""

import numpy as np

from recdq.analysis.profiles import Profiles
from recdq.analysis.statistics import correlation, distribution, varies
from recdq.analysis.summary import MEASURES, Description, Interval, LengthGroup
from recdq.benchmark.ties import Ties

LENGTH_GROUPS = 12
SAMPLE_USERS = 400
_DESCRIBED = [f"{name}{form}" for form in ("", "_unnormalised", "_std") for name in MEASURES]


def describe(profiles: Profiles, ties: Ties, confidence: float) -> Description:
    measures = profiles.measures
    lengths = measures["n_items"]
    with_length = {name: correlation(measures[name], lengths, confidence) for name in _DESCRIBED}
    edges = np.unique(np.quantile(lengths, np.arange(LENGTH_GROUPS) / LENGTH_GROUPS))
    group = np.searchsorted(edges, lengths, side="right")
    sample = profiles.of(ties.sample(profiles.users, SAMPLE_USERS))
    return Description(
        users=len(lengths),
        distributions={name: distribution(measures[name]) for name in MEASURES},
        length_correlations={name: r.value for name, r in with_length.items() if r},
        by_length=[_length_group(measures, group == number) for number in np.unique(group)],
        sample=np.column_stack([sample[name] for name in MEASURES]).round(4).tolist(),
        **_line(measures["surprise"], measures["conditional_surprise"], confidence),
    )


def _length_group(measures: dict[str, np.ndarray], members: np.ndarray) -> LengthGroup:
    quantiles = {n: np.quantile(measures[n][members], (0.1, 0.5, 0.9)).tolist() for n in _DESCRIBED}
    return LengthGroup(mean_items=measures["n_items"][members].mean(), quantiles=quantiles)


def _line(surprise: np.ndarray, conditional: np.ndarray, confidence: float) -> dict:
    from statsmodels.regression.linear_model import OLS

    if not (varies(surprise) and varies(conditional)):
        return {}
    fit = OLS(conditional, np.column_stack((np.ones(len(surprise)), surprise))).fit(cov_type="HC1")
    low, high = fit.conf_int(1 - confidence)[1]
    slope = Interval(value=fit.params[1], low=low, high=high)
    return {"slope": slope, "intercept": fit.params[0], "r2": fit.rsquared}
