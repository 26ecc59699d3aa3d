"""Train the README's networks to convergence on L3SF's five folds, several jobs at a time, in time-limited slices.

L3-SF must be registered; nothing is downloaded. Each slice resumes from the checkpoints of the previous one, and writes
the runs that it finished to one small archive. `merge` adds such archives to results/reference, on any machine.
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

import click

from porebench.core.machine import available_cores
from porebench.plugins.registry import Registry
from porebench.runs.jobs import code_version
from porebench.store.records import Record, as_text
from porebench.store.reference import freeze
from porebench.store.runfile import Run
from porebench.store.stores import read_runs

REFERENCE = Path("results/reference")
FOLDS = (5, 1, 2, 3, 4)
MAX_DEFAULT_JOB_COUNT = 8


class Configuration(NamedTuple):
    method: str
    setting: str = ""  # KEY=VALUE
    saturates_gpu: bool = False  # other networks leave the GPU idle between kernel launches and during validation
    readout_setting: str = ""  # a second run scores the same weights with this post-processing


# In order of priority: the survey's Table VII, and then the others by rising cost.
CONFIGURATIONS = (
    Configuration("baseline"),
    Configuration("dahia"),
    Configuration("su", saturates_gpu=True),
    Configuration("fastpore"),
    Configuration("fastpore", "aligned=false"),
    Configuration("unet"),
    Configuration("deeppore", readout_setting="window=3"),
    Configuration("fastpore-large"),
    Configuration("deeprespore", saturates_gpu=True, readout_setting="window=3"),
    Configuration("deepdomainpore", saturates_gpu=True, readout_setting="window=3"),
)
FIRST_METHOD = "su"  # its fold 5 precedes all other jobs while the reference has no full-width run of it


class FoldJob(NamedTuple):
    configuration: Configuration
    fold: int

    def list_settings(self) -> list[str]:
        """The `--set` values of each of its runs, separated by spaces."""
        setting, readout_setting = self.configuration.setting, self.configuration.readout_setting
        return [setting, f"{setting} {readout_setting}".strip()] if readout_setting else [setting]


def is_standard_l3sf(record: Record) -> bool:
    return (record.origin.protocol, record.budget, record.searched) == ("L3SF", "standard", None)


def find_missing_jobs(runs: Iterable[Run], methods: Sequence[str] = ()) -> list[FoldJob]:
    """The jobs that `runs` lack, in order of priority. Without `methods`, those of every configuration.

    A row averages folds of one code version. So an earlier version counts only if it has all five folds.
    """
    folds_by_row: dict[tuple[str, str], dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for record in (run.record for run in runs if is_standard_l3sf(run.record) and run.is_current):
        folds_by_row[record.method, as_text(record.settings)][record.version].add(record.fold)
    registry = Registry()

    def is_stored(method: str, settings: str, fold: int) -> bool:
        by_version = folds_by_row[method, settings]
        return set(FOLDS) in by_version.values() or fold in by_version.get(code_version(registry.get(method)), ())

    jobs = [FoldJob(each, fold) for each in CONFIGURATIONS if each.method in methods or not methods for fold in FOLDS]
    if not folds_by_row[FIRST_METHOD, ""]:
        jobs.sort(key=lambda job: (job.configuration.method, job.fold) != (FIRST_METHOD, FOLDS[0]))
    return [
        job
        for job in jobs
        if not all(is_stored(job.configuration.method, settings, job.fold) for settings in job.list_settings())
    ]


def run_concurrently(jobs: Sequence[FoldJob], run_job: Callable[[FoldJob], bool], slot_count: int) -> list[FoldJob]:
    """Start `jobs` in order as slots become free, and return those for which `run_job` returned False.

    Processes get equal time slices of a GPU. A job that saturates it takes all slots but one, so that it finishes
    before later jobs slow it down, and a small job fills its pauses.
    """

    def count_slots(job: FoldJob) -> int:
        return max(slot_count - 1, slot_count // 2 + 1) if job.configuration.saturates_gpu else 1

    pending, failed = list(jobs), []
    running: dict[Future[bool], FoldJob] = {}
    with ThreadPoolExecutor(slot_count) as pool:
        while pending or running:
            for job in list(pending):
                if sum(map(count_slots, [job, *running.values()])) <= slot_count:
                    pending.remove(job)
                    running[pool.submit(run_job, job)] = job
                elif not any(each.configuration.saturates_gpu for each in running.values()):
                    break  # later jobs would take each slot that becomes free, and this one would never start
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                if not future.result():
                    failed.append(job)
    return failed


def pack_finished_runs(work_directory: Path, output_directory: Path) -> Path | None:
    """Freeze the runs that no earlier slice holds into one new archive."""
    earlier_slices = sorted(output_directory.glob("slice-*.zip"))
    packed_ids = {Path(name).stem for path in earlier_slices for name in zipfile.ZipFile(path).namelist()}
    runs = [run for run in read_runs(work_directory) if run.is_current and run.record.id not in packed_ids]
    if not runs:
        return None
    archive_path = output_directory / f"slice-{runs[0].record.id[:8]}.zip"
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory, zipfile.ZipFile(archive_path, "w") as archive:
        freeze(runs, Path(directory))
        for path in Path(directory, "scored").iterdir():
            archive.write(path, f"scored/{path.name}")
    return archive_path


def remove_superseded_runs(reference: Path) -> None:
    """Delete a `standard` row's earlier code versions once the newest version has all their folds."""
    runs_by_row: dict[tuple[str, str], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in filter(lambda run: is_standard_l3sf(run.record), read_runs(reference)):
        runs_by_row[run.record.method, as_text(run.record.settings)][run.record.version].append(run)
    for by_version in runs_by_row.values():
        *earlier_versions, newest = by_version.values()  # `read_runs` returns the oldest first
        for runs in earlier_versions:
            if {run.record.fold for run in runs} <= {run.record.fold for run in newest}:
                for run in runs:
                    run.path.unlink()


@click.group(help=__doc__)
def main() -> None: ...


@main.command("slice", context_settings={"ignore_unknown_options": True})
@click.option("--device", default="cuda", show_default=True)
@click.option("--seconds", default=540, show_default=True, help="Stop unfinished jobs after this many seconds.")
@click.option("--jobs", "job_count", type=click.IntRange(1), help="Concurrent jobs. Default: one a core, at most 8.")
@click.option("--work", "work_directory", type=Path, default="results/gpu-work", show_default=True)
@click.option("--out", "output_directory", type=Path, default="results/gpu", show_default=True)
@click.option("--method", "methods", multiple=True, type=click.Choice(sorted({c.method for c in CONFIGURATIONS})))
@click.option("--check-steps", default=500, show_default=True, help="Fewer than 500 use no CUDA graphs.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def run_slice(
    device: str,
    seconds: int,
    job_count: int | None,
    work_directory: Path,
    output_directory: Path,
    methods: Sequence[str],
    check_steps: int,
    options: Sequence[str],
) -> None:
    """Check the device once for a working store, and then run missing jobs. Further OPTIONS go to `porebench run`."""
    deadline, job_count = time.monotonic() + seconds, job_count or min(available_cores(), MAX_DEFAULT_JOB_COUNT)
    if not (checked_marker := work_directory / "checked").exists():
        checks_script = Path(__file__).with_name("gpu_checks.py")
        if subprocess.run([sys.executable, checks_script, "--device", device, "--steps", str(check_steps)]).returncode:
            raise click.ClickException(f"the checks failed on {device}; no run was started")
        work_directory.mkdir(parents=True, exist_ok=True)
        checked_marker.touch()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "POREBENCH_NO_PROGRESS": "1"}

    def run_job(job: FoldJob) -> bool:
        """False if it failed. A job that the deadline stops resumes in the next slice."""
        arguments = f"run --protocol L3SF --budget standard --method {job.configuration.method} --fold {job.fold}"
        command = [sys.executable, "-m", "porebench", *arguments.split(), "--device", device, "--jobs", "1"]
        command += ["--results", str(work_directory), *options]
        for settings in job.list_settings():
            if (timeout := deadline - time.monotonic()) <= 0:
                break
            set_options = [f"--set={setting}" for setting in settings.split()]
            try:
                subprocess.run([*command, *set_options], stdout=DEVNULL, timeout=timeout, env=environment, check=True)
            except subprocess.CalledProcessError:
                return False
            except subprocess.TimeoutExpired:
                break
        return True

    jobs = find_missing_jobs(read_runs([REFERENCE, work_directory]), methods)
    click.echo(f"{len(jobs)} jobs are missing; running up to {job_count} at a time")
    failed_jobs = run_concurrently(jobs, run_job, job_count)
    archive_path = pack_finished_runs(work_directory, output_directory)
    click.echo(f"Wrote {archive_path}" if archive_path else "No run finished in this slice")
    if failed_jobs:
        names = ", ".join(f"{job.configuration.method} fold {job.fold}" for job in failed_jobs)
        raise click.ClickException(f"these jobs failed: {names}")


@main.command("merge")
@click.argument("archive_paths", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--into", "reference", type=Path, default=REFERENCE, show_default=True)
def merge_slices(archive_paths: Sequence[str], reference: Path) -> None:
    """Add the runs of slices to the reference. Run `make docs` afterwards."""
    for path in archive_paths:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(reference)
    remove_superseded_runs(reference)


if __name__ == "__main__":
    main()
