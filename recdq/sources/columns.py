"""Which column of a header is the user, the item, the time and the rating."""

import re
from collections.abc import Sequence

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.settings.where import needs_only_moments, translate
from recdq.sources.names import USUAL_NAMES, column_number, named, plain, usual
from recdq.sources.time_column import Sample, by_values, with_its_pair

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
CLOCK = "clock"  # the role of a time of day that is in a column of its own
_MAIN_ROLES = ("user", "item", "time", "rating")
_FLAGS = {role: f"--{role}" for role in USUAL_NAMES} | {"split": "--split-column"}


class MissingColumnError(InputError):
    pass


def candidates(header: Sequence[str], role: str, wanted: str | None) -> list[int]:
    if not wanted:
        return usual(header, role)
    if found := named(header, wanted):
        return found
    # `--item events` means the item's field in `events`.
    fields = [name if name.startswith(f"{wanted}.") else "" for name in header]
    return usual(fields, role) or (
        named(fields, f"{wanted}.id") if role in ("user", "item") else []
    )


def is_header(row: Sequence[str], settings: Settings) -> bool:
    """Whether a row names two of the columns that matter."""
    if len(row) > 1 and [*row] == [str(at) for at in range(len(row))]:  # pandas' default names
        return any(name in row for _, name in settings.columns)
    found = {
        at
        for role in _MAIN_ROLES
        for wanted in (None, getattr(settings.columns, role))
        for at in ([] if column_number(wanted) else candidates(row, role, wanted))
    }
    return len(found) >= 2


def refuse_many_columns(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"{source} has more than {MOST_COLUMNS:,} columns; a log has one row for each event, "
            "and not a column for each item."
        )


def choose_columns(
    header: Sequence[str], settings: Settings, source: str, sample: Sample, folders: int = 0
) -> dict[str, int]:
    """The position of each role's column, and of each extra column that the settings name.

    The last `folders` names are from the file's path, and get no role that no setting gives them.
    """
    refuse_many_columns(len(header) - folders, source)
    wanted = {role: n for role, n in settings.columns if role in ("user", "item") or n != IGNORED}
    if not settings.events.given:
        wanted.pop("event", None)
    if settings.events.judge and not settings.columns.rating:
        del wanted["rating"]
    own, chosen = header[: len(header) - folders], dict[str, int]()
    if (pair := wanted.get("time") or "").count("+") == 1 and pair not in map(str.strip, header):
        wanted["time"], wanted[CLOCK] = map(str.strip, pair.split("+"))
    # Named columns first, so that `--user session_id --item user_id` leaves nothing ambiguous.
    for role, name in sorted(wanted.items(), key=lambda pair: pair[1] is None):
        among = header if name or role == "event" else own
        taken = [] if name else chosen.values()
        found = [at for at in candidates(among, role, name) if at not in taken]
        if found or name or role in ("user", "item", "event"):
            chosen[role] = _only(found, header, "time" if role == CLOCK else role, name, source)
    if chosen["user"] == chosen["item"]:
        both = header[chosen["user"]]
        raise InputError(f"{both!r} in {source} cannot be user and item; check --user and --item.")
    if "time" in wanted and "time" not in chosen:
        free = [at for at, name in enumerate(own) if name.strip() and at not in chosen.values()]
        if (at := by_values(header, free, sample, source)) is not None:
            chosen["time"] = at
    if "time" in chosen and CLOCK not in chosen:
        times = with_its_pair(header, chosen["time"], sample, is_named=bool(wanted["time"]))
        chosen |= zip(("time", CLOCK), times, strict=False)
    return chosen | _extras(header, chosen, settings, source)


def time_name(header: Sequence[str], chosen: dict[str, int]) -> str:
    return "+".join(header[chosen[role]].strip() for role in ("time", CLOCK) if role in chosen)


def _extras(
    header: Sequence[str], chosen: dict[str, int], settings: Settings, source: str
) -> dict[str, int]:
    extras, named_elsewhere = {}, named_columns(settings)
    words = translate(settings.where).words if settings.where else ()
    required = named_elsewhere + (translate(settings.where).columns if settings.where else [])
    for name in dict.fromkeys([*required, *words]):
        found = named(header, name)
        if "time" in chosen and plain(name) == plain(time_name(header, chosen)):
            found = found or [chosen["time"]]
            only_in_where = name in required and name not in named_elsewhere
            if only_in_where and needs_only_moments(str(settings.where), name):
                continue
        if found or name in required:
            extras[EXTRA + name] = _only(found, header, repr(name), name, source)
    return extras


def _only(found: list[int], header: Sequence[str], role: str, name: str | None, source: str) -> int:
    fix = f"name it with {_FLAGS[role]}" if role in _FLAGS else "correct the setting"
    if len(found) > 1:
        rivals = " and ".join(repr(header[at]) for at in found[:5])
        raise InputError(f"In {source}, {rivals} could each be the {role} column; {fix}.")
    if not found:
        listed = ", ".join(repr(each[:40]) for each in header[:20])
        column = f"column {name!r}" if name else f"{role} column"
        raise MissingColumnError(f"{source} has no {column} among {listed}; {fix}.")
    return found[0]


def extra_columns(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*named_columns(settings), *settings.where_columns]))


def watch_candidates(header: Sequence[str], chosen: dict[str, int]) -> list[int]:
    """The columns that may be worth watching. In a wide table, the names decide which are tried."""
    left_out = {chosen.get(role) for role in ("user", "item", "time", CLOCK, "split")}
    others = [at for at, name in enumerate(header) if name.strip() and at not in left_out]
    others.sort(key=lambda at: (at not in chosen.values(), not is_telling(header[at])))
    return sorted(others[:MOST_CANDIDATES])


def is_telling(name: str) -> bool:
    """Whether a column's name suggests that incidents show in it."""
    return bool(_TELLING.search(plain(name)))


def is_named(column: str, names: Sequence[str]) -> bool:
    return plain(column) in map(plain, names)


def named_columns(settings: Settings) -> list[str]:
    """The columns that slices and users' expectations name."""
    names = list(settings.drift.slices)
    for expectation in settings.checks.expectations:
        kwargs = expectation.kwargs
        given = [kwargs.get(key) for key in ("column", "column_A", "column_B")]
        names += [str(name) for name in [*given, *(kwargs.get("column_list") or ())] if name]
    return list(dict.fromkeys(names))


def main_roles(names: dict[str, str]) -> dict[str, str]:
    """The names of the user, the item and their like, without the other columns'."""
    return {role: name for role, name in names.items() if role in _FLAGS}
