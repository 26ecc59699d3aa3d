import os
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from porebench.core import machine

VERSION_1 = "5:cpu,cpuacct:/batch/job\n4:memory:/batch/job\n"
VERSION_2 = "0::/batch/job\n"


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        (None, {}, 8, 9000),
        (VERSION_2, {"batch/job/cpu.max": "max 100000", "batch/job/memory.max": "max"}, 8, 9000),
        (VERSION_2, {"batch/job/cpu.max": "250000 100000", "batch/job/memory.max": "99000"}, 3, 9000),
        (
            VERSION_2,
            {"cpu.max": "5 100", "batch/memory.max": "5000", "batch/memory.stat": "anon 700\nfile 4000"},
            1,
            4300,
        ),
        (VERSION_1, {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 8, 9000),
        (VERSION_1, {"cpu,cpuacct/cpu.cfs_quota_us": "200", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 2, 9000),
        (VERSION_1, {"memory/batch/memory.limit_in_bytes": "800", "memory/batch/memory.stat": "total_rss 300"}, 8, 500),
    ],
)
def test_the_tightest_limit_holds(monkeypatch, membership, files, cores, memory):
    for name, text in (files | ({"membership": membership} if membership else {})).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(machine, "_MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(machine, "_CGROUPS", Path())
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=9000))
    assert (machine.available_cores(), machine.available_memory()) == (cores, memory)
