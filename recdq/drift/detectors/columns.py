"""A column that has become empty, or whose values have changed in kind or in size."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from recdq.drift.bands import HIGH, LOW, median, two_sided
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic
from recdq.events.keys import id_keys
from recdq.events.watch import FORMS, MISSING, NEGATIVE, SMALLEST, ZERO, size_of

EMPTY = Signal("empty_share", "the share of a column that is empty", "share")
ODD = Signal(
    "odd_value_share", "the share of a column that has an unusual kind of value", "share", tails=8
)
SIZE = Signal("value_size", "the typical size of a column's numbers", "log", "Size", tails=8)
SIGNALS = (EMPTY, ODD, SIZE)
# The forms of text, zeros, negative numbers and other numbers.
KINDS = (
    slice(1, ZERO),
    slice(ZERO, ZERO + 1),
    slice(NEGATIVE, NEGATIVE + 1),
    slice(SMALLEST, FORMS),
)
_NAMES = ("text", "zeros", "negative numbers", "numbers")
SMALLEST_FACTOR = 1.7
LARGEST_QUANTITY = 1e9  # larger numbers are ids or times


def count(traffic: Traffic) -> Tally:
    columns = traffic.rows.columns
    forms = [np.bincount(codes % FORMS, traffic.weight, FORMS) for codes in columns.values()]
    shares = np.array(forms, np.float32).reshape(-1, FORMS) / np.float32(traffic.visits)
    return {"column_keys": id_keys(pa.array([*columns], pa.string())), "column_forms": shares}


def judge(case: Case) -> Iterator[Finding]:
    if not (names := case.values.names):
        raise NotJudgedError("the log has no other columns")
    keys = id_keys(pa.array(names, pa.string()))
    names = [names[at] for at in np.argsort(keys)]
    forms = case.counted.by_key("column_keys", "column_forms", np.sort(keys))
    forms[..., MISSING] = 1 - forms[..., 1:].sum(2)  # a column that is gone is empty too
    visits, band = case.counted["size"][:, 2:], case.counted.band

    def forms_of(name: str) -> np.ndarray:
        return case.tonight.rows.columns.get(name, np.zeros(len(case.tonight.rows), int)) % FORMS

    empty = band(EMPTY, HIGH, forms[..., MISSING], visits, least=0.05, ratio=1.5)
    emptied = names[empty.worst]

    def is_empty() -> Evidence:
        return Evidence(
            forms_of(emptied) == MISSING, empty.expected[empty.worst], column=emptied, values=[None]
        )

    yield Finding(empty.reading(), "changed_column", "it is no longer filled in", 40, is_empty)

    # Only what is filled in can have changed, and a version or a date changes as it likes.
    steady = np.array([name not in case.values.changing for name in names])
    filled = np.maximum(1 - forms[..., MISSING], 1e-9)
    kinds = np.stack([forms[..., kind].sum(2) / filled for kind in KINDS], 2)
    among = np.repeat(visits * filled * steady * (filled > 0.02), len(KINDS), 1)
    odd = band(ODD, HIGH, kinds, among, least=0.08, ratio=3)
    changed, kind = names[odd.worst // len(KINDS)], KINDS[odd.worst % len(KINDS)]

    def is_odd() -> Evidence:
        own = forms_of(changed)
        return Evidence(
            (own >= kind.start) & (own < kind.stop), odd.expected[odd.worst], column=changed
        )

    cause = f"it now holds {_NAMES[odd.worst % len(KINDS)]}"
    yield Finding(odd.reading(), "changed_column", cause, 43, is_odd)

    numbers, steps = forms[..., SMALLEST:], np.arange(SMALLEST, FORMS)
    numeric = np.maximum(numbers.sum(2), 1e-9)
    mean = numbers @ steps / numeric
    variance = median((numbers @ steps**2 / numeric - mean**2)[:-1]) * np.log(2) ** 2 / 4
    sizes = size_of(mean)
    # A column whose numbers differ widely gives as much as fewer visits would.
    among = visits * numeric * steady * (numeric > 0.2) / np.maximum(variance, 0.1)
    among *= median(sizes[:-1]) < LARGEST_QUANTITY
    bands = [
        band(SIZE, side, sizes, among, spread=1, ratio=SMALLEST_FACTOR**side)
        for side in (LOW, HIGH)
    ]
    at = max(bands, key=lambda each: each.reading().strength or 0).worst
    reading = two_sided(*(each.reading(at) for each in bands))

    def is_rescaled() -> Evidence:
        usual = forms[:-1, at].mean(0)
        grown = (forms[-1, at] > 2 * usual) & (np.arange(FORMS) >= SMALLEST)
        return Evidence(
            grown[forms_of(names[at])], usual[grown].sum(), exact=False, column=names[at]
        )

    yield Finding(reading, "changed_column", "its unit or scale changed", 41, is_rescaled)
