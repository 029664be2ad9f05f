"""What is wrong with a set of lists, whatever its accuracy, and for whom."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from recdq.benchmark.evaluate.lists import EMPTY, RankedLists
from recdq.benchmark.verdicts import MIN_USERS

SHARED_LIST_WORTH_A_FINDING = 0.01
# A fault is put down to a segment that has it this many times as often as the other users.
CONCENTRATION = 3
MIN_AFFECTED_USERS = 10


@dataclass(frozen=True)
class Faults:
    figures: dict[str, float]  # named as in `ListsSummary`
    findings: list[str]
    by_user: dict[str, np.ndarray]  # columns for the judged users


def find_faults(
    lists: RankedLists,
    rows: np.ndarray,
    item_codes: np.ndarray,
    catalogue: int,
    masks: Mapping[str, np.ndarray],
) -> Faults:
    """`rows` are the judged users' rows of the lists, and `masks` are those users' segments."""
    filled, lengths, one_each = lists.top != EMPTY, lists.lengths[rows], np.ones(len(rows))
    listed = filled.sum(1) + lists.repeats
    unknown = (filled & (item_codes == EMPTY)[lists.top]).sum(1)
    is_listed = np.zeros(len(item_codes), bool)
    is_listed[lists.top] = True
    shared, served = lists.have_commonest_list(), np.count_nonzero(lengths)
    figures = {
        "users_without_list": len(rows) - served,
        "lists_without_events": len(lists.user_ids) - served,
        "mean_list_length": lengths.sum() / served,
        "list_coverage": served / len(rows),
        "catalogue_coverage": np.count_nonzero(is_listed & (item_codes != EMPTY)) / catalogue,
        "unknown_item_share": unknown.sum() / max(listed.sum(), 1),
        "repeated_item_share": lists.repeats.sum() / max(listed.sum(), 1),
        "shared_list_share": shared.sum() / len(lists.user_ids),
    }
    findings = []

    def note(text: str, faulty: np.ndarray, among: np.ndarray) -> None:
        findings.append(f"{text}{_where(faulty, among, masks)}.")

    if served < len(rows):
        note(
            f"{len(rows) - served:,} of {len(rows):,} active users have no list",
            lengths == 0,
            one_each,
        )
    if share := figures["unknown_item_share"]:
        text = f"{percent(share)} of the listed items have no event in the window"
        note(text, unknown[rows], listed[rows])
    if share := figures["repeated_item_share"]:
        text = f"{percent(share)} of the listed items repeat one in the same list"
        note(text, lists.repeats[rows], listed[rows])
    if (
        share := figures["shared_list_share"]
    ) >= SHARED_LIST_WORTH_A_FINDING and shared.sum() >= MIN_USERS:
        text = f"{shared.sum():,} users ({percent(share)}) have one and the same list"
        note(text, shared[rows], lengths > 0)
    by_user = {
        "list_length": lengths,
        "unknown_items": unknown[rows],
        "repeated_items": lists.repeats[rows],
    }
    return Faults(figures, findings, by_user)


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{round(100 * share, 1):g}%"


def _where(faulty: np.ndarray, among: np.ndarray, masks: Mapping[str, np.ndarray]) -> str:
    """Words on the segment with the most faults beyond the other users' rate, if one stands out."""
    found = []
    for segment, members in masks.items():
        inside, own = among[members].sum(), faulty[members]
        outside = among.sum() - inside
        if outside and len(own) >= MIN_USERS and np.count_nonzero(own) >= MIN_AFFECTED_USERS:
            rate, others = own.sum() / inside, (faulty.sum() - own.sum()) / outside
            if rate >= CONCENTRATION * others:
                words = (
                    f": {percent(rate)} for {segment}, against {percent(others)} for other users"
                )
                found.append(((rate - others) * inside, words))
    return max(found)[1] if found else ""
