"""What each study leaves in a JSON record."""

from typing import Literal

from pydantic import BaseModel

from recdq.analysis.summary import Interval
from recdq.benchmark.summary import SplitSummary, Verdict

METRICS = ("precision@10", "ndcg@10", "mrr@10", "recall@10")
COMPLEXITIES = ("rmse_sc", "d_spec")
MIN_LOGS = 8  # with fewer, one odd log decides a correlation


class CurvePoint(BaseModel):
    model: str
    recipe: str
    share: float
    metric: str
    value: float
    rpa: float | None  # per cent change from all the data; None if that scored 0
    rpa_low: float | None
    rpa_high: float | None
    verdict: Verdict | None  # None at a share of 1, which is the baseline itself
    against_random: Verdict | None = None  # for `sc-low`'s NDCG@10, at the same share


class SamplingSummary(BaseModel):
    dataset: str
    confidence: float
    split: SplitSummary
    points: list[CurvePoint]
    failures: dict[str, str]  # by arm


class SampleScore(BaseModel):
    """One sample of one log under one split."""

    dataset: str
    sample: int
    entries: int
    split: str
    metric: str
    best_model: str  # on validation
    accuracy: float  # on test
    rmse_sc: float
    d_spec: float


class GridScore(BaseModel):
    dataset: str
    sample: int
    p: float
    alpha: float
    rmse_sc: float
    d_spec: float


class Association(BaseModel):
    """A complexity against the best model's accuracy, with one point for each log."""

    complexity: str
    split: str
    metric: str
    p: float
    alpha: float
    logs: int
    r: Interval | None
    verdict: Literal["negative", "positive", "inconclusive"]


class PredictabilitySummary(BaseModel):
    datasets: list[str]
    confidence: float
    models: list[str]
    scores: list[SampleScore]
    associations: list[Association]
    notes: list[str]


class SensitivitySummary(BaseModel):
    datasets: list[str]
    confidence: float
    grid: list[GridScore]
    associations: list[Association]  # none with fewer than three logs
    # The lowest Spearman correlation between two cells' orders of the logs by RMSE_SC.
    order_agreement: float | None
    notes: list[str]
