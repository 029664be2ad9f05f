"""Which column of a header is the user, the item, the time and the rating."""

import functools
import re
from collections.abc import Sequence

from recdq.errors import InputError
from recdq.settings import Settings

IGNORED = "none"
MISSING_IDS = ("", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", r"\N")
MOST_COLUMNS = 5000
MOST_CANDIDATES = 48  # columns that are looked at, of which a night watches the most useful
# Prefixes of the roles of other columns.
EXTRA = "extra:"  # those that slices, filters and expectations name
WATCHED, AS_READ = "watched:", "as_read:"
_TELLING = re.compile(
    "type|event|action|platform|device|os$|app|version|browser|country|region|channel|source|"
    "price|amount|currency|quantity"
)
# Groups in order of preference. Two matches in one group are ambiguous.
_USUAL_NAMES = {
    "user": (
        "user uid u customer person visitor member reviewer client household householdkey "
        "shopper cust usr",
        "account profile username customername cookie device session",
    ),
    "item": (
        "item iid i product movie content article stockcode asin sku book isbn track song game "
        "video anime business recipe news beer film prod",
        "parentasin artist productcode itemcode itemdescription title app",
    ),
    "time": (
        "timestamp time ts datetime eventtime eventtimestamp unixreviewtime unixtime invoicedate "
        "transactiontimestamp transactiontime timems timestampms",
        "date eventdate createdat created orderdate purchasedate transactiondate tdat reviewdate "
        "reviewtime ratedat dt",
    ),
    "rating": ("rating rate stars star overall starrating ratings bookrating", "score"),
    "event": (
        "eventtype event eventname action actiontype interactiontype behavior behaviortype",
        "interaction activity type",
    ),
}
_MAIN_ROLES = ("user", "item", "time", "rating")
_FLAGS = {role: f"--{role}" for role in _USUAL_NAMES} | {"split": "--split-column"}


class MissingColumnError(InputError):
    pass


@functools.lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """`User-ID` and RecBole's `user_id:token` are both `userid`."""
    return re.sub(r"[\W_]", "", re.sub(r":(token|float)$", "", name.strip())).lower()


def _candidates(header: Sequence[str], role: str, wanted: str | None) -> list[int]:
    if wanted:
        exact = [at for at, name in enumerate(header) if name.strip() == wanted]
        return exact or [at for at, name in enumerate(header) if _plain(name) == _plain(wanted)]
    for group in _USUAL_NAMES.get(role, ()):
        suffixes = ("id", "") if role in ("user", "item") else ("",)
        names = {name + suffix for name in group.split() for suffix in suffixes}
        if found := [at for at, name in enumerate(header) if _plain(name) in names]:
            return found
    return []


def is_header(row: Sequence[str], settings: Settings) -> bool:
    """Whether a row names two of the columns that matter."""
    named = {
        at
        for role in _MAIN_ROLES
        for wanted in (None, getattr(settings.columns, role))
        for at in _candidates(row, role, wanted)
    }
    return len(named) >= 2


def refuse_many_columns(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"{source} has more than {MOST_COLUMNS:,} columns; a log has one row for each event, "
            "and not a column for each item."
        )


def choose_columns(header: Sequence[str], settings: Settings, source: str) -> dict[str, int]:
    """The position of each role's column, and of each extra column that the settings name."""
    refuse_many_columns(len(header), source)
    wanted = {role: n for role, n in settings.columns if role in ("user", "item") or n != IGNORED}
    wanted |= {EXTRA + name: name for name in extra_columns(settings)}
    if not settings.events.given:
        wanted.pop("event", None)
    if settings.events.judge and not settings.columns.rating:
        del wanted["rating"]
    listed = ", ".join(repr(name[:40]) for name in header[:20])
    chosen: dict[str, int] = {}
    # Named columns first, so that `--user session_id --item user_id` leaves nothing ambiguous.
    for role, name in sorted(wanted.items(), key=lambda pair: pair[1] is None):
        taken = [] if name else [at for other, at in chosen.items() if other in _FLAGS]
        found = [at for at in _candidates(header, role, name) if at not in taken]
        fix = f"name it with {_FLAGS[role]}" if role in _FLAGS else "correct the setting"
        if len(found) > 1:
            rivals = " and ".join(repr(header[at]) for at in found)
            raise InputError(f"In {source}, {rivals} could each be the {role} column; {fix}.")
        if found:
            chosen[role] = found[0]
        elif name or role in ("user", "item", "event"):
            column = f"column {name!r}" if name else f"{role} column"
            raise MissingColumnError(f"{source} has no {column} among {listed}; {fix}.")
    if chosen["user"] == chosen["item"]:
        both = header[chosen["user"]]
        raise InputError(f"{both!r} in {source} cannot be user and item; check --user and --item.")
    return chosen


def named_in(settings: Settings, names: Sequence[str]) -> list[str]:
    """Those of `names` that a setting asks for."""
    wanted = [name for _, name in settings.columns if name] + extra_columns(settings)
    found = {at for name in wanted for at in _candidates(names, "", name)}
    if settings.events.given:
        found.update(_candidates(names, "event", settings.columns.event))
    return [names[at] for at in sorted(found)]


def extra_columns(settings: Settings) -> list[str]:
    filtered_by = (condition.column for condition in settings.conditions)
    return list(dict.fromkeys([*named_columns(settings), *filtered_by]))


def watch_candidates(header: Sequence[str], chosen: dict[str, int]) -> list[int]:
    """The columns that may be worth watching. In a wide table, the names decide which are tried."""
    left_out = {chosen.get(role) for role in ("user", "item", "time", "split")}
    others = [at for at, name in enumerate(header) if name.strip() and at not in left_out]
    named = set(chosen.values())
    others.sort(key=lambda at: (at not in named, not is_telling(header[at])))
    return sorted(others[:MOST_CANDIDATES])


def is_telling(name: str) -> bool:
    """Whether a column's name suggests that incidents show in it."""
    return bool(_TELLING.search(_plain(name)))


def is_named(column: str, names: Sequence[str]) -> bool:
    return _plain(column) in map(_plain, names)


def named_columns(settings: Settings) -> list[str]:
    """The columns that slices and users' expectations name."""
    names = list(settings.drift.slices)
    for expectation in settings.checks.expectations:
        kwargs = expectation.kwargs
        named = [kwargs.get(key) for key in ("column", "column_A", "column_B")]
        names += [str(name) for name in [*named, *(kwargs.get("column_list") or ())] if name]
    return list(dict.fromkeys(names))


def main_roles(names: dict[str, str]) -> dict[str, str]:
    """The names of the user, the item and their like, without the other columns'."""
    return {role: name for role, name in names.items() if role in _FLAGS}
