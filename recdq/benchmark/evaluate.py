"""The accuracy of top-K lists that were made elsewhere, by CS decile."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.benchmark.comparison import accuracy_rows, headlines, to_table
from recdq.benchmark.metrics import LIST_LENGTH, user_metrics
from recdq.benchmark.protocols import among
from recdq.benchmark.segments import Segments
from recdq.benchmark.split import MIN_TRAINING_USERS, users_of
from recdq.benchmark.summary import EvaluationSummary
from recdq.benchmark.ties import Ties
from recdq.errors import InputError, TooSmallError
from recdq.events.coded import Events
from recdq.matrix.entries import merge_repeats
from recdq.settings import Settings

COLUMNS = ["segment", "metric", "value", "low", "high", "users", "mean_items"]


def evaluate(
    lists: pa.Table, history: Events, followed: Events, settings: Settings
) -> tuple[pa.Table, EvaluationSummary]:
    """`lists` has `user`, `item` and `rank`. `history` and `followed` share one coding of ids.

    Everyone with a positive event in `followed` is judged; without a list they are a miss.
    """
    seen = merge_repeats(history)
    core = seen.positives(settings.positive_threshold).core(settings.min_core)
    relevant = merge_repeats(followed).positives(settings.positive_threshold)
    users = users_of(relevant)
    if not len(users):
        raise TooSmallError("No positive events followed the lists, so there is nothing to judge.")
    if len(users_of(core)) < MIN_TRAINING_USERS:
        raise TooSmallError(
            f"Deciles need {MIN_TRAINING_USERS} users in the {settings.min_core}-core of the "
            "history before the lists; use a longer window or a lower --min-core."
        )
    top, lengths, listed_users = arrange(lists, followed.user_ids.take(users), followed.item_ids)
    segments = Segments.of(core, Ties.of(history, settings.seed))
    results = user_metrics(top, relevant.to_csr()[users])[None]
    alpha = 1 - settings.benchmark.confidence
    rows = [row for row, _ in accuracy_rows(results, users, segments, alpha)]
    served = np.count_nonzero(lengths)
    summary = EvaluationSummary(
        users=len(users),
        users_without_list=len(users) - int(served),
        cold_users=int((segments.n_items[users] == 0).sum()),
        lists_without_events=listed_users - int(served),
        rows=len(relevant),
        repeat_share=float(among(relevant, seen).mean()),
        mean_list_length=float(lengths.sum() / served),
        **headlines(rows),
    )
    return to_table(rows, COLUMNS), summary


def arrange(
    lists: pa.Table, user_ids: pa.Array, item_ids: pa.Array
) -> tuple[np.ndarray, np.ndarray, int]:
    """Item codes by place for each of these users, their lists' lengths, and how many lists
    there are in all. A gap in the ranks stays a gap, and an item listed twice can hit once."""
    place = _places(lists)
    row, item = _codes(lists, "user", user_ids), _codes(lists, "item", item_ids)
    for name, codes in (("user", row), ("item", item)):
        if (codes < 0).all():
            raise InputError(
                f"No {name} of the lists, such as {lists[name][0].as_py()!r}, is in the events "
                "that they are judged on; check that ids are spelt alike and the date is right."
            )
    lengths = np.bincount(row[row >= 0], minlength=len(user_ids))
    judged = np.flatnonzero((row >= 0) & (place < LIST_LENGTH))
    cells = row[judged] * LIST_LENGTH + place[judged].astype(np.int64)
    if (shared := np.bincount(cells)[cells] > 1).any():
        user = user_ids[row[judged][shared].min()].as_py()
        raise InputError(f"User {user!r} has two items at one rank; give one list for each user.")
    top = np.full((len(user_ids), LIST_LENGTH), -1)
    top.flat[cells] = item[judged]
    for later in range(1, LIST_LENGTH):
        top[(top[:, :later] == top[:, [later]]).any(1), later] = -1
    return top, lengths, len(lists["user"].unique())


def _places(lists: pa.Table) -> np.ndarray:
    if not lists.num_rows:
        raise InputError("The lists have no rows.")
    for name in ("user", "item", "rank"):
        if name not in lists.column_names or lists[name].null_count:
            raise InputError(f"Every row of the lists needs its `{name}`.")
    problem = InputError("The lists' `rank` should be whole numbers from 1 or 0, best first.")
    try:
        rank = lists["rank"].cast(pa.float64()).to_numpy()
    except pa.ArrowException:
        raise problem from None
    if not (np.isfinite(rank) & (rank >= 0) & (rank == rank.round())).all():
        raise problem
    return rank - min(rank.min(), 1)


def _codes(lists: pa.Table, name: str, ids: pa.Array) -> np.ndarray:
    found = pc.index_in(lists[name].cast(ids.type), value_set=ids)
    return found.fill_null(-1).to_numpy().astype(np.int64)
