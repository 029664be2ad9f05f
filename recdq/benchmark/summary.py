"""What a benchmark or an evaluation leaves in a JSON record. Unknown values are None, never 0."""

from typing import Any, Literal

from pydantic import BaseModel

Verdict = Literal["better", "worse", "level", "inconclusive"]


class Contrast(BaseModel):
    """One paired comparison of NDCG@10."""

    verdict: Verdict
    users: int
    rpa: float | None = None  # per cent change
    rpa_low: float | None = None
    rpa_high: float | None = None

    @property
    def change(self) -> str:
        """Such as `+12% (+3 to +22)`."""
        if self.rpa is None:
            return "from 0"
        if self.rpa_low is None or self.rpa_high is None:
            return f"{self.rpa:+.0f}%"
        form = "+.0f" if min(map(abs, (self.rpa, self.rpa_low, self.rpa_high))) >= 1 else "+.1f"
        return f"{self.rpa:{form}}% ({self.rpa_low:{form}} to {self.rpa_high:{form}})"

    def whom(self, segment: str) -> str:
        """Such as `34 users of decile-1`."""
        return (
            f"all {self.users:,} users"
            if segment == "all"
            else f"{self.users:,} users of {segment}"
        )


class ArmSummary(BaseModel):
    """One model under one recipe. A verdict needs a challenger and its vanilla to have run."""

    key: str  # the same every night, whatever is chosen on validation
    model: str
    recipe: str
    share: float  # of each user's entries; for `coherent`, of the users
    data_share: float | None = None  # of vanilla's training rows
    fit_seconds: float | None = None
    device: str | None = None  # `cpu` or `cuda`; None if the arm failed, or fitted nothing itself
    gpu_problem: str | None = None  # why the machine's GPU was not used, if it was meant to be
    seeds: int = 0
    tuned: bool = False
    params: dict[str, Any] = {}  # those that tuning found
    choice: str | None = None  # what was chosen on validation
    error: str | None = None
    metrics: dict[str, float] = {}  # over all test users
    ndcg_by_decile: list[float | None] = []  # NDCG@10, the most coherent users first
    cold_ndcg: float | None = None
    judged_on: str = "all"
    judged_users: int = 0
    verdict: Verdict | None = None
    rpa: float | None = None  # per cent change from vanilla in NDCG@10 on `judged_on`
    rpa_low: float | None = None
    rpa_high: float | None = None
    overall: Contrast | None = None  # on all users, where `judged_on` is a segment

    @property
    def contrasts(self) -> dict[str, Contrast]:
        """Against vanilla, by segment."""
        if self.verdict is None:
            return {}
        change = self.model_dump(include={"verdict", "rpa", "rpa_low", "rpa_high"})
        own = {self.judged_on: Contrast(users=self.judged_users, **change)}
        return own | ({"all": self.overall} if self.overall else {})


class ModelSummary(BaseModel):
    """A vanilla model as it would serve: users whom it cannot serve get the best sellers."""

    model: str
    ndcg: float
    against_best: Contrast | None = None  # None for the model that won validation


class Recommendation(BaseModel):
    """What a benchmark ends in."""

    arm: str  # its key
    advice: str  # such as "Keep EASE on all the data."
    reason: str
    worst_served: str | None = None  # a segment
    worst_served_note: str
    saved: bool = False  # whether the arm was refitted into models/recommended
    saved_note: str | None = None  # what it was fitted on, or why it is missing

    @property
    def sentences(self) -> list[str]:
        return [*filter(None, (self.advice, self.reason, self.worst_served_note, self.saved_note))]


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
    user_share: float = 1.0  # of the window's users, those that the benchmark was given
    notes: list[str] = []  # sentences to show beside the results


class BenchmarkSummary(SplitSummary):
    margin: float  # `level` means an RPA interval within this many per cent of zero
    confidence: float
    arms: list[ArmSummary]
    models: list[ModelSummary] = []
    recommendation: Recommendation | None = None  # unless every vanilla arm failed


class ListsSummary(BaseModel):
    """One set of top-K lists. What has a default is missing from the first release's records."""

    name: str = "lists"
    metrics: dict[str, float]
    ndcg_low: float | None = None  # the interval of its NDCG@10
    ndcg_high: float | None = None
    ndcg_by_decile: list[float | None]
    cold_ndcg: float | None = None
    worst_served: list[str] = []  # segments that are clearly below everyone, the lowest first
    users_without_list: int  # among the judged users; each is a miss
    lists_without_events: int  # not judged
    mean_list_length: float
    list_coverage: float | None = None  # of the judged users, those with a list
    # The next four are of every list, judged or not, down to rank 20.
    catalogue_coverage: float | None = None  # of the window's items, those that are listed
    unknown_item_share: float | None = None  # of the listed items, those not in the window
    repeated_item_share: float | None = None  # those that stand higher in the same list as well
    shared_list_share: float | None = None  # of the users, those who have the commonest list
    findings: list[str] = []  # sentences on what is wrong with the lists, and for whom


Decision = Literal["ship", "keep", "undecided"]


class ChallengerSummary(ListsSummary):
    """A set of lists against the champion's."""

    overall: Contrast
    segments: dict[str, Contrast]  # those where it is better or worse, the largest loss first
    decision: Decision
    users_needed: int | None = None  # beyond those judged, where it is undecided
    sentence: str


class EvaluationSummary(ListsSummary):
    """Top-K lists from outside, against the events that followed. The fields of `ListsSummary` are
    the champion's."""

    users: int  # with a positive event that followed, and so judged
    cold_users: int  # among `users`; too little history for a decile
    rows: int
    repeat_share: float
    challengers: list[ChallengerSummary] = []
    decision: Decision | None = None  # None without a challenger
    sentence: str | None = None
    notes: list[str] = []
