"""A place for Numba's compiled kernels where the package and the home folder are read-only."""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

VARIABLE = "NUMBA_CACHE_DIR"


def provide_numba_cache(package: Path) -> None:
    """Numba refuses to define a cached kernel that it has nowhere to keep, so this comes first."""
    if any(map(_can_write, _usual_folders())) or all(
        _can_write(module.with_name("__pycache__")) for module in package.rglob("__init__.py")
    ):
        return
    with suppress(OSError):  # with no temporary folder either, what needs no kernel still works
        os.environ[VARIABLE] = str(_private_folder())
        if numba := sys.modules.get("numba"):
            numba.config.reload_config()


def _usual_folders() -> list[Path]:
    caches = os.getenv("XDG_CACHE_HOME", "~/.cache")
    if sys.platform == "darwin":
        caches = "~/Library/Caches"
    # A user with no name has no home, and Path's own expansion would raise.
    folders = os.getenv(VARIABLE), os.path.expanduser(f"{caches}/numba")  # noqa: PTH111
    return [Path(folder) for folder in folders if folder]


def _can_write(folder: Path) -> bool:
    """By trying, as Numba does, but leaving nothing behind."""
    with suppress(OSError):
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        return True
    return False


def _private_folder() -> Path:
    """Numba runs what it finds in its cache, so no other user may be able to write there."""
    folder = Path(tempfile.gettempdir(), f"recdq-numba-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    found = folder.lstat()
    if found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077:
        return folder
    atexit.register(shutil.rmtree, own := tempfile.mkdtemp(prefix="recdq-"), ignore_errors=True)
    return Path(own)
