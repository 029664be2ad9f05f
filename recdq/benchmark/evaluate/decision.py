"""From paired verdicts to a decision: ship the challenger, keep the champion, or wait."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from recdq.benchmark.comparison import Rows, contrast
from recdq.benchmark.metrics import HEADLINE
from recdq.benchmark.segments import ALL
from recdq.benchmark.summary import ChallengerSummary, Contrast, Decision
from recdq.benchmark.verdicts import MIN_USERS, MIN_USERS_WITH_A_HIT

POWER = 0.8  # the chance of a verdict that `users_needed` aims for
SEGMENTS_NAMED = 3


def decide(
    name: str, champion: str, rows: Rows, with_a_hit: int, alpha: float, margin: float
) -> dict[str, Any]:
    """A `ChallengerSummary`'s own fields. `alpha` is the level of its verdict on everyone.

    It ships if it is better for everyone, and not worse for a segment by more than the margin.
    """
    overall = contrast(rows, ALL)
    found = ((segment, contrast(rows, segment)) for segment, metric in rows if metric == HEADLINE)
    clear = [(s, each) for s, each in found if s != ALL and each.verdict in ("better", "worse")]
    segments = dict(sorted(clear, key=lambda pair: _rpa(pair[1])))
    losses = {segment: each for segment, each in segments.items() if each.verdict == "worse"}
    is_harmful = any(_rpa(each) < -margin for each in losses.values())

    decision: Decision = "keep"
    needed, opening = None, f"Keep {champion}"
    if overall.verdict == "better" and not is_harmful:
        decision, opening = "ship", f"Ship {name}"
    elif overall.verdict == "inconclusive" and not is_harmful:
        decision, needed = "undecided", users_needed(rows[ALL, HEADLINE], with_a_hit, alpha, margin)
        opening = f"It would take about {needed:,} more users to tell"
    stands = {
        "better": "is better than",
        "worse": "is worse than",
        "level": "is level with",
        "inconclusive": "cannot be told from",
    }[overall.verdict]
    sentence = (
        f"{opening}: over all {overall.users:,} users, {name} {stands} {champion}, at "
        f"{overall.change} in NDCG@10."
    )
    if losses:
        named = [f"{s}, at {each.change}" for s, each in losses.items()][:SEGMENTS_NAMED]
        more = f"; and for {len(losses) - len(named)} more segments" * (len(losses) > len(named))
        but = "It is worst" if overall.verdict == "worse" else "But it is worse"
        sentence += f" {but} for {'; for '.join(named)}{more}."
    judgement = {"overall": overall, "segments": segments, "decision": decision}
    return judgement | {"users_needed": needed, "sentence": sentence}


def users_needed(row: dict[str, Any], with_a_hit: int, alpha: float, margin: float) -> int:
    """How many more users would settle an inconclusive row, if its difference stays as it is.

    An interval narrows with the root of the users, until it leaves out zero or fits in the margin.
    """
    users = row["users"]
    if row["difference_low"] is None:  # too few for an interval, so this is only the least
        total = max(MIN_USERS, users * MIN_USERS_WITH_A_HIT / max(with_a_hit, 1))
    else:
        difference, z = abs(row["difference"]), -ndtri(alpha / 2)
        error = (row["difference_high"] - row["difference_low"]) / 2 / z
        champions = row["value"] - row["difference"]
        gap = max(difference, champions * margin / 100 - difference)
        total = users * ((z + ndtri(POWER)) * error / gap) ** 2
    more = max(math.ceil(total - users), 1)
    unit = 10 ** max(int(np.log10(more)) - 1, 0)  # two digits are all that it is good for
    return unit * math.ceil(more / unit)


def leading(challengers: list[ChallengerSummary]) -> ChallengerSummary:
    """The one that decides: the most accurate that can ship, else that may yet, else of all."""
    order = ("keep", "undecided", "ship")
    return max(challengers, key=lambda each: (order.index(each.decision), each.metrics[HEADLINE]))


def _rpa(found: Contrast) -> float:
    return math.inf if found.rpa is None else found.rpa
