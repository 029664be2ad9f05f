"""Names, dates and numbers as every page spells them."""

import datetime as dt

from recdq.analysis.summary import Interval

NAMES = {
    "n_items": "History length",
    "surprise": "Surprise",
    "conditional_surprise": "Conditional Surprise",
    "rmse_sc": "RMSE_SC",
    "d_spec": "d_spec",
    "precision@10": "Precision@10",
    "ndcg@10": "NDCG@10",
    "mrr@10": "MRR@10",
    "recall@10": "Recall@10",
}
UNKNOWN = "–"
DECILE_AXIS = "CS decile (1 is the most coherent)"


def number(value: float | None, form: str = ".3f") -> str:
    return UNKNOWN if value is None else format(value, form)


def ranged(interval: Interval | None, form: str = ".3f") -> str:
    if interval is None:
        return UNKNOWN
    if interval.low is None or interval.high is None:
        return format(interval.value, form)
    return f"{interval.value:{form}} ({interval.low:{form}} to {interval.high:{form}})"


def in_points(interval: Interval) -> Interval:
    """From a share to percentage points."""
    return Interval(**{k: 100 * v for k, v in interval.model_dump(exclude_none=True).items()})


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def day(date: dt.date, year: bool = True) -> str:
    """Such as "Fri 5 Jan 2024"."""
    return f"{date:%a} {date.day} {date:%b}" + f" {date.year}" * year


def span(first: dt.date, last: dt.date) -> str:
    return day(last) if first == last else f"{day(first, first.year != last.year)} to {day(last)}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
