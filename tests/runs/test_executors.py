import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from distributed import Client

import porebench
from porebench.plugins.registry import Assigned, Registry
from porebench.runs import executors
from porebench.runs.cluster import _on_worker, _Parcel
from porebench.runs.execute import JobContext
from porebench.runs.jobs import plan_job
from porebench.runs.splits import ResolvedProtocol
from porebench.runs.workers import Worker
from porebench.store.stores import Store

FIGURES = ["method", "criterion", "tdr", "fdr", "threshold"]
# Tells which worker has it, and the first time waits there to be killed.
VICTIM = """
def detect(self, image):
    marker = Path({marker!r})
    if not marker.exists():
        marker.with_suffix(".new").write_text(str(os.getppid()))
        marker.with_suffix(".new").rename(marker)
        time.sleep(120)
    return Pores([[X, 9]])
"""
SEGFAULT = (
    "def detect(self, image):\n    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n    os.kill(os.getpid(), 11)"
)
# Each job waits until the other has begun too, which jobs done one by one never see.
MEETING = """
me: int = 1
def detect(self, image):
    if not self.me:
        os._exit(9)
    Path(f"here-{self.me}").touch()
    deadline = time.monotonic() + 60
    while not Path("here-2").exists() or not Path("here-3").exists():
        assert time.monotonic() < deadline, "it ran alone"
        time.sleep(0.02)
    return Pores([])
"""


@pytest.fixture
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def test_local_processes_give_the_same_numbers_and_outlive_a_crash(cli, small, plugin, one_thread):
    plugin("crash", "def detect(self, image):\n    os._exit(9)", "import os")
    command = f"{small} --plugin . --method dahia --set steps=10 --set precision=fp32"
    parallel = cli.rows(f"{command} --method crash --jobs {max(2, os.cpu_count())} --results apart", status=1)
    assert [row["f"] for row in parallel] == [*(row["f"] for row in cli.rows(command)), None, None]
    assert "process died" in parallel[-1]["error"]


def test_after_a_dead_process_the_other_jobs_still_run_side_by_side(cli, mine, plugin):
    plugin("meeting", MEETING, "import os, time\nfrom pathlib import Path")
    grid = "grid --protocol small.toml --data mine=mine --plugin . --method meeting --over me=0,2,3 --jobs 2"
    errors = {row["settings"]: row["error"] for row in cli.rows(grid, status=1) if row["error"]}
    assert errors == {"me=0": executors.DIED}


def test_each_worker_keeps_its_own_gpu_through_a_death(mine, monkeypatch):
    class Pretend(Worker):
        """Has no process. Its first job is lost, and each job waits for one on the other GPU."""

        def _start(self):
            self.lost = False
            return Mock()

        def attempt(self, job):
            both.wait(60)
            devices.append(self._assignment.device)
            error, self.lost = None if self.lost else executors.DIED, True
            return error

    devices, both = [], threading.Barrier(2)
    setting, registry = ResolvedProtocol("small.toml", {"mine": mine}), Registry()
    jobs = [plan_job(setting, setting.splits[0], registry.get(name), Assigned(), "quick", 0) for name in ("dog", "dpf")]
    monkeypatch.setattr(executors, "Worker", Pretend)
    monkeypatch.setattr(executors, "usable_gpus", lambda: ["cuda:0", "cuda:2"])
    outcomes = executors.in_processes(2, jobs, JobContext(Store(Path("store")), registry, "cuda"))
    assert {job.method: error for job, error in outcomes} == {"dog": None, "dpf": None}
    assert sorted(devices) == ["cuda:0"] * 2 + ["cuda:2"] * 2


@contextmanager
def started_cluster(tmp_path, workers):
    """A real scheduler and workers on loopback, in a folder and a home of their own."""
    (tmp_path / "far").mkdir()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "POREBENCH_HOME": str(tmp_path / "far")}
    common = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--scheduler-file=address"]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * workers]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *common], cwd="far", env=environment)
        for command in commands
    ]
    try:
        with Client(scheduler_file="far/address", timeout="60s", set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=60)
            address = client.scheduler.address
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(tmp_path):
    with started_cluster(tmp_path, 2) as (address, _):
        yield address


def test_a_plugin_that_segfaults_fails_alone_and_kills_no_worker(cli, small, plugin, tmp_path):
    plugin("crash", SEGFAULT, "import os, resource")
    with started_cluster(tmp_path, 1) as (address, processes):
        rows = cli.rows(f"{small} --plugin crash.py --method crash,dpf --scheduler {address}", status=1)
        assert [process.poll() for process in processes] == [None, None]
    assert {row["method"]: row["error"] for row in rows} == {"dpf": None, "crash": executors.DIED}


def test_a_cluster_without_workers_or_scheduler_is_given_up(cli, small, tmp_path, monkeypatch):
    with started_cluster(tmp_path, 0) as (address, [scheduler]):
        command = f"{small} --method dpf,dog --scheduler {address}"
        monkeypatch.setenv("POREBENCH_WORKER_WAIT", "soon")
        assert "a number of seconds" in cli(command, status=2).err
        monkeypatch.setenv("POREBENCH_WORKER_WAIT", "1")
        outcome = cli(command, status=1)
        assert "has no workers; waiting up to 1 s" in outcome.err
        assert outcome.err.count("had no workers for 1 s; start `dask worker`") == 2

        monkeypatch.setenv("POREBENCH_WORKER_WAIT", "100000")
        monkeypatch.setattr("porebench.runs.cluster.note", lambda _: scheduler.kill())
        assert cli(command, status=1).err.count("is gone; start it again") == 2


def test_a_cluster_gives_the_local_numbers_and_loses_nothing_with_a_worker(cli, mine, plugin, cluster, one_thread):
    marker = Path("marker").resolve()
    Path("spot.py").write_text("X = 10\n")
    victim = plugin(
        "victim", VICTIM.format(marker=str(marker)), "import os, time\nfrom pathlib import Path\nfrom spot import X"
    )
    options = {"data": {"mine": mine}, "plugins": [victim], "settings": {"steps": 10, "precision": "fp32"}}
    methods = "victim,dahia,dog"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(porebench.run, "small.toml", methods, scheduler=cluster, results="sent", **options)
        while not marker.exists():
            assert not running.done(), running.result()["error"].tolist()
            time.sleep(0.05)
        os.kill(int(marker.read_text()), signal.SIGKILL)
        remote = running.result(timeout=120)
    local = porebench.run("small.toml", methods, results="local", **options)
    assert remote["error"].isna().all() and remote[FIGURES].equals(local[FIGURES])
    assert len(list(Path("sent/weights").iterdir())) == 1 and len(list(Path("far").rglob("spot.py"))) == 1
    grid = "grid --protocol small.toml --data mine=mine --method dog --over size=.05,.06"
    assert len(cli.rows(f"{grid} --scheduler {cluster}")) == 4


def test_a_worker_refuses_data_that_differs(mine):
    setting = ResolvedProtocol("small.toml", {"mine": mine})
    job = plan_job(setting, setting.splits[0], Registry().get("dpf"), Assigned(), "quick", 0)
    (mine / "f6_1.csv").write_text("x,y\n")
    with pytest.raises(porebench.PorebenchError, match=re.escape("f6_1.png or its annotation differs on the worker")):
        _on_worker(_Parcel(job, ({}, []), {}, "cpu"))
