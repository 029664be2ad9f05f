"""What an analysis leaves in a JSON record. Its size does not depend on the log's."""

from typing import Literal

from pydantic import BaseModel

from recdq.benchmark.summary import SplitSummary

MEASURES = ("surprise", "conditional_surprise")
VARIABLES = ("n_items", *MEASURES)
OUTCOME = "recall@20"


class Interval(BaseModel):
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> int:
        """0 unless the whole interval is on one side of zero."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)


class Distribution(BaseModel):
    mean: float
    deviation: float
    lowest: float
    highest: float
    shares: list[float]  # of users, in equal bins from `lowest` to `highest`


class Regression(BaseModel):
    """One with a `problem` has no figures."""

    regression: Literal["oracle", "profile"]
    model: str
    users: int
    problem: str | None = None
    effects: dict[str, Interval] = {}  # change in Recall@20 for one standard deviation more
    plain_effects: dict[str, Interval] = {}  # before SIMEX
    reliability: dict[str, float] = {}  # the share of a measure's variance that is not error
    cap: int | None = None  # longer profiles count as this long
    mcfadden_r2: float | None = None
    aic: float | None = None


class Reproduction(BaseModel):
    """The measures of users' lists against those of their histories."""

    model: str
    users: int
    problem: str | None = None
    correlations: dict[str, Interval] = {}  # a measure that does not vary has none
    own: dict[str, Distribution] = {}
    listed: dict[str, Distribution] = {}
    unseen_pair_share: float | None = None


class Explanation(BaseModel):
    regressions: list[Regression] = []
    reproductions: list[Reproduction] = []


class LengthGroup(BaseModel):
    mean_items: float
    quantiles: dict[str, tuple[float, float, float]]  # each measure's 10th, 50th, 90th percentile


class Description(BaseModel):
    users: int
    distributions: dict[str, Distribution]
    length_correlations: dict[str, float]  # Pearson's r with the number of items
    by_length: list[LengthGroup]
    slope: Interval | None = None  # of CS on S; None if either does not vary
    intercept: float | None = None
    r2: float | None = None
    sample: list[tuple[float, float]]  # S and CS of a few users


class DecileRecall(BaseModel):
    decile: int
    users: int
    mean_items: float
    conditional_surprise: float
    recall: Interval


class ModelRecall(BaseModel):
    model: str
    problem: str | None = None
    overall: Interval | None = None
    deciles: list[DecileRecall] = []
    gap: Interval | None = None  # the first decile's recall less the last's


class AnalysisSummary(Explanation):
    dataset: str
    confidence: float
    split: SplitSummary
    description: Description
    recalls: list[ModelRecall]
    test_pairs_unseen: float  # the mean share of a history that never occurred with the test item
