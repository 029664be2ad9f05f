"""The limits that Linux control groups, and so containers, put on this process."""

import math
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/")


def cpu_limit(root: Path = ROOT) -> float:
    """In cores, and infinite where there is none."""
    quotas = [_words(group / "cpu.max") for group in _groups(root, "")]
    quotas += [
        _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        for group in _groups(root, "cpu")
    ]
    limits = (int(quota[0]) / int(quota[1]) for quota in quotas if quota and quota[0].isdigit())
    return min(limits, default=math.inf)


def memory_left(root: Path = ROOT) -> float:
    """In bytes, and infinite where there is no limit. Cached files give way, so they are free."""
    left = math.inf
    for controller, limit_file, usage_file, prefix in (
        ("", "memory.max", "memory.current", ""),
        ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ):
        for group in _groups(root, controller):
            limit, usage = _words(group / limit_file), _words(group / usage_file)
            if limit and usage and limit[0].isdigit():
                words = _words(group / "memory.stat")
                stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
                cached = sum(stat.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                left = min(left, max(int(limit[0]) - int(usage[0]) + cached, 0))
    return left


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's group and those above it. Version 2's one hierarchy has no controller."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controller / part for part in (own, *own.parents))


def _words(file: Path) -> list[str]:
    return file.read_text().split() if file.exists() else []
