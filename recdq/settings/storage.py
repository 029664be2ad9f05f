"""Where nights are kept, for how long, and what is kept about users."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from recdq.settings.section import Section

StoreLocation = Path
DEFAULT_STORE = Path("recdq-store")


class PrivacySettings(Section):
    hash_ids: bool = False  # store user ids as hashes, keyed by the variable RECDQ_PRIVACY_KEY
    # `recdq prune` deletes the per-user files of nights older than this, and keeps their records.
    retention_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
