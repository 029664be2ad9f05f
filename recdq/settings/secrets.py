"""Keeping credentials out of everything that is stored or shown."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

HIDDEN = "***"
SHORTEST_SECRET = 4  # hiding a shorter one would garble the message, and give it away
_AS_PARAMETER = re.compile(r"(?<=[?&\s])password=([^&\s]*)&?")
# Up to the last @, as people type passwords unescaped; but host:5432/db?user=a@b has none.
_BEFORE_HOST = re.compile(r"(://[^:/\s]*):(?!\d+/\w*\?\w+=)(.*)@")
_SECRET_NAME = re.compile(r"PASSW|SECRET|TOKEN|CREDENTIAL|(^|_)KEY(_|$)", re.IGNORECASE)


def split_password(address: str) -> tuple[str, str | None]:
    """The address without its password, and the password."""
    password = None
    if found := _AS_PARAMETER.search(address):
        address, password = _AS_PARAMETER.sub("", address).rstrip("?& "), unquote(found[1])
    if found := _BEFORE_HOST.search(address):
        address, password = _BEFORE_HOST.sub(r"\1@", address), password or unquote(found[2])
    return address, password


def without_secrets(text: str, known: Iterable[str | None] = ()) -> str:
    """Another program's message, less the passwords in addresses and in the environment."""
    secrets = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    secrets |= {secret for secret in known if secret}
    secrets |= {quote(secret, safe="", errors="replace") for secret in secrets}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _BEFORE_HOST.sub(rf"\1:{HIDDEN}@", _AS_PARAMETER.sub(f"password={HIDDEN}", text))
