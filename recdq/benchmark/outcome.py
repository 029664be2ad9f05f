"""One arm's per-user results, as `train` leaves them for `compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from recdq.benchmark.split import load_arrays, save_arrays
from recdq.benchmark.summary import ArmSummary

NO_RESULT = "It left no result: its process was stopped, ran out of memory or never started."


@dataclass(frozen=True)
class Outcome:
    arm: ArmSummary
    test: np.ndarray | None = None  # seeds × test users × metrics; None if the arm failed
    validation: np.ndarray | None = None  # validation users × metrics, where routing needs it
    tuning_unused: bool = False
    lists: np.ndarray | None = None  # a vanilla's item codes for the test users, by its first seed
    # NDCG@10 with the best sellers for users who would have no list, as a saved model serves them.
    served: np.ndarray | None = None  # seeds × test users
    served_validation: float | None = None
    # What it takes to fit the arm again: see `Fit`.
    chosen: int = 0
    curve: np.ndarray | None = None

    @classmethod
    def failed(cls, arm: ArmSummary, reason: str) -> Self:
        return cls(arm.model_copy(update={"error": reason}))

    def save(self, folder: Path) -> None:
        """The record appears last and at once, so a killed process leaves no half result."""
        stem = folder / self.arm.key
        save_arrays(stem, {name: value for name, value in vars(self).items() if name != "arm"})
        draft = Path(f"{stem}.draft")
        draft.write_text(self.arm.model_dump_json(), encoding="utf-8")
        draft.replace(f"{stem}.json")

    @classmethod
    def load(cls, folder: Path, arm: ArmSummary) -> Self:
        record = folder / f"{arm.key}.json"
        if not record.exists():
            return cls.failed(arm, NO_RESULT)
        arm = ArmSummary.model_validate_json(record.read_bytes())
        return cls(arm, **load_arrays(folder / arm.key))
