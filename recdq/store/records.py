"""The JSON documents of a store."""

import datetime as dt
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from recdq.analysis.summary import Explanation, Reproduction
from recdq.benchmark.summary import ArmSummary, BenchmarkSummary, EvaluationSummary
from recdq.drift.results import Incident, Judgement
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
    device: str | None = None  # `cpu` or `cuda`, where those five were measured
    gpu_problem: str | None = None  # why the machine's GPU was not used, if it was meant to be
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
    closed: bool  # the day is in `drift.closed_days`
    ends_at: float  # Unix time at which the day ends
    stored_at: float | None = None  # Unix time
    status: Status | None = None  # None only while the run is under way
    reason: str | None = None
    erasures: int = 0  # those of `Privacy` when its rows were chosen
    intake: Intake  # the window's rows that were read and dropped
    rows_tonight: int
    rows_forgotten: int = 0  # of the window; they are in none of the other counts
    rows_quarantined: int = 0  # of the window, when it was scored
    rows_of_no_night: int | None = None
    window_rows: list[int] = []  # of each day up to this one, from the window's first that has any
    content: str | None = None  # a hash of the night's usable rows
    checks: list[Check] = []
    incidents: list[Incident] = []  # the gravest first
    mended: list[Incident] = []  # those that earlier runs of this night found, and this one did not
    scores: Scores | None = None
    scores_note: str | None = None  # why there are none
    drift: Judgement | None = None
    trends: Judgement | None = None  # the part of `drift` that is judged against stored nights
    kept_stages: list[str] = []  # those that this run skipped, whose results are an earlier run's
    outdated_stages: list[str] = []  # those of them that are of rows that have since changed
    benchmark: BenchmarkSummary | None = None
    benchmark_note: str | None = None  # why there is none, unless it was skipped
    accuracy: Judgement | None = None  # of each vanilla model against its own recent nights
    explanation: Explanation | None = None  # of the vanilla models' results
    stage_seconds: dict[str, float] = {}

    @model_validator(mode="after")
    def _name_old_incidents(self) -> Self:
        """Version 0.1 stored a bad night with no incident."""
        if self.content is None and self.status in ("drift", "failed") and not self.incidents:
            alerts = self.drift.alerts if self.drift else []
            held = self.rows_tonight * (self.status == "failed")
            self.incidents = [
                Incident(
                    id=f"{self.date}-other",
                    kind="other",
                    since=self.date,
                    opened_at=self.stored_at,
                    message=self.reason or "",
                    signals=[alert.signal for alert in alerts],
                    rows=held,
                    quarantined=held,
                    place="the whole night",
                )
            ]
        return self

    @property
    def was_judged(self) -> bool:
        return self.status in ("ok", "drift", "failed")

    @property
    def outdated_note(self) -> str | None:
        if not (stages := " and ".join(self.outdated_stages)):
            return None
        return f"The results of {stages} predate a change in the rows; run again without --skip."

    def rows_by_day(self) -> dict[dt.date, int]:
        rows = self.window_rows or [self.rows_tonight]
        return {self.date - dt.timedelta(back): count for back, count in enumerate(reversed(rows))}

    def is_of(self, content: int, rows: int) -> bool:
        """Whether the log still has for this night what it had then."""
        return rows == self.rows_tonight and self.content in (None, f"{content:016x}")

    def placed(self) -> dict[str, list[Scores | ArmSummary]]:
        """The parts of each kind of work that could have used a GPU, and name their device."""
        arms = self.benchmark.arms if self.benchmark else []
        return {
            "structure": [self.scores] if self.scores and self.scores.device else [],
            "benchmark": [arm for arm in arms if arm.device],
        }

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
