"""Users' ids as keyed hashes, and the keys."""

import hmac
import os
import secrets
from collections.abc import Iterable

from recdq.errors import InputError
from recdq.settings.storage import KEY_VARIABLE
from recdq.store.folder import DatasetStore
from recdq.store.records import Privacy

SHORTEST_KEY = 16
_CHECKED = "\0"  # no user's id


def keyed_hashes(ids: Iterable[str], key: str) -> list[str]:
    """The first 128 bits of HMAC-SHA-256, in hexadecimal."""
    secret = key.encode()
    return [hmac.digest(secret, text.encode(), "sha256")[:16].hex() for text in ids]


def users_key(store: DatasetStore) -> str:
    """The key in the environment. The dataset holds every later caller to the same one."""
    key = _given_key()
    if len(key) < SHORTEST_KEY:
        raise InputError(
            f"{store.name} needs {KEY_VARIABLE}, a secret of {SHORTEST_KEY} characters or more, "
            "to hash its users' ids; set it to the same value wherever recdq runs."
        )
    (check,) = keyed_hashes([_CHECKED], key)

    def bind(privacy: Privacy) -> None:
        privacy.key_check = privacy.key_check or check

    if store.privacy().key_check is None:
        store.change_privacy(bind)
    if store.privacy().key_check != check:
        raise InputError(
            f"{KEY_VARIABLE} is not the key that {store.name} has been using; set it to that one."
        )
    return key


def forgotten_key(store: DatasetStore, privacy: Privacy) -> str:
    return privacy.own_key or users_key(store)


def add_forgotten(store: DatasetStore, ids: list[str]) -> list[str]:
    """Keep these users out from now on. Returns every form in which tables may hold their ids."""
    key = users_key(store) if _given_key() or store.privacy().key_check else None

    def add(privacy: Privacy) -> None:
        list_key = privacy.own_key or key
        if list_key is None:
            list_key = privacy.own_key = secrets.token_hex(32)
        privacy.forgotten = sorted({*privacy.forgotten, *keyed_hashes(ids, list_key)})
        privacy.erasures += 1

    store.change_privacy(add)
    return [*ids, *(keyed_hashes(ids, key) if key else ())]


def _given_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()  # a secret made from a file ends in a newline
