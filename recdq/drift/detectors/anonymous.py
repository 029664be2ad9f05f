"""Events that have lost their user."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recdq.drift.bands import HIGH, Band, median
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic, Value
from recdq.events.watch import MIN_USERS_TO_NAME

ANONYMOUS = Signal("anonymous_share", "the share of rows with no user id", "share", tails=8)
SIGNALS = (ANONYMOUS,)


def count(traffic: Traffic) -> Tally:
    return {"anonymous": np.array([1 - traffic.known.mean()])}


def judge(case: Case) -> Iterator[Finding]:
    counted = case.counted
    # Rows come in visits of very different sizes, so the share is noisier than one of visits.
    band = counted.band(
        ANONYMOUS, HIGH, counted["anonymous"], counted["size"][:, 2], 0.7, least=0.05, ratio=1.2
    )

    def evidence() -> Evidence:
        found = Evidence(~case.tonight.known, band.expected[0], within=_emptied(case, band))
        return replace(found, column=case.names["user"], values=[None])

    cause = "sign-in, or the join that adds user ids, is failing"
    yield Finding(band.reading(), "changed_column", cause, 39, evidence)


def _emptied(case: Case, band: Band) -> list[Value]:
    """A slice whose rows have all lost their users, and so is not among tonight's values."""
    values, rows = case.values, case.tonight.rows
    extra = (band.value - band.expected)[0] * len(rows)
    usual = median(values.share[:-1])
    for at in np.flatnonzero((values.users[-1] < MIN_USERS_TO_NAME) & (usual > 0.02)):
        value = values.all[at]
        own = np.count_nonzero(rows.columns.get(value.column, -1) == value.code)
        if value.label and own > 0.8 * extra:
            return [value]
    return []
