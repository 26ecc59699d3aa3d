"""What `run` and `grid` do when they are not told how many jobs to do at once."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import porebench
from porebench.plugins.registry import Assigned, Registry
from porebench.runs import executors
from porebench.runs.estimates import Estimator
from porebench.runs.execute import JobContext
from porebench.runs.jobs import plan_job
from porebench.runs.ordering import JobQueue
from porebench.runs.splits import ResolvedProtocol
from porebench.store.stores import Store, read_runs

GRID = "grid --protocol small.toml --data mine=mine --method dog --over size=.04,.05,.06,.07"
# Two cores, and jobs that count as long.
EAGER = "from porebench.runs import executors\nexecutors.available_cores, executors.START_UP_SECONDS = lambda: 2, -1\n"
TELLS = """
def fit(self, training):
    print("chatter")
    self.process, self.threads = os.getpid(), cv2.getNumThreads()
def detect(self, image):
    return Pores([])
"""
UNGUARDED = f"""
import os, cv2, porebench
from porebench import Detector, Pores, register
{EAGER}
print(os.getpid())

@register("local")
class Local(Detector):
{"".join(f"    {line}{os.linesep}" for line in TELLS.splitlines())}
table = porebench.run("small.toml", "local,sent", repeats=2, data={{"mine": "mine"}}, plugins=["sent.py"])
assert table["error"].isna().all(), table["error"].tolist()
"""
# The first job ends at once. The others start a program, and wait for as long as it runs.
HOLDS = """
me: int = 0
def detect(self, image):
    if self.me:
        with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as child:
            Path(f"holding-{self.me}").touch()
            child.wait()
    return Pores([])
