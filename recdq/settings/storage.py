"""Where nights are kept, for how long, and what is kept about users."""

from pathlib import Path

from recdq.settings.section import Section

StoreLocation = Path
DEFAULT_STORE = Path("recdq-store")


class PrivacySettings(Section):
    pass
