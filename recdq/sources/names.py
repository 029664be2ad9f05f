"""The names that trackers, shops and public logs give to a log's columns."""

import functools
import re
from collections.abc import Sequence

# Groups in order of preference. Two matches in one group are ambiguous.
USUAL_NAMES = {
    "user": (
        "user uid u customer person visitor member reviewer client household householdkey "
        "shopper cust usr",
        "account profile username customername cookie device session",
        "userpseudo domainuser distinct anonymous fullvisitor amplitude customerunique buyer "
        "listener viewer reader player subscriber userkey customerkey customerno customernumber "
        "useruuid userguid userhash msno",
        "networkuser visit playlist",
    ),
    "item": (
        "item iid i product movie content article stockcode asin sku book isbn track song game "
        "video anime business recipe news beer film prod",
        "parentasin artist productcode itemcode itemdescription title app",
        "aid productsku itemsku lineitemsku itemkey productkey itemno itemnumber productnumber "
        "itemuuid productuuid trackuri listing post venue course episode upc ean gtin",
        "items itemids products productids skus variant productname itemname trackname",
    ),
    "time": (
        "timestamp time ts datetime eventtime eventtimestamp unixreviewtime unixtime invoicedate "
        "transactiontimestamp transactiontime timems timestampms",
        "date eventdate createdat created orderdate purchasedate transactiondate tdat reviewdate "
        "reviewtime ratedat dt",
        "derivedtstamp transactiondt occurredat eventts eventdatetime orderpurchasetimestamp "
        "clicktimestamp utctimestamp timestamputc timestamps",
        "collectortstamp originaltimestamp clienteventtime",
    ),
    "rating": ("rating rate stars star overall starrating ratings bookrating", "score"),
    "event": (
        "eventtype event eventname action actiontype interactiontype behavior behaviortype",
        "interaction activity type",
    ),
}


@functools.lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """`User-ID` and RecBole's `user_id:token` are both `userid`."""
    return re.sub(r"[\W_]", "", re.sub(r":(token|float)$", "", name.strip())).lower()


@functools.cache
def _groups(role: str) -> list[set[str]]:
    suffixes = ("id", "") if role in ("user", "item") else ("",)
    groups = USUAL_NAMES.get(role, ())
    return [{name + suffix for name in group.split() for suffix in suffixes} for group in groups]


def usual(header: Sequence[str], role: str) -> list[int]:
    """The columns with the role's best name. `events.item_id` counts if no whole name does."""
    tails = [_tails(name, role) if "." in name else () for name in header]
    for spellings in ([(plain(name),) for name in header], tails):
        for names in _groups(role):
            if found := [at for at, own in enumerate(spellings) if not names.isdisjoint(own)]:
                return found
    return []


def _tails(name: str, role: str) -> tuple[str, ...]:
    *_, parent, last = map(plain, name.split("."))
    # A user's `created_at`, or a product's `rating` or `type`, is not the event's.
    if role not in ("user", "item") and describes_user_or_item(name):
        return ()
    return last, parent + last, parent.removesuffix("s") + last


def describes_user_or_item(name: str) -> bool:
    """Whether it is a field of one user's or one item's record. `items` is a list of events."""
    parents = {plain(part) for part in name.split(".")[:-1]}
    return any(parents & _groups(role)[0] for role in ("user", "item"))


def named(header: Sequence[str], wanted: str) -> list[int]:
    """The columns that a setting means, by name or else by number."""
    exact = [at for at, name in enumerate(header) if name.strip() == wanted]
    found = exact or [at for at, name in enumerate(header) if plain(name) == plain(wanted)]
    return found or ([int(wanted) - 1] if 0 < column_number(wanted) <= len(header) else [])


def column_number(wanted: str | None) -> int:
    """0 unless a setting is a number."""
    return int(wanted) if wanted and re.fullmatch(r"[0-9]{1,4}", wanted) else 0
