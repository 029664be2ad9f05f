"""What a benchmark or an evaluation leaves in a JSON record. Unknown values are None, never 0."""

from typing import Literal

from pydantic import BaseModel

Verdict = Literal["better", "worse", "level", "inconclusive"]


class ArmSummary(BaseModel):
    """One model under one recipe. A verdict needs a challenger and its vanilla to have run."""

    key: str  # the same every night, whatever is chosen on validation
    model: str
    recipe: str
    share: float  # of each user's entries; for `coherent`, of the users
    data_share: float | None = None  # of vanilla's training rows
    fit_seconds: float | None = None
    seeds: int = 0
    tuned: bool = False
    choice: str | None = None  # what was chosen on validation
    error: str | None = None
    metrics: dict[str, float] = {}  # over all test users
    ndcg_by_decile: list[float | None] = []  # NDCG@10, the most coherent users first
    judged_on: str = "all"
    judged_users: int = 0
    verdict: Verdict | None = None
    rpa: float | None = None  # per cent change from vanilla in NDCG@10 on `judged_on`
    rpa_low: float | None = None
    rpa_high: float | None = None


class SplitSummary(BaseModel):
    protocol: str
    split: str  # a sentence
    train_rows: int
    validation_rows: int
    test_rows: int
    train_users: int
    test_users: int
    cold_users: int  # test users outside the training matrix: in `all`, but in no decile
    repeat_share: float  # of test rows, those whose user had the item before
    unservable_share: float  # of test rows, those whose user or item is not in the training matrix
    notes: list[str] = []  # sentences to show beside the results


class BenchmarkSummary(SplitSummary):
    margin: float  # `level` means an RPA interval within this many per cent of zero
    confidence: float
    arms: list[ArmSummary]


class EvaluationSummary(BaseModel):
    """The accuracy of top-K lists from outside, against the events that followed."""

    users: int  # with a positive event that followed
    users_without_list: int  # among `users`; each is a miss
    cold_users: int  # among `users`; too little history for a decile
    lists_without_events: int  # not judged
    rows: int
    repeat_share: float
    mean_list_length: float
    metrics: dict[str, float]
    ndcg_by_decile: list[float | None]
