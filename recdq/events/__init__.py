"""Any source to one clean table of events, and the checks on it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recdq.events.coded import Events
    from recdq.settings import Settings


def read_events(settings: "Settings") -> "Events":
    """The clean events of the whole log."""
    from recdq.events.read import read_log, require_sound
    from recdq.events.rows import to_events

    return to_events(require_sound(read_log(settings), settings).rows)
