"""The JSON documents of a store."""

import datetime as dt
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from recdq.analysis.summary import Explanation, Reproduction
from recdq.benchmark.summary import BenchmarkSummary, EvaluationSummary
from recdq.drift.results import Judgement
from recdq.events.intake import Check, Intake
from recdq.storage.documents import FORMAT_VERSION

Status = Literal["ok", "drift", "warming_up", "too_small", "no_data", "failed"]


class Distribution(BaseModel):
    count: int
    mean: float
    quantiles: dict[str, float]


class Scores(BaseModel):
    """The window's measures. The first three counts are the positive matrix's."""

    users: int
    items: int
    interactions: int
    left_out: dict[str, int]  # sound rows that are not entries of the positive matrix, by reason
    mean_surprise: float
    mean_conditional_surprise: float
    slope: float | None  # of CS on S
    r_squared: float | None
    rmse: float | None = None
    rmse_sc: float | None = None
    rmse_sc_error: float | None = None  # the standard error between perturbations
    d_sc: float | None = None
    d_spec: float | None = None
    structure_note: str | None = None  # why those five are missing
    distributions: dict[str, Distribution]


class Night(BaseModel):
    format_version: int = FORMAT_VERSION
    recdq_version: str
    dataset: str
    date: dt.date
    run: Annotated[str, Field(pattern=r"^\w+$")]  # the folder of its tables
    tables: list[str] = []  # those that the folder should hold
    settings: dict[str, Any]
    seed: int
    basis: str  # nights are only compared when this is the same
    whole_log: bool
    closed: bool
    ends_at: float  # Unix time at which the day ends
    stored_at: float | None = None
    status: Status | None = None  # None only while the run is under way
    reason: str | None = None
    erasures: int = 0  # those of `Privacy` when its rows were chosen
    intake: Intake
    rows_tonight: int
    rows_forgotten: int = 0  # of the window; they are in none of the other counts
    checks: list[Check] = []
    scores: Scores | None = None
    drift: Judgement | None = None
    benchmark: BenchmarkSummary | None = None
    benchmark_note: str | None = None  # why there is none, unless it was skipped
    accuracy: Judgement | None = None  # of each vanilla model against its own recent nights
    explanation: Explanation | None = None  # of the vanilla models' results
    stage_seconds: dict[str, float] = {}

    @property
    def succeeded(self) -> bool:
        """Whether there was data and it was sound."""
        return self.status not in ("failed", "no_data")


class Failure(BaseModel):
    """A run that stopped on an error, until a night of that date or a later one is stored."""

    date: dt.date
    stage: str
    message: str
    at: float


class Privacy(BaseModel):
    """Who was forgotten, and which key their hashes and any hashed ids need."""

    key_check: str | None = None  # a hash that tells the user's key from any other
    own_key: str | None = None  # made for `forgotten` if the user had no key
    forgotten: list[str] = []
    erasures: int = 0  # calls of `recdq forget`; a run that began before the last must stop


class Survey(BaseModel):
    """What a look at every file found, which would be too slow for a scrape."""

    size: int
    damaged: list[dt.date]


class Tuning(BaseModel):
    date: dt.date
    params: dict[str, dict[str, Any]]  # by arm


class Evaluation(BaseModel):
    date: dt.date
    stored_at: float
    summary: EvaluationSummary
    reproduction: Reproduction | None = None