"""


@pytest.fixture(autouse=True)
def by_default(monkeypatch):
    monkeypatch.delenv("POREBENCH_JOBS")


@pytest.fixture
def sent(monkeypatch):
    """On a machine of three cores: the number of processes and of jobs, each time that jobs are sent to workers."""
    calls = []

    def in_workers(count, jobs, estimates, context):
        calls.append((count, len(jobs)))
        return executors.in_process(jobs, context)

    monkeypatch.setattr(executors, "_in_workers", in_workers)
    monkeypatch.setattr(executors, "available_cores", lambda: 3)
    monkeypatch.setattr(executors, "available_memory", lambda: 1e12)
    monkeypatch.setattr(executors, "time", SimpleNamespace(monotonic=lambda: 0))
    return calls


@pytest.mark.parametrize(("memory", "expected"), [(1e12, [(3, 4)]), (5e8, [(2, 4)]), (1e6, [])])
def test_there_is_a_process_for_each_core_that_the_memory_allows(cli, mine, sent, monkeypatch, memory, expected):
    monkeypatch.setattr(executors, "START_UP_SECONDS", 0)
    monkeypatch.setattr(executors, "available_memory", lambda: memory)
    assert cli(GRID).err.count(": done") == 4 and sent == expected


def test_trivial_jobs_and_a_single_one_start_no_process(cli, small, sent, monkeypatch):
    cli(GRID)
    monkeypatch.setattr(executors, "START_UP_SECONDS", -1)
    cli(f"{small} --method dpf")
    assert len(read_runs()) == 5 and not sent


def test_jobs_that_turn_out_to_be_slow_are_shared_out(cli, mine, sent, monkeypatch):
    monkeypatch.setattr(executors, "time", SimpleNamespace(monotonic=iter([0, 60]).__next__))
    assert cli(GRID).err.count(": done") == 4 and sent == [(3, 3)]


def test_a_gpu_does_one_job_at_a_time(cli, mine, sent, monkeypatch):
    monkeypatch.setattr(executors, "START_UP_SECONDS", -1)
    monkeypatch.setattr("porebench.runs.command.choose_device", lambda _: "cuda")
    assert cli(GRID).err.count(": done") == 4 and not sent


def test_the_option_comes_before_the_variable(cli, mine, sent, monkeypatch):
    monkeypatch.setenv("POREBENCH_JOBS", "2")
    cli(f"{GRID} --jobs 1")
    cli(f"{GRID} --force")
    assert sent == [(2, 4)]
    monkeypatch.setenv("POREBENCH_JOBS", "0")
    assert "POREBENCH_JOBS is '0'" in cli.refused(GRID) and "--jobs 1 or more" in cli.refused(f"{GRID} --jobs 0")


def job(key, weights=None, parent=None):
    return SimpleNamespace(key=key, weights=weights, parent=parent)


def test_the_longest_line_of_jobs_goes_first_and_a_child_waits_for_its_parent():
    parent = job("parent", "p")
    jobs = [job("short"), job("child", "c", parent), job("long", "l"), parent]
    queue = JobQueue(jobs, {"short": 1, "child": 8, "long": 9, "parent": 2})
    assert [queue.take().key for _ in range(3)] == ["parent", "long", "short"] and queue.take() is None
    queue.finish(parent)
    assert queue.take().key == "child" and not queue


def test_a_job_whose_weights_are_being_trained_lets_others_pass():
    queue = JobQueue([job("a", "same"), job("b", "same"), job("c", "other")], {"a": 3, "b": 2, "c": 1})
    assert [queue.take().key for _ in range(3)] == ["a", "c", "b"]


def test_estimates_put_methods_in_the_order_of_their_measured_times():
    """The reference runs of protocol VIII trained for 56 and 35 s. dpf trains nothing."""
    setting, context = ResolvedProtocol("VIII"), JobContext(Store(Path("store")), Registry(), "cpu")
    methods = map(context.registry.get, ("fastpore", "baseline", "dpf"))
    jobs = [plan_job(setting, setting.splits[0], method, Assigned(), "quick", 0) for method in methods]
    first, second, third = (estimate.seconds for estimate in map(Estimator(context), jobs))
    assert first > second > third


@pytest.mark.parametrize("arguments", [["script.py"], ["-c", UNGUARDED]], ids=["script", "no file, as a notebook"])
def test_a_program_without_a_guard_runs_once_and_keeps_its_own_methods(mine, plugin, arguments):
    plugin("sent", TELLS, "import os, cv2")
    Path("script.py").write_text(UNGUARDED)
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0 and "Error" not in done.stderr, done.stderr
    own = int(done.stdout)
    told = {
        name: [run.load_states()[0] for run in read_runs() if run.record.method == name] for name in ("local", "sent")
    }
    assert [each["process"] for each in told["local"]] == [own, own]
    assert len({int(each["process"]) for each in told["sent"]} - {own}) == 2
    assert [each["threads"] for each in told["sent"]] == [1, 1]


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGINT to the command alone", "SIGKILL"])
def test_an_interruption_leaves_no_process_and_keeps_finished_runs(mine, plugin, how):
    plugin("holds", HOLDS, "import subprocess, sys\nfrom pathlib import Path")
    start = (
        f"{EAGER}import signal, porebench.cli\nsignal.signal(2, signal.default_int_handler)\nexit(porebench.cli.main())"
    )
    words = "grid --protocol small.toml --data mine=mine --plugin holds.py --method holds --over me=0,1,2".split()  # noqa: SIM905
    with subprocess.Popen([sys.executable, "-c", start, *words], stderr=subprocess.PIPE, start_new_session=True) as run:
        while len(list(Path().glob("holding-*"))) < 2:
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.05)
        started = psutil.Process(run.pid).children(recursive=True)
        (os.killpg if how == "Ctrl-C" else os.kill)(run.pid, signal.SIGKILL if how == "SIGKILL" else signal.SIGINT)
        notes = run.communicate(timeout=60)[1]  # every one of them holds this pipe for as long as it lives
    assert len(started) == 4 and b"porebench/runs" not in notes
    assert run.returncode == (-signal.SIGKILL if how == "SIGKILL" else 130)
    assert [each.record.searched for each in read_runs()] == [{"me": 0}]


def test_workers_share_out_the_stand_ins_before_the_jobs(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("POREBENCH_HOME", str(tmp_path / "empty"))
    Path("two.toml").write_text('name = "two"\n[test.test]\ndata = "polyu"\nfirst = 2\n')
    apart = porebench.run("two.toml", "dog,dpf", jobs=2, results="apart")
    assert "Generating 2 stand-in images" in capsys.readouterr().err
    assert apart["f"].tolist() == porebench.run("two.toml", "dog,dpf", jobs=1)["f"].tolist()
