"""Control groups as the kernel's documentation lays them out."""

import math
import subprocess
import sys

import pytest

from recdq.runtime import cgroups

GB = 2**30


def machine(root, membership, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/pod/app", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "200000 100000"}, 2),
        ("0::/a/path/of/the/host", {"cpu.max": "50000 100000"}, 0.5),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, math.inf),
    ],
)
def test_cpu_limit(tmp_path, membership, files, cores):
    assert cgroups.cpu_limit(machine(tmp_path, membership, files)) == cores


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/",
            {
                "memory.max": 8 * GB,
                "memory.current": 7 * GB,
                "memory.stat": f"anon {2 * GB}\nactive_file {GB}\ninactive_file {4 * GB}",
            },
        ),
        (
            "4:memory:/docker/1f",
            {
                "memory/memory.limit_in_bytes": 8 * GB,
                "memory/memory.usage_in_bytes": 3 * GB,
                "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}",
            },
        ),
    ],
)
def test_cached_files_count_as_free_memory(tmp_path, membership, files):
    assert cgroups.memory_left(machine(tmp_path, membership, files)) == 6 * GB


def test_a_system_without_control_groups_has_no_limits(tmp_path):
    assert cgroups.cpu_limit(tmp_path) == cgroups.memory_left(tmp_path) == math.inf


def test_every_library_keeps_to_the_limit_whether_loaded_before_or_after(tmp_path, monkeypatch):
    root = machine(tmp_path, "0::/", {"cpu.max": "100000 100000"})
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    script = f"""
import functools, pathlib, numpy, pyarrow, threadpoolctl
from recdq.runtime import cgroups, machine
cgroups.cpu_limit = functools.partial(cgroups.cpu_limit, pathlib.Path({str(root)!r}))
machine.respect_cpu_limit()
import scipy.linalg, torch
pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
print(max(machine.cores(), pyarrow.cpu_count(), torch.get_num_threads(), *pools))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
