"""The cores and the memory that this process may use, within the limits of a container or a batch job."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_cores() -> int:
    cores = os.process_cpu_count() or 1
    for group in _groups("cpu"):
        words = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and all(word.isdecimal() for word in words):  # no limit is "max" or -1
            quota, period = map(int, words)
            cores = min(cores, math.ceil(quota / period))
    return max(1, cores)


def available_memory() -> int:
    """The bytes that can still be taken without swapping."""
    import psutil

    available = psutil.virtual_memory().available
    for group in _groups("memory"):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdecimal():
            words = _words(group / "memory.stat")
            usage = dict(zip(words[::2], words[1::2], strict=False))
            held = int(usage.get("anon") or usage.get("total_rss") or 0)  # cached files give way, and do not count
            available = min(available, int(limit[0]) - held)
    return max(0, available)


def _groups(controller: str) -> Iterator[Path]:
    """The folder of this process's Linux control group, of version 1 or 2, and each one above it."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (_CGROUPS / controllers / folder for folder in (own, *own.parents))


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
