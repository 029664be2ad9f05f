"""Where nights are kept, for how long, and what is kept about users."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator

from recdq.settings.section import Section, setting

DEFAULT_STORE = Path("recdq-store")
KEY_VARIABLE = "RECDQ_PRIVACY_KEY"
_BUCKET = re.compile(r"(s3|gs)://[\w.-]+(/(?!\.\.?(/|$))[^/?#@]+)*")


def _folder_or_bucket(value: Any) -> Path | str:
    if not isinstance(value, str | Path):
        raise ValueError("it should be a folder, s3://bucket/prefix or gs://bucket/prefix")
    if "://" not in str(value):
        return Path(value)
    if not _BUCKET.fullmatch(address := str(value).rstrip("/")):
        raise ValueError(
            "a bucket is written s3://bucket/prefix or gs://bucket/prefix, and its credentials, "
            "region and endpoint come from the environment"
        )
    return address


# A folder is a Path, and a bucket's address is text.
StoreLocation = Annotated[
    Path | str, PlainValidator(_folder_or_bucket), PlainSerializer(str, when_used="json")
]


class PrivacySettings(Section):
    hash_ids: bool = setting(False, "Store user ids as hashes, keyed by `RECDQ_PRIVACY_KEY`.")
    retention_days: Annotated[int, Field(ge=1, le=36_500)] | None = setting(
        None, "`recdq prune` deletes the per-user files of nights older than this."
    )
