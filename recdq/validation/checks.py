"""The checks on one night's rows. Earlier nights of the window had their own."""

from dataclasses import dataclass

import numpy as np

from recdq.digests.manifest import Count
from recdq.digests.rows import ANONYMOUS, starts_run
from recdq.digests.segments import key_ranges
from recdq.digests.window import Window
from recdq.events.intake import Check, advice, nothing_wanted, tolerated, unknown_types
from recdq.events.nights import NO_DAY
from recdq.events.reasons import TIMELESS
from recdq.settings import Settings
from recdq.settings.dataset import Expectation

ROWS_AT_ONCE = 2**22
BUILT_IN = ("columns", "readable", "fields", "exact_ids", "filter")  # besides those of `limits`
# The reasons behind each check on values, and the column that it looks at.
_VALUE_CHECKS = {
    "user_ids": ("user", ("missing_user",)),
    "item_ids": ("item", ("missing_item",)),
    "times": ("time", TIMELESS),
    "event_types": ("event", ("unknown_event",)),
    "ratings": ("rating", ("missing_rating", "rating_out_of_range")),
}


@dataclass(frozen=True)
class Context:
    """What the checks need to know of other nights."""

    closed: bool = False  # then a nearly empty night is no failure
    quiet_night: float | None = None  # its rows
    # The rows that belonged to no night when the last night was stored, and that night.
    strays_before: tuple[int, int] | None = None


@dataclass(frozen=True)
class Limit:
    """A count of the night's rows, and the range that it must be in."""

    count: int
    least: int | None
    most: int | None
    message: str

    @property
    def holds(self) -> bool:
        return (self.least or 0) <= self.count <= (self.count if self.most is None else self.most)


def run_checks(window: Window, settings: Settings, context: Context) -> list[Check]:
    checks, tonight = _file_checks(window, settings, context), window.tonight()
    if not tonight.read or not all(check.passed for check in checks):
        return checks
    files = [file for file in window.files if window.is_tonights(file)]
    source = files[0].path if len(files) == 1 else window.source
    if not tonight.wanted:
        ignored = _types(window, "ignored_event") if "ignored_event" in tonight.dropped else []
        message = None if context.closed else nothing_wanted(tonight.rows, source, ignored)
        return [*checks, Check(name="volume", passed=context.closed, message=message)]
    from recdq.validation.expectations import check_counts, check_rows

    found = limits(window, settings, context, source)
    failed = check_counts(
        {name: (each.count, each.least, each.most) for name, each in found.items()}
    )
    checks += [
        Check(name=n, passed=n not in failed, message=found[n].message if n in failed else None)
        for n in found
    ]
    suite: dict[str, Expectation] = {}
    for expectation in settings.checks.expectations:
        name = expectation.name or ":".join(
            filter(None, (expectation.type, expectation.kwargs.get("column")))
        )
        while name in suite or name in (check.name for check in checks):
            name += "+"
        suite[name] = expectation
    for name, finding in check_rows(window, settings, suite).items() if suite else ():
        message = f"In {source}, {name} fails ({finding}); fix the export or checks.expectations."
        checks.append(Check(name=name, passed=not finding, message=finding and message))
    return checks


def limits(window: Window, settings: Settings, context: Context, source: str) -> dict[str, Limit]:
    """recdq's own checks on the night's values, by name."""
    dropped, rows, found = window.tonight().dropped, window.tonight().wanted, {}

    def at_most(count: int, reason: str, among: int) -> Limit:
        message = advice(reason, count, among, source, window.columns, settings)
        message += unknown_types(_types(window, reason)) if reason == "unknown_event" else ""
        return Limit(count, None, tolerated(reason, among, settings), message)

    for name, (role, reasons) in _VALUE_CHECKS.items():
        if role in window.columns:
            commonest = max(reasons, key=lambda reason: dropped.get(reason, 0))
            found[name] = at_most(
                sum(dropped.get(reason, 0) for reason in reasons), commonest, rows
            )
    for name, reason in (("exact_ids", "rounded_id"), ("filter", "not_a_number")):
        if dropped.get(reason):
            found[name] = at_most(dropped[reason], reason, rows)
    if "time" in window.columns:
        found["repeats"] = at_most(_repeated(window), "repeated", window.tonight().sound)
    if not context.closed and context.quiet_night:
        message = (
            f"{source} has {rows:,} rows for the night, and even a quiet night has "
            f"{context.quiet_night:,.0f}; check the export, or list the day under "
            "drift.closed_days."
        )
        found["volume"] = Limit(
            rows, int(settings.checks.min_volume_share * context.quiet_night), None, message
        )
    return found


def strays(window: Window) -> dict[str, int]:
    """The rows that belong to no night, by reason."""
    dropped = window.counts.get(NO_DAY, Count(night=NO_DAY)).dropped if window.days else {}
    return {reason: dropped.get(reason, 0) for reason in ("malformed", *TIMELESS)}


def _file_checks(window: Window, settings: Settings, context: Context) -> list[Check]:
    """What the reader found before there were rows to give to Great Expectations."""
    problems: dict[str, str | None] = {"columns": None, "readable": None}
    for file, problem in window.broken.items():
        if window.is_tonights(file):
            problems["columns" if problem.lacks_column else "readable"] = problem.message
    checks = [Check(name=name, passed=not text, message=text) for name, text in problems.items()]
    tonight, lost = window.tonight(), strays(window)
    everything = window.rows_elsewhere + sum(
        c.rows for f in window.files if f.day is None for c in f.counts
    )
    shares = [("malformed", tonight.dropped.get("malformed", 0), tonight.rows)]
    shares += [(reason, count, everything) for reason, count in lost.items()]
    if context.strays_before and any(lost.values()):
        # Where neither order nor a name gives their night, those that are new are the new nights'.
        before, night = context.strays_before
        new = sum(lost.values()) - before
        since = sum(c.rows for n, c in window.counts.items() if n > night)
        shares.append((max(lost, key=lost.__getitem__), new, since + max(new, 0)))
    for reason, count, rows in shares:
        if count > tolerated(reason, rows, settings):
            message = advice(reason, count, rows, window.source, window.columns, settings)
            return [
                *checks,
                Check(
                    name="fields" if reason == "malformed" else "times",
                    passed=False,
                    message=message,
                ),
            ]
    return [*checks, Check(name="fields", passed=True)]


def _repeated(window: Window) -> int:
    """The night's sound rows that have a twin."""
    nights, repeated = window.nights if window.days is None else [window.days[1]], 0
    for keys in key_ranges(window.tonight().kept, ROWS_AT_ONCE):
        rows = window.rows(nights, keys)
        first = starts_run(np.sort(rows.event_keys()[rows.user != ANONYMOUS]))
        repeated += int(np.count_nonzero(~(first & np.append(first[1:], True)[: len(first)])))
    return repeated


def _types(window: Window, reason: str) -> list[str]:
    own = (file for file in reversed(window.files) if window.is_tonights(file))
    return next((file.types[reason] for file in own if file.types.get(reason)), [])
