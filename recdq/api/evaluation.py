"""`recdq.evaluate`: your own recommenders' lists compared, as frames."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recdq.api.inputs import Rows, as_date, configured
from recdq.api.notebook import Shown
from recdq.benchmark.metrics import HEADLINE
from recdq.errors import InputError
from recdq.operations.evaluation import judge, names_of, read_lists


@dataclass(frozen=True, repr=False)
class Evaluation(Shown):
    """What `recdq evaluate --out` writes."""

    sentence: str
    comparison: pd.DataFrame  # by set of lists, segment and metric
    users: pd.DataFrame  # by set of lists and user
    summary: dict[str, Any]

    def _sentences(self) -> list[str]:
        everyone = [self.summary, *self.summary["challengers"]]
        findings = [f"{each['name']}: {found}" for each in everyone for found in each["findings"]]
        sentences = dict.fromkeys(each["sentence"] for each in everyone)
        return [*sentences, *findings, *self.summary["notes"]]

    def _tables(self) -> dict[str, pd.DataFrame]:
        rows = self.comparison[self.comparison["metric"] == HEADLINE].set_index("segment")
        sets = {
            name: own[["value", "rpa", "verdict"]]
            .dropna(axis=1, how="all")
            .round({"value": 4, "rpa": 1})
            for name, own in rows.groupby("lists", sort=False)
        }
        users = rows.groupby("segment", sort=False)[["users"]].first()
        return {"NDCG@10 by segment": pd.concat({"": users} | sets, axis=1)}


def evaluate(
    log: Rows | None,
    lists: Rows | Sequence[Rows] | Mapping[str, Rows],
    *,
    date: dt.date | str,
    days: int = 1,
    **options: Any,
) -> Evaluation:
    """Judge top-K lists on the log's events of `days` days from `date`, and say which to ship.

    `lists` is a table of `user`, `item` and `rank`, or several in a list or by name, of which the
    first is the champion. The options are the command's flags, such as `slices="platform"`.
    recdq.yaml is read as the command reads it, but nothing is stored.
    """
    if days < 1:
        raise InputError(f"`days` should be at least 1, not {days}.")
    if not (tables := {name: read_lists(each) for name, each in _by_name(lists).items()}):
        raise InputError("Give at least one set of lists.")
    with configured(log, options) as settings:
        evaluated, reproduction = judge(tables, settings, as_date(date), days)
    summary = evaluated.summary.model_dump()
    summary["reproduction"] = reproduction.model_dump()
    frames = evaluated.comparison.to_pandas(), evaluated.users.to_pandas()
    return Evaluation(summary["sentence"], *frames, summary)


def _by_name(lists: Any) -> dict[str, Rows]:
    if isinstance(lists, Mapping):
        return {str(name): each for name, each in lists.items()}
    several = lists if isinstance(lists, list | tuple) else [lists]
    files = [
        each if isinstance(each, str | Path) else "challenger" if at else "champion"
        for at, each in enumerate(several)
    ]
    return dict(zip(names_of(files), several, strict=True))
