"""The GPU scripts' checks, job order and slices, on the CPU."""

import runpy
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from porebench.learning import trainer
from porebench.plugins.registry import Registry
from porebench.runs.jobs import code_version
from porebench.store.stores import Store, read_runs

ROOT = Path(__file__).parents[2]
SCRIPT, CHECKS = (runpy.run_path(str(ROOT / "scripts" / name)) for name in ("gpu.py", "gpu_checks.py"))


def test_checks_pass_and_detect_broken_resume(monkeypatch):
    checks = CHECKS["Checks"]("cpu", 6)
    assert [difference <= tolerance for difference, tolerance in (check() for check in checks)] == [True] * 3

    def resume_without_state(run, *_):
        run.history.steps = 2

    monkeypatch.setattr(trainer._Run, "resume", resume_without_state)
    difference, tolerance = checks.compare_resumed_with_uninterrupted()
    assert difference > tolerance


@pytest.mark.usefixtures("mine")
def test_each_slice_holds_its_own_runs_and_merges(cli, small):
    files = []
    for method in ("dpf", "dog"):
        cli(f"{small} --method {method} --results work")
        files.append(SCRIPT["pack_finished_runs"](Path("work"), Path("out")))
    assert SCRIPT["pack_finished_runs"](Path("work"), Path("out")) is None
    assert CliRunner().invoke(SCRIPT["main"], ["merge", str(files[1]), "--into", "merged"]).exit_code == 0
    assert [(run.record.method, run.record.frozen) for run in read_runs("merged")] == [("dog", True)]


@pytest.fixture(scope="module")
def make_runs():
    template = next(run for run in read_runs(ROOT / "results/reference") if SCRIPT["is_standard_l3sf"](run.record))

    def make(method, folds, version=None, created="2027", **settings):
        version = version or code_version(Registry().get(method))
        fields = {"method": method, "version": version, "settings": settings, "created": created}
        updates = [fields | {"fold": fold, "id": f"{method}{version}{fold}"} for fold in folds]
        return [replace(template, record=template.record.model_copy(update=update)) for update in updates]

    return make


def list_missing(runs, *methods):
    return [(job.configuration.method, job.fold) for job in SCRIPT["find_missing_jobs"](runs, methods)]


def test_su_fold_5_is_first_and_table_vii_follows(make_runs):
    missing = list_missing(make_runs("su", [5], width=0.0625))
    assert missing[0] == ("su", 5) and len(missing) == 50
    assert {method for method, _ in missing[:15]} == {"baseline", "dahia", "su"}
    assert list_missing(make_runs("su", [5], "old"))[0] == ("baseline", 5)


def test_missing_folds_complete_one_code_version(make_runs):
    assert list_missing(make_runs("dahia", [1, 2, 3, 4, 5], "old"), "dahia") == []
    runs = make_runs("dahia", [5], "old") + make_runs("dahia", [1, 2, 3])
    assert list_missing(runs, "dahia") == [("dahia", 5), ("dahia", 4)]
    runs = make_runs("deeppore", [1, 2, 3, 4, 5]) + make_runs("deeppore", [1, 2, 3, 5], window=3)
    assert list_missing(runs, "deeppore") == [("deeppore", 4)]


def test_earlier_version_is_removed_once_newest_has_its_folds(make_runs):
    old_runs = make_runs("dahia", [5], "old", "2026") + make_runs("su", [5], "old", "2026")
    for run in old_runs + make_runs("dahia", [1, 5], "new") + make_runs("su", [1], "new"):
        Store(Path("reference")).write(run.record, {})
    SCRIPT["remove_superseded_runs"](Path("reference"))
    assert {run.record.id for run in read_runs("reference")} == {"dahianew1", "dahianew5", "suold5", "sunew1"}


def test_small_jobs_fill_all_slots_and_saturating_job_leaves_one():
    configuration, fold_job = SCRIPT["Configuration"], SCRIPT["FoldJob"]
    large = fold_job(configuration("large", saturates_gpu=True), 0)
    small = [fold_job(configuration("small"), fold) for fold in range(1, 7)]
    second_small_finished, last_four_started = threading.Event(), threading.Barrier(4, timeout=60)

    def run_job(job):
        if job is large:  # the first two small jobs run beside it, one after the other
            return second_small_finished.wait(60) and last_four_started.n_waiting <= 1
        if job.fold == 2:
            second_small_finished.set()
        elif job.fold > 2:
            last_four_started.wait()
        return job.fold != 4

    assert SCRIPT["run_concurrently"]([large, *small], run_job, 4) == [small[3]]
