"""The alert rules, routing, dashboards and provisioning files that come with recdq."""

from pathlib import Path

from recdq.errors import InputError
from recdq.storage.paths import write_whole

MONITORING = Path(__file__).with_name("monitoring")


def copy_monitoring(folder: Path) -> list[Path]:
    """Copies nothing if it would replace a file that differs, which may hold a user's receivers."""
    sources = sorted(path for path in MONITORING.rglob("*") if path.is_file())
    copies = {folder / path.relative_to(MONITORING): path.read_bytes() for path in sources}
    for path, content in copies.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} differs from recdq's own; move it, or name a new folder.")
    for path, content in copies.items():
        write_whole(path, content)
    return list(copies)
