"""What every section of the benchmark shares: clocks, inputs, the plain baseline, and the rows so far."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from torch import nn

from porebench.data.generator import prints
from porebench.data.generator.looks import SCANNERS

L3SF = os.environ.get("POREBENCH_L3SF") and Path(os.environ["POREBENCH_L3SF"]).resolve()
# A child's peak memory starts at its parent's, so a small process stands between this one and the command.
PEAK = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
ROWS = []


def fingerprint(seed, shape, dpi=1200):
    return prints.fingerprint(seed, shape, SCANNERS[dpi])


def report(section, what, seconds, baseline=None, against="", memory=None):
    ratio = baseline and round(baseline / seconds, 2)
    row = {"section": section, "what": what, "seconds": f"{seconds:.3g}", "peak MB": memory, "baseline": against}
    ROWS.append(row | {"baseline seconds": baseline and f"{baseline:.3g}", "times faster": ratio})
    print(*(value for value in ROWS[-1].values() if value), sep="  |  ", flush=True)


def timed(work, repeats=5, warm=True):
    """The median time."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])


class Usage(NamedTuple):
    """What one process took, with those that it started."""

    seconds: float
    megabytes: int  # the peak of the largest process


def python(*arguments, repeats=1):
    """Start Python with `arguments` from cold. Of several repeats, the one with the median time is returned."""
    usages = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-c", PEAK, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        seconds, peak = map(float, done.stdout.split())
        usages.append(Usage(seconds, round(peak / (2**20 if sys.platform == "darwin" else 2**10))))
    return sorted(usages)[repeats // 2]


def cold(words, repeats=1):
    """What `porebench WORDS` takes."""
    return python("-m", "porebench", *words.split(), repeats=repeats)


def command(words, what=""):
    """Report `porebench WORDS` as a row."""
    usage = cold(words)
    report("commands", f"{words}{what and f' ({what})'}", usage.seconds, memory=usage.megabytes)


def plain_baseline():
    """The survey's layers in plain eager PyTorch: fp32, default memory format."""
    blocks = [(nn.Conv2d(40 if n else 1, 40, 3, bias=False), nn.ReLU(), nn.BatchNorm2d(40)) for n in range(7)]
    return nn.Sequential(*(layer for block in blocks for layer in block), nn.Conv2d(40, 1, 3), nn.Sigmoid())
