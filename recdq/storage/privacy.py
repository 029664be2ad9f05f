"""The list of forgotten users, and the key that hashes users' ids."""

import hashlib
import hmac
import os
from collections.abc import Iterable

from pydantic import BaseModel

from recdq.errors import InputError, RecdqError
from recdq.settings.storage import KEY_VARIABLE
from recdq.storage.documents import DamagedError, read_document
from recdq.storage.paths import Place

PRIVACY = "privacy.json"
SHORTEST_KEY = 16


class Privacy(BaseModel):
    """Who was forgotten, and which key their hashes and any hashed ids need."""

    key_check: str | None = None  # a hash that tells the user's key from any other
    own_key: str | None = None  # only in lists that version 0.1 began without the user's key
    forgotten: list[str] = []
    erasures: int = 0  # calls of `recdq forget`; a run that began before the last must stop


def read_privacy(dataset: Place) -> Privacy:
    try:
        return read_document(dataset / PRIVACY, Privacy) or Privacy()
    except DamagedError:
        raise RecdqError(
            f"{dataset / PRIVACY} is damaged, and it keeps forgotten users out; "
            "restore it, or delete it and forget them again."
        ) from None


def keyed_hashes(ids: Iterable[str], key: str) -> list[str]:
    """The first 128 bits of HMAC-SHA-256, in hexadecimal."""
    secret = key.encode()
    return [hmac.digest(secret, text.encode(), "sha256")[:16].hex() for text in ids]


def given_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()  # a secret made from a file ends in a newline


def key_check(key: str) -> str:
    return keyed_hashes(["\0"], key)[0]  # no user's id


def users_key(privacy: Privacy, dataset: str) -> str:
    """The key in the environment, which must be the one that the dataset has used."""
    if len(key := given_key()) < SHORTEST_KEY:
        raise InputError(
            f"{dataset} needs {KEY_VARIABLE}, a secret of {SHORTEST_KEY} characters or more, to "
            "hash its users' ids; make one with `openssl rand -hex 32`, and set the same value "
            "wherever recdq runs."
        )
    if privacy.key_check not in (None, key_check(key)):
        raise InputError(
            f"{KEY_VARIABLE} is not the key that {dataset} has been using; set it to that one."
        )
    return key


def list_version(*lists: Privacy) -> str:
    """A text that changes whenever the forgotten users do."""
    return hashlib.sha256(
        " ".join(h for each in lists for h in each.forgotten).encode()
    ).hexdigest()[:16]
