"""What was read, what was dropped and what the checks found."""

from collections.abc import Collection, Mapping

from pydantic import BaseModel

from recdq.events.reasons import ABSENT, RARE, REASONS, UNWANTED
from recdq.settings import Settings


class Intake(BaseModel):
    columns: dict[str, str]  # the column chosen for each role
    files: int
    broken_files: list[str]
    rows_read: int
    rows_dropped: int
    dropped: dict[str, int]  # by reason
    snapshot: str | None = None  # of a table that has them


def dropped_by_reason(counts: Mapping[str, int]) -> dict[str, int]:
    """The counts as a record lists them: always the usual reasons, and the others if they occur."""
    usual = ("malformed", *(name for name in REASONS if name not in ABSENT))
    return {n: counts.get(n, 0) for n in usual if counts.get(n) or n not in UNWANTED + RARE}


class Check(BaseModel):
    name: str
    passed: bool
    message: str | None = None  # what is wrong and what to do, when it failed


def tolerated(reason: str, rows: int, settings: Settings) -> int:
    """How many of so many rows may have the reason. One bad row alone is never an incident."""
    checks = settings.checks
    shares = {"missing_user": checks.max_anonymous_share, "repeated": checks.max_repeated_share}
    share = shares.get(reason, checks.max_bad_share)
    return max(int(share * rows), 1 if share else 0)


def advice(
    reason: str, count: int, rows: int, source: str, columns: dict[str, str], settings: Settings
) -> str:
    """One sentence on rows that cannot be used, naming the file, the column and the fix."""
    user, item, time, rating = (repr(columns.get(r)) for r in ("user", "item", "time", "rating"))
    low, high = settings.rating_range
    scale = "set --positive-above" if settings.positive_above is None else "set checks.rating_range"
    problem = {
        "malformed": "have too many or too few fields, or are not JSON objects; quote the values "
        "that hold the separator",
        "unknown_event": f"have a type in {columns.get('event')!r} that is not listed; add it to "
        "events.positive, events.negative or events.ignored",
        "not_a_number": "have text where `where` needs a number; write it with no unit and no "
        "thousands separator",
        "rounded_id": f"have an id in {user} or {item} that was rounded, like 8.8453E+18; export "
        "ids as text or whole numbers, and not through a spreadsheet",
        "missing_user": f"have no id in {user}; fix the export, or name the column with --user",
        "missing_item": f"have no id in {item}; fix the export, or name the column with --item",
        "unreadable_time": f"have no readable time in {time}; fix them, or give --time-format",
        "time_out_of_range": f"have a time in {time} before 1990 or in the future; fix the clock, "
        "export dates and not a spreadsheet's day numbers, or pass --time none if the column holds "
        "no dates",
        "missing_rating": f"have no number in {rating}; fix the export, or pass --rating none to "
        "count every event as positive",
        "rating_out_of_range": f"have a rating in {rating} outside {low:g} to {high:g}; fix the "
        f"export or, if the log has another scale, {scale}",
        "repeated": f"have the same {user}, {item} and {time} as another row; check whether the "
        "data was loaded twice, or raise checks.max_repeated_share",
    }[reason]
    return f"In {source}, {count:,} of {rows:,} rows {problem}."


def nothing_wanted(rows: int, source: str, ignored_types: Collection[str]) -> str:
    if not ignored_types:
        return f"None of the {rows:,} rows in {source} meets `where`; check it, or the export."
    return (
        f"All {rows:,} rows in {source} are left out, and their event types are "
        f"{', '.join(map(repr, ignored_types))}; check events.positive, or the export."
    )


def unknown_types(types: Collection[str]) -> str:
    return f" They are {', '.join(map(repr, types))}." if types else ""
