"""The accuracy of sets of lists by segment, each paired against the first."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.benchmark.comparison import Rows, accuracy_rows, add_verdicts, headlines, to_table
from recdq.benchmark.evaluate.decision import decide, leading
from recdq.benchmark.evaluate.faults import find_faults
from recdq.benchmark.evaluate.lists import RankedLists
from recdq.benchmark.metrics import HEADLINE, METRICS, column, user_metrics
from recdq.benchmark.protocols import among, users_of
from recdq.benchmark.segments import ALL, Segments, usual_values, value_masks
from recdq.benchmark.split import MIN_TRAINING_USERS
from recdq.benchmark.summary import ChallengerSummary, EvaluationSummary
from recdq.benchmark.ties import Ties
from recdq.benchmark.verdicts import MIN_USERS
from recdq.errors import InputError, TooSmallError
from recdq.events.coded import Events
from recdq.matrix.entries import merge_repeats
from recdq.settings import Settings

COLUMNS = [
    *("lists", "segment", "metric", "value", "low", "high", "users", "verdict", "mean_items"),
    *("difference", "difference_low", "difference_high", "rpa", "rpa_low", "rpa_high"),
]
# The chance of a false verdict is shared out, so that it holds for the whole table. NDCG@10 for
# everyone has one part, NDCG@10 for the columns' values another, and all other rows the rest.
OVERALL_PART, VALUES_PART = 1 / 4, 1 / 4
SHOWN_BIAS = (
    "Clicks favour the lists that were shown, since people choose from what they see. Lists that "
    "were not shown look worse here than they are, and only an A/B test can settle it."
)


@dataclass(frozen=True)
class Evaluated:
    comparison: pa.Table  # by set of lists, segment and metric
    users: pa.Table  # by set of lists and user
    summary: EvaluationSummary


def evaluate(
    lists: Mapping[str, pa.Table],
    history: Events,
    followed: Events,
    settings: Settings,
    columns: Mapping[str, pa.DictionaryArray] | None = None,
) -> Evaluated:
    """Judge sets of lists, of which the first is the champion, on the events that `followed`.

    Each has `user`, `item` and `rank`. The events share one coding of ids, and `columns` have a
    value for each one that followed. Everyone with a positive event is judged; without a list they
    are a miss.
    """
    judged = JudgedUsers(history, followed, settings, columns or {})
    champion, *others = (judged.score(name, table) for name, table in lists.items())
    challengers = [judged.compare(each, champion, len(others)) for each in others]
    summary = EvaluationSummary(
        **champion.summary,
        users=len(judged.users),
        cold_users=np.count_nonzero(judged.n_items == 0),
        rows=judged.relevant.nnz,
        repeat_share=judged.repeat_share,
        challengers=challengers,
        decision=leading(challengers).decision if challengers else None,
        sentence=leading(challengers).sentence if challengers else _alone(champion),
        notes=[SHOWN_BIAS],
    )
    scored = [champion, *others]
    rows = [row | {"lists": each.name} for each in scored for row in each.rows.values()]
    by_user = pa.concat_tables(each.by_user for each in scored)
    return Evaluated(to_table(rows, COLUMNS), by_user, summary)


@dataclass(frozen=True)
class Scored:
    """One set of lists, before any comparison."""

    name: str
    results: np.ndarray  # 1 × users × metrics
    rows: Rows
    by_user: pa.Table
    summary: dict[str, Any]  # the fields of a `ListsSummary`


class JudgedUsers:
    """The users with a positive event after the lists, their segments, and what they chose."""

    def __init__(
        self,
        history: Events,
        followed: Events,
        settings: Settings,
        columns: Mapping[str, pa.DictionaryArray],
    ) -> None:
        seen = merge_repeats(history)
        core = seen.positives(settings.positive_threshold).core(settings.min_core)
        relevant = merge_repeats(followed).positives(settings.positive_threshold)
        self.users = users_of(relevant)
        if not len(self.users):
            raise TooSmallError(
                "No positive events followed the lists, so there is nothing to judge."
            )
        if len(users_of(core)) < MIN_TRAINING_USERS:
            raise TooSmallError(
                f"Deciles need {MIN_TRAINING_USERS} users in the {settings.min_core}-core of the "
                "history before the lists; use a longer window or a lower --min-core."
            )
        segments = Segments.of(core, Ties.of(history, settings.seed))
        self.relevant, self.n_items = relevant.to_csr()[self.users], segments.n_items[self.users]
        self.repeat_share = float(among(relevant, seen).mean())
        self._settings, self._item_ids = settings.benchmark, followed.item_ids
        self._user_ids, self._deciles = (
            followed.user_ids.take(self.users),
            segments.decile[self.users],
        )
        self._values = {n: usual_values(followed.user, c, self.users) for n, c in columns.items()}
        self._by_value = value_masks(self._values)
        self._masks = segments.masks_with_cold(self.users) | self._by_value

    def score(self, name: str, table: pa.Table) -> Scored:
        try:
            lists = RankedLists.of(table)
            own, codes = lists.rows_of(self._user_ids), lists.item_codes(self._item_ids)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        results = user_metrics(codes[lists.top[own]], self.relevant)[None]
        rows = accuracy_rows(results, self._masks, self.n_items, self._settings)
        faults = find_faults(lists, own, codes, len(self._item_ids), self._masks)
        overall = rows[ALL, HEADLINE]
        summary = headlines(rows) | faults.figures | {"name": name, "findings": faults.findings}
        summary |= {"ndcg_low": overall["low"], "ndcg_high": overall["high"]}
        summary["worst_served"] = self._worst_served(rows)
        by_user = {
            "lists": pa.repeat(name, len(own)),
            "user": self._user_ids,
            "decile": self._deciles.astype(np.int8),
            "n_items": self.n_items,
            **faults.by_user,
            **{metric: column(results[0], metric) for metric in METRICS},
        }
        for watched, values in self._values.items():
            by_user[watched + "_" * (watched in by_user)] = pc.dictionary_decode(values)
        return Scored(name, results, rows, pa.table(by_user), summary)

    def compare(self, challenger: Scored, champion: Scored, challengers: int) -> ChallengerSummary:
        """Also gives the challenger's rows their verdicts."""
        settings, rows = self._settings, challenger.rows
        alpha = (1 - settings.confidence) / challengers
        alphas = {(s, HEADLINE): alpha * VALUES_PART / len(self._by_value) for s in self._by_value}
        alphas[ALL, HEADLINE] = overall = alpha * OVERALL_PART
        other = alpha * (1 - OVERALL_PART - VALUES_PART) / (len(rows) - len(alphas))
        results = challenger.results, champion.results
        add_verdicts(rows, *results, self._masks, alphas, other, settings)
        with_a_hit = int(np.count_nonzero(sum(column(each, HEADLINE) for each in results)))
        decided = decide(challenger.name, champion.name, rows, with_a_hit, overall, settings.margin)
        return ChallengerSummary(**challenger.summary, **decided)

    def _worst_served(self, rows: Rows) -> list[str]:
        """The lowest of the columns' values and the lowest by CS, where clearly below everyone."""
        ndcg = {segment: rows[segment, HEADLINE] for segment in self._masks}
        below = [
            s for s, r in ndcg.items() if r["users"] >= MIN_USERS and r["high"] < ndcg[ALL]["low"]
        ]
        lowest: dict[bool, str] = {}
        for segment in sorted(below, key=lambda s: ndcg[s]["value"]):
            lowest.setdefault(segment in self._by_value, segment)
        return [*lowest.values()]


def _alone(champion: Scored) -> str:
    overall = champion.rows[ALL, HEADLINE]
    worst = [
        f"{segment} ({champion.rows[segment, HEADLINE]['value']:.4f})"
        for segment in champion.summary["worst_served"]
    ]
    return (
        f"Over {overall['users']:,} active users, {champion.name} has an NDCG@10 of "
        f"{overall['value']:.4f}." + f" It is lowest for {' and '.join(worst)}." * bool(worst)
    )
