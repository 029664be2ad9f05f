"""Coherence reproduction: are a user's recommendations as surprising and coherent as they are?"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from recdq.analysis.profiles import Profiles
from recdq.analysis.statistics import correlation, distribution
from recdq.analysis.summary import MEASURES, Reproduction
from recdq.benchmark.evaluate import arrange
from recdq.benchmark.verdicts import MIN_USERS
from recdq.events.coded import Events
from recdq.matrix.entries import merge_repeats
from recdq.measures.unseen import score_given
from recdq.measures.window import positive_core
from recdq.settings import Settings

GIVEN_LISTS = "lists"


def reproduce(
    profiles: Profiles, users: np.ndarray, lists: Mapping[str, np.ndarray], confidence: float
) -> list[Reproduction]:
    """Each model's lists have a row of item codes for each of `users`, with -1 in empty places."""
    # Counting pairs is the cost, and it is paid once for all the models' lists together.
    stacked = np.vstack(list(lists.values()))
    served = (stacked >= 0).sum(1) >= 2
    scores = score_given(profiles.history, *[_to_csr(stacked[served], profiles)] * 2)
    model_of_row, user_of_row = np.divmod(np.flatnonzero(served), max(len(users), 1))
    results = []
    for number, model in enumerate(lists):
        rows = model_of_row == number
        if (count := int(rows.sum())) < MIN_USERS:
            problem = (
                f"Too few users have both a history and a list of two items or more: "
                f"{MIN_USERS} are needed, and there are {count}."
            )
            results.append(Reproduction(model=model, users=count, problem=problem))
            continue
        own = profiles.of(users[user_of_row[rows]])
        listed = {name: getattr(scores, name)[rows] for name in MEASURES}
        found = {name: correlation(own[name], listed[name], confidence) for name in MEASURES}
        results.append(
            Reproduction(
                model=model,
                users=count,
                correlations={name: r for name, r in found.items() if r},
                own={name: distribution(own[name]) for name in MEASURES},
                listed={name: distribution(listed[name]) for name in MEASURES},
                unseen_pair_share=scores.unseen_pair_share[rows].mean(),
            )
        )
    return results


def reproduce_given(lists: pa.Table, history: Events, settings: Settings) -> Reproduction:
    """For lists that `evaluate` has accepted. Items that the log has never seen are left out."""
    profiles = Profiles(positive_core(merge_repeats(history), settings))
    user_ids = history.user_ids.take(profiles.users)
    top = np.full((len(user_ids), 2), -1)
    if pc.any(pc.is_in(lists["user"].cast(user_ids.type), user_ids)).as_py():
        top = arrange(lists, user_ids, history.item_ids)[0]
    confidence = settings.benchmark.confidence
    return reproduce(profiles, profiles.users, {GIVEN_LISTS: top}, confidence)[0]


def _to_csr(lists: np.ndarray, profiles: Profiles) -> sparse.csr_array:
    rows, places = np.nonzero(lists >= 0)
    shape = len(lists), profiles.history.matrix.shape[1]
    return sparse.csr_array((np.ones(len(rows)), (rows, lists[rows, places])), shape)
