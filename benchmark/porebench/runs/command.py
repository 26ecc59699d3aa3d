"""One `run` or `grid` command: planning its jobs, and doing those that the store lacks."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from ..core.budgets import Budget, choose_budget
from ..core.console import duration, note, recorded_notes, track
from ..core.errors import PorebenchError
from ..core.files import PathLike
from ..learning.devices import choose_device
from ..plugins.registry import Assigned, Registry
from ..store.records import FailedJob
from ..store.runfile import Run
from ..store.stores import writable_store
from .cluster import on_cluster
from .evaluate import restamp
from .execute import JobContext
from .executors import Executor, in_process, in_processes, on_every_core, requested_processes
from .fitting import check_seed
from .jobs import Job, plan_job, why_skipped
from .named_files import possible_paths
from .repeats import Repeat
from .splits import DataPaths, ResolvedProtocol


class Plan(NamedTuple):
    jobs: Sequence[Job]
    broken: Sequence[str] = ()  # the methods that were asked for and are unavailable


def _executor(processes: int | None, scheduler: str | None) -> Executor:
    if scheduler:
        if processes and processes > 1:
            raise PorebenchError("give --jobs or --scheduler, not both")
        return partial(on_cluster, scheduler)
    if (count := requested_processes(processes)) is None:
        return on_every_core
    return partial(in_processes, count) if count > 1 else in_process


class Command:
    """What `run` and `grid` share. Whatever can be wrong with the options is found before any job starts."""

    def __init__(
        self,
        protocol: PathLike,
        *,
        budget: Budget | None,
        seed: int,
        repeats: int,
        fold: int | Sequence[int] | None,
        data: DataPaths | None,
        synthetic: bool,
        results: PathLike,
        plugins: Iterable[PathLike],
        device: str,
        processes: int | None,
        scheduler: str | None,
        force: bool,
        train_images: Sequence[int | str] = (),
    ) -> None:
        self.store, self.registry, self.force = writable_store(results), Registry(plugins), force
        check_seed(seed)
        if not (1 <= repeats <= 1000 and (processes is None or processes >= 1)):
            raise PorebenchError("--repeats must be from 1 to 1000, and --jobs 1 or more")
        self.seeds = range(seed, seed + repeats)
        self.executor = _executor(processes, scheduler)
        self.device = device if scheduler else choose_device(device)  # on a cluster each worker chooses
        self.budget = choose_budget(budget, choose_device() if self.device == "auto" else self.device)
        self.resolved = ResolvedProtocol(protocol, data, synthetic)
        self.splits = self.resolved.chosen(fold)
        self.train_limits = self.resolved.train_limits(train_images)

    def jobs(self, name: str, assigned: Assigned, searched: dict[str, Any] | None = None) -> list[Job]:
        method = self.registry.get(name)
        if reason := why_skipped(method, self.resolved.protocol):
            note(f"{name} is skipped: {reason}")
            return []
        seeds = self.seeds if method.learns() else self.seeds[:1]
        limits = self.train_limits if method.learns() else [None]
        planned = (
            plan_job(self.resolved, split.training_on(limit, seed), method, assigned, self.budget, seed, searched)
            for limit, split, seed in product(limits, self.splits, seeds)
        )
        return [job for job in planned if job.split.tests]

    def listing(self, jobs: Sequence[Job]) -> pd.DataFrame:
        rows = [(job.key, str(job), job.budget, bool(self.store.intact_run(job.key))) for job in jobs]
        return pd.DataFrame(rows, columns=["name", "job", "budget", "stored"])

    def complete(
        self, methods: str | Sequence[str], details: object, plan: Callable[[], Plan]
    ) -> tuple[list[Run], list[FailedJob]]:
        """The runs of the jobs that `plan` returns, stored or done now, and those that failed.

        `methods` and the `repr` of `details` must say all that `plan` depends on besides this command's own options.
        A repeat then does not call it.
        """
        repeat = None
        if self.registry.means_built_in(methods):
            options = self.budget, list(self.seeds), [split.fold for split in self.splits], self.train_limits
            repeat = Repeat(self.store, self.resolved, (methods, repr(details), options))
            if not self.force and (runs := repeat.runs()):
                self._announce(0, len(runs))
                return runs, []
        with recorded_notes() as notes:
            jobs, broken = plan()
        runs, failed = self._do(jobs)
        for name in broken:
            note(f"{name} is unavailable: {self.registry.unavailable[name]}")
            failed.append(self._failure(jobs[0], self.registry.unavailable[name], name))
        if repeat and not (failed or self.registry.unavailable or any(map(self._may_name_files, jobs))):
            repeat.remember(runs, notes)
        return runs, failed

    def _may_name_files(self, job: Job) -> bool:
        own = possible_paths(self.registry.get(job.method).cls, job.budget, job.settings)
        return bool(own or (job.parent and self._may_name_files(job.parent)))

    def _announce(self, missing: int, stored: int) -> None:
        note(f"{self.resolved.protocol.name} at {self.budget}: {missing} to run, {stored} stored")

    def _do(self, jobs: Sequence[Job]) -> tuple[list[Run], list[FailedJob]]:
        unique = {job.key: job for job in jobs}
        if not unique:
            raise PorebenchError(f"none of these methods can run under {self.resolved.protocol.name}; choose others")
        missing, runs = [], {}
        for job in unique.values():
            if not self.force and (stored := self.store.intact_run(job.key)):
                parameters = self.registry.get(job.method).cls.parameters(job.budget) | job.settings
                runs[job.key] = restamp(self.store, stored, job, parameters)
            else:
                missing.append(job)
        self._announce(len(missing), len(runs))
        missing.sort(key=lambda job: job.parent is not None)
        failed, start = {}, time.monotonic()
        context = JobContext(self.store, self.registry, self.device, self.force)
        with closing(self.executor(missing, context)) as outcomes:  # which ends its processes, whatever goes wrong here
            for number, (job, error) in enumerate(track(outcomes if missing else (), "runs", len(missing)), 1):
                outcome = f"FAILED: {error}" if error else "done"
                note(f"[{number}/{len(missing)}, {duration(time.monotonic() - start)}] {job}: {outcome}")
                if error:
                    failed[job.key] = self._failure(job, error)
                else:
                    runs[job.key] = Run.open(self.store.run_path(job.key))
        return [runs[key] for key in unique if key in runs], list(failed.values())

    def _failure(self, job: Job, error: str, method: str | None = None) -> FailedJob:
        criteria = [str(yardstick.criterion) for yardstick in job.protocol.yardsticks()]
        settings = {} if method else job.recorded_settings()
        return FailedJob(job.origin, method or job.method, job.budget, settings, list(job.split.tests), criteria, error)
