"""recdq where Numba can keep no cache, as in a container with a read-only root and home."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.deploy.processes import REPOSITORY, output
from tests.store.shop import configure, write_shop

KERNEL = "from recdq.events.keys import mix; mix(__import__('numpy').uint64(1))"


@pytest.fixture
def python(tmp_path):
    """Runs a copy of recdq. A file stands where each cache would go, which stops root too."""
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(REPOSITORY / "recdq", tmp_path / "site" / "recdq", ignore=ignored)
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    variables = {n: v for n, v in os.environ.items() if not n.startswith(("NUMBA_", "XDG_"))}
    variables |= {
        "HOME": tmp_path / "home",
        "TMPDIR": tmp_path / "tmp",
        "PYTHONPATH": package.parent,
    }
    return lambda *arguments, **more: output([sys.executable, *arguments], env=variables | more)


def cached(folder):
    return sorted(Path(folder).rglob("*.nbi"))


@pytest.mark.parametrize(
    ("before", "variables"),
    [("", {}), ("import numba;", {}), ("", {"NUMBA_CACHE_DIR": "home/numba"})],
    ids=["plain", "Numba loaded first", "an unusable NUMBA_CACHE_DIR"],
)
def test_kernels_are_cached_in_a_folder_that_no_one_else_can_enter(python, before, variables):
    python("-c", before + KERNEL, **variables)
    (folder,) = Path("tmp").iterdir()
    assert cached(folder) and folder.stat().st_mode & 0o777 == 0o700


def test_a_cache_that_works_is_left_in_use(python, tmp_path):
    show = "import os, recdq; print(os.getenv('NUMBA_CACHE_DIR'))"
    assert python("-c", show, NUMBA_CACHE_DIR="new/numba") == "new/numba\n"
    assert python("-c", show, HOME=tmp_path) == "None\n"
    for blocker in [*Path("site").rglob("__pycache__")]:
        blocker.unlink()
    assert python("-Bc", show) == "None\n"
    assert not [*Path("tmp").iterdir()]


@pytest.mark.parametrize("flaw", ["open to all", "a link", "another's"])
def test_a_folder_that_another_could_fill_is_not_used(python, flaw):
    """Numba runs what it finds in its cache."""
    python("-c", "import recdq")
    (folder,) = Path("tmp").iterdir()
    if flaw == "open to all":
        folder.chmod(0o777)
    elif flaw == "a link":
        folder.symlink_to(folder.rename("elsewhere").absolute())
    else:
        try:
            os.chown(folder, 12345, 12345)
        except OSError:
            pytest.skip("only root can give a folder away")
    python("-c", KERNEL)
    assert not cached(folder) and [*Path("tmp").iterdir()] == [folder]


@pytest.mark.deploy
def test_a_night_runs_and_so_do_dask_s_workers(python):
    write_shop(Path.cwd())
    configure("store")
    cluster = (
        "import distributed, subprocess, sys;"
        "local = {'host': '127.0.0.1', 'scheduler_kwargs': {'dashboard_address': '127.0.0.1:0'}};"
        "cluster = distributed.LocalCluster(1, dashboard_address=None, **local);"
        "night = ['run', '--date', '2024-01-15', '--cluster', cluster.scheduler_address];"
        "subprocess.run([sys.executable, '-m', 'recdq', *night], check=True)"
    )
    python("-c", cluster)
    assert [*Path("store").rglob("benchmark.parquet")]
